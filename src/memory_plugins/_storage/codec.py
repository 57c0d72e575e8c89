"""Entries and tombstones as Chroma rows. docs/format.md describes the result.

An item is an entry, or the tombstones of one change. It takes one row for each passage, or more
if its fields need them. The first row names the others, and is written after them.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, fields
from itertools import accumulate, zip_longest
from operator import attrgetter
from sys import intern
from typing import Any

import numpy as np

from memory_plugins._storage.table import Row
from memory_plugins._vocabulary.entry import Change, Embedded, Entry, Tombstone, digest

Item = list[Row]

TOMBSTONES = "tombstones"
_VALUE_BYTES = 4000
_DEFAULTS = {f.name: f.default for f in fields(Entry) if f.name not in ("kind", "content", "cuts")}
_VALUES = attrgetter(*_DEFAULTS)
_REPEATED = ("session_id", "role", "name", "memory_type", "origin")
_NO_VECTORS = np.empty((0, 0), dtype=np.float32)


def user_key(user_id: str) -> str:
    return digest("user", user_id)


def row_id(key: str, entry: Entry) -> str:
    return digest(key, entry.id, entry.generation)


def first_id(any_row_id: str) -> str:
    return any_row_id.partition(".")[0]


def is_first(row: Row) -> bool:
    return "data" in row.metadata and row.id == first_id(row.id)


def part_ids(first_row_id: str, parts: str | None) -> list[str]:
    """Return the ids of an item's later rows, from the `parts` value of its first."""
    revision, _, count = (parts or ":1").partition(":")
    return [f"{first_row_id}.{revision}.{number}" for number in range(1, int(count))]


def encode_entry(key: str, embedded: Embedded) -> Item:
    entry = embedded.entry
    pairs = zip(_DEFAULTS.items(), _VALUES(entry), strict=True)
    data = {name: value for (name, default), value in pairs if value != default}
    passages = entry.passages() if entry.content else []
    if "\0" in entry.content:  # SQLite's full-text index takes it for the end of the text.
        data["content"] = entry.content
        passages = [passage.replace("\0", " ") for passage in passages]
    return _item(row_id(key, entry), key, entry.kind, data, passages, embedded.vectors)


def encode_tombstones(key: str, tombstones: Sequence[Tombstone]) -> Item:
    data = [astuple(tombstone) for tombstone in tombstones]
    return _item(digest(key, data), key, TOMBSTONES, data, [], _NO_VECTORS)


def _item(
    id: str, key: str, kind: str, data: object, passages: list[str], vectors: Iterable[Any]
) -> Item:
    text = json.dumps(data, separators=(",", ":"))
    pieces = [text[start : start + _VALUE_BYTES] for start in range(0, len(text), _VALUE_BYTES)]
    count = max(len(pieces), len(passages))
    # The revision keeps a new version's rows apart from the old one's until the first row turns.
    parts = f"{digest(text, passages)[:8]}:{count}" if count > 1 else None
    columns = zip_longest([id, *part_ids(id, parts)], passages, pieces, vectors)
    return [
        Row(id, passage or "", {"user": key, "kind": kind, "data": piece, "parts": parts}, vector)
        for id, passage, piece, vector in columns
    ]


def decode(items: Iterable[Item]) -> Change:
    put, buried = [], []
    for item in items:
        if item[0].metadata["kind"] == TOMBSTONES:
            buried += decode_tombstones(item)
        else:
            put.append(decode_entry(item))
    return Change(put, buried)


def decode_tombstones(item: Item) -> list[Tombstone]:
    return [
        Tombstone(id=id, kind=kind, generation=count, reason=reason, sources=tuple(sources), at=at)
        for id, kind, count, reason, sources, at in _data(item)
    ]


def decode_entry(item: Item) -> Embedded:
    passages = [row.document for row in item if row.document]
    data: dict[str, Any] = {"content": "".join(passages)} | _data(item)
    for name in ("tags", "sources", "grounds"):
        if name in data:
            data[name] = tuple(data[name])
    for name in _REPEATED:
        if name in data:
            data[name] = intern(data[name])
    cuts = tuple(accumulate(map(len, passages[:-1])))
    entry = Entry(kind=intern(item[0].metadata["kind"]), cuts=cuts, **data)  # type: ignore[arg-type]
    vectors = [row.vector for row in item[: len(passages)] if row.vector is not None]
    return Embedded(entry, np.array(vectors) if vectors else _NO_VECTORS)


def _data(item: Item) -> Any:
    return json.loads("".join(row.metadata.get("data", "") for row in item))


def with_metadata(row: Row, more: Mapping[str, Any]) -> Row:
    return row._replace(metadata={**row.metadata, **more})
