"""One user's records, held as arrays that a search can scan."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.arrays import Column, Entries, Postings
from memory_plugins._recall.features import Features, code_of, features_of, labels, short_codes
from memory_plugins._recall.speakers import proper_name
from memory_plugins._recall.statements import Statements
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Embedded, Entry, Vectors

_FEW_ROWS = 16
_EMPTY_BYTES = 8000


_NARROW: dict[str, Any] = {
    **dict.fromkeys(["kind", "memory_type", "states", "named"], np.int8),
    **dict.fromkeys(["strength", "chars", "passages"], np.int32),
}

LAYOUT = f"5 {Features._fields} {version('PyStemmer')}"
"""Snapshots with another layout are rebuilt. Raise the number when terms or features change."""


class Index:
    """Does no I/O and is not thread-safe.

    Attributes:
        entries: By row, in no particular order. A row's passages follow those of the row before.
        words: The terms of each passage.
        labels: The tags and metadata of each row.
        grounds: The turns in which each fact was said, by `short_codes` of their ids.
        statements: What the reader found in people's turns.
        names: The speakers who have a proper name, and how many turns each has.
        roles: The same for the roles of turns, in lower case.
    """

    def __init__(self) -> None:
        self.entries = Entries()
        self.words = Postings()
        self.labels = Postings()
        self.grounds = Postings()
        self.statements = Statements()
        self.roles: Counter[str] = Counter()
        self.names: Counter[str] = Counter()
        self._by_row = {
            n: Column(_NARROW.get(n) or kind) for n, kind in Features.__annotations__.items()
        }
        self._by_row |= {"first_passage": Column(int), "learned": Column(bool)}
        self._by_passage = {
            "vector": Column(np.float32),
            "terms": Column(np.float32),
            "row": Column(int),
        }
        self._columns = self._by_row | self._by_passage | self.statements.columns
        self._vector_sum: Any = 0.0
        self._nbytes = 0
        self._order: NDArray[np.intp] | None = None
        self._places: tuple[object, NDArray[np.intp]] = None, np.empty(0, np.intp)

    @classmethod
    def from_arrays(cls, plain: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `to_arrays`, without copying or reading them. They may have spare rows."""
        index, used = cls(), plain["used"]
        for name, column in index._columns.items():
            column.adopt(arrays[name], used[name])
        index.entries.adopt(arrays["text"], arrays["spans"], used["spans"])
        index.words.adopt(arrays["words"][: used["words"]])
        index.labels.adopt(arrays["labels"][: used["labels"]])
        index.grounds.adopt(arrays["grounds"][: used["grounds"]])
        index._order = arrays["order"][: used["order"]]
        index.names, index._vector_sum = Counter(plain["names"]), np.array(plain["vector_sum"])
        index.roles = Counter(plain["roles"])
        return index

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return all that the index holds, as a value that is ready for JSON and named arrays."""
        arrays = {name: column.values for name, column in self._columns.items()}
        arrays["text"], arrays["spans"] = self.entries.encoded()
        arrays |= {"words": self.words.keys, "labels": self.labels.keys, "order": self.order}
        arrays["grounds"], self._nbytes = self.grounds.keys, 0
        used = {name: len(array) for name, array in arrays.items()}
        vector_sum = np.asarray(self._vector_sum).tolist()
        plain = {"used": used, "names": self.names, "roles": self.roles, "vector_sum": vector_sum}
        return plain, arrays

    @property
    def nbytes(self) -> int:
        """Each call on a user asks for it, so it is measured again only after a change."""
        if not self._nbytes:
            parts = (*self._columns.values(), self.entries, self.words, self.labels, self.grounds)
            self._nbytes = _EMPTY_BYTES + sum(p.nbytes for p in parts)  # type: ignore[attr-defined]
        return self._nbytes

    def __getitem__(self, column: str) -> NDArray[Any]:
        """By row: a feature, `first_passage` or `learned`. By passage: `vector`, `terms`, `row`."""
        return self._columns[column].values

    @property
    def mean_vector(self) -> Vectors:
        return np.asarray(self._vector_sum / len(self["vector"]), np.float32)

    @property
    def order(self) -> NDArray[np.intp]:
        """The rows, with each session's turns side by side as they were said."""
        if self._order is None:
            self._order = np.lexsort((self["seq"], self["at"], self["thread"]))
        return self._order

    @property
    def places(self) -> NDArray[np.intp]:
        """By row, where it stands in `order`."""
        order = self.order
        if self._places[0] is not order:
            places = np.empty_like(order)
            places[order] = np.arange(len(order))
            self._places = order, places
        return self._places[1]

    def vectors(self, id: str) -> Vectors:
        return self["vector"][self.passages_of(self.rows_of([id])[0])].copy()

    def all_vectors(self, id: str) -> Vectors:
        """Return the passages' vectors and, if they are known, the statements' after them."""
        [row] = self.rows_of([id])
        passages = self["vector"][self.passages_of(row)]
        return np.concatenate([passages, *self.statements.vectors_of(row, self.entries[row])])

    def row_of(self, code: int) -> int | None:
        """Return the row of the id that has this hash."""
        row = int((self["id"] == code).argmax())
        return row if self["id"][row] == code else None

    def is_corrected(self, row: int) -> bool:
        """Whether it is a fact that a person has put in other words."""
        if not self["amended"][row] or self.entries[row].kind != "fact":
            return False
        return bool((self["earlier_wording"] & (self["successor"] == self["id"][row])).any())

    def turn_before(self, row: int) -> list[int]:
        """Return the row of the turn before one in its session, or none for the first."""
        before = self.order.item((place := self.places[row]) - 1)
        return [before] if place and self["thread"][before] == self["thread"][row] else []

    def passages_of(self, row: int) -> slice:
        first = self["first_passage"][row]
        return slice(first, first + self["passages"][row])

    def rows_of(self, ids: Iterable[str]) -> list[int]:
        """Return the rows of those ids that are held."""
        codes, held = list(map(code_of, ids)), self["id"]
        if len(codes) <= _FEW_ROWS:
            return [row for code in set(codes) for row in (held == code).nonzero()[0].tolist()]
        wanted = np.sort(codes)
        rows: list[int] = (
            (wanted.take(wanted.searchsorted(held), mode="clip") == held).nonzero()[0].tolist()
        )
        return rows

    def put(self, items: Iterable[Embedded]) -> None:
        """Add entries, or replace those with the same ids."""
        new = {item.entry.id: item for item in items}
        replaced = []
        for row in self.rows_of(new):
            if self._amend(row, new[id := self.entries[row].id]):
                del new[id]
            else:
                replaced.append(row)
        learned = [self.entries[row].id for row in replaced if self["learned"][row]]
        self._remove(replaced)
        if new:
            entries, vectors = zip(*new.values(), strict=True)
            self._append(entries, vectors)
        self.mark(learned, learned=True)

    def mark(self, ids: Sequence[str], *, learned: bool) -> None:
        """Note whether an LLM has read these turns, so that its facts stand for them."""
        if ids:
            self["learned"][self.rows_of(ids)] = learned

    def remove(self, ids: Iterable[str]) -> None:
        self._remove(self.rows_of(ids))

    def _remove(self, gone: Sequence[int]) -> None:
        if not gone:
            return
        kept = np.ones(len(self.entries), bool)
        kept[gone] = False
        kept_passages = kept.repeat(self["passages"])
        self.names -= _names(self.entries[row] for row in gone)
        self.roles -= _roles(self.entries[row] for row in gone)
        self._vector_sum -= self["vector"][~kept_passages].sum(axis=0, dtype=float)
        self.labels.keep(kept)
        self.grounds.keep(kept)
        self.statements.keep(kept)
        self.words.keep(kept_passages)
        for column in self._by_row.values():
            column.keep(kept)
        for column in self._by_passage.values():
            column.keep(kept_passages)
        self["first_passage"][:] = self["passages"].cumsum() - self["passages"]
        self["row"][:] = np.arange(len(self["passages"])).repeat(self["passages"])
        self.entries.keep(kept)
        self._order, self._nbytes = None, 0
        if not self.entries:
            self._vector_sum = 0.0  # Rounding would leave a trace of the last vector.

    def _amend(self, row: int, item: Embedded) -> bool:
        """Change a held entry in its row, which is possible when what is searched is the same."""
        if _searched(self.entries[row]) != _searched(item.entry):
            return False
        held = self["vector"][self.passages_of(row)]
        if not np.array_equal(held, item.vectors[: len(held)]):
            return False
        self.entries[row], self._order = item.entry, None
        for name, value in features_of(item.entry)._asdict().items():
            self[name][row] = value
        return True

    def _append(self, entries: Sequence[Entry], given: Sequence[Vectors]) -> None:
        first_row, first_passage = len(self.entries), len(self["terms"])
        items = list(map(Embedded, entries, given))
        vectors = np.concatenate([rows[: len(entry.cuts) + 1] for entry, rows in items])
        self.statements.add(first_row, items)
        self.grounds.add(first_row, [short_codes(entry.grounds) for entry in entries])
        passage_terms = [terms(passage) for entry in entries for passage in entry.passages()]
        self.words.add(first_passage, passage_terms)
        self.labels.add(first_row, [labels(entry.tags, entry.metadata) for entry in entries])
        for name, values in zip(
            Features._fields, zip(*map(features_of, entries), strict=True), strict=True
        ):
            self._columns[name].extend(values)
        counts = self["passages"][first_row:]
        self._columns["first_passage"].extend(first_passage + counts.cumsum() - counts)
        self._columns["row"].extend(np.arange(first_row, first_row + len(counts)).repeat(counts))
        self._columns["terms"].extend(list(map(len, passage_terms)))
        self._columns["vector"].extend(vectors)
        self._vector_sum = self._vector_sum + vectors.sum(axis=0, dtype=float)
        self.names.update(_names(entries))
        self.roles.update(_roles(entries))
        self._columns["learned"].extend([False] * len(entries))
        self.entries.extend(entries)
        order, self._order, self._nbytes = self._order, None, 0
        if order is not None and len(entries) <= _FEW_ROWS + len(order) // 100:
            self._order = self._with_rows(order, range(first_row, len(self.entries)))

    def _with_rows(self, order: NDArray[np.intp], rows: Iterable[int]) -> NDArray[np.intp]:
        """In a live chat this spares each recall a sort."""
        thread, at, seq = self["thread"], self["at"], self["seq"]

        def key(row: int) -> tuple[int, int, int]:
            return thread.item(row), at.item(row), seq.item(row)

        added = sorted(rows, key=key)
        return np.insert(order, [bisect(order, key(row), key=key) for row in added], added)


def _searched(entry: Entry) -> object:
    said = entry.content, entry.cuts, entry.statements, entry.grounds
    return said, entry.kind, entry.role, proper_name(entry), labels(entry.tags, entry.metadata)


def _roles(entries: Iterable[Entry]) -> Counter[str]:
    return Counter(entry.role.casefold() for entry in entries if entry.role)


def _names(entries: Iterable[Entry]) -> Counter[str]:
    return Counter(filter(None, map(proper_name, entries)))
