"""The order of recall: a weighted sum of signals that each have a reason."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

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
from memory_plugins._recall.statements import REQUEST
from memory_plugins._text import roles
from memory_plugins._text.passages import Span, passage_span
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Entry
from memory_plugins._types.filters import Selection
from memory_plugins._types.records import KINDS

# benchmarks/tuning.py fits these, but for two, and checks them on chats left out.
# Those of relevance come first, and from "speaker" on those of promise.
WEIGHTS = {
    "meaning": 6.4,
    "sentence": 6.7,
    "words": 1.2,
    "all words": 1.3,
    "nearby words": 1.4,
    "topic": 1.2,
    "reply": 0.6,
    "date": 3.5,
    "tells of date": 1.4,
    "speaker": 4.0,
    "answers": 2.2,
    "standing": 2.5,
    "shapes": 5.1,
    "opening": 1.7,
    "detail": 1.1,
    "importance": 2.0,
}
SHORTLIST = 150
_PARTS = (*WEIGHTS, "corrects")
_ABOVE, _ENDED_SHARE, _REPEAT_SHARE = 1.01, 0.6, 0.5
_MOST_COPIES, _MOST_BY_DATE, _RECENT_DAYS = 3, 5, 10
_ANYONES_SHARE = 0.55  # Of the user's lead, for a message that is not about them.
_FAINT, _CLEAR_LEAD = 0.2, 1.15
_LEAST, _MORE_IF_IDLE = 0.2, 0.3
_FIRST, _FIRST_FOR_ADVICE, _SURELY_ADVICE = 5, 2, 0.85
_LEAST_OF_FIRST, _LEAST_IF_CLEAR = 0.17, 0.05
_AS_MANY_WORDS = 0.8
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
            `among` gives them if they are known.
    """

    def __init__(
        self,
        index: Index,
        query: Query,
        selection: Selection,
        *,
        among: Mask | None = None,
    ) -> None:
        self.index, self.query, self.selection = index, query, selection
        self.admitted = admitted(index, selection) if among is None else among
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
        changed = overruled(index, rows, self.selection)
        # A fact that the user asked to forget has no live version, and its turns go with it.
        if retired := [turn for turn, _, live in changed if live is None]:
            rows = np.setdiff1d(rows, retired)
        if not len(rows):
            return Ranking(rows, np.empty((0, 0)), np.empty(0), np.empty(0, bool))
        corrected = self._corrected([each for each in changed if each[0] not in retired])
        rows = np.union1d(rows, [*corrected.values()]) if corrected else rows
        importances = importance(index, rows, self.selection)
        signals = self.signals(rows, importances)
        parts = np.zeros((len(_PARTS), len(rows)))
        parts[:-1] = signals * np.fromiter(WEIGHTS.values(), float)[:, None]
        if not self.query.about_past:
            parts[:, index["valid_until"][rows] <= self.selection.moment] *= _ENDED_SHARE
        totals = parts.sum(axis=0)
        related = self._related(rows, dict(zip(WEIGHTS, signals, strict=True)), totals)
        for turn, fact in rows.searchsorted([*corrected.items()]).tolist():
            parts[-1, fact] += max(_ABOVE * totals[turn] - totals[fact], 0)
            totals[fact] = parts[:, fact].sum()
            related[fact] |= related[turn]
        order = self._ranked(rows, totals, len(rows))
        if (copies := _copies_before(self._wordings(rows[order]))).any():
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
        rough = self._rough
        while True:
            scores = rough[rows]
            close = rows[scores >= np.partition(scores, -count)[-count]]
            best: Rows = close[self._ranked(close, rough[close], count)]
            # Copies of a message that is sent again and again make way for other records.
            wordings = self._wordings(best)
            spare = _copies_before(wordings) >= _MOST_COPIES
            if np.count_nonzero(spare) < count / 4:
                return best
            others = rows[~np.isin(self._wordings(rows), wordings[spare])]
            rows = np.union1d(others, best[~spare])
            if len(rows) <= count:
                return np.concatenate([rows, best[spare]])[:count]

    def _wordings(self, rows: Rows) -> NDArray[np.int64]:
        """For a count, a statement in the same words on another day is no copy."""
        index = self.index
        wordings: NDArray[np.int64] = index["wording"][rows]
        if not self.query.tells_days_apart:
            return wordings
        return np.asarray(wordings ^ (index["at"][rows] // int(_DAY) * ~index["only_asks"][rows]))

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
        rough += WEIGHTS["shapes"] * _FAINT * index["tells"]
        if self.query.asks("when"):
            rough += WEIGHTS["answers"] * index["timed"]
        return np.asarray(rough)

    def signals(self, rows: Rows, importances: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the signals, by their place in `WEIGHTS` and by row. None is negative."""
        index, matching = self.index, self.matching
        near = Surroundings(index, rows, self.admitted)
        chances = self.query.chances
        relevance = {
            "meaning": np.maximum(matching.meaning[rows], 0),
            "sentence": matching.sentences(rows),
            "words": matching.words[rows],
            "all words": matching.coverage(rows) ** 3,
            "nearby words": near.words(matching.by_term),
            "topic": near.topic(self._strength),
            "reply": near.question_answered(self._strength),
            "date": self._date[rows],
            "tells of date": self._tells_of_asked_period(rows),
        }
        promise = {
            "speaker": self._speaker[rows],
            # It has the time, the number or the name that the query asks for.
            "answers": index["timed"][rows] * chances["when"]
            + index["numbered"][rows] * chances["number"]
            + index["named"][rows] * chances["name"] / 2,
            "standing": index["tells"][rows] * (index["states"][rows] == REQUEST),
            "shapes": index["tells"][rows]
            * self.query.wants_advice
            * (relevance["meaning"] + relevance["sentence"]),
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

    def _corrected(self, changed: Sequence[tuple[int, int, int | None]]) -> dict[int, int]:
        """Return the live fact for each turn that matches by something which it has corrected."""
        index, found = self.index, {}
        for turn, old, live in changed:
            if live is not None and self.admitted[live]:
                [near] = closeness(
                    index, self.query, index["vector"][index["first_passage"][[old]]]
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

    def _related(self, rows: Rows, signals: Signals, totals: NDArray[np.float64]) -> Mask:
        """Whether each row has to do with the query at all, whatever else there is to choose."""
        query = self.query
        if query.asks("open"):
            at = self.index["at"][rows]
            inside = [(start <= at) & (at < end) for start, end in query.periods]
            return np.asarray(np.any(inside, axis=0) if inside else signals["date"] > 0.9)
        coverage = self.matching.coverage(rows, of_all=True)
        own = np.maximum(self.matching.closeness[rows] + signals["sentence"], 0)
        own += 0.4 * coverage**2
        # The more there is in memory, the better the best match that is only chance.
        by_chance = min(0.17 + 0.025 * math.log(len(self.index["vector"])), 0.35)
        is_known = own.max() > by_chance and not query.asks("pleasantry")
        # A question that anyone might ask is seldom about the user, so each record has to show it.
        least: Any = _LEAST if query.asks("personal") or own.max() > by_chance + 0.2 else by_chance
        # Advice is shaped by what the user stated. Other turns help only if they are about it.
        is_idle = self._is_turn[rows] & (self.index["tells"][rows] < 0.5)
        least += _MORE_IF_IDLE * is_idle * max(query.wants_advice, not query.asks("personal"))
        related: Mask = ((own > least) | (signals["reply"] > 7.5 * least)) & is_known
        if query.asks("personal") and not query.asks("pleasantry"):
            # What ranks first needs less likeness, and what ranks clearly first hardly any.
            count = _FIRST_FOR_ADVICE if query.wants_advice > _SURELY_ADVICE else _FIRST
            first = self._ranked(rows, totals, count)
            related[first] |= own[first] > _LEAST_OF_FIRST
            if totals[first[0]] > _CLEAR_LEAD * totals[first[1:]].max(initial=0):
                related[first[0]] |= own[first[0]] + signals["reply"][first[0]] > _LEAST_IF_CLEAR
        if query.asks("me") and query.asks("many"):
            # What a user speaks of all the time is usual for them, and so close to no query.
            words = self.matching.words[rows]
            related |= (words > _AS_MANY_WORDS * words.max()) & (self.matching.coverage(rows) > 0.5)
        if query.asks("me") and query.about_past:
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
        usual = {*self.selection.policy.user_roles, *roles.ASSISTANT, *roles.MACHINES}
        if asked := query.words & (index.roles.keys() - usual):
            return np.asarray(np.isin(index["role"], list(map(code_of, asked))), np.float32)
        if query.asks("assistant"):
            return np.asarray(self._is_turn & ~index["by_a_person"], np.float32)
        own = self._is_fact | of_user(index, self.selection)
        return np.asarray(own * np.float32(max(query.chances["me"], _ANYONES_SHARE)))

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
        periods, is_recent = self.query.periods, self.query.asks("recent")
        if not periods and (self.query.asks("open") or is_recent):
            latest = at.max(initial=at.min(), where=self.admitted)
            periods = [(latest - int(_RECENT_DAYS * _DAY * is_recent), latest + 1)]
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
