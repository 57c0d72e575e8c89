"""Each user's head: a row that lists the user, and tells processes what others have written."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from uuid import uuid4

from memory_plugins._storage.table import Row, Table

KIND = "head"
LANES = ("summary", "facts", "analysis")
_WRITER = "w:"
_MAX_WRITERS = 20  # Cloud allows a row 32 keys.
_MAX_CHANGES = 250  # Past this, loading the user again is about as quick.


class Standing(NamedTuple):
    """What can be known about a user without loading them.

    Attributes:
        user_id: `None` once everything is forgotten, as the id may be personal too.
        owes: The lanes of learning with turns that they have not been through.
    """

    user_id: str | None = None
    owes: frozenset[str] = frozenset()


def head_id(key: str) -> str:
    return f"head-{key}"


def standing_of(head: Row | None) -> Standing:
    if head is None:
        return Standing()
    owes = frozenset(lane for lane in LANES if head.metadata.get(f"owes_{lane}"))
    return Standing(json.loads(head.document or "null"), owes)


def head_row(key: str, standing: Standing, counters: Mapping[str, Any]) -> Row:
    owes = {f"owes_{lane}": lane in standing.owes for lane in LANES}
    return Row(head_id(key), json.dumps(standing.user_id), {"kind": KIND, **owes, **counters})


def users(table: Table, owing: str | None = None) -> Iterator[str]:
    where: dict[str, Any] = {f"owes_{owing}": True} if owing else {"kind": KIND}
    for rows in table.scan(where, vectors=False):
        yield from filter(None, (standing_of(row).user_id for row in rows))


def user_id(table: Table, key: str) -> str | None:
    return standing_of(table.fetch_one(head_id(key))).user_id


class Feed:
    """How far one working set has read each writer's changes, and the count of its own.

    A single "last change" would not do: the later of two writers would take its own for proof
    that it had seen the other's. Chroma merges metadata, so each can keep a counter in the head.
    """

    def __init__(self, head: Row | None) -> None:
        self._seen = _counters(head)
        self._epoch = head.metadata.get("epoch") if head else None
        self._own = _WRITER + uuid4().hex[:16]

    def unseen(self, head: Row | None) -> list[str] | None:
        """Return the markers of the changes to fetch, or `None` if the user must be loaded anew."""
        seen, now = self._seen, _counters(head)
        if (head.metadata.get("epoch") if head else None) != self._epoch:
            return None
        if any(now.get(writer, 0) < count for writer, count in seen.items()):
            return None  # The server was restored from a backup.
        if sum(now.values()) - sum(seen.values()) > _MAX_CHANGES:
            return None
        self._seen = now
        return [f"{w}:{n + 1}" for w, count in now.items() for n in range(seen.get(w, 0), count)]

    def advance(self) -> tuple[str, dict[str, Any]]:
        """Return the marker for a new change, and what to merge into the head along with it."""
        counters: dict[str, Any] = {}
        if self._own not in self._seen and len(self._seen) >= _MAX_WRITERS:
            # A new epoch makes everyone load the user again, this writer too.
            counters = dict.fromkeys(list(self._seen)[:_MAX_WRITERS]) | {"epoch": uuid4().hex}
        count = self._seen[self._own] = self._seen.get(self._own, 0) + 1
        return f"{self._own}:{count}", counters | {self._own: count}


def _counters(head: Row | None) -> dict[str, int]:
    metadata = head.metadata if head else {}
    return {key: count for key, count in metadata.items() if key.startswith(_WRITER)}
