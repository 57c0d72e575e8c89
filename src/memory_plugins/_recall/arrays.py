"""The arrays that an index is made of: columns that grow, and an inverted index."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from memory_plugins._types.entry import Entry


class Column:
    """An array with spare room, so that adding a row seldom copies the rest."""

    __slots__ = ("_room", "values")

    def __init__(self, dtype: DTypeLike) -> None:
        self._room: NDArray[Any] = np.empty(0, dtype)
        self.values = self._room

    @property
    def nbytes(self) -> int:
        return self._room.nbytes

    def adopt(self, room: NDArray[Any], count: int) -> None:
        """Take over an array, of which the first `count` rows are in use."""
        self._room, self.values = room, room[:count]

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
        if kept.all():
            return
        first, size = int(kept.argmin()), np.count_nonzero(kept)
        self._room[first:size] = self.values[first:][kept[first:]]
        self.values = self._room[:size]
        if size < len(self._room) // 2:
            self.values = self._room = self.values.copy()


_ROW_BITS = 31
_ROW_MASK = (1 << _ROW_BITS) - 1
_MERGE_AT = 16_384
_KEYS_AT_ONCE = 32_768


class Occurrences(NamedTuple):
    """One item for each row that holds a term. A term is given by its place among those asked."""

    terms: NDArray[np.int64]
    rows: NDArray[np.int64]
    repeats: NDArray[np.int64]


class Postings:
    """Which rows hold which terms. Each occurrence is one key: the term, then the row."""

    def __init__(self) -> None:
        self._settled = self._recent = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self._settled) + len(self._recent)

    @property
    def nbytes(self) -> int:
        return self._settled.nbytes + self._recent.nbytes

    @property
    def keys(self) -> NDArray[np.int64]:
        self._settled, self._recent = _merged(self._settled, self._recent), self._recent[:0].copy()
        return self._settled

    def adopt(self, keys: NDArray[np.int64]) -> None:
        self._settled = keys

    def add(self, first_row: int, rows: Sequence[Sequence[int]]) -> None:
        keys = np.fromiter(chain.from_iterable(rows), np.int64) << _ROW_BITS
        keys |= np.repeat(np.arange(first_row, first_row + len(rows)), [len(row) for row in rows])
        self._recent = _merged(self._recent, np.sort(keys))
        if len(self._recent) > max(_MERGE_AT, len(self._settled) // 32):
            self._settled = self.keys

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop the other rows, and number these from zero."""
        dropped = np.cumsum(~kept, dtype=np.int64)
        self._settled = _renumbered(self._settled, kept, dropped)
        self._recent = _renumbered(self._recent, kept, dropped)

    def find(self, terms: Sequence[int]) -> Occurrences:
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
        return Occurrences(places[firsts], keys[firsts] & _ROW_MASK, starts[1:] - firsts)

    def counts(self, terms: Sequence[int]) -> NDArray[np.int64]:
        """Return how often each term occurs."""
        bounds = np.array([(term, term + 1) for term in terms], np.int64) << _ROW_BITS
        places = self._settled.searchsorted(bounds) + self._recent.searchsorted(bounds)
        return np.asarray(places[:, 1] - places[:, 0])

    def pairs(self, terms: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Like `find`, for many terms that have few rows each: return the places and the rows."""
        keys = self.keys if len(self._recent) else self._settled
        starts, ends = keys.searchsorted([terms << _ROW_BITS, (terms + 1) << _ROW_BITS])
        counts = ends - starts
        found = np.arange(counts.sum()) + (ends - counts.cumsum()).repeat(counts)
        return np.arange(len(terms)).repeat(counts), keys[found] & _ROW_MASK


def _merged(one: NDArray[np.int64], other: NDArray[np.int64]) -> NDArray[np.int64]:
    keys = np.concatenate([one, other])
    keys.sort(kind="stable")  # Timsort joins two sorted runs in linear time.
    return keys


def _renumbered(
    keys: NDArray[np.int64], kept: NDArray[np.bool_], dropped: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Work in place and in pieces, since a large user's keys take many megabytes."""
    size = 0
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        piece = keys[start : start + _KEYS_AT_ONCE]
        rows = piece & _ROW_MASK
        piece = (piece - dropped[rows])[kept[rows]]
        keys[size : size + len(piece)] = piece
        size += len(piece)
    return keys[:size].copy() if size < len(keys) // 2 else keys[:size]


class Entries:
    """The entries of an index, by row. Those from a snapshot are decoded when they are read."""

    def __init__(self) -> None:
        self._decoded: list[Entry | None] = []
        self._text: NDArray[np.uint8] = np.empty(0, np.uint8)
        # Each row's start and end in the text; zeros if it has none.
        self._spans = Column(np.int64)

    def __len__(self) -> int:
        return len(self._decoded)

    def __iter__(self) -> Iterator[Entry]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, row: int) -> Entry:
        if (entry := self._decoded[row]) is None:
            start, end = self._spans.values[row].tolist()
            entry = self._decoded[row] = Entry.from_plain(
                json.loads(bytes(self._text.data[start:end]))
            )
        return entry

    def __setitem__(self, row: int, entry: Entry) -> None:
        self._decoded[row], self._spans.values[row] = entry, 0

    @property
    def nbytes(self) -> int:
        return self._text.nbytes + self._spans.nbytes + 8 * len(self)

    def extend(self, entries: Sequence[Entry]) -> None:
        self._decoded += entries
        self._spans.extend(np.zeros((len(entries), 2)))

    def keep(self, kept: NDArray[np.bool_]) -> None:
        self._decoded = list(compress(self._decoded, kept.tolist()))
        self._spans.keep(kept)

    def encoded(self) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Return the text of all the rows and nothing else, and each row's span in it."""
        text = self._text.data
        pieces = [
            text[start:end]
            if end
            else json.dumps(self[row].to_plain(), separators=(",", ":")).encode()
            for row, (start, end) in enumerate(self._spans.values.tolist())
        ]
        sizes = np.fromiter(map(len, pieces), np.int64, len(pieces))
        self._text = np.frombuffer(b"".join(pieces), np.uint8)
        self._spans.adopt(np.stack([sizes.cumsum() - sizes, sizes.cumsum()], axis=1), len(sizes))
        return self._text, self._spans.values

    def adopt(self, text: NDArray[np.uint8], spans: NDArray[np.int64], count: int) -> None:
        self._decoded, self._text = [None] * count, text
        self._spans.adopt(spans, count)
