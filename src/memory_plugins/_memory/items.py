"""Key-value items in namespaces, kept among an owner's entries.

An item with text is a fact, so it is recalled like any other. One without has the kind "item".
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from memory_plugins._memory import lineage
from memory_plugins._memory.core import Core
from memory_plugins._memory.tracing import traced
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.features import code_of
from memory_plugins._recall.selecting import admitted
from memory_plugins._types.entry import Change, Embedded, Entry, Reason, Vectors, digest
from memory_plugins._types.errors import InvalidInputError, again_after_a_move
from memory_plugins._types.filters import Selection
from memory_plugins._types.items import Item
from memory_plugins._types.limits import MAX_RECORDS_PER_USER
from memory_plugins._types.owners import is_user
from memory_plugins._types.policy import Policy

Path = tuple[str | None, ...]
"""A namespace as it is stored, with `None` in the place of the user's id."""

_LAST_MOMENT = 2**62
_SECOND = 1_000_000
_EMBEDDED_CHARS = 2000  # Hosted embedders refuse a long text.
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


def _policy(memory: WorkingSet) -> Policy:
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
        for owner, changes in list(by_owner.items())[1:]:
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
        expires_at=None if put.ttl is None else min(now + put.ttl, _LAST_MOMENT),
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
        if (old := memory.entries.get(entry.id)) and not old.expired(_policy(memory), memory.now)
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


def _refresh(core: Core, owner: str, entries: Sequence[Entry]) -> None:
    """Start the lifetimes of items that were read again."""

    def step(memory: WorkingSet) -> None:
        current = filter(None, (memory.entries.get(id) for id in ids))
        ends = ((entry, _later_end(entry, memory.now)) for entry in current)
        memory.change(
            Change([memory.with_vectors(replace(e, expires_at=at)) for e, at in ends if at])
        )

    now = core.hooks.now()
    if ids := {entry.id for entry in entries if _later_end(entry, now)}:
        core.users.write(owner, step)


def _later_end(entry: Entry, now: int) -> int | None:
    """A gain of under a second and under 1% is not worth making every read a write."""
    ttl = entry.item and entry.item["ttl"]
    if not ttl or entry.expires_at is None:
        return None
    end = min(now + ttl, _LAST_MOMENT)
    return end if end - entry.expires_at >= min(_SECOND, ttl / 100) else None


class _Listed(NamedTuple):
    """An item, with what a search reads of it. `code` stands for its id in the index."""

    entry: Entry
    value: Mapping[str, Any]
    code: int


class _Catalog:
    """One owner's items by namespace and id, in the order of their first use.

    A namespace is replaced and never changed, so that it can be read without the owner's lock.
    """

    def __init__(self) -> None:
        self.namespaces: dict[Path, dict[str, _Listed]] = {}
        self._version: object = None
        self._notes: dict[str, Entry] = {}

    def catch_up(self, memory: WorkingSet) -> None:
        if self._version == memory.version:
            return
        before, notes = self._notes, dict(memory.notes)
        gone = [before[id] for id in before.keys() - notes.keys()]
        arrived = [entry for id, entry in notes.items() if before.get(id) is not entry]
        changed: dict[Path, dict[str, _Listed]] = {}
        unsorted = set()
        for entry in (*gone, *arrived):
            if not entry.item or entry.origin == "edit":
                continue
            if (path := tuple(entry.item["namespace"])) not in changed:
                changed[path] = dict(self.namespaces.get(path, {}))
            listed = changed[path]
            if entry.id not in notes:
                del listed[entry.id]
                continue
            new = _Listed(entry, entry.item["value"], code_of(entry.id))
            if old := listed.get(entry.id):
                in_order = _order(old) == _order(new)
            else:
                in_order = not listed or _order(next(reversed(listed.values()))) < _order(new)
            if not in_order:
                unsorted.add(path)
            listed[entry.id] = new
        for path in unsorted:
            changed[path] = {
                each.entry.id: each for each in sorted(changed[path].values(), key=_order)
            }
        self.namespaces = {path: some for path, some in (self.namespaces | changed).items() if some}
        self._version, self._notes = memory.version, notes


def _order(listed: _Listed) -> int:
    return item_of(listed.entry)["order"][1]


_catalogs: WeakKeyDictionary[WorkingSet, _Catalog] = WeakKeyDictionary()

Condition = Callable[[Mapping[str, Any]], object]
"""A test that an item's value must pass."""


class View:
    """One owner's items. Only `nearest` needs the owner's lock, which `Reads.view` holds."""

    def __init__(self, memory: WorkingSet) -> None:
        catalog = _catalogs.setdefault(memory, _Catalog())
        catalog.catch_up(memory)
        self._memory, self._namespaces = memory, catalog.namespaces
        self._policy, self._now = _policy(memory), memory.now
        self.paths = list(catalog.namespaces)

    def entries(self, path: Path, conditions: Sequence[Condition] = ()) -> Iterator[Entry]:
        """Yield a namespace's items that are alive and meet the conditions."""
        entries = (listed.entry for listed in self._passing(path, conditions))
        return (entry for entry in entries if not entry.expired(self._policy, self._now))

    def first_used(self, path: Path) -> int:
        return next((item_of(entry)["order"][0] for entry in self.entries(path)), 0)

    def nearest(
        self, paths: Sequence[Path], conditions: Sequence[Condition], query: Vectors, count: int
    ) -> list[tuple[Entry, float]]:
        """Return the best of the items that have text, each with the cosine of its best passage."""
        index = self._memory.index
        codes = [listed.code for path in paths for listed in self._passing(path, conditions)]
        if not (codes and index.entries):
            return []
        alive = admitted(index, Selection(policy=self._policy, now=self._now))
        rows = (alive & np.isin(index["id"], np.array(codes, np.int64))).nonzero()[0]
        scores = np.maximum.reduceat(np.vecdot(index["vector"], query), index["first_passage"])
        best = rows[np.argsort(-scores[rows], kind="stable")[:count]]
        return [(index.entries[row], scores.item(row)) for row in best.tolist()]

    def _passing(self, path: Path, conditions: Sequence[Condition]) -> Iterable[_Listed]:
        return reduce(_meeting, conditions, self._namespaces[path].values())


def _meeting(items: Iterable[_Listed], condition: Condition) -> Iterable[_Listed]:
    return (listed for listed in items if condition(listed.value))


class Reads:
    """The reads of one batch. It embeds their queries together, and checks each owner only once.

    Attributes:
        vectors: The vector of each query.
    """

    def __init__(self, core: Core, queries: Sequence[str]) -> None:
        self._core = core
        self._checked: set[str] = set()
        self._used: dict[str, list[Entry]] = {}
        texts = {query: core.hooks.redacted_text(query)[:_EMBEDDED_CHARS] for query in queries}
        vectors = core.embed_queries(list(texts.values())) if texts else ()
        self.vectors: dict[str, Vectors] = dict(zip(texts, vectors, strict=True))

    def get(self, owner: str, path: Path, key: str) -> Entry | None:
        with self._open(owner) as memory:
            entry = memory.entries.get(item_id(path, key))
            is_alive = entry and entry.item and not entry.expired(_policy(memory), memory.now)
            return entry if is_alive else None

    @contextmanager
    def view(self, owner: str, call: str) -> Iterator[View]:
        with traced(self._core, owner, "search_memory", call), self._open(owner) as memory:
            yield View(memory)

    def note_use(self, owner: str, entry: Entry) -> None:
        self._used.setdefault(owner, []).append(entry)

    def refresh_lifetimes(self) -> None:
        for owner, entries in self._used.items():
            _refresh(self._core, owner, entries)

    def _open(self, owner: str) -> AbstractContextManager[WorkingSet]:
        is_first = owner not in self._checked
        self._checked.add(owner)
        return self._core.users.read(owner, fresh=is_first)
