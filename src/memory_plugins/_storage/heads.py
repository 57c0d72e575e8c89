"""Each user's head: a row that lists the user, with their version and the learning that is owed."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from memory_plugins._storage.collection import Row
from memory_plugins._types.entry import digest

KIND = "head"
WRITER = "w:"
_OWED = ("summary", "facts", "analysis", "reading")


class Head(NamedTuple):
    """What can be known about a user without loading them.

    Attributes:
        user_id: `None` once everything is forgotten, as the id may be personal too.
        owes: The kinds of learning with turns that they have not been through.
        unsummarised: For each thread that is owed a summary, how many turns wait and when the
            last was said. `None` if the user must be loaded to tell what is due.
    """

    user_id: str | None = None
    owes: frozenset[str] = frozenset()
    unsummarised: tuple[tuple[int, int], ...] | None = ()


def head_id(key: str) -> str:
    return f"head-{key}"


def key_of(row: Row) -> str:
    return row.id.removeprefix("head-")


def decode(row: Row | None) -> Head:
    if row is None:
        return Head()
    owes = frozenset(kind for kind in _OWED if row.metadata.get(f"owes_{kind}"))
    threads = json.loads(row.metadata.get("unsummarised", "null"))
    unsummarised = None if threads is None else tuple(map(tuple, threads))
    return Head(json.loads(row.document or "null"), owes, unsummarised)


def encode(key: str, head: Head, stamp: Mapping[str, Any]) -> Row:
    owes = {f"owes_{kind}": kind in head.owes for kind in _OWED}
    metadata = {"kind": KIND, **owes, "unsummarised": json.dumps(head.unsummarised), **stamp}
    return Row(head_id(key), json.dumps(head.user_id), metadata)


def stamp_of(metadata: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the values that a commit changes: `epoch` in a folder, and a counter on a server."""
    return {k: v for k, v in metadata.items() if k == "epoch" or str(k).startswith(WRITER)}


def version_of(metadata: Mapping[Any, Any]) -> str:
    return digest(sorted(stamp_of(metadata).items()))
