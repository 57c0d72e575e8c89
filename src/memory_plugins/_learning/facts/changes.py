"""Which older facts a new one retires. Code settles the plain cases, and asks about the rest."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from memory_plugins._learning import lexicon
from memory_plugins._learning.facts.clauses import Clause, joined
from memory_plugins._learning.facts.prompt import replacement_request
from memory_plugins._learning.replies import yes_or_no
from memory_plugins._learning.words import (
    content,
    expanded,
    gist,
    is_negative,
    meaningful,
    numbers,
    shared,
    topics,
    widened,
)
from memory_plugins._models.chat import Complete

_MOST_UNASKED = 2
_MOST_NAMED = 8
_MOST_SUSPECTED = 2
_ATTRIBUTE = re.compile(r"\A(?:the )?user['’]s (.+?) (?:is|are) (?!an? |\w+ing |allergic)", re.I)


@dataclass
class NewFact:
    """A fact that passed the checks, to compare with older ones.

    Attributes:
        said: The user's sentences that it rests on, and `clauses` what they state.
        temporary: Whether it has an end, so that it is unlikely to replace anything for good.
    """

    text: str
    said: str
    clauses: Sequence[Clause]
    temporary: bool

    def __post_init__(self) -> None:
        self._stated = joined(self.clauses)
        left = (
            rest for c in self.clauses if not c.about for rest in lexicon.LEAVING.split(c.text)[1:]
        )
        self._left = content(" ".join(left))
        self._adds = bool(self.temporary or lexicon.ADDING.search(self._stated))
        self._changes = bool(lexicon.CHANGE.search(self._stated)) and not self._adds

    def retired(
        self, llm: Complete, older: Sequence[str], named: Collection[str], warnings: list[str]
    ) -> list[str]:
        """Return those of the older facts, the most relevant first, that this makes untrue.

        `named` are those that the model said it replaces.
        """
        claimed = [old for old in older if old in named]
        sure = [old for old in older if self._plainly_ends(old)]
        if len(claimed) <= _MOST_UNASKED:
            sure += [old for old in claimed if old not in sure and self._rivals(old)]
        doubted = [old for old in claimed if old not in sure]
        if len(doubted) > _MOST_NAMED:
            warnings.append(f"One fact can retire {_MOST_NAMED} others, so the rest were kept.")
        missed = [old for old in older if old not in (*sure, *claimed) and self._may_end(old)]
        took_back = False
        for old in (*doubted[:_MOST_NAMED], *missed[:_MOST_SUSPECTED]):
            # A model that takes back one of its numbers is guessing, so the rest need some sign.
            if took_back and not (old in older[:_MOST_SUSPECTED] or self._touches(old)):
                warnings.append("Ignored a replacement of an unrelated fact, after a wrong one.")
                continue
            answer = yes_or_no(llm(replacement_request(old, self.text, self.said, old in named)))
            if answer is None:
                warnings.append(
                    "The LLM did not say yes or no to a replacement, so both were kept."
                )
            took_back |= old in named and not answer
            if answer:
                sure.append(old)
        return sure

    def _plainly_ends(self, old: str) -> bool:
        """Its negation, a new home, employer or age, or "I sold the Volvo"."""
        new = self.text
        if self.temporary:
            return False
        if is_negative(old) != is_negative(new) and meaningful(old) == meaningful(new):
            return bool(lexicon.PAST.search(expanded(old))) == bool(
                lexicon.PAST.search(expanded(new))
            )
        if self._changes and (values := _slot_values(old, new)):
            return not any(map(lexicon.QUALIFIER.search, (*values, self._stated)))
        if is_negative(old) or _subject(old):
            return False
        for text, about in self.clauses:
            found = None if about else lexicon.DISOWNING.fullmatch(text)
            if found and set() < (thing := content(found["thing"])) <= content(old):
                # Selling a Volvo ends driving one, and not working for the firm.
                verbs = lexicon.HAVING if found["sold"] else lexicon.DOING
                rest = content(old) - thing
                if rest <= content(new if found["not"] else verbs):
                    return True
        return False

    def _rivals(self, old: str) -> bool:
        """Whether the two give different values for one matter."""
        new = self.text
        if self._adds:
            return False
        one, other = _ATTRIBUTE.match(old), _ATTRIBUTE.match(new)
        if one and other and content(one[1]) == content(other[1]):
            return not lexicon.RELATION.search(expanded(one[1])) or self._changes
        thing = gist(old) - content(lexicon.DOING)
        if self._changes and thing and thing <= self._left and not is_negative(old):
            return True  # "I switched from coffee to tea."
        new = re.sub(r"\b(?:has )?moved to\b", "lives in", new)  # Or it may be to another bank.
        recounted = numbers(old) and content(old) - numbers(old) == content(new) - numbers(new)
        return bool(_slot_values(old, new) or (recounted and not lexicon.LABELLED.search(new)))

    def _touches(self, old: str) -> bool:
        return bool(shared(gist(old), widened(content(f"{self.text} {self.said}"))))

    def _may_end(self, old: str) -> bool:
        if self._rivals(old):
            return True
        if not self._changes or lexicon.ENDING.search(expanded(old)):
            return False
        before, subject = gist(old), _subject(old)
        if shared(before - subject, self._left):
            return True
        if bool(subject) != bool(_subject(self.text)):
            return False
        after = gist(self.text)
        if subject and not shared(subject, after):
            return False
        return bool(shared(before - subject, after) or topics(before) & topics(after))


def _subject(fact: str) -> set[str]:
    """Return who it is about, if that is someone other than the user."""
    found = lexicon.OTHERS_FACT.match(fact)
    return content(found[0]) if found else set()


def _slot_values(old: str, new: str) -> tuple[str, str] | None:
    """Return the two homes, employers or ages, if they differ and have the very same subject."""
    for slot in lexicon.SLOTS:
        one, other = slot.fullmatch(old), slot.fullmatch(new)
        if one and other and not (is_negative(old) or is_negative(new)):
            same = expanded(one[1]).removeprefix("the ") == expanded(other[1]).removeprefix("the ")
            if same and gist(one[2]).isdisjoint(gist(other[2])):
                return expanded(one[2]), expanded(other[2])
    return None
