"""Key-value items in namespaces, kept among an owner's entries.

An item with text is a fact, so it is recalled like any other. One without has the kind "item".
"""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from memory_plugins._memory import lineage
from memory_plugins._memory.core import Core
from memory_plugins._memory.tracing import traced
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._types.entry import Change, Embedded, Entry, Reason, digest
from memory_plugins._types.errors import InvalidInputError, again_after_a_move
from memory_plugins._types.items import Item
from memory_plugins._types.limits import MAX_RECORDS_PER_USER
from memory_plugins._types.owners import is_user
from memory_plugins._types.policy import Policy

Path = tuple[str | None, ...]
"""A namespace as it is stored, with `None` in the place of the user's id."""

LAST_MOMENT = 2**62
_KEEP_ALL = Policy()


@dataclass(frozen=True)
class Put:
    """A checked and redacted write. With no value, it deletes."""

    owner: str
    path: Path
    key: str
    value: dict[str, Any] | None = None
    text: str = ""
    bounds: Sequence[int] = ()
    ttl: int | None = None


def item_id(path: Sequence[str | None], key: str) -> str:
    return digest("item", path, key)


def item_of(entry: Entry) -> Item:
    return cast(Item, entry.item)


def policy_of(memory: WorkingSet) -> Policy:
    """The agent's lifetimes and retention are meant for users' memories."""
    return memory.policy if is_user(memory.user_id) else _KEEP_ALL


@again_after_a_move
def write(core: Core, puts: Sequence[Put]) -> None:
    """Store each owner's changes as one commit. All that can refuse them comes before the first."""
    by_owner: dict[str, list[tuple[Put, Embedded]]] = {}
    first_used: dict[tuple[str, Path], int] = {}
    now = core.hooks.now()
    entries = []
    for put, tick in zip(puts, _ticks(len(puts)), strict=True):
        order = [first_used.setdefault((put.owner, put.path), tick), tick]
        entries.append(_entry(put, order, now))
    with core.users.using():
        for put, embedded in zip(puts, core.embed(entries), strict=True):
            by_owner.setdefault(put.owner, []).append((put, embedded))
        for owner, changes in list(by_owner.items())[1:]:  # The first commit checks for itself.
            with core.users.read(owner) as memory:
                _check_room(memory, changes)
        for owner, changes in by_owner.items():
            stores = any(put.value is not None for put, _ in changes)
            with traced(core, owner, "upsert_memory" if stores else "delete_memory", "put") as step:
                core.users.write(owner, partial(_apply, changes=changes))
                step.about([entry.id for _, (entry, _) in changes])
                step.count(len(changes))


_tick_lock = threading.Lock()
_last_tick = 0


def _ticks(count: int) -> range:
    """Return rising times. The store's own clock will not do, since it may stand still."""
    global _last_tick
    with _tick_lock:
        first = max(time.time_ns() // 1000, _last_tick)
        _last_tick = first + count
    return range(first, first + count)


def _entry(put: Put, order: list[int], now: int) -> Entry:
    item = Item(
        namespace=list(put.path),
        key=put.key,
        value=put.value or {},
        created_at=now,
        order=order,
        ttl=put.ttl,
    )
    if put.bounds:
        item["bounds"] = list(put.bounds)
    return Entry(
        id=item_id(put.path, put.key),
        kind="fact" if put.text else "item",
        at=now,
        content=put.text,
        memory_type="semantic",
        item=item,
        expires_at=None if put.ttl is None else min(now + put.ttl, LAST_MOMENT),
        kept=True,  # Two keys with the same text are still two items, and must not be merged.
    )


def _check_room(memory: WorkingSet, changes: Sequence[tuple[Put, Embedded]]) -> None:
    new = sum(entry.is_record and entry.id not in memory.entries for _, (entry, _) in changes)
    if new and memory.record_count + new > MAX_RECORDS_PER_USER:
        raise InvalidInputError(
            f"A user, or a namespace's first label, can have {MAX_RECORDS_PER_USER:,} records, "
            "and this would pass that. Delete old items, or give them a ttl and run maintain."
        )


def _apply(memory: WorkingSet, changes: Sequence[tuple[Put, Embedded]]) -> None:
    _check_room(memory, changes)
    stored = [embedded for put, embedded in changes if put.value is not None]
    before = {
        entry.id: old
        for entry, _ in stored
        if (old := memory.entries.get(entry.id)) and not old.expired(policy_of(memory), memory.now)
    }
    first_used = _first_used(memory, {put.path for put, _ in changes if put.value is not None})
    _clear(memory, changes)
    placed = []
    for entry, vectors in stored:
        item = item_of(entry).copy()
        namespace_order, key_order = item["order"]
        item["order"] = [first_used.get(tuple(item["namespace"]), namespace_order), key_order]
        new = replace(memory.stamped(entry), item=item, importance=memory.policy.fact_importance)
        if (old := before.get(entry.id)) and old.item:
            item["created_at"], item["order"] = old.item["created_at"], old.item["order"]
            new = replace(new, pinned=old.pinned, importance=old.importance, tags=old.tags)
        if in_place := memory.entries.get(entry.id):
            new = replace(new, generation=in_place.generation)
        placed.append(Embedded(new, vectors))
    memory.change(Change(placed))


def _first_used(memory: WorkingSet, paths: set[Path]) -> dict[Path, int]:
    found: dict[Path, int] = {}
    for entry in reversed(memory.notes.values()):
        if len(found) == len(paths):
            break
        if entry.item and (path := tuple(entry.item["namespace"])) in paths:
            found[path] = entry.item["order"][0]
    return found


def _clear(memory: WorkingSet, changes: Sequence[tuple[Put, Embedded]]) -> None:
    """Delete what is deleted, and whatever else still holds a value that is being replaced.

    An item is replaced in place where it can be, since each deletion leaves a tombstone.
    """
    going: dict[str, Reason] = {}
    replaced = []
    for put, (entry, _) in changes:
        old = memory.entries.get(entry.id)
        if old and (put.value is None or old.kind != entry.kind):
            going[entry.id] = "forgotten"
        elif old:
            replaced.append(entry.id)
    if replaced and is_user(memory.user_id):
        going |= dict.fromkeys(lineage.derived_from(memory, replaced), "dropped")
        going |= dict.fromkeys(lineage.earlier_versions(memory, replaced), "forgotten")
    if going:
        memory.change(
            lineage.removal(memory, going, [id for id in going if going[id] == "forgotten"])
        )
