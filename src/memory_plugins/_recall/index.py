"""One user's records, held as arrays that a search can scan."""

import json
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta, timezone
from importlib.metadata import version
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from memory_plugins._recall.arrays import Column, Entries, Postings
from memory_plugins._recall.speakers import proper_name
from memory_plugins._recall.statements import Statements
from memory_plugins._text.cues import (
    Cues,
    asks,
    count_names,
    has_a_number,
    is_aside,
    is_only_a_question,
)
from memory_plugins._text.dates import Period, periods
from memory_plugins._text.statements import is_by_a_person, standing_of
from memory_plugins._text.words import stems, terms
from memory_plugins._vocabulary.entry import Embedded, Entry, Vectors
from memory_plugins._vocabulary.policy import HOUR
from memory_plugins._vocabulary.records import KINDS, MEMORY_TYPES

NEVER = np.iinfo(np.int64).max
_FEW_ROWS = 16
_CUE_CHARS = 2000
_LONGEST_TOLD = 40 * 24 * HOUR
_MARKS = re.compile(r"[\s!?'’]|[.,](?!\d)")
_POLITE = frozenset(stems("hi hello hey please thanks now still yet"))
_EMPTY_BYTES = 8000


class Features(NamedTuple):
    """What ranking and filtering read of an entry. Texts are held as their hashes.

    Attributes:
        thread: A turn's session. Any other entry stands alone.
        successor: The record that superseded it, or 0.
        wording: The same for turns that say the same, whatever their case and punctuation.
        states: A fact's `Standing`, by its wording.
        amended: A person has edited it.
        told_from: With `told_until`, the days that it tells of: "last Friday". Both are 0 if none.
    """

    id: int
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
    only_asks: bool
    by_a_person: bool
    tentative: bool
    revising: bool
    successor: int
    valid_until: int
    wording: int
    states: int
    amended: bool
    aside: bool
    numbered: bool
    named: int
    told_from: int
    told_until: int


_NARROW: dict[str, Any] = {
    **dict.fromkeys(["kind", "memory_type", "states", "named"], np.int8),
    **dict.fromkeys(["strength", "chars", "passages"], np.int32),
}

LAYOUT = f"4 {Features._fields} {version('PyStemmer')}"
"""Snapshots with another layout are rebuilt. Raise the number when terms or cues change."""


class Index:
    """Does no I/O and is not thread-safe.

    Attributes:
        entries: By row, in no particular order. A row's passages follow those of the row before.
        words: The terms of each passage.
        labels: The tags and metadata of each row.
        grounds: The turns in which each fact was said, by `short_codes` of their ids.
        statements: The requests, core statements and preferences in people's turns.
        dismissed: The turns from which a fact was learned and then forgotten, by `short_codes`.
        names: The speakers who have a proper name, and how many turns each has.
    """

    def __init__(self) -> None:
        self.entries = Entries()
        self.words = Postings()
        self.labels = Postings()
        self.grounds = Postings()
        self.statements = Statements()
        self.dismissed: set[int] = set()
        self.names: Counter[str] = Counter()
        self._by_row = {
            n: Column(_NARROW.get(n) or kind) for n, kind in Features.__annotations__.items()
        }
        self._by_row["first_passage"] = Column(int)
        self._by_passage = {
            "vector": Column(np.float32),
            "terms": Column(np.float32),
            "row": Column(int),
        }
        self._columns = self._by_row | self._by_passage | self.statements.columns
        self._vector_sum: Any = 0.0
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
        index.dismissed = set(plain["dismissed"])
        return index

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return all that the index holds, as a value that is ready for JSON and named arrays."""
        arrays = {name: column.values for name, column in self._columns.items()}
        arrays["text"], arrays["spans"] = self.entries.encoded()
        arrays |= {"words": self.words.keys, "labels": self.labels.keys, "order": self.order}
        arrays["grounds"] = self.grounds.keys
        used = {name: len(array) for name, array in arrays.items()}
        vector_sum = np.asarray(self._vector_sum).tolist()
        plain = {"used": used, "names": self.names, "vector_sum": vector_sum}
        return plain | {"dismissed": sorted(self.dismissed)}, arrays

    @property
    def nbytes(self) -> int:
        parts = (*self._columns.values(), self.entries, self.words, self.labels, self.grounds)
        return _EMPTY_BYTES + sum(part.nbytes for part in parts)  # type: ignore[attr-defined]

    def __getitem__(self, column: str) -> NDArray[Any]:
        """By row: a feature, or `first_passage`. By passage: `vector`, `terms` or `row`."""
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
        self._remove(replaced)
        if new:
            entries, vectors = zip(*new.values(), strict=True)
            self._append(entries, vectors)

    def remove(self, ids: Iterable[str]) -> None:
        self._remove(self.rows_of(ids))

    def _remove(self, gone: Sequence[int]) -> None:
        if not gone:
            return
        kept = np.ones(len(self.entries), bool)
        kept[gone] = False
        kept_passages = kept.repeat(self["passages"])
        self.names -= _names(self.entries[row] for row in gone)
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
        self._order = None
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
        for name, value in _features(item.entry)._asdict().items():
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
            Features._fields, zip(*map(_features, entries), strict=True), strict=True
        ):
            self._columns[name].extend(values)
        counts = self["passages"][first_row:]
        self._columns["first_passage"].extend(first_passage + counts.cumsum() - counts)
        self._columns["row"].extend(np.arange(first_row, first_row + len(counts)).repeat(counts))
        self._columns["terms"].extend(list(map(len, passage_terms)))
        self._columns["vector"].extend(vectors)
        self._vector_sum = self._vector_sum + vectors.sum(axis=0, dtype=float)
        self.names.update(_names(entries))
        self.entries.extend(entries)
        order, self._order = self._order, None
        if order is not None and len(entries) <= _FEW_ROWS + len(order) // 100:
            self._order = self._with_rows(order, range(first_row, len(self.entries)))

    def _with_rows(self, order: NDArray[np.intp], rows: Iterable[int]) -> NDArray[np.intp]:
        """In a live chat this spares each recall a sort."""
        thread, at, seq = self["thread"], self["at"], self["seq"]

        def key(row: int) -> tuple[int, int, int]:
            return thread.item(row), at.item(row), seq.item(row)

        added = sorted(rows, key=key)
        return np.insert(order, [bisect(order, key(row), key=key) for row in added], added)


def code_of(text: str | None) -> int:
    """Return a 63-bit hash that, unlike Python's own, is the same in every process."""
    return 0 if text is None else xxh3_64_intdigest(text.encode(errors="surrogatepass")) >> 1


def short_codes(ids: Iterable[str]) -> list[int]:
    """Return the upper 31 bits of each id's hash, which is what fits in postings."""
    return [code_of(id) >> 32 for id in ids]


def labels(tags: Iterable[str], metadata: Mapping[str, Any] | None) -> list[int]:
    """Return a 31-bit hash of each tag and of each item of metadata."""
    items = (*tags, *(metadata or {}).items())
    return [code_of(json.dumps(_with_whole_numbers(item), sort_keys=True)) >> 32 for item in items]


def _with_whole_numbers(value: Any) -> Any:
    """A filter for 1 must find 1.0."""
    if isinstance(value, dict):
        return {key: _with_whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _searched(entry: Entry) -> object:
    said = entry.content, entry.cuts, entry.grounds, entry.kind, entry.role, proper_name(entry)
    return said, labels(entry.tags, entry.metadata)


def _names(entries: Iterable[Entry]) -> Counter[str]:
    return Counter(filter(None, map(proper_name, entries)))


def _features(entry: Entry) -> Features:
    cues = Cues(start := entry.content[:_CUE_CHARS])
    role = (entry.role or "").casefold()
    by_a_person = is_by_a_person(entry)
    only_asks = entry.kind == "turn" and is_only_a_question(entry.content)
    told = _told_of(entry) if cues.timed and (by_a_person or entry.kind == "fact") else (0, 0)
    return Features(
        id=code_of(entry.id),
        at=entry.at,
        seq=entry.seq,
        fades_from=entry.fades_from,
        expires_at=NEVER if entry.expires_at is None else min(entry.expires_at, NEVER),
        importance=entry.importance,
        strength=entry.strength,
        pinned=entry.pinned,
        kind=KINDS.index(entry.kind),
        memory_type=MEMORY_TYPES.index(entry.memory_type),
        session=code_of(entry.session_id),
        thread=code_of(entry.session_id) if entry.kind == "turn" else ~code_of(entry.id),
        speaker=code_of(proper_name(entry) or role),
        role=code_of(role),
        content=code_of(entry.content.strip()),
        chars=len(entry.content),
        passages=len(entry.cuts) + 1,
        personal=cues.personal,
        timed=cues.timed,
        standing=cues.standing,
        asks=asks(entry.content),
        only_asks=only_asks,
        by_a_person=by_a_person,
        tentative=by_a_person and not only_asks and cues.tentative,
        revising=by_a_person and not only_asks and (cues.revising or cues.hints_at_change),
        successor=code_of(entry.superseded_by),
        valid_until=NEVER if entry.valid_until is None else min(entry.valid_until, NEVER),
        wording=code_of(_wording(entry, only_asks)),
        states=standing_of(entry.content) if entry.kind == "fact" else 0,
        amended=entry.edited_at is not None,
        aside=by_a_person and is_aside(start.lower()),
        numbered=has_a_number(start),
        named=min(count_names(start), 2),
        told_from=told[0],
        told_until=told[1],
    )


def _told_of(entry: Entry) -> Period:
    zone = timezone(timedelta(seconds=entry.utc_offset or 0))
    told = periods(entry.content[:_CUE_CHARS].lower(), entry.at, zone)
    return next(((start, end) for start, end in told if end - start < _LONGEST_TOLD), (0, 0))


def _wording(entry: Entry, only_asks: bool) -> str:
    """A question is the same one in any phrasing. In a statement every small word counts."""
    if entry.kind != "turn" or len(entry.content) > _CUE_CHARS:
        return entry.id
    words = sorted(set(stems(entry.content)) - _POLITE) if only_asks else ()
    return f"{entry.name or entry.role} {words or _MARKS.sub('', entry.content.casefold())}"
