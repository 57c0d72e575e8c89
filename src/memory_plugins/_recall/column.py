"""Rows of numbers that grow at the end."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Column:
    """An array with spare room, so that adding a row seldom copies the rest."""

    __slots__ = ("_room", "values")

    def __init__(self, dtype: DTypeLike) -> None:
        self._room: NDArray[Any] = np.empty(0, dtype)
        self.values = self._room

    @property
    def nbytes(self) -> int:
        return self._room.nbytes

    def extend(self, rows: ArrayLike) -> None:
        added = np.asarray(rows, self._room.dtype)
        held, size = len(self.values), len(self.values) + len(added)
        if size > len(self._room) or not held:
            self._room = np.empty((size + size // 8 + 4, *added.shape[1:]), added.dtype)
            if held:
                self._room[:held] = self.values
        self._room[held:size] = added
        self.values = self._room[:size]

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop the other rows. Those that go are mostly recent, so few rows have to move."""
        first, size = int(kept.argmin()), np.count_nonzero(kept)
        self._room[first:size] = self.values[first:][kept[first:]]
        self.values = self._room[:size]
        if size < len(self._room) // 2:
            self.values = self._room = self.values.copy()
