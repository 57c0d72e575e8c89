"""Entries and tombstones as Chroma rows. docs/format.md describes the result.

An item is an entry, or the tombstones of one change. It takes one row for each passage, or more
if its fields need them. The first row names the others, and is written after them.
"""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, zip_longest
from typing import Any

import numpy as np

from memory_plugins._storage.collection import Collection, Row
from memory_plugins._types.entry import (
    NO_VECTORS,
    Change,
    Embedded,
    Entry,
    Tombstone,
    digest,
    latest_tombstones,
)

log = logging.getLogger("memory_plugins")

Item = list[Row]

TOMBSTONES = "tombstones"
_VALUE_BYTES = 4000
_SET = "set:"
_SMALL_FIELDS = (
    "importance",
    "pinned",
    "memory_type",
    "superseded_by",
    "valid_until",
    "edited_at",
    "reinforced_at",
    "strength",
    "learn",
    "paused",
    "kept",
    "statements",
)
"""A change to one of these is stored under its own key, so writing the others cannot undo it."""


@lru_cache(maxsize=1024)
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


def encode_entry(key: str, embedded: Embedded, earlier: Entry | None = None) -> Item:
    """Return an entry's rows. `earlier` is what they replace."""
    entry = embedded.entry
    data = {k: v for k, v in entry.to_plain().items() if k not in ("kind", "content", "cuts")}
    passages = entry.passages() if entry.content else []
    if "\0" in entry.content:  # SQLite's full-text index takes it for the end of the text.
        data["content"] = entry.content
        passages = [passage.replace("\0", " ") for passage in passages]
    vectors = embedded.vectors[: len(passages)]  # The statements' vectors can be made again.
    first, *parts = _item(row_id(key, entry), key, entry.kind, data, passages, vectors)
    return [with_metadata(first, _small_changes(earlier or entry, entry)), *parts]


def encode_patch(key: str, entry: Entry, earlier: Entry | None) -> Row | None:
    """Return a row with only the fields that changed, or `None` if it takes the whole entry."""
    if earlier is None:
        return None
    changes = _small_changes(earlier, entry)
    rest = replace(entry, **{name: getattr(earlier, name) for name in _SMALL_FIELDS})
    is_patch = changes and json.dumps(rest.to_plain()) == json.dumps(earlier.to_plain())
    return Row(row_id(key, entry), None, changes) if is_patch else None


def _small_changes(earlier: Entry, entry: Entry) -> dict[str, str]:
    changed = (name for name in _SMALL_FIELDS if getattr(entry, name) != getattr(earlier, name))
    return {_SET + name: json.dumps(getattr(entry, name), ensure_ascii=False) for name in changed}


def encode_tombstones(key: str, tombstones: Sequence[Tombstone]) -> Item:
    data = [tombstone.to_plain() for tombstone in tombstones]
    return _item(digest(key, data), key, TOMBSTONES, data, [], NO_VECTORS)


def _item(
    id: str, key: str, kind: str, data: object, passages: list[str], vectors: Iterable[Any]
) -> Item:
    text = json.dumps(data, separators=(",", ":"))
    pieces = [text[start : start + _VALUE_BYTES] for start in range(0, len(text), _VALUE_BYTES)]
    count = max(len(pieces), len(passages))
    # The later rows get new ids, so the old version stays whole until its first row is replaced.
    parts = f"{digest(text, passages)[:8]}:{count}" if count > 1 else None
    columns = zip_longest([id, *part_ids(id, parts)], passages, pieces, vectors)
    return [
        Row(id, passage or "", {"user": key, "kind": kind, "data": piece, "parts": parts}, vector)
        for id, passage, piece, vector in columns
    ]


def decode(items: Iterable[Item]) -> Change:
    put: list[Embedded] = []
    buried: list[Tombstone] = []
    for item in items:
        if item[0].metadata["kind"] == TOMBSTONES:
            buried += map(Tombstone.from_plain, _data(item))
        else:
            put.append(decode_entry(item))
    return Change(put, buried)


def decode_entry(item: Item) -> Embedded:
    passages, metadata = [row.document for row in item if row.document], item[0].metadata
    data = {"kind": metadata["kind"], "content": "".join(passages), **_data(item)}
    data |= {k[len(_SET) :]: json.loads(v) for k, v in metadata.items() if k.startswith(_SET)}
    entry = Entry.from_plain(data | {"cuts": accumulate(map(len, passages[:-1]))})
    vectors = [row.vector for row in item[: len(passages)] if row.vector is not None]
    return Embedded(entry, np.array(vectors) if vectors else NO_VECTORS)


def _data(item: Item) -> Any:
    return json.loads("".join(row.metadata.get("data", "") for row in item))


def with_metadata(row: Row, more: Mapping[str, Any]) -> Row:
    return row._replace(metadata={**row.metadata, **more})


def gather(collection: Collection, rows: Sequence[Row], *, vectors: bool = True) -> list[Item]:
    """Return the items whose first rows are among `rows`, fetching any parts that are not."""
    known = {row.id: row for row in rows}
    wanted = {row.id: part_ids(row.id, row.metadata.get("parts")) for row in rows if is_first(row)}
    missing = [id for ids in wanted.values() for id in ids if id not in known]
    known |= {row.id: row for row in collection.fetch(missing, vectors=vectors)}
    items = []
    for first, ids in wanted.items():
        if all(id in known for id in ids):
            items.append([known[id] for id in (first, *ids)])
        else:
            log.info("Skipped row %s, which was replaced or deleted while it was read.", first)
    return items


def scan(
    collection: Collection, where: Mapping[str, Any], *, vectors: bool = True
) -> Iterator[Item]:
    for rows in collection.scan(where, vectors=vectors):
        yield from gather(collection, rows, vectors=vectors)


def tombstones(collection: Collection, key: str) -> dict[str, Tombstone]:
    """Return one user's tombstones without loading the user."""
    where = {"$and": [{"user": key}, {"kind": TOMBSTONES}]}
    return latest_tombstones(decode(scan(collection, where, vectors=False)).buried)
