"""The order of recall: a weighted sum of signals that each have a reason."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.features import code_of
from memory_plugins._recall.index import Index
from memory_plugins._recall.matching import Matching, Scores, Surroundings, closeness
from memory_plugins._recall.query import Query
from memory_plugins._recall.selecting import (
    Mask,
    Rows,
    admitted,
    confirms,
    importance,
    of_user,
    overruled,
)
from memory_plugins._text.passages import Span, passage_span
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Entry
from memory_plugins._vocabulary.filters import Selection
from memory_plugins._vocabulary.records import KINDS

# benchmarks/tuning.py fits these, but for two, and checks them on chats left out.
# Those of relevance come first, and from "speaker" on those of promise.
WEIGHTS = {
    "meaning": 4.4,
    "sentence": 7.0,
    "words": 1.0,
    "all words": 1.3,
    "nearby words": 1.2,
    "first mention": 1.2,
    "taken up": 0.6,
    "topic": 0.7,
    "reply": 0.5,
    "date": 3.1,
    "tells of date": 1.6,
    "speaker": 2.6,
    "says when": 1.8,
    "says how many": 1.3,
    "says who": 2.1,
    "aside": 0.7,
    "tells": 0.9,
    "personal": 0.7,
    "preference": 1.2,
    "opening": 1.1,
    "detail": 0.3,
    "importance": 2.0,
}
SHORTLIST = 150
_PARTS = (*WEIGHTS, "corrects")
_ABOVE, _ENDED_SHARE, _REPEAT_SHARE = 1.01, 0.6, 0.5
_MOST_COPIES, _MOST_BY_DATE, _RECENT_DAYS = 3, 5, 10
_DAY = 86_400e6
_HALF_SCORE_AT = 10

Signals = dict[str, NDArray[np.floating]]


class Match(NamedTuple):
    """A record that was found.

    Attributes:
        span: Where its best passage lies in its content.
        related: Whether it has to do with the query at all.
        row: Its place in the index, for as long as that does not change.
    """

    entry: Entry
    score: float
    importance: float
    why: dict[str, float]
    span: Span
    related: bool
    row: int

    @property
    def passage(self) -> str:
        return self.entry.content[slice(*self.span)]


class Ranking(NamedTuple):
    """Rows, best first, with what a `Match` says of each. `parts` is by row and by signal."""

    rows: Rows
    parts: NDArray[np.float64]
    importances: NDArray[np.float64]
    related: Mask


class Search:
    """One query against one index, which must not change while this is in use.

    Attributes:
        admitted: The rows that pass the filters. No other is returned, or helps a neighbour.
            `among` gives them if they are known, and `hidden` takes some away.
    """

    def __init__(
        self,
        index: Index,
        query: Query,
        selection: Selection,
        hidden: Mask | None = None,
        *,
        among: Mask | None = None,
    ) -> None:
        self.index, self.query, self.selection = index, query, selection
        self.admitted = admitted(index, selection) if among is None else among
        if hidden is not None:
            self.admitted &= ~hidden
        self.matching = Matching(index, query, self.admitted)
        self._strength = np.maximum(self.matching.strength, 0) * self.admitted
        self._is_turn = index["kind"] == KINDS.index("turn")
        self._is_fact = index["kind"] == KINDS.index("fact")
        self._speaker, self._date = self._by_asked_speaker(), self._in_asked_period()

    def best(self, count: int) -> list[Match]:
        """Return the best matches, best first."""
        ranking = self.rank(self.shortlist(max(count, SHORTLIST), self.admitted))
        return self.matches(ranking, np.arange(min(count, len(ranking.rows))))

    def rank(self, rows: Rows) -> Ranking:
        """Put some rows in order, along with the facts that have corrected turns among them."""
        index = self.index
        if not len(rows):
            return Ranking(rows, np.empty((0, 0)), np.empty(0), np.empty(0, bool))
        corrected = self._corrected(rows)
        rows = np.union1d(rows, [*corrected.values()]) if corrected else rows
        importances = importance(index, rows, self.selection)
        signals = self.signals(rows, importances)
        parts = np.zeros((len(_PARTS), len(rows)))
        parts[:-1] = signals * np.fromiter(WEIGHTS.values(), float)[:, None]
        if not self.query.about_past:
            parts[:, index["valid_until"][rows] <= self.selection.moment] *= _ENDED_SHARE
        totals = parts.sum(axis=0)
        related = self._related(rows, dict(zip(WEIGHTS, signals, strict=True)))
        for turn, fact in rows.searchsorted([*corrected.items()]).tolist():
            parts[-1, fact] += max(_ABOVE * totals[turn] - totals[fact], 0)
            totals[fact] = parts[:, fact].sum()
            related[fact] |= related[turn]
        order = self._ranked(rows, totals, len(rows))
        if (copies := _copies_before(index["wording"][rows[order]])).any():
            parts[:, order] *= _REPEAT_SHARE ** np.minimum(copies, 2 * _MOST_COPIES)
            totals = parts.sum(axis=0)
            order = self._ranked(rows, totals, len(rows))
        # From 0 to 1, with the parts scaled so that they add up to it.
        parts *= totals / (totals**2 + _HALF_SCORE_AT**2)
        return Ranking(rows[order], parts.T[order], importances[order], related[order])

    def matches(self, ranking: Ranking, places: Rows) -> list[Match]:
        """Return the matches at some places of a ranking."""
        found = []
        columns = (column[places].tolist() for column in ranking)
        for row, parts, weight, related in zip(*columns, strict=True):
            entry = self.index.entries[row]
            if confirms(self.selection, entry):
                why = {name: part for name, part in zip(_PARTS, parts, strict=True) if part}
                span = passage_span(entry, self.matching.best_passage(row))
                found.append(Match(entry, sum(parts), weight, why, span, related, row))
        return found

    def shortlist(self, count: int, among: Mask) -> Rows:
        """Return the rows worth a closer look, by the signals that are cheap for every row."""
        rows = among.nonzero()[0]
        if len(rows) <= count:
            return rows
        index, rough = self.index, self._rough
        while True:
            scores = rough[rows]
            close = rows[scores >= np.partition(scores, -count)[-count]]
            best: Rows = close[self._ranked(close, rough[close], count)]
            # Copies of a message that is sent again and again make way for other records.
            wordings = index["wording"][best]
            spare = _copies_before(wordings) >= _MOST_COPIES
            if np.count_nonzero(spare) < count / 4:
                return best
            others = rows[~np.isin(index["wording"][rows], wordings[spare])]
            rows = np.union1d(others, best[~spare])
            if len(rows) <= count:
                return np.concatenate([rows, best[spare]])[:count]

    @cached_property
    def _rough(self) -> Scores:
        index, matching = self.index, self.matching
        in_order = self._strength[index.order]
        around = in_order.copy()
        for step in (1, 2):
            np.maximum(around[step:], in_order[:-step], out=around[step:])
            np.maximum(around[:-step], in_order[step:], out=around[:-step])
        rough = WEIGHTS["meaning"] * matching.meaning + WEIGHTS["words"] * matching.words
        rough[index.order] += WEIGHTS["topic"] * around
        rough += WEIGHTS["speaker"] * self._speaker + WEIGHTS["date"] * self._date
        rough += WEIGHTS["importance"] * index["importance"] ** 2
        rough += WEIGHTS["personal"] * index["personal"]
        if self.query.asks_when:
            rough += WEIGHTS["says when"] * index["timed"]
        return np.asarray(rough)

    def signals(self, rows: Rows, importances: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the signals, by their place in `WEIGHTS` and by row. None is negative."""
        index, matching = self.index, self.matching
        near = Surroundings(index, rows, self.admitted)
        query, (nearby, first) = self.query, near.words(matching.by_term)
        relevance = {
            "meaning": np.maximum(matching.meaning[rows], 0),
            "sentence": matching.sentences(rows),
            "words": matching.words[rows],
            "all words": matching.coverage(rows) ** 3,
            "nearby words": nearby,
            "first mention": matching.share_of(first),
            "taken up": np.maximum(near.next_turn(matching.closeness), 0),
            "topic": near.topic(self._strength),
            "reply": near.question_answered(self._strength),
            "date": self._date[rows],
            "tells of date": self._tells_of_asked_period(rows),
        }
        promise = {
            "speaker": self._speaker[rows],
            "says when": index["timed"][rows] * self.query.asks_when,
            "says how many": index["numbered"][rows] * query.asks_how_many,
            "says who": index["named"][rows] * query.asks_for_a_name / 2,
            "aside": index["aside"][rows],
            "tells": ~index["only_asks"][rows],
            "personal": (index["personal"][rows] & self._is_turn[rows]) | self._is_fact[rows],
            "preference": index["standing"][rows],
            "opening": near.opening() * self._is_turn[rows],
            "detail": np.log1p(np.minimum(index["terms"][index["first_passage"][rows]], 30)),
            # Squared, so that a turn's fading counts for little beside a fact's standing.
            "importance": importances**2,
        }
        # What makes a record promising counts only so far as it has to do with the query.
        named = relevance | promise
        signals, weights = np.array([named[name] for name in WEIGHTS]), [*WEIGHTS.values()]
        split = len(relevance)
        signals[split:] *= np.minimum(np.dot(weights[:split], signals[:split]) / 5, 1)
        return signals

    def _corrected(self, rows: Rows) -> dict[int, int]:
        """Return the live fact for each turn that matches by something which it has corrected."""
        index, found = self.index, {}
        for turn, old, live in overruled(index, rows, self.selection):
            if live is not None and self.admitted[live]:
                [near] = closeness(
                    index, self.query.vector, index["vector"][index["first_passage"][[old]]]
                )
                is_ended = index["valid_until"][live] <= self.selection.moment
                is_asked = self.matching.words[old] or near > self.matching.closeness[turn] / 2
                if is_asked and not is_ended:
                    found[turn] = live
        return found

    def _ranked(self, rows: Rows, scores: NDArray[np.floating], count: int) -> Rows:
        """Return the places of the highest scores, and of equal ones the newest first."""
        rising: Rows = np.lexsort((self.index["seq"][rows], self.index["at"][rows], scores))
        return rising[: -count - 1 : -1]

    def _related(self, rows: Rows, signals: Signals) -> Mask:
        """Whether each row has to do with the query at all, whatever else there is to choose."""
        query = self.query
        if query.is_open:
            at = self.index["at"][rows]
            inside = [(start <= at) & (at < end) for start, end in query.periods]
            return np.asarray(np.any(inside, axis=0) if inside else signals["date"] > 0.9)
        coverage = self.matching.coverage(rows, of_all=True)
        own = np.maximum(self.matching.closeness[rows] + signals["sentence"], 0)
        own += 0.4 * coverage**2
        # The more there is in memory, the better the best match that is only chance.
        by_chance = min(0.17 + 0.025 * math.log(len(self.index["vector"])), 0.35)
        is_known = own.max() > by_chance and not self.query.is_pleasantry
        # A question that anyone might ask is seldom about the user, so each record has to show it.
        least = 0.2 if query.is_personal or own.max() > by_chance + 0.2 else by_chance
        related: Mask = ((own > least) | (signals["reply"] > 7.5 * least)) & is_known
        if query.about_user == 1 and query.about_past:
            # "What worried me last week?" shares no word with the worry, but names its time.
            then = ((signals["date"] > 0.6) & (self._speaker[rows] > 0)).nonzero()[0]
            related[then[np.argsort(-self.matching.strength[rows[then]])[:_MOST_BY_DATE]]] = True
        return related

    def _by_asked_speaker(self) -> Scores:
        """A fact is the user's, or theirs whom it names. A summary is no one's."""
        index, query = self.index, self.query
        if query.name:
            holds_name = np.zeros(len(self._is_turn), bool)
            holds_name[index["row"][index.words.find(terms(query.name)[:1]).rows]] = True
            named = (index["speaker"] == code_of(query.name)) | (holds_name & self._is_fact)
            return np.asarray(named, np.float32)
        if query.role and (by_role := index["role"] == code_of(query.role)).any():
            return np.asarray(by_role, np.float32)
        if query.asks_assistant:
            return np.asarray(self._is_turn & ~index["by_a_person"], np.float32)
        own = self._is_fact | of_user(index, self.selection)
        return np.asarray(own * np.float32(query.about_user))

    def _tells_of_asked_period(self, rows: Rows) -> Mask:
        tells = np.zeros(len(rows), bool)
        for start, end in self.query.periods:
            is_late_enough = self.index["told_until"][rows] > start - _DAY
            tells |= is_late_enough & (self.index["told_from"][rows] < end + _DAY)
        return tells

    def _in_asked_period(self) -> Scores:
        """People tell of a thing up to a week or so after it, and seldom long before."""
        at = self.index["at"]
        nearness = np.zeros(len(at), np.float32)
        periods = self.query.periods
        if not periods and (self.query.is_open or self.query.is_recent):
            latest = at.max(initial=at.min(), where=self.admitted)
            periods = [(latest - int(_RECENT_DAYS * _DAY * self.query.is_recent), latest + 1)]
        for start, end in periods:
            off = np.maximum((start - at) / (2 * _DAY), (at - end) / (7 * _DAY))
            np.maximum(nearness, np.exp(-off.clip(0, 50)) * (off < 5), out=nearness)
        return nearness


def _copies_before(values: NDArray[np.int64]) -> Rows:
    """Return for each value how many equal ones come before it."""
    order, places = values.argsort(kind="stable"), np.arange(len(values))
    ordered = values[order]
    copies = np.empty_like(order)
    copies[order] = places - ordered.searchsorted(ordered)
    return copies
