"""How well each record matches a query by itself, in meaning and in words."""

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.index import Index
from memory_plugins._recall.query import Query
from memory_plugins._recall.selecting import Mask, Rows, at_least

Scores = NDArray[np.float32]

_MOST_TERMS = 24
# BM25's k1 and b. Repeats and length say less in a message than in a document.
_SATURATION, _BY_LENGTH = 0.6, 0.4
_USUAL_TERMS = 25
# With fewer passages than this, a user's own say little about what is usual.
_FEW_PASSAGES = 10
_COMMON_GROUND = 0.3
_MOST_DILUTION = 0.1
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
        self._index = index
        self._match_words(query)
        self.closeness = self.meaning = _closeness(index, query, admitted)
        self.strength = _STRENGTH_OF_MEANING * self.closeness + _STRENGTH_OF_WORDS * self.words
        self._by_passage = self.strength
        if len(self._by_passage) > len(index.entries):
            self._gather_passages()

    def best_passage(self, row: int) -> str:
        entry = self._index.entries[row]
        if not entry.cuts:
            return entry.content
        return entry.passages()[self._by_passage[self._index.passages_of(row)].argmax()]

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
        self.strength[long] -= np.log(counts)


def _closeness(index: Index, query: Query, admitted: Mask) -> Scores:
    """Embedders differ in how alike they find unrelated texts, and users in how they range."""
    vectors = index["vector"]
    mean = index.mean_vector * (len(vectors) / (len(vectors) + _FEW_PASSAGES))
    distinctive = query.vector - _COMMON_GROUND * mean
    wanted = at_least(admitted.take(index["row"]))
    cosines = np.zeros(len(vectors), np.float32)
    # Not `@`, which wakes BLAS's threads: they go on spinning, and slow the next embedding.
    cosines[wanted] = np.vecdot(vectors[wanted], distinctive)
    return np.asarray((cosines - distinctive @ mean) / (1 - query.vector @ mean))
