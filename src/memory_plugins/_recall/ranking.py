"""The order of recall: a weighted sum of signals that each have a reason."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.index import Index, code_of
from memory_plugins._recall.matching import Matching, Scores, Surroundings
from memory_plugins._recall.query import Query
from memory_plugins._recall.selecting import Mask, Rows, admitted, importance
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Entry
from memory_plugins._vocabulary.filters import Selection
from memory_plugins._vocabulary.records import KINDS

# benchmarks/tuning.py fits these, but for importance, and checks them on chats left out.
WEIGHTS = {
    "meaning": 4.3,
    "words": 1.3,
    "all words": 1.3,
    "nearby words": 1.4,
    "topic": 1.0,
    "reply": 0.4,
    "date": 3.6,
    "speaker": 2.9,
    "says when": 2.1,
    "personal": 1.1,
    "preference": 1.3,
    "opening": 1.2,
    "detail": 0.7,
    "importance": 2.0,
}
SHORTLIST = 150
_DAY = 86_400e6
_HALF_SCORE_AT = 10

Signals = dict[str, NDArray[np.floating]]


class Match(NamedTuple):
    entry: Entry
    score: float
    importance: float
    why: dict[str, float]
    passage: str
    related: bool


class Search:
    """One query against one index, which must not change while this is in use.

    Attributes:
        admitted: The rows that pass the filters. No other is returned, or helps a neighbour.
    """

    def __init__(
        self, index: Index, query: Query, selection: Selection, hidden: Mask | None = None
    ) -> None:
        self._index, self._query, self._selection = index, query, selection
        self.admitted = admitted(index, selection)
        if hidden is not None:
            self.admitted &= ~hidden
        self._matching = Matching(index, query, self.admitted)
        self._strength = np.maximum(self._matching.strength, 0) * self.admitted
        self._is_turn = index["kind"] == KINDS.index("turn")
        self._is_fact = index["kind"] == KINDS.index("fact")
        self._speaker, self._date = self._by_asked_speaker(), self._in_asked_period()

    def best(self, count: int, among: Mask | bool = True) -> list[Match]:
        """Return the best matches, best first."""
        index = self._index
        rows = self.shortlist(max(count, SHORTLIST), self.admitted & among)
        if not len(rows):
            return []
        importances = importance(index, rows, self._selection)
        signals = self.signals(rows, importances)
        parts = np.array([*signals.values()]) * [[WEIGHTS[name]] for name in signals]
        totals = parts.sum(axis=0)
        top = self._ranked(rows, totals, count)
        # From 0 to 1, with the parts scaled so that they add up to it.
        parts = parts[:, top] * (totals / (totals**2 + _HALF_SCORE_AT**2))[top]
        selection = self._selection
        by_hash = selection.tags or selection.metadata or selection.session_id
        found = zip(
            rows[top].tolist(),
            parts.T.tolist(),
            importances[top].tolist(),
            self._related(rows, signals)[top].tolist(),
            strict=True,
        )
        return [
            Match(
                index.entries[row],
                sum(why),
                weight,
                {name: part for name, part in zip(signals, why, strict=True) if part},
                self._matching.best_passage(row),
                related,
            )
            for row, why, weight, related in found
            if not by_hash or selection.admits(index.entries[row])
        ]

    def shortlist(self, count: int, among: Mask) -> Rows:
        """Return the rows worth a closer look, by the signals that are cheap for every row."""
        rows = among.nonzero()[0]
        if len(rows) <= count:
            return rows
        index, matching = self._index, self._matching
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
        if self._query.asks_when:
            rough += WEIGHTS["says when"] * index["timed"]
        rough = rough[rows]
        close = rough >= np.partition(rough, -count)[-count]
        rows, rough = rows[close], rough[close]
        return np.asarray(rows[self._ranked(rows, rough, count)])

    def signals(self, rows: Rows, importances: NDArray[np.float64]) -> Signals:
        """Return each signal for each row. None is negative."""
        index, matching = self._index, self._matching
        near = Surroundings(index, rows, self.admitted)
        relevance = {
            "meaning": np.maximum(matching.meaning[rows], 0),
            "words": matching.words[rows],
            "all words": matching.coverage(rows) ** 3,
            "nearby words": near.missing_words(matching.by_term),
            "topic": near.topic(self._strength),
            "reply": near.question_answered(self._strength),
            "date": self._date[rows],
        }
        promise = {
            "speaker": self._speaker[rows],
            "says when": index["timed"][rows] * self._query.asks_when,
            "personal": (index["personal"][rows] & self._is_turn[rows]) | self._is_fact[rows],
            "preference": index["standing"][rows],
            "opening": near.opening() * self._is_turn[rows],
            "detail": np.log1p(np.minimum(index["terms"][index["first_passage"][rows]], 30)),
            # Squared, so that a turn's fading counts for little beside a fact's standing.
            "importance": importances**2,
        }
        # What makes a record promising counts only so far as it has to do with the query.
        gate = np.minimum(sum(WEIGHTS[name] * part for name, part in relevance.items()) / 5, 1)
        return relevance | {name: gate * values for name, values in promise.items()}

    def _ranked(self, rows: Rows, scores: NDArray[np.floating], count: int) -> Rows:
        """Return the places of the highest scores, and of equal ones the newest first."""
        rising: Rows = np.lexsort((self._index["seq"][rows], self._index["at"][rows], scores))
        return rising[: -count - 1 : -1]

    def _related(self, rows: Rows, signals: Signals) -> Mask:
        """Whether each row has to do with the query at all, whatever else there is to choose."""
        if self._query.is_open:
            return signals["date"] > 0.9
        coverage = self._matching.coverage(rows, of_all=True)
        own = np.maximum(self._matching.closeness[rows], 0) + 0.4 * coverage**2
        # The more there is in memory, the better the best match that is only chance.
        by_chance = min(0.17 + 0.025 * math.log(len(self._index["vector"])), 0.35)
        is_known = own.max() > by_chance and not self._query.is_pleasantry
        return np.asarray(((own > 0.2) | (signals["reply"] > 1.5)) & is_known)

    def _by_asked_speaker(self) -> Scores:
        """A fact is the user's, or theirs whom it names. A summary is no one's."""
        index, query = self._index, self._query
        if query.name:
            holds_name = np.zeros(len(self._is_turn), bool)
            holds_name[index["row"][index.words.find(terms(query.name)[:1]).rows]] = True
            named = (index["speaker"] == code_of(query.name)) | (holds_name & self._is_fact)
            return np.asarray(named, np.float32)
        if query.role and (by_role := index["role"] == code_of(query.role)).any():
            return np.asarray(by_role, np.float32)
        of_user = self._is_fact.copy()
        for role in self._selection.policy.user_roles:
            of_user |= index["role"] == code_of(role)
        return np.asarray(of_user * np.float32(query.about_user))

    def _in_asked_period(self) -> Scores:
        """People tell of a thing up to a week or so after it, and seldom long before."""
        at = self._index["at"]
        nearness = np.zeros(len(at), np.float32)
        periods = self._query.periods
        if self._query.is_open and not periods:
            periods = [(at.max(initial=at.min(), where=self.admitted),) * 2]
        for start, end in periods:
            off = np.maximum((start - at) / (2 * _DAY), (at - end) / (7 * _DAY))
            np.maximum(nearness, np.exp(-off.clip(0, 50)) * (off < 5), out=nearness)
        return nearness
