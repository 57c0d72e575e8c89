"""Changing a record that is already stored."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from memory_plugins._core import lineage
from memory_plugins._core.core import Core
from memory_plugins._core.listing import existing
from memory_plugins._core.users import Users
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


def update(core: Core, user_id: str, id: str, given: Mapping[str, Any]) -> Record:
    fields = {k: _checked(core, k, value) for k, value in given.items() if value is not None}
    if not fields:
        raise InvalidInputError("Nothing to update. Pass content, or another field.")
    with core.users.using():
        text = None
        if "content" in fields:
            with core.users.read(user_id) as held:
                new = replace(existing(held, id), content=str(fields["content"]))
            [text] = core.embed([new])
        return core.users.write(user_id, lambda held: _edit(held, existing(held, id), fields, text))


def _checked(core: Core, field: str, value: object) -> object:
    match field:
        case "content":
            return core.hooks.redacted_text(check_text(value, field, MAX_CONTENT_CHARS))
        case "importance":
            return check_importance(value)
        case "memory_type":
            return check_choice(value, "memory type", MEMORY_TYPES)
        case "tags":
            return check_tags(value)
        case "metadata":
            return core.hooks.redacted_json(check_metadata(value)) or None
    return bool(value)


def _edit(
    held: WorkingSet, old: Entry, fields: Mapping[str, Any], text: Embedded | None = None
) -> Record:
    """`text` has the passages and the vectors of any new content."""
    new = replace(old, **fields)
    put = [held.with_vectors(new)]
    if text and new.content != old.content:
        copy = replace(old, id=uuid4().hex, origin="edit", superseded_by=old.id, grounds=())
        put = [Embedded(held.stamped(copy), held.vectors(old.id))]
        put.append(Embedded(replace(new, cuts=text.entry.cuts), text.vectors))
    stale = Change()
    if (retagged := set(new.tags) != set(old.tags)) or new.content != old.content:
        derived = lineage.derived_from(held, [old.id])
        if not retagged:
            derived -= _irreplaceable(held)
        stale = lineage.removal(held, dict.fromkeys(derived, "dropped"))
    held.change(Change([*stale.put, *put], stale.buried))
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


def restore(held: WorkingSet, id: str) -> Record:
    entry = existing(held, id)
    if entry.superseded_by is None:
        return held.record(entry)
    if entry.origin == "edit":
        fields = {"content": entry.content, "superseded_by": None}
        return _edit(held, existing(held, entry.superseded_by), fields, held.with_vectors(entry))
    return _edit(held, entry, {"superseded_by": None, "kept": True})


def feedback(held: WorkingSet, id: str, useful: bool) -> Record:
    if not isinstance(useful, bool):
        raise InvalidInputError(f"useful must be True or False, not {useful!r}.")
    entry = existing(held, id)
    moved = entry.importance + (_FEEDBACK_STEP if useful else -_FEEDBACK_STEP)
    return _edit(held, entry, {"importance": round(min(max(moved, 0.0), 1.0), 6)})


def reinforce(users: Users) -> None:
    """Write down the recalls so far. Each counts only after twice the wait of the one before."""
    for user_id, recalled in users.take_recalled().items():
        users.write(user_id, partial(_reinforce, recalled=recalled))


def _reinforce(held: WorkingSet, recalled: Mapping[str, int]) -> None:
    put = []
    for id, at in recalled.items():
        entry = held.entries.get(id)
        if entry and at - entry.fades_from >= HOUR * 2**entry.strength:
            strength = min(entry.strength + 1, _MAX_STRENGTH)
            put.append(held.with_vectors(replace(entry, reinforced_at=at, strength=strength)))
    held.change(Change(put))
