"""The part of an index that holds people's statements: views of turns, each with its own vector."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.arrays import Column, Entries
from memory_plugins._types.entry import Embedded, Entry, Statement, StatementKind, Vectors

REQUEST, HEALTH, IDENTITY, PREFERENCE, NEWS, PLAY, STOP = range(len(get_args(StatementKind)))
NOTHING = STOP + 1
CODES = {kind: code for code, kind in enumerate(get_args(StatementKind))}

_FIELDS = {
    "row": np.int64,
    "start": np.int32,
    "end": np.int32,
    "kind": np.int8,
    "confidence": np.float32,
    "embedded": np.bool_,
    "vector": np.float32,
}
_MOST_OF_A_TURN, _LEAST_BESIDE = 0.8, 30


def texts_to_embed(entry: Entry) -> list[str]:
    """Return the statements that need a vector beside those of the entry's passages."""
    return [entry.content[each.start : each.end] for each in _apart(entry)]


def _of_turn(entry: Entry) -> tuple[Statement, ...]:
    return entry.statements or () if entry.kind == "turn" else ()


def _apart(entry: Entry) -> list[Statement]:
    """A vector costs a pass of the embedder, so it is made only where the turn's would not do."""
    longest = min(_MOST_OF_A_TURN * len(entry.content), len(entry.content) - _LEAST_BESIDE)
    told = (each for each in _of_turn(entry) if CODES[each.kind] <= NEWS and each.confidence > 0.5)
    return [each for each in told if each.end - each.start < longest]


class Statements:
    """One item for each statement, in the order of the rows.

    The vectors are a cache. They come after the passages' when a turn is written, and are kept in
    snapshots but not in Chroma. Until one is `embedded`, that of its turn stands in for it.
    """

    def __init__(self) -> None:
        self.columns = {f"statement {name}": Column(kind) for name, kind in _FIELDS.items()}

    def __getitem__(self, field: str) -> NDArray[Any]:
        return self.columns[f"statement {field}"].values

    def add(self, first_row: int, items: Sequence[Embedded]) -> None:
        added = []
        for row, (entry, vectors) in enumerate(items, first_row):
            apart, given = _apart(entry), vectors[len(entry.cuts) + 1 :]
            own = dict(zip(apart, given, strict=True)) if len(given) == len(apart) else {}
            for each in _of_turn(entry):
                start, end, kind, confidence = each
                vector = own.get(each, vectors[sum(cut <= start for cut in entry.cuts)])
                is_embedded = each in own or each not in apart
                added.append((row, start, end, CODES[kind], confidence, is_embedded, vector))
        if added:
            for column, values in zip(self.columns.values(), zip(*added, strict=True), strict=True):
                column.extend(values)

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop those of the other rows, and number these rows from zero."""
        staying = kept[self["row"]]
        for column in self.columns.values():
            column.keep(staying)
        self["row"][:] -= np.cumsum(~kept)[self["row"]]

    def of_row(self, row: int) -> range:
        return range(*self["row"].searchsorted([row, row + 1]))

    def vectors_of(self, row: int, entry: Entry) -> list[Vectors]:
        """Return a row's vectors as `add` takes them, or none if some are missing."""
        starts = {each.start for each in _apart(entry)}
        apart = [place for place in self.of_row(row) if self["start"][place] in starts]
        return [self["vector"][apart]] if apart and self["embedded"][apart].all() else []

    def waiting(self, entries: Entries) -> dict[int, str]:
        """Return the text of each statement that lacks its own vector, by its place."""
        return {
            place: entries[self["row"][place]].content[self["start"][place] : self["end"][place]]
            for place in (~self["embedded"]).nonzero()[0].tolist()
        }

    def fill(self, entries: Entries, vectors: Mapping[str, Vectors]) -> None:
        for place, text in self.waiting(entries).items():
            if text in vectors:
                self["vector"][place], self["embedded"][place] = vectors[text], True
