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
# With fewer passages than this, their mean says little about what is usual.
_FEW_PASSAGES = 10
_COMMON_GROUND = 0.3


class Matching:
    """The query against every row, whatever the filters. A row is as good as its best passage.

    Attributes:
        meaning: By row, the cosine above what is usual for this query: 0 for usual, 1 at most.
        words: By row, BM25.
        by_term: By term and row, the term's part in BM25.
        shares: By term, its share of the query's weight.
        strength: By row, the two together.
    """

    def __init__(self, index: Index, query: Query) -> None:
        self._index = index
        passage_meaning = _meaning(index, query)
        passage_terms, self.shares = _bm25(index, query)
        passage_words = passage_terms.sum(axis=0)
        self._by_passage = 5.6 * passage_meaning + 0.4 * passage_words
        self.meaning, self.words = self._best(passage_meaning), self._best(passage_words)
        self.by_term, self.strength = self._best(passage_terms), self._best(self._by_passage)

    def best_passage(self, row: int) -> str:
        entry = self._index.entries[row]
        if not entry.cuts:
            return entry.content
        return entry.passages()[self._by_passage[self._index.passages_of(row)].argmax()]

    def coverage(self, rows: Rows) -> Scores:
        """Return the share of the query's words that each row holds."""
        return self.shares @ (self.by_term[:, rows] > 0)

    def _best(self, by_passage: Scores) -> Scores:
        if by_passage.shape[-1] == len(self._index.entries):
            return by_passage
        return np.maximum.reduceat(by_passage, self._index["first_passage"], axis=-1)


def _meaning(index: Index, query: Query) -> Scores:
    """Embedders differ in how alike they find unrelated texts, and users in how they range."""
    count = len(index["vector"])
    mean = index.mean_vector * (count / (count + _FEW_PASSAGES))
    distinctive = query.vector - _COMMON_GROUND * mean
    # Not `@`, which wakes BLAS's threads: they go on spinning, and slow the next embedding.
    cosines: Scores = np.vecdot(index["vector"], distinctive)
    return (cosines - distinctive @ mean) / (1 - query.vector @ mean)


def _bm25(index: Index, query: Query) -> tuple[Scores, Scores]:
    """Return the score of each term in each passage, and each term's share of the query."""
    count = len(index["terms"])
    found = []
    for term, weight in query.terms.items():
        passages, repeats = index.words.counts(term)
        if len(passages):
            rarity = math.log(1 + (count - len(passages) + 0.5) / (len(passages) + 0.5))
            found.append((weight * rarity, passages, repeats))
    found = sorted(found, key=lambda item: -item[0])[:_MOST_TERMS]
    weights = np.array([weight for weight, _, _ in found], np.float32)
    scores = np.zeros((len(found), count), np.float32)
    # A long query has more words to match, and would drown the other signals.
    for row, weight, (_, passages, repeats) in zip(
        scores, weights / np.sqrt(weights.sum()), found, strict=True
    ):
        length = 1 - _BY_LENGTH + _BY_LENGTH * index["terms"][passages] / _USUAL_TERMS
        row[passages] = weight * repeats * (1 + _SATURATION) / (repeats + _SATURATION * length)
    return scores, weights / weights.sum()
