"""Which older facts a new one retires. Code settles the plain cases, and asks about the rest."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from memory_plugins._learning import lexicon
from memory_plugins._learning.facts.clauses import Clause, bearing_on, joined
from memory_plugins._learning.facts.prompt import replacement_request
from memory_plugins._learning.replies import yes_or_no
from memory_plugins._learning.words import (
    content,
    expanded,
    gist,
    is_negative,
    meaningful,
    names,
    numbers,
    shared,
    topics,
)
from memory_plugins._models.chat import Complete
from memory_plugins._text.statements import tells_of_a_change

_MOST_UNASKED = 2
_MOST_NAMED = 8
_MOST_SUSPECTED = 2
_RELATED = 0.2
_CLOSE = 0.35
_CLOSER = 0.45
_ATTRIBUTE = re.compile(r"\A(?:the )?user['’]s (.+?) (?:is|are) (?!an? |\w+ing |allergic)", re.I)

Likeness = Callable[[str, Sequence[str]], dict[str, float]]
"""Gives the cosine of a fact with each of some others."""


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
        own = bearing_on(self.text, self.clauses)
        happened = any(map(tells_of_a_change, (self.text, *own)))
        happened |= bool(lexicon.CONTRAST.search(expanded(self.said)))
        is_one_more = self._adds or lexicon.ONE_MORE.search(self._stated)
        self._is_news = (self._changes or happened) and not is_one_more

    def retired(
        self,
        llm: Complete,
        likeness: Likeness,
        older: Sequence[str],
        named: Collection[str],
        warnings: list[str],
    ) -> list[str]:
        """Return those of the older facts that this makes untrue.

        `named` are those that the model said it replaces.
        """
        claimed = [old for old in older if old in named]
        sure = [old for old in older if self._plainly_ends(old)]
        if len(claimed) <= _MOST_UNASKED:
            sure += [old for old in claimed if old not in sure and self._rivals(old)]
        doubted = [old for old in claimed if old not in sure]
        rivals = [old for old in older if self._rivals(old)]
        must_search = self._is_news and not (sure or rivals)
        timeless = lexicon.WHEN.sub("", self.text)
        alike = likeness(timeless, older) if older and (doubted or must_search) else {}
        if older and must_search:  # The fact may leave out the half that bears on an old one.
            alike = {old: max(n, alike[old]) for old, n in likeness(self.said, older).items()}

        def is_replaced(old: str) -> bool:
            answer = yes_or_no(llm(replacement_request(old, self.text, self.said, old in named)))
            if answer is None:
                warnings.append(
                    "The LLM did not say yes or no to a replacement, so both were kept."
                )
            return bool(answer)

        suspects = self._suspects(alike) if must_search else rivals
        missed = [old for old in suspects if old not in (*sure, *claimed)][:_MOST_SUSPECTED]
        found = list(islice(filter(is_replaced, missed), 1 if must_search else None))
        is_guessing = bool(found)
        if len(doubted) > _MOST_NAMED:
            warnings.append(f"One fact can retire {_MOST_NAMED} others, so the rest were kept.")
        for old in sorted(doubted, key=lambda old: -alike[old])[:_MOST_NAMED]:
            # Once a model has contradicted its own numbers, the rest of them need some sign.
            if is_guessing and alike[old] <= _RELATED and old not in rivals:
                warnings.append("Ignored a replacement of an unrelated fact, after a wrong one.")
            elif is_replaced(old):
                found.append(old)
            else:
                is_guessing = True
        return sure + found

    def _suspects(self, alike: dict[str, float]) -> list[str]:
        """Return the closest fact that news could end, and any others that are very close.

        A small model often says that an unrelated fact has changed, so it is asked about few.
        """
        closest = sorted(alike, key=lambda old: -alike[old])
        found = [
            old for old in closest if alike[old] > _RELATED and self._could_end(old, alike[old])
        ]
        return found[:1] + [old for old in found[1:] if alike[old] > _CLOSER]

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
        old, new = _as_a_state(old), _as_a_state(new)
        recounted = numbers(old) and content(old) - numbers(old) == content(new) - numbers(new)
        return bool(_slot_values(old, new) or (recounted and not lexicon.LABELLED.search(new)))

    def _could_end(self, old: str, likeness: float) -> bool:
        """Whether it is about the same matter and person, and has not ended already."""
        if likeness < _CLOSE and topics(content(old)).isdisjoint(content(self.text)):
            return False
        one, other = _subject(old), _subject(self.text)
        is_same = one == other or shared(one, other) or names(old) & names(f"x {self.text}")
        return bool(is_same) and not lexicon.ENDING.search(expanded(old))


def _as_a_state(fact: str) -> str:
    """Give the likely outcome of an event. It is not sure: one can move to another bank."""
    for event, state in lexicon.OUTCOMES:
        fact = event.sub(state, fact)
    return lexicon.WHEN.sub("", fact)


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
