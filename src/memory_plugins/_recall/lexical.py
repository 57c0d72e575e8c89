"""An inverted index held in two sorted arrays, so that a term costs 8 bytes and no object."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

_ROW_BITS = 31
_ROW_MASK = (1 << _ROW_BITS) - 1
_MERGE_AT = 16_384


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

    def rows(self, term: int) -> NDArray[np.int64]:
        """Return the row of each occurrence, in rising order."""
        bounds = (term << _ROW_BITS, (term + 1) << _ROW_BITS)
        runs = [keys[slice(*keys.searchsorted(bounds))] for keys in (self._settled, self._recent)]
        return np.concatenate(runs) & _ROW_MASK

    def counts(self, term: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return the rows that hold the term, and how often each does."""
        rows = self.rows(term)
        edges = np.ones(len(rows) + 1, bool)
        edges[1:-1] = rows[1:] != rows[:-1]
        starts = edges.nonzero()[0]
        return rows[starts[:-1]], starts[1:] - starts[:-1]


def _merged(one: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[np.int64]:
    keys = np.concatenate([one, other])
    keys.sort(kind="stable")  # Timsort joins two sorted runs in linear time.
    return keys
