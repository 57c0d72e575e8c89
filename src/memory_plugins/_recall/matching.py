"""How well each record matches a query: by itself, and by the turns around it."""

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.index import Index
from memory_plugins._recall.query import Query
from memory_plugins._recall.scale import Scale
from memory_plugins._recall.selecting import Mask, Rows, at_least
from memory_plugins._types.entry import Vectors

Scores = NDArray[np.float32]

_MOST_TERMS = 24
# BM25's k1 and b. Repeats and length say less in a message than in a document.
_SATURATION, _BY_LENGTH = 0.6, 0.4
_USUAL_TERMS = 25
# With fewer passages than this, a user's own say little about what is usual.
_FEW_PASSAGES = 10
_COMMON_GROUND = 0.4
_MOST_DILUTION, _BY_CHANCE = 0.1, 0.6
_STRENGTH_OF_MEANING, _STRENGTH_OF_WORDS = 5.6, 0.4


class Matching:
    """The query against the admitted rows. What is usual or rare is judged by all the rows.

    Attributes:
        closeness: By row, the best passage's cosine above what is usual for this query.
            It is 0 for usual and about 1 for identical.
        meaning: The same, less a little when the row's other passages are about something else.
        words: By row, the best passage's BM25 score.
        by_term: By term and row, the term's best BM25 score in a passage.
        strength: By row, the best passage's meaning and words together.
    """

    def __init__(self, index: Index, query: Query, admitted: Mask) -> None:
        self._index, self._query = index, query
        self._match_words(query)
        self.closeness = self.meaning = _closeness(index, query, admitted)
        self.strength = _STRENGTH_OF_MEANING * self.closeness + _STRENGTH_OF_WORDS * self.words
        self._by_passage = self.strength
        if len(self._by_passage) > len(index.entries):
            self._gather_passages()

    def best_passage(self, row: int) -> int:
        """Return which of a row's passages matches best, counting from zero."""
        if self._index["passages"][row] == 1:
            return 0
        return int(self._by_passage[self._index.passages_of(row)].argmax())

    def sentences(self, rows: Rows) -> Scores:
        """Return by how much each row's closest statement is closer than its best passage."""
        statements, best = self._index.statements, np.zeros(len(self.closeness), np.float32)
        best[rows] = 1
        places = best[statements["row"]].nonzero()[0]
        best[rows] = self.closeness[rows]
        if len(places):
            close = closeness(self._index, self._query, statements["vector"][places])
            np.maximum.at(best, statements["row"][places], close)
        return np.asarray(best[rows] - self.closeness[rows])

    def coverage(self, rows: Rows, *, of_all: bool = False) -> Scores:
        """Return the share that each row holds of the query's terms: all, or those ever used."""
        whole = self._all_weight if of_all else self._weights.sum()
        return np.asarray((self._weights / (whole or 1)) @ (self.by_term[:, rows] > 0))

    def _match_words(self, query: Query) -> None:
        index, count = self._index, len(self._index["row"])
        terms, passages, repeats = index.words.find(list(query.terms))
        holders = np.bincount(terms, minlength=len(query.terms))
        rarity = np.log((count + _FEW_PASSAGES) / (np.maximum(holders, 1) + 0.5))
        weights = rarity * list(query.terms.values())
        used = (-weights * (holders > 0)).argsort()[: min(np.count_nonzero(holders), _MOST_TERMS)]
        self._weights = weights[used]
        self._all_weight = self._weights.sum() + weights[holders == 0].sum()

        places = np.full(len(weights), -1)
        places[used] = np.arange(len(used))
        counted = places[terms] >= 0
        terms, passages, repeats = places[terms[counted]], passages[counted], repeats[counted]
        length = 1 - _BY_LENGTH + _BY_LENGTH / _USUAL_TERMS * index["terms"][passages]
        # A long query has more words to match, and would drown the other signals.
        scaled = self._weights * (1 + _SATURATION) / (np.sqrt(self._weights.sum()) or 1)
        scores = (scaled[terms] * repeats / (repeats + _SATURATION * length)).astype(np.float32)
        self.words = np.bincount(passages, scores, count).astype(np.float32)
        self.by_term = np.zeros((len(used), len(index.entries)), np.float32)
        cells = terms * len(index.entries) + index["row"][passages]
        np.maximum.at(self.by_term.ravel(), cells, scores)

    def _gather_passages(self) -> None:
        """Go from passages to rows, allowing that one passage of many matches by chance."""
        index = self._index
        long = (index["passages"] > 1).nonzero()[0]
        counts = index["passages"][long]
        starts = counts.cumsum() - counts
        passages = np.arange(counts.sum()) + (index["first_passage"][long] - starts).repeat(counts)

        def best(scores: Scores) -> Scores:
            by_row: Scores = scores[index["first_passage"]]
            by_row[long] = np.maximum.reduceat(scores[passages], starts)
            return by_row

        mean = np.add.reduceat(self.closeness[passages], starts) / counts
        self.closeness, self.words = best(self.closeness), best(self.words)
        self.meaning, self.strength = self.closeness.copy(), best(self.strength)
        self.meaning[long] -= np.minimum((self.closeness[long] - mean) / 2, _MOST_DILUTION)
        self.strength[long] -= _BY_CHANCE * np.sqrt(2 * np.log(counts))


def closeness(index: Index, query: Query, others: Vectors) -> Scores:
    """Return the cosines of a query with other vectors, from 0 for what is usual to about 1.

    Embedders differ in how alike they find unrelated texts, and users in how they range.
    """
    vector, mean = query.vector, usual_vector(index, query.scale)
    distinctive = vector - _COMMON_GROUND * mean
    # Not `@`, which wakes BLAS's threads: they go on spinning, and slow the next embedding.
    cosines = np.vecdot(others, distinctive)
    return np.asarray((cosines - distinctive @ mean) * (query.scale.stretch / (1 - vector @ mean)))


def usual_vector(index: Index, scale: Scale, few: int = _FEW_PASSAGES) -> Vectors:
    """Return the mean of a user's vectors or, while they have few, mostly the embedder's."""
    own = np.float32(len(index["vector"]) / (len(index["vector"]) + few))
    return np.asarray(index.mean_vector * own + scale.usual * (1 - own), np.float32)


def _closeness(index: Index, query: Query, admitted: Mask) -> Scores:
    wanted = at_least(admitted.take(index["row"]))
    scores = np.zeros(len(index["vector"]), np.float32)
    scores[wanted] = closeness(index, query, index["vector"][wanted])
    return scores


_REACH = 10
_STEPS = np.arange(-_REACH, _REACH + 1)[:, None]
_BEFORE = slice(_REACH - 1, None, -1)
# In characters, the distances over which a turn's bearing falls to 1/e.
_WORDS_CARRY, _TOPIC_CARRIES, _OPENING_LASTS = 800, 4000, 300


class Surroundings:
    """A window on the session around each of some rows. Its arrays are by step and by row.

    Distance is counted in text and not in turns. So a burst of short messages hangs together,
    while the turns on either side of a long reply have little to do with each other.
    """

    def __init__(self, index: Index, rows: Rows, admitted: Mask) -> None:
        self._index, self._rows = index, rows
        places = index.places
        wanted = places[rows] + _STEPS
        self._window = index.order.take(wanted, mode="clip")
        self._in_session = (wanted >= 0) & (wanted < len(places))
        self._in_session &= index["thread"][self._window] == index["thread"][rows]
        self._counted = self._in_session & admitted[self._window]
        self._chars = (index["chars"][self._window] * self._in_session).astype(np.float32)
        middles = self._chars.cumsum(axis=0) - self._chars / 2
        ahead = middles - middles[_REACH]
        # What follows a turn says less about it than what led to it.
        self._distance = np.maximum(-ahead, 2 * ahead)
        self._near = self._bearing(_WORDS_CARRY)

    def words(self, by_term: Scores) -> Scores:
        """Return the score of the query's terms that the turn lacks and a neighbour has."""
        scores = by_term.take(self._window, axis=1)
        return np.asarray(
            ((scores * self._near).max(axis=1) * (scores[:, _REACH] == 0)).sum(axis=0)
        )

    def topic(self, strength: Scores) -> Scores:
        """Return the best match in this part of the conversation, the turn itself included."""
        return np.asarray((strength[self._window] * self._bearing(_TOPIC_CARRIES)).max(axis=0))

    def question_answered(self, strength: Scores) -> Scores:
        """Return the best match in what the last other speaker said, if that held a question."""
        index, earlier = self._index, self._window[_BEFORE]
        speakers = index["speaker"][earlier]
        other = speakers != index["speaker"][self._rows]
        handed_back = np.logical_or.accumulate(other) & ~other
        prompt = other & ~np.logical_or.accumulate(handed_back)
        asked = (prompt & self._counted[_BEFORE] & index["asks"][earlier]).any(axis=0)
        matches = strength[earlier] * self._near[_BEFORE]
        return np.asarray((matches * prompt).max(axis=0) * asked)

    def opening(self) -> Scores:
        """Return how near the turn is to the start of its session, where people bring news."""
        said_before = self._chars[_BEFORE].sum(axis=0)
        return np.asarray(np.exp(-said_before / _OPENING_LASTS) * ~self._in_session[0])

    def _bearing(self, carries: int) -> Scores:
        return np.asarray(np.exp(self._distance / -carries) * self._counted)
