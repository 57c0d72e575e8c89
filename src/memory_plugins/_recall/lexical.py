"""An inverted index held in two sorted arrays, so that a term costs 8 bytes and no object."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_ROW_BITS = 31
_ROW_MASK = (1 << _ROW_BITS) - 1
_MERGE_AT = 16_384


class Found(NamedTuple):
    """One item for each row that holds a term. A term is given by its place among those asked."""

    terms: NDArray[np.int64]
    rows: NDArray[np.int64]
    repeats: NDArray[np.int64]


class Postings:
    """Which rows hold which terms. Each occurrence is one key: the term, then the row."""

    def __init__(self) -> None:
        self._settled = self._recent = np.empty(0, np.int64)

    @property
    def nbytes(self) -> int:
        return self._settled.nbytes + self._recent.nbytes

    def add(self, first_row: int, rows: Sequence[Sequence[int]]) -> None:
        keys = np.fromiter(chain.from_iterable(rows), np.int64) << _ROW_BITS
        keys |= np.repeat(np.arange(first_row, first_row + len(rows)), [len(row) for row in rows])
        self._recent = _merged(self._recent, np.sort(keys))
        if len(self._recent) > _MERGE_AT:
            self._settled, self._recent = _merged(self._settled, self._recent), keys[:0].copy()

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop the other rows, and number these from zero."""
        keys = _merged(self._settled, self._recent)
        keys = keys[kept[keys & _ROW_MASK]]
        self._settled, self._recent = keys - np.cumsum(~kept)[keys & _ROW_MASK], keys[:0].copy()

    def find(self, terms: Sequence[int]) -> Found:
        """Return the rows that hold each term, and how often."""
        bounds = np.array([(term, term + 1) for term in terms], np.int64) << _ROW_BITS
        settled, recent = self._settled, self._recent
        spans = zip(
            settled.searchsorted(bounds).tolist(), recent.searchsorted(bounds).tolist(), strict=True
        )
        runs = [np.concatenate([settled[a:b], recent[c:d]]) for (a, b), (c, d) in spans]
        keys = np.concatenate([recent[:0], *runs])
        edges = np.ones(len(keys) + 1, bool)
        edges[1:-1] = keys[1:] != keys[:-1]
        starts = edges.nonzero()[0]
        firsts = starts[:-1]
        places = np.arange(len(runs)).repeat([len(run) for run in runs])
        return Found(places[firsts], keys[firsts] & _ROW_MASK, starts[1:] - firsts)


def _merged(one: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[np.int64]:
    keys = np.concatenate([one, other])
    keys.sort(kind="stable")  # Timsort joins two sorted runs in linear time.
    return keys
