"""What must be shown with a record, because it has corrected what the record says."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.matching import Scores, usual_vector
from memory_plugins._recall.ranking import Match
from memory_plugins._recall.selecting import Mask, Rows, confirms, importance, overruled
from memory_plugins._text.cues import GREETINGS, Cues, asks
from memory_plugins._text.passages import Span, passage_span, sentence_spans
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Vectors
from memory_plugins._vocabulary.filters import Selection
from memory_plugins._vocabulary.records import KINDS

Links = list[tuple[int, float]]

_MOST_LATER = 100
_MOST_STEPS = 3
_SHORT_CHARS, _READ_CHARS = 170, 2000
# How close in meaning a later turn must be: after a guess, with a cue of change, with neither, and
# where it is long, since long messages on one topic are alike whatever they say.
_AFTER_A_GUESS, _WITH_A_CUE, _SAME_SUBJECT, _LONG = 0.22, 0.3, 0.62, 0.35
_FOR_A_WORD = 0.1
_RARE_PASSAGES, _RARE_SHARE = 6, 0.01


class _Told(NamedTuple):
    """A sentence that tells something, as against one that asks."""

    span: Span
    terms: frozenset[int]
    tentative: bool
    revising: bool


def unranked(
    index: Index, row: int, selection: Selection, why: str, weight: float | None = None
) -> Found:
    """Return a record that is shown for another reason than its match with a query."""
    entry = index.entries[row]
    if weight is None:
        weight = importance(index, np.array([row]), selection).item()
    span = (0, len(entry.content)) if entry.kind == "fact" else passage_span(entry, 0)
    match = Match(entry, weight, weight, {why: weight}, span, False, row)
    return Found(match, (span,), ended=index["valid_until"][row] <= selection.moment)


class Corrections:
    """Finds them by the facts that were learned from turns, and by the wording of later turns.

    Args:
        admitted: The rows that may be shown.
        people: The rows that are people's turns.
        strength: By row, the match with the query, if there is one.
    """

    def __init__(
        self,
        index: Index,
        selection: Selection,
        admitted: Mask,
        people: Mask,
        strength: Scores | None = None,
    ) -> None:
        self._index, self._selection, self._admitted = index, selection, admitted
        self._people = people
        self._telling = admitted & people & ~index["only_asks"]
        self._strength = strength

    def attach(self, found: Sequence[Found]) -> list[Found | None]:
        """Return each with what it needs, or `None` where that cannot be shown."""
        if not found:
            return []
        by_facts, by_wording = self._by_facts(found), self._by_wording(found)
        return [
            None
            if (facts := by_facts.get(at, ())) is None
            else each._replace(needs=needs)
            if (needs := facts or by_wording.get(at, ()))
            else each
            for at, each in enumerate(found)
        ]

    def _by_facts(self, found: Sequence[Found]) -> dict[int, tuple[Found, ...] | None]:
        index = self._index
        if not len(index.grounds.keys):
            return {}
        turns = [(at, row) for at, each in enumerate(found) for row in self._turns_behind(each)]
        rows = np.array([row for _, row in turns], np.intp)
        needs: dict[int, tuple[Found, ...] | None] = {}
        for turn, old, live in overruled(index, np.unique(rows), self._selection):
            stale = set(terms(index.entries[old].content))
            for at in (at for at, row in turns if row == turn):
                each = found[at]
                is_the_turn = each.match.row == turn and each.spans == ((0, index["chars"][turn]),)
                if not is_the_turn and stale.isdisjoint(terms(each.words)):
                    continue
                shown = self._showing(live, turn)
                so_far = needs.get(at, ())
                needs[at] = None if shown is None or so_far is None else (*so_far, shown)
        return needs

    def _turns_behind(self, found: Found) -> list[int]:
        """A reply repeats what it answers, and a summary what it covers."""
        index, entry, row = self._index, found.match.entry, found.match.row
        if entry.kind == "summary":
            rows = index.rows_of(entry.sources)
            folded = (row for row in rows if index["kind"][row] == KINDS.index("summary"))
            return rows + index.rows_of(id for row in folded for id in index.entries[row].sources)
        if entry.kind != "turn":
            return []
        return [row] if self._people[row] else self._answered(row)

    def _answered(self, row: int) -> list[int]:
        index = self._index
        place = index.places[row]
        before = index.order.item(place - 1)
        return [before] if place and index["thread"][before] == index["thread"][row] else []

    def _showing(self, fact: int | None, turn: int) -> Found | None:
        """Return a live fact or, where facts are filtered out, the turn that it was said in."""
        if fact is None:
            return None
        index = self._index
        for row in fact, *index.rows_of(index.entries[fact].grounds):
            if (
                row != turn
                and self._admitted[row]
                and confirms(self._selection, index.entries[row])
            ):
                return unranked(index, row, self._selection, "corrects")
        return None

    def _by_wording(self, found: Sequence[Found]) -> dict[int, tuple[Found, ...]]:
        index = self._index
        said = {}
        for at, each in enumerate(found):
            row = each.match.row
            if self._people[row]:
                if not index["only_asks"][row] and not each.request:
                    said[at] = row
            elif each.match.entry.kind == "turn":
                said.update((at, turn) for turn in self._answered(row) if index["tentative"][turn])
        if not said:
            return {}
        rows = np.array([*said.values()])
        later = self._later(rows)
        if not len(later):
            return {}
        vectors = np.array([self._vector(found[at], row) for at, row in said.items()])
        others = index["vector"][index["first_passage"][later]]
        needs: dict[int, tuple[Found, ...]] = {}
        for (at, row), links in zip(
            said.items(), self._links(rows, vectors, later, others), strict=True
        ):
            words = found[at].words if found[at].match.row == row else index.entries[row].content
            if links and (settled := self._followed(row, words, links, later, others)):
                needs[at] = settled
        return needs

    def _followed(
        self, row: int, words: str, links: Links, later: Rows, others: Vectors
    ) -> tuple[Found, ...]:
        """Return a row's corrections. Of a matter that changed again, the last word comes too."""
        first = last = self._settling(row, words, links)
        for _ in range(_MOST_STEPS if first else 0):
            row = last[0].match.row
            [links] = self._links(np.array([row]), others[later == row], later, others)
            if not (following := self._settling(row, last[0].words, links)):
                break
            last = following
        return tuple({each.match.row: each for each in (*first, last[0])}.values()) if first else ()

    def _later(self, rows: Rows) -> Rows:
        """Return the turns that are worth comparing: all would take longer than the search."""
        index = self._index
        at = index["at"]
        later: Rows = (self._telling & (at >= at[rows].min())).nonzero()[0]
        if len(later) <= 2 * _MOST_LATER:
            return later
        revising = later[index["revising"][later]]
        chosen = [_highest(revising, at[revising], _MOST_LATER)]
        if self._strength is not None:
            chosen.append(_highest(later, self._strength[later], _MOST_LATER))
        for row in rows[index["tentative"][rows]][:_MOST_STEPS]:
            after = later[at[later] >= at[row]]
            chosen.append(_highest(after, -at[after], _MOST_LATER))
        return np.unique(np.concatenate(chosen))

    def _vector(self, found: Found, row: int) -> Vectors:
        index, statements = self._index, self._index.statements
        start = found.spans[0][0] if found.match.row == row else 0
        if found.match.why.keys() & {"profile", "statement"}:
            first, last = statements["row"].searchsorted([row, row + 1])
            place = first + statements["start"][first:last].searchsorted(start)
            if place < last:
                return np.asarray(statements["vector"][place])
        number = sum(cut <= start for cut in index.entries[row].cuts)
        return np.asarray(index["vector"][index["first_passage"][row] + number])

    def _links(self, rows: Rows, vectors: Vectors, later: Rows, others: Vectors) -> list[Links]:
        """Return for each row the later turns that may have corrected it, with their closeness."""
        index = self._index
        usual = np.vecdot(vectors, usual_vector(index))[:, None]
        close = (np.vecdot(vectors[:, None], others) - usual) / (1 - usual)
        at, seq = index["at"], index["seq"]
        is_after = (at[later] > at[rows, None]) | (
            (at[later] == at[rows, None]) & (seq[later] > seq[rows, None])
        )
        is_short = index["chars"] <= _SHORT_CHARS
        plain = is_short & index["personal"]
        least = np.where(plain[later] & plain[rows, None], _SAME_SUBJECT, np.inf)
        least = np.where(index["revising"][later], _WITH_A_CUE - _FOR_A_WORD, least)
        least = np.where(index["tentative"][rows, None], _AFTER_A_GUESS - _FOR_A_WORD, least)
        least = np.where(is_short[later], least, np.maximum(least, _LONG))
        fits = (
            is_after & (close > least) & (index["speaker"][later] == index["speaker"][rows, None])
        )
        fits &= index["wording"][later] != index["wording"][rows, None]
        links: list[Links] = [[] for _ in rows]
        for one, other in zip(*fits.nonzero(), strict=True):
            links[one].append((later.item(other), close.item(one, other)))
        return links

    def _settling(self, row: int, words: str, links: Links) -> list[Found]:
        """Return the later turns that most likely correct a row's words: two for a guess."""
        index, said = self._index, _told(words[:_READ_CHARS])
        guesses = {at + step for at, each in enumerate(said) if each.tentative for step in (-1, 0)}
        subject = frozenset[int]().union(
            *(each.terms for at, each in enumerate(said) if at in guesses or not guesses)
        )
        found = []
        for later, close in sorted(links, key=lambda link: -link[1])[: 2 * _MOST_STEPS]:
            entry = index.entries[later]
            is_later_session: bool = index["session"][later] != index["session"][row]
            settles_a_guess = bool(guesses) and (len(words) <= _SHORT_CHARS or is_later_session)
            margin, span = self._margin(subject, settles_a_guess, entry.content, close)
            if margin > 0 and confirms(self._selection, entry):
                found.append((margin, later, span))
        return [
            unranked(index, later, self._selection, "corrects")._replace(spans=(span,))
            for _, later, span in sorted(found, reverse=True)[: 2 if guesses else 1]
        ]

    def _margin(
        self, subject: frozenset[int], is_guess: bool, later: str, close: float
    ) -> tuple[float, Span]:
        """Return by how much a later text passes for a correction, and the part of it to show."""
        told = _told(later[:_READ_CHARS])
        if len(later) <= _SHORT_CHARS:
            revises = any(each.revising for each in told)
            least = _AFTER_A_GUESS if is_guess else _WITH_A_CUE if revises else _SAME_SUBJECT
            shares_a_word = any(each.terms & subject for each in told)
            bonus = _FOR_A_WORD * (shares_a_word and (revises or is_guess))
            return (close - least + bonus) * (1 + revises) if told else 0, (0, len(later))
        for at, each in enumerate(told):
            # "Good news!" comes before the news.
            near = told[at : at + 1 + (len(each.terms) < _MOST_STEPS)]
            shared = [term for sentence in near for term in sentence.terms & subject]
            if (is_guess or each.revising) and shared and self._has_a_rare_one(shared):
                return close - _LONG, (each.span[0], near[-1].span[1])
        return 0, (0, 0)

    def _has_a_rare_one(self, some: list[int]) -> bool:
        rare = max(_RARE_PASSAGES, _RARE_SHARE * len(self._index["row"]))
        return bool(self._index.words.counts(some).min() <= rare)


@lru_cache(maxsize=1024)
def _told(text: str) -> list[_Told]:
    sentences = ((span, text[slice(*span)]) for span in sentence_spans(text))
    return [
        _Told(span, frozenset(terms(words)) - GREETINGS, cues.tentative, cues.revising)
        for span, words in sentences
        if not asks(words) and (cues := Cues(words))
    ]


def _highest(rows: Rows, scores: np.ndarray, count: int) -> Rows:
    return rows if len(rows) <= count else rows[np.argpartition(scores, -count)[-count:]]
