"""Changing a record that is already stored."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from memory_plugins._core import forgetting, lineage
from memory_plugins._core.core import Core
from memory_plugins._core.listing import existing
from memory_plugins._core.users import Users
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._vocabulary.entry import Change, Embedded, Entry
from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.items import edited
from memory_plugins._vocabulary.limits import (
    MAX_CONTENT_CHARS,
    check_choice,
    check_importance,
    check_metadata,
    check_tags,
    check_text,
)
from memory_plugins._vocabulary.policy import HOUR
from memory_plugins._vocabulary.records import MEMORY_TYPES, Forgotten, Record

_FEEDBACK_STEP = 0.1
_MAX_STRENGTH = 10


def update(core: Core, user_id: str, id: str, given: Mapping[str, Any]) -> Record:
    fields = _fields(core, given)
    with core.users.using():
        text = None
        if "content" in fields:
            with core.users.read(user_id) as held:
                new = replace(existing(held, id), content=str(fields["content"]))
            [text] = core.embed([new])
        return core.users.write(user_id, lambda held: _edit(held, existing(held, id), fields, text))


def dropped_by_update(core: Core, user_id: str, id: str, given: Mapping[str, Any]) -> Forgotten:
    """Return the derived records that an update would delete, and change nothing."""
    fields = _fields(core, given)
    with core.users.read(user_id) as held:
        old = existing(held, id)
        return forgetting.delete(held, _outdated(held, old, replace(old, **fields)), dry_run=True)


def _fields(core: Core, given: Mapping[str, Any]) -> dict[str, Any]:
    fields = {k: _checked(core, k, value) for k, value in given.items() if value is not None}
    if not fields:
        raise InvalidInputError("Nothing to update. Pass content, or another field.")
    return fields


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
    reworded, retagged = new.content != old.content, set(new.tags) != set(old.tags)
    item = edited(old.item, old.content, new.content)
    held.change(_outdated(held, old, new))
    old = held.entries[old.id]
    new = replace(old, **fields, item=item)
    if reworded or retagged or fields.get("pinned") or new.memory_type != old.memory_type:
        new = replace(new, edited_at=_moment(held))
    put = [held.with_vectors(new)]
    if text and reworded:
        copy = replace(
            old, id=uuid4().hex, origin="edit", superseded_by=old.id, grounds=(), item=None
        )
        put = [Embedded(held.stamped(copy), held.vectors(old.id))]
        put.append(Embedded(replace(new, cuts=text.entry.cuts), text.vectors))
    held.change(Change(put))
    return held.record(new)


def _outdated(held: WorkingSet, old: Entry, new: Entry) -> Change:
    """Return the change that drops what must be derived again after an edit."""
    retagged = set(new.tags) != set(old.tags)
    # An edited fact changes nothing that the user said, so the facts after it stand.
    if not retagged and (new.content == old.content or old.kind == "fact"):
        return Change()
    spared = {old.id} if retagged else {old.id, *_irreplaceable(held)}
    stale = lineage.derived_from(held, [old.id]) - spared
    return lineage.removal(held, dict.fromkeys(stale, "dropped"), spared=spared)


def _moment(held: WorkingSet) -> int:
    """Return the time, or just after the last arrival if the clock has not moved since then."""
    return max(held.now, max(entry.seq for entry in held.entries.values()) + 1)


def _irreplaceable(held: WorkingSet) -> set[str]:
    """Return what cannot be derived again: someone's own choices, or all that is left of turns."""
    reworded = {entry.superseded_by for entry in held.notes.values() if entry.origin == "edit"}
    expired = {tombstone.id for tombstone in held.expired()}
    return {
        entry.id
        for entry in held.notes.values()
        if lineage.is_by_hand(entry)
        or entry.origin == "edit"
        or entry.id in reworded
        or expired.intersection(entry.sources)
    }


def restore(held: WorkingSet, id: str) -> Record:
    """Make a version the live one. What had replaced it becomes its earlier version.

    A merged duplicate was not contradicted by the record that was kept, so then both stay live.
    """
    version = existing(held, id)
    record = lineage.owner(held, version)
    if record.superseded_by is not None:
        live = record if record.merged else lineage.live_version(held, record)
        # The versions before it move up, so that the history stays one line.
        before = [] if record.merged else lineage.replaced_by(held.notes.values(), record.id)
        moved = [replace(entry, superseded_by=record.superseded_by) for entry in before]
        record = replace(
            record,
            superseded_by=None,
            merged=False,
            kept=True,
            pinned=record.pinned or live.pinned,
            edited_at=_moment(held),
        )
        swapped = {live.id: replace(live, superseded_by=record.id), record.id: record}
        held.change(Change([held.with_vectors(entry) for entry in (*moved, *swapped.values())]))
    return _edit(held, record, {"content": version.content}, held.with_vectors(version))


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
