"""Whole items, gathered from the rows of a table."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memory_plugins._storage import codec
from memory_plugins._storage.codec import Item
from memory_plugins._storage.table import Row, Table
from memory_plugins._vocabulary.entry import Tombstone, latest_tombstones

log = logging.getLogger("memory_plugins")


def gather(table: Table, rows: Sequence[Row], *, vectors: bool = True) -> list[Item]:
    """Return the items whose first rows are among `rows`, fetching any parts that are not."""
    known = {row.id: row for row in rows}
    wanted = {
        r.id: codec.part_ids(r.id, r.metadata.get("parts")) for r in rows if codec.is_first(r)
    }
    missing = [id for ids in wanted.values() for id in ids if id not in known]
    known |= {row.id: row for row in table.fetch(missing, vectors=vectors)}
    items = []
    for first, ids in wanted.items():
        if all(id in known for id in ids):
            items.append([known[id] for id in (first, *ids)])
        else:
            log.info("Skipped row %s, which was replaced or deleted while it was read.", first)
    return items


def scan(table: Table, where: Mapping[str, Any] | None, *, vectors: bool = True) -> Iterator[Item]:
    for rows in table.scan(where, vectors=vectors):
        yield from gather(table, rows, vectors=vectors)


def tombstones(table: Table, key: str) -> dict[str, Tombstone]:
    """Return one user's tombstones without loading the user."""
    where = {"$and": [{"user": key}, {"kind": codec.TOMBSTONES}]}
    return latest_tombstones(codec.decode(scan(table, where, vectors=False)).buried)
