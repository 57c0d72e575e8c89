"""How well each record matches a query by itself, in meaning and in words."""

import math

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.index import Index
from memory_plugins._recall.query import Query
from memory_plugins._recall.selecting import Rows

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
    """The query against every row, whatever the filters.

    Attributes:
        closeness: By row, the best passage's cosine above what is usual for this query.
            It is 0 for usual and about 1 for identical.
        meaning: The same, less a little when the row's other passages are about something else.
        by_term: By term and row, the term's best BM25 score in a passage.
        words: By row, the best passage's BM25 score.
        strength: By row, the best passage's meaning and words together.
    """

    def __init__(self, index: Index, query: Query) -> None:
        self._index = index
        closeness = _closeness(index, query)
        by_term, self._weights, self._unknown = _bm25(index, query)
        self.words = by_term.sum(axis=0)
        self._by_passage = _STRENGTH_OF_MEANING * closeness + _STRENGTH_OF_WORDS * self.words
        self.closeness = self.meaning = closeness
        self.by_term, self.strength = by_term, self._by_passage
        if len(closeness) > len(index.entries):
            self._gather_passages()

    def best_passage(self, row: int) -> str:
        entry = self._index.entries[row]
        if not entry.cuts:
            return entry.content
        return entry.passages()[self._by_passage[self._index.passages_of(row)].argmax()]

    def coverage(self, rows: Rows, *, of_all: bool = False) -> Scores:
        """Return the share that each row holds of the query's terms: all, or those ever used."""
        whole = self._weights.sum() + self._unknown * of_all
        return (self._weights / (whole or 1)) @ (self.by_term[:, rows] > 0)

    def _gather_passages(self) -> None:
        """Of many passages one matches by chance, so a long row has to match better."""
        first, counts = self._index["first_passage"], self._index["passages"].astype(np.float32)
        mean = np.add.reduceat(self.closeness, first) / counts
        self.closeness = np.maximum.reduceat(self.closeness, first)
        self.meaning = self.closeness - np.minimum((self.closeness - mean) / 2, _MOST_DILUTION)
        self.by_term = np.maximum.reduceat(self.by_term, first, axis=1)
        self.words = np.maximum.reduceat(self.words, first)
        self.strength = np.maximum.reduceat(self.strength, first) - np.log(counts)


def _closeness(index: Index, query: Query) -> Scores:
    """Embedders differ in how alike they find unrelated texts, and users in how they range."""
    count = len(index["vector"])
    mean = index.mean_vector * (count / (count + _FEW_PASSAGES))
    distinctive = query.vector - _COMMON_GROUND * mean
    # Not `@`, which wakes BLAS's threads: they go on spinning, and slow the next embedding.
    cosines: Scores = np.vecdot(index["vector"], distinctive)
    return (cosines - distinctive @ mean) / (1 - query.vector @ mean)


def _bm25(index: Index, query: Query) -> tuple[Scores, Scores, float]:
    """Return each term's score in each passage, its weight, and the weight of the unknown terms."""
    count = len(index["terms"])
    found, unknown = [], 0.0
    for term, weight in query.terms.items():
        passages, repeats = index.words.counts(term)
        weight *= math.log((count + _FEW_PASSAGES) / (max(len(passages), 1) + 0.5))
        if len(passages):
            found.append((weight, passages, repeats))
        else:
            unknown += weight
    found = sorted(found, key=lambda item: -item[0])[:_MOST_TERMS]
    weights = np.array([weight for weight, _, _ in found], np.float32)
    scores = np.zeros((len(found), count), np.float32)
    # A long query has more words to match, and would drown the other signals.
    for row, weight, (_, passages, repeats) in zip(
        scores, weights / np.sqrt(weights.sum()), found, strict=True
    ):
        length = 1 - _BY_LENGTH + _BY_LENGTH * index["terms"][passages] / _USUAL_TERMS
        row[passages] = weight * repeats * (1 + _SATURATION) / (repeats + _SATURATION * length)
    return scores, weights, unknown
