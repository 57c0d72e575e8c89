"""Code's check on the model: did the user say this?

A good model paraphrases, so words that the user never used are allowed. What is refused is the
way that models go wrong: a copy from elsewhere in the prompt, another name or number, a lost
negation, or someone else's fact given to the user.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from memory_plugins._learning import lexicon
from memory_plugins._learning.facts.clauses import Clause, joined, stated
from memory_plugins._learning.facts.prompt import EXAMPLE_FACTS, TURN_BYTES
from memory_plugins._learning.prompting import clipped
from memory_plugins._learning.words import (
    content,
    expanded,
    gist,
    is_negative,
    names,
    numbers,
    shared,
    stem,
    stems,
    tokens,
    widened,
)
from memory_plugins._vocabulary.entry import Entry

_MOODS = stems(lexicon.MOODS | lexicon.FILLER)
_DENIAL = re.compile(f"{lexicon.ENDING.pattern}|{lexicon.NEGATION.pattern}")
_LIKING = stems(("like", "love", "enjoy", "prefer"))


class Evidence:
    """What the user stated in some turns, and what else the model was shown.

    Attributes:
        turns: Those that state anything, so that a fact could rest on them.
    """

    def __init__(
        self,
        turns: Sequence[Entry],
        exchange: Sequence[Entry],
        known: Sequence[Entry],
        *,
        questions: bool,
    ) -> None:
        speakers = {(turn.role or "").casefold() for turn in turns}
        others = [e for e in exchange if (e.role or "").casefold() not in speakers]
        before = {b.id: a for a, b in pairwise(exchange) if a in others}
        self._clauses = {t.id: stated(t, before.get(t.id), questions=questions) for t in turns}
        self.turns = [turn for turn in turns if self._clauses[turn.id]]
        self._words = {turn.id: content(joined(self.said([turn]))) for turn in self.turns}
        self._questions = questions
        self._speakers = content(" ".join(turn.name or "" for turn in turns))
        self._suggested = content(_text(others))
        self._shown = content(_text([*exchange, *known]))
        self._copies = [content(text) for text in (*EXAMPLE_FACTS, *(f.content for f in known))]

    def said(self, turns: Sequence[Entry]) -> list[Clause]:
        return [clause for turn in turns for clause in self._clauses[turn.id]]

    def check(self, fact: str, quote: str) -> tuple[str, list[Entry]]:
        """Return the text to store, and the turns that it rests on: none if it is unsupported."""
        undated = lexicon.DATE.sub(" ", fact)
        passing = gist(undated) <= _MOODS or lexicon.SMALL_TALK.search(expanded(fact))
        if passing and not self._questions:
            return fact, []
        turns = self._sources(fact)
        if not turns and _is_translation(fact, quote) and quote in _text(self.turns):
            # It cannot be checked, but the user's own words need no check.
            return quote, self._covering(gist(quote))
        return fact, turns

    def _sources(self, fact: str) -> list[Entry]:
        undated = lexicon.DATE.sub(" ", fact)
        heard = widened(set().union(*self._words.values()))
        # A date that the model worked out, or the speaker's name, disproves nothing.
        claim = (gist(undated) - self._speakers) | shared(gist(fact), heard)
        turns = self._covering(claim)
        clauses = self.said(turns)
        supported = (
            turns
            and self._mostly_said(undated, claim, shared(claim, heard))
            and not self._invents_a_name(fact, turns)
            and not _changes_a_number(fact, [c for c in clauses if shared(claim, content(c.text))])
            and not _drops_a_negation(fact, clauses)
            and not _is_someone_elses(fact, claim, clauses, self._speakers)
        )
        return turns if supported else []

    def _covering(self, claim: set[str]) -> list[Entry]:
        """The turn that says the most of it, those that add to that, and those that say it all."""
        exact = {id: shared(claim, words) for id, words in self._words.items()}
        covered: set[str] = set()
        chosen = set()
        for id in sorted(exact, key=lambda id: -len(exact[id])):
            found = shared(claim, widened(self._words[id]))
            if found - covered or (claim and exact[id] == claim):
                covered |= found
                chosen.add(id)
        return [turn for turn in self.turns if turn.id in chosen]

    def _mostly_said(self, fact: str, claim: set[str], own: set[str]) -> bool:
        rest = claim - own
        if rest and not is_negative(fact) and content(fact) in self._copies:
            return False
        borrowed = shared(rest, self._suggested)
        novel = rest - shared(rest, self._shown)
        return len(borrowed) < 2 * len(own) and len(novel) <= 2 * len(own)

    def _invents_a_name(self, fact: str, turns: Sequence[Entry]) -> bool:
        named = names(lexicon.DATE.sub("x", fact))
        abbreviates = re.search(r"\b[A-Z]{2,4}\b", _text(turns))  # NYC may become New York.
        return bool(named and not abbreviates and not shared(named, self._shown | self._speakers))


def _text(entries: Sequence[Entry]) -> str:
    return "\n".join(clipped(entry.content, TURN_BYTES) for entry in entries)


def _is_translation(fact: str, quote: str) -> bool:
    foreign = len(tokens(quote)) > 2 and not lexicon.ENGLISH.search(expanded(quote))
    return foreign and fact.startswith(("User", "The user"))


def _changes_a_number(fact: str, clauses: Sequence[Clause]) -> bool:
    said = joined(clauses)
    gave_a_day = re.search(rf"{lexicon.MONTH} \d|\d\w* (?:of )?{lexicon.MONTH}", said)
    claimed = numbers(fact if gave_a_day else lexicon.DATE.sub(" ", fact))
    thousands = {f"{n}000" for n in re.findall(r"(\d+) ?(?:k|thousand|grand)\b", said)}
    given = numbers(said) | thousands
    return bool(claimed and given) and claimed.isdisjoint(given)


def _drops_a_negation(fact: str, clauses: Sequence[Clause]) -> bool:
    """Whether it is the very words that follow a "not": "avoids meat" is a fair paraphrase."""
    words = content(fact) - _LIKING
    if not words or _DENIAL.search(expanded(fact)) or lexicon.PAST.search(expanded(fact)):
        return False
    denied, affirmed = False, set()
    for clause in clauses:
        before, *after = _DENIAL.split(clause.text, maxsplit=1)
        affirmed |= content(before)
        rest = [stem(w) for w in tokens("".join(after)) if w not in lexicon.GRAMMAR]
        # "I never miss my run" denies the missing, and not the run.
        head = [word for word in rest if word not in _LIKING | {"stand"}][:1]
        denied |= bool(shared(set(head), words)) and shared(words, set(rest)) == words
    return denied and shared(words, affirmed) != words


def _is_someone_elses(
    fact: str, claim: set[str], clauses: Sequence[Clause], speakers: set[str]
) -> bool:
    named = lexicon.NAMED_SUBJECT.match(fact)
    if lexicon.RELATION.search(expanded(fact)) or (named and content(named[1]) - speakers):
        return False
    own: set[str] = set()
    others: set[str] = set()
    for text, about in clauses:
        credited = about is None or content(about) & (content(fact) | speakers)
        (own if credited else others).update(content(text))
    return shared(claim, others) == claim and shared(claim, own) != claim
