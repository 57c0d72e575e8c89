"""What all derived entries have in common."""

from collections.abc import Sequence
from typing import Any

from memory_plugins._memory.backlog import thread_of
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._types.entry import Entry, EntryKind
from memory_plugins._types.filters import same_value


def derived(
    id: str, kind: EntryKind, content: str, sources: Sequence[Entry], /, **more: Any
) -> Entry:
    """Return an entry dated by its last source, with the tags and metadata that all share."""
    first = sources[0]
    fields: dict[str, Any] = {
        "at": max(source.at for source in sources),
        "session_id": first.session_id,
        "tags": tuple(tag for tag in first.tags if all(tag in s.tags for s in sources)),
        "metadata": shared_metadata(sources) or None,
        "sources": tuple(source.id for source in sources),
        "memory_type": "semantic",
        "origin": "learned",
    }
    return Entry(id=id, kind=kind, content=content, **fields | more)


def shared_metadata(entries: Sequence[Entry]) -> dict[str, Any]:
    first, *others = (entry.metadata or {} for entry in entries)
    return {
        key: value
        for key, value in first.items()
        if all(key in other and same_value(other[key], value) for other in others)
    }


def unchanged(memory: WorkingSet, seen: Sequence[Entry]) -> bool:
    """Whether entries are still as they were seen. If not, what was made of them is discarded."""
    return all(
        (now := memory.entries.get(then.id))
        and (now.generation, now.content) == (then.generation, then.content)
        and thread_of(now) == thread_of(then)
        and (now.kind != "turn" or now.recallable)
        for then in seen
    )
