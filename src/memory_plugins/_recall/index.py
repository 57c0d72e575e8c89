"""One user's recallable entries, held as arrays that a search can scan."""

from bisect import bisect
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.arrays import Column, Postings
from memory_plugins._recall.speakers import proper_name
from memory_plugins._text.cues import Cues, asks
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Embedded, Entry, Vectors
from memory_plugins._vocabulary.records import KINDS, MEMORY_TYPES

NEVER = np.iinfo(np.int64).max
_FEW_ROWS = 16
_CUE_CHARS = 2000
_SLOT_BYTES = 90  # An entry's place in the list, the dict and the order.
_EMPTY_BYTES = 8000


class Features(NamedTuple):
    """What ranking and filtering read of an entry. Texts are held as their hashes.

    Attributes:
        thread: A turn's session. Any other entry stands alone.
    """

    at: int
    seq: int
    fades_from: int
    expires_at: int
    importance: float
    strength: int
    pinned: bool
    kind: int
    memory_type: int
    session: int
    thread: int
    speaker: int
    role: int
    content: int
    chars: int
    passages: int
    personal: bool
    timed: bool
    standing: bool
    asks: bool


class Index:
    """Does no I/O and is not thread-safe.

    Attributes:
        entries: By row, in no particular order. A row's passages follow those of the row before.
        words: The terms of each passage.
        labels: The tags and metadata of each row.
        names: The speakers who have a proper name, and how many turns each has.
    """

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.words = Postings()
        self.labels = Postings()
        self.names: Counter[str] = Counter()
        self._rows: dict[str, int] = {}
        self._by_row = {name: Column(kind) for name, kind in Features.__annotations__.items()}
        self._by_row["first_passage"] = Column(int)
        self._by_passage = {
            "vector": Column(np.float32),
            "terms": Column(np.float32),
            "row": Column(int),
        }
        self._columns = self._by_row | self._by_passage
        self._vector_sum: Any = 0.0
        self.nbytes = _EMPTY_BYTES
        self._order: NDArray[np.intp] | None = None

    def __getitem__(self, column: str) -> NDArray[Any]:
        """By row: a field of `Features`, or `first_passage`. By passage: `vector`, `terms` or `row`."""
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

    def vectors(self, id: str) -> Vectors:
        return self["vector"][self.passages_of(self._rows[id])].copy()

    def passages_of(self, row: int) -> slice:
        first = self["first_passage"][row]
        return slice(first, first + self["passages"][row])

    def put(self, items: Iterable[Embedded]) -> None:
        """Add entries, or replace those with the same ids."""
        latest = {item.entry.id: item for item in items}
        new = [item for item in latest.values() if not self._amend(item)]
        self.remove(item.entry.id for item in new)
        if new:
            self._append([item.entry for item in new], np.concatenate([i.vectors for i in new]))

    def remove(self, ids: Iterable[str]) -> None:
        gone = [self._rows.pop(id) for id in ids if id in self._rows]
        if not gone:
            return
        kept = np.ones(len(self.entries), bool)
        kept[gone] = False
        kept_passages = kept.repeat(self["passages"])
        self.names -= _names(self.entries[row] for row in gone)
        self._vector_sum -= self["vector"][~kept_passages].sum(axis=0, dtype=float)
        self.labels.keep(kept)
        self.words.keep(kept_passages)
        for column in self._by_row.values():
            column.keep(kept)
        for column in self._by_passage.values():
            column.keep(kept_passages)
        self["first_passage"][:] = self["passages"].cumsum() - self["passages"]
        self["row"][:] = np.arange(len(self["passages"])).repeat(self["passages"])
        first = min(gone)
        self.entries[first:] = [entry for entry in self.entries[first:] if entry.id in self._rows]
        self._settle(first)

    def _amend(self, item: Embedded) -> bool:
        """Change a held entry in its row, which is possible when what is searched is the same."""
        row = self._rows.get(item.entry.id)
        if row is None or _searched(self.entries[row]) != _searched(item.entry):
            return False
        if not np.array_equal(self["vector"][self.passages_of(row)], item.vectors):
            return False
        self.entries[row], self._order = item.entry, None
        for name, value in _features(item.entry)._asdict().items():
            self[name][row] = value
        return True

    def _append(self, entries: Sequence[Entry], vectors: Vectors) -> None:
        first_row, first_passage = len(self.entries), len(self["terms"])
        passage_terms = [terms(passage) for entry in entries for passage in entry.passages()]
        self.words.add(first_passage, passage_terms)
        self.labels.add(first_row, [labels(entry.tags, entry.metadata) for entry in entries])
        for name, values in zip(
            Features._fields, zip(*map(_features, entries), strict=True), strict=True
        ):
            self._columns[name].extend(values)
        counts = self["passages"][first_row:]
        self._columns["first_passage"].extend(first_passage + counts.cumsum() - counts)
        self._columns["row"].extend(np.arange(first_row, first_row + len(counts)).repeat(counts))
        self._columns["terms"].extend(list(map(len, passage_terms)))
        self._columns["vector"].extend(vectors)
        self._vector_sum += vectors.sum(axis=0, dtype=float)
        self.names.update(_names(entries))
        self.entries += entries
        order = self._order
        self._settle(first_row)
        if order is not None and len(entries) <= _FEW_ROWS:
            self._order = self._with_rows(order, range(first_row, len(self.entries)))

    def _with_rows(self, order: NDArray[np.intp], rows: Iterable[int]) -> NDArray[np.intp]:
        """In a live chat this spares each recall a sort."""
        thread, at, seq = self["thread"], self["at"], self["seq"]

        def key(row: int) -> tuple[int, int, int]:
            return thread.item(row), at.item(row), seq.item(row)

        added = sorted(rows, key=key)
        return np.insert(order, [bisect(order, key(row), key=key) for row in added], added)

    def _settle(self, first: int) -> None:
        """Take note that the rows from `first` on have changed."""
        self._rows.update((entry.id, row) for row, entry in enumerate(self.entries[first:], first))
        self._order = None
        arrays = sum(column.nbytes for column in self._columns.values())
        postings = self.words.nbytes + self.labels.nbytes
        self.nbytes = _EMPTY_BYTES + arrays + postings + _SLOT_BYTES * len(self.entries)


def labels(tags: Iterable[str], metadata: Mapping[str, Any] | None) -> list[int]:
    """Return a 32-bit hash of each tag and of each item of metadata."""
    return [hash(_frozen(label)) & 0xFFFFFFFF for label in (*tags, *(metadata or {}).items())]


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset(map(_frozen, value.items()))
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    # As text, because True and 1 have the same hash, and so have -1 and -2.
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _searched(entry: Entry) -> object:
    return entry.content, entry.cuts, proper_name(entry), labels(entry.tags, entry.metadata)


def _names(entries: Iterable[Entry]) -> Counter[str]:
    return Counter(filter(None, map(proper_name, entries)))


def _features(entry: Entry) -> Features:
    cues = Cues(entry.content[:_CUE_CHARS])
    role = (entry.role or "").casefold()
    return Features(
        at=entry.at,
        seq=entry.seq,
        fades_from=entry.fades_from,
        expires_at=NEVER if entry.expires_at is None else min(entry.expires_at, NEVER),
        importance=entry.importance,
        strength=entry.strength,
        pinned=entry.pinned,
        kind=KINDS.index(entry.kind),
        memory_type=MEMORY_TYPES.index(entry.memory_type),
        session=hash(entry.session_id),
        thread=hash(entry.session_id) if entry.kind == "turn" else hash((entry.id,)),
        speaker=hash(proper_name(entry) or role),
        role=hash(role),
        content=hash(entry.content.strip()),
        chars=len(entry.content),
        passages=len(entry.cuts) + 1,
        personal=cues.personal,
        timed=cues.timed,
        standing=cues.standing,
        asks=asks(entry.content),
    )
