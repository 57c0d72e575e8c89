"""The part of an index that holds people's statements: views of turns, each with its own vector."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.arrays import Column, Entries
from memory_plugins._text.statements import Standing, Statement, statements_of, topic_of
from memory_plugins._vocabulary.entry import Embedded, Entry, Vectors

_FIELDS = {
    "row": np.int64,
    "start": np.int32,
    "end": np.int32,
    "standing": np.int8,
    "topic": np.int64,
    "embedded": np.bool_,
    "vector": np.float32,
}
_MOST_OF_A_TURN = 0.8


def texts_to_embed(entry: Entry) -> list[str]:
    """Return the statements that need a vector beside those of the entry's passages."""
    own = (each for each in statements_of(entry) if _needs_a_vector(each, entry))
    return [entry.content[start:end] for start, end, _ in own]


def _needs_a_vector(statement: Statement, entry: Entry) -> bool:
    """A request is shown whatever the query, and a turn that says little else has the vector."""
    is_a_part = statement.end - statement.start < _MOST_OF_A_TURN * len(entry.content)
    return is_a_part and statement.standing != Standing.REQUEST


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
            found = statements_of(entry)
            apart = [each for each in found if _needs_a_vector(each, entry)]
            given = vectors[len(entry.cuts) + 1 :]
            own = dict(zip(apart, given, strict=True)) if len(given) == len(apart) else {}
            for each in found:
                topic = topic_of(entry.content[each.start : each.end], each.standing)
                code = zlib.crc32(f"{entry.name} {topic}".encode()) if topic else 0
                stand_in = vectors[sum(cut <= each.start for cut in entry.cuts)]
                is_embedded = each in own or each not in apart
                added.append((row, *each, code, is_embedded, own.get(each, stand_in)))
        if added:
            for column, values in zip(self.columns.values(), zip(*added, strict=True), strict=True):
                column.extend(values)

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop those of the other rows, and number these rows from zero."""
        staying = kept[self["row"]]
        for column in self.columns.values():
            column.keep(staying)
        self["row"][:] -= np.cumsum(~kept)[self["row"]]

    def at(self, place: int) -> Statement:
        start, end, standing = (self[name].item(place) for name in ("start", "end", "standing"))
        return Statement(start, end, Standing(standing))

    def vectors_of(self, row: int, entry: Entry) -> list[Vectors]:
        """Return a row's vectors as `add` takes them, or none if some are missing."""
        places = range(*self["row"].searchsorted([row, row + 1]))
        apart = [place for place in places if _needs_a_vector(self.at(place), entry)]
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
