"""Each user's head: a row that lists the user, with their version and the learning that is owed."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from memory_plugins._storage.collection import Row
from memory_plugins._types.entry import digest

KIND = "head"
WRITER = "w:"
_OWED = ("summary", "facts", "analysis", "reading", "lesson")


class Head(NamedTuple):
    """What can be known about a user without loading them.

    Attributes:
        user_id: `None` once everything is forgotten, as the id may be personal too.
        owes: The kinds of learning with turns that they have not been through.
        unsummarised: For each thread that is owed a summary, how many turns wait and when the
            last was said. `None` if the user must be loaded to tell what is due.
        unextracted: How many turns wait to be read for facts, and when they fall due, if ever.
            `None` if the user must be loaded to tell.
    """

    user_id: str | None = None
    owes: frozenset[str] = frozenset()
    unsummarised: tuple[tuple[int, int], ...] | None = ()
    unextracted: tuple[int, int | None] | None = (0, None)


class Spent(NamedTuple):
    """A user's use of the LLM. It is kept in their head's row, where no commit changes it.

    Attributes:
        day: The day that `llm_calls_today` counts, in days since 1970.
    """

    llm_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    day: int = 0
    llm_calls_today: int = 0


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
    turns = json.loads(row.metadata.get("unextracted", "null"))
    return Head(json.loads(row.document or "null"), owes, unsummarised, turns and tuple(turns))


def encode(key: str, head: Head, stamp: Mapping[str, Any]) -> Row:
    owes = {f"owes_{kind}": kind in head.owes for kind in _OWED}
    metadata = {"kind": KIND, **owes, "unsummarised": json.dumps(head.unsummarised), **stamp}
    metadata["unextracted"] = json.dumps(head.unextracted)
    return Row(head_id(key), json.dumps(head.user_id), metadata)


def decode_spent(row: Row | None) -> Spent:
    return Spent(*json.loads(row.metadata.get("spent", "[]"))) if row else Spent()


def encode_spent(key: str, spent: Spent) -> Row:
    return Row(head_id(key), None, {"spent": json.dumps(spent)})


def stamp_of(metadata: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the values that a commit changes: `epoch` in a folder, and a counter on a server."""
    return {k: v for k, v in metadata.items() if k == "epoch" or str(k).startswith(WRITER)}


def version_of(metadata: Mapping[Any, Any]) -> str:
    return digest(sorted(stamp_of(metadata).items()))
