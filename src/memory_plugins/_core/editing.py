"""Changing a record that is already stored."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from uuid import uuid4

from memory_plugins._core import lineage
from memory_plugins._core.listing import existing
from memory_plugins._core.runtime import Runtime
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._vocabulary.entry import Change, Embedded, Entry
from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.limits import (
    MAX_CONTENT_CHARS,
    check_choice,
    check_importance,
    check_metadata,
    check_tags,
    check_text,
)
from memory_plugins._vocabulary.policy import HOUR
from memory_plugins._vocabulary.records import MEMORY_TYPES, Record

_FEEDBACK_STEP = 0.1
_MAX_STRENGTH = 10


def update(runtime: Runtime, user_id: str, id: str, given: Mapping[str, Any]) -> Record:
    fields = {k: _checked(runtime, k, value) for k, value in given.items() if value is not None}
    if not fields:
        raise InvalidInputError("Nothing to update. Pass content, or another field.")
    with runtime.user(user_id) as held:
        return _edit(runtime, held, existing(held, id, runtime.now()), fields)


def _checked(runtime: Runtime, field: str, value: object) -> object:
    match field:
        case "content":
            return runtime.hooks.redacted_text(check_text(value, field, MAX_CONTENT_CHARS))
        case "importance":
            return check_importance(value)
        case "memory_type":
            return check_choice(value, "memory type", MEMORY_TYPES)
        case "tags":
            return check_tags(value)
        case "metadata":
            return runtime.hooks.redacted_json(check_metadata(value)) or None
    return bool(value)


def _edit(runtime: Runtime, held: WorkingSet, old: Entry, fields: Mapping[str, Any]) -> Record:
    new = replace(old, **fields)
    put = [held.changed(new)]
    if new.content != old.content:
        copy = replace(old, id=uuid4().hex, origin="edit", superseded_by=old.id, grounds=())
        put = [Embedded(held.stamped(copy, runtime.now()), held.vectors(old.id))]
        put += runtime.embed([new])
    stale = Change()
    if (retagged := set(new.tags) != set(old.tags)) or new.content != old.content:
        derived = lineage.derived_from(held, [old.id])
        if not retagged:
            derived -= _irreplaceable(held)
        stale = lineage.removal(held, dict.fromkeys(derived, "dropped"))
    held.commit(Change([*stale.put, *put], stale.buried))
    return held.record(new)


def _irreplaceable(held: WorkingSet) -> set[str]:
    """Return what cannot be derived again: someone's own choices, or all that is left of turns."""
    edited = {entry.superseded_by for entry in held.notes.values() if entry.origin == "edit"}
    expired = {tombstone.id for tombstone in held.expired()}
    return {
        entry.id
        for entry in held.notes.values()
        if entry.pinned or entry.kept or entry.id in edited or expired.intersection(entry.sources)
    }


def restore(runtime: Runtime, user_id: str, id: str) -> Record:
    with runtime.user(user_id) as held:
        entry = existing(held, id, runtime.now())
        if entry.superseded_by is None:
            return held.record(entry)
        if entry.origin == "edit":
            edited = existing(held, entry.superseded_by, runtime.now())
            return _edit(runtime, held, edited, {"content": entry.content, "superseded_by": None})
        return _edit(runtime, held, entry, {"superseded_by": None, "kept": True})


def feedback(runtime: Runtime, user_id: str, id: str, useful: bool) -> Record:
    if not isinstance(useful, bool):
        raise InvalidInputError(f"useful must be True or False, not {useful!r}.")
    with runtime.user(user_id) as held:
        entry = existing(held, id, runtime.now())
        moved = entry.importance + (_FEEDBACK_STEP if useful else -_FEEDBACK_STEP)
        return _edit(runtime, held, entry, {"importance": round(min(max(moved, 0.0), 1.0), 6)})


def reinforce(runtime: Runtime) -> None:
    """Write down the recalls so far. Each counts only after twice the wait of the one before."""
    for user_id, recalled in runtime.take_recalled().items():
        with runtime.user(user_id) as held:
            put = []
            for id, at in recalled.items():
                entry = held.entries.get(id)
                if entry and at - entry.fades_from >= HOUR * 2**entry.strength:
                    strength = min(entry.strength + 1, _MAX_STRENGTH)
                    put.append(held.changed(replace(entry, reinforced_at=at, strength=strength)))
            held.commit(Change(put))
