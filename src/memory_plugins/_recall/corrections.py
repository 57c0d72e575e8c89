"""What must be shown with a record, because it has corrected what the record says."""

from collections.abc import Iterable, Sequence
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
from memory_plugins._vocabulary.policy import HOUR
from memory_plugins._vocabulary.records import KINDS

Links = list[tuple[int, float]]

_MOST_LATER = 100
_MOST_STEPS = 3
_SHORT_CHARS, _READ_CHARS = 170, 2000
# How close in meaning a later turn must be. The less its wording shows, the closer.
_WITH_A_WORD, _TERSE, _AFTER_A_GUESS, _WITH_A_CUE = 0.12, 0.2, 0.24, 0.28
_LONG, _WITH_A_HINT, _SAME = 0.35, 0.4, 0.6
_RARE_PASSAGES, _RARE_SHARE = 6, 0.005
_FEW_PASSAGES = 60  # Among fewer, the two turns themselves would be much of what is usual.
_SETTLED_WITHIN = 60 * 24 * HOUR


class _Told(NamedTuple):
    """A sentence that tells something, as against one that asks."""

    span: Span
    terms: frozenset[int]
    tentative: bool
    revising: bool
    hints_at_change: bool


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
        self._is_plain = (index["chars"] <= _SHORT_CHARS) & index["personal"]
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
        vectors = self._distinctive(np.array([self._vector(found[at], said[at]) for at in said]))
        others = self._distinctive(index["vector"][index["first_passage"][later]])
        needs: dict[int, tuple[Found, ...]] = {}
        for (at, row), links in zip(
            said.items(), self._links(rows, vectors, later, others), strict=True
        ):
            words = found[at].words if found[at].match.row == row else index.entries[row].content
            if links and (settled := self._followed(row, words, links, later, others)):
                needs[at] = settled
        return needs

    def _distinctive(self, vectors: Vectors) -> Vectors:
        """Take out what all of a user's messages have in common."""
        vectors -= usual_vector(self._index, _FEW_PASSAGES)
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-6
        return vectors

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
        is_later = self._telling & (at >= at[rows].min())
        if not index["tentative"][rows].any():
            is_later &= index["revising"] | self._is_plain
        later: Rows = is_later.nonzero()[0]
        if len(later) <= _MOST_LATER:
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
        close = np.vecdot(vectors[:, None], others)
        at, seq = index["at"], index["seq"]
        is_after = (at[later] > at[rows, None]) | (
            (at[later] == at[rows, None]) & (seq[later] > seq[rows, None])
        )
        plain = self._is_plain
        least = np.where(plain[later] & plain[rows, None], _SAME, np.inf)
        least = np.where(index["revising"][later], _WITH_A_WORD, least)
        least = np.where(index["tentative"][rows, None], _WITH_A_WORD, least)
        least = np.where(index["chars"][later] <= _SHORT_CHARS, least, np.maximum(least, _LONG))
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
        found = []
        for later, close in sorted(links, key=lambda link: -link[1])[: 2 * _MOST_STEPS]:
            entry, is_short = index.entries[later], len(words) <= _SHORT_CHARS
            # In a long conversation, the turns after a worry go on about it and settle nothing.
            may_settle = is_short or index["session"][later] != index["session"][row]
            may_settle &= entry.at - index["at"][row] < _SETTLED_WITHIN
            least, span = self._least(said, is_short, may_settle, entry.content)
            if close > least and confirms(self._selection, entry):
                found.append((close - least, later, span))
        most = 2 if any(each.tentative for each in said) else 1
        return [
            unranked(index, later, self._selection, "corrects")._replace(spans=(span,))
            for _, later, span in sorted(found, reverse=True)[:most]
        ]

    def _least(
        self, said: list[_Told], is_short: bool, may_settle: bool, later: str
    ) -> tuple[float, Span]:
        """Return how close a later text must be to count as a correction, and the part to show."""
        told = _told(later[:_READ_CHARS])
        guesses = [at for at, each in enumerate(said) if each.tentative and may_settle]
        guessed = _terms_of(each for at in guesses for each in said[max(at - 1, 0) : at + 1])
        subject, are_short = _terms_of(said), is_short and len(later) <= _SHORT_CHARS
        for at, each in enumerate(told):
            # "Good news!" comes before the news.
            near = told[at : at + 1 + (len(each.terms) < _MOST_STEPS)]
            shared = _terms_of(near) & (subject if each.revising else guessed)
            if self._rare(shared) > (not is_short and not guesses):
                span = (0, len(later)) if are_short else (each.span[0], near[-1].span[1])
                return _WITH_A_WORD if are_short or guesses else _LONG, span
        bars = [np.inf]
        # With no telling word in common, only two short statements can be judged by their meaning.
        if are_short and said and told and not asks(later):
            bars += [_AFTER_A_GUESS] * bool(guesses)
            # "They moved it to Thursday" has few words by which to be close.
            is_terse = len(_terms_of(told)) <= _MOST_STEPS
            bars += [_TERSE if is_terse else _WITH_A_CUE for each in told if each.revising]
            bars += [_WITH_A_HINT for each in told if each.hints_at_change]
            bars += [_SAME] * (len(said) == len(told) == 1 and bool(subject & told[0].terms))
        return min(bars), (0, len(later))

    def _rare(self, some: frozenset[int]) -> int:
        """Count the terms that few passages have."""
        rare = max(_RARE_PASSAGES, _RARE_SHARE * len(self._index["row"]))
        return int(np.count_nonzero(self._index.words.counts([*some]) <= rare)) if some else 0


def _terms_of(told: Iterable[_Told]) -> frozenset[int]:
    return frozenset[int]().union(*(each.terms for each in told))


@lru_cache(maxsize=1024)
def _told(text: str) -> list[_Told]:
    sentences = ((span, text[slice(*span)]) for span in sentence_spans(text))
    return [
        _Told(
            span,
            frozenset(terms(words)) - GREETINGS,
            cues.tentative,
            cues.revising,
            cues.hints_at_change,
        )
        for span, words in sentences
        if not asks(words) and (cues := Cues(words))
    ]


def _highest(rows: Rows, scores: np.ndarray, count: int) -> Rows:
    return rows if len(rows) <= count else rows[np.argpartition(scores, -count)[-count:]]
