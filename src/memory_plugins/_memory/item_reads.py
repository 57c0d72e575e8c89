"""Getting, listing and searching the items of `items.py`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import reduce
from operator import attrgetter
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from memory_plugins._memory.core import Core
from memory_plugins._memory.items import LAST_MOMENT, Path, item_id, item_of, policy_of
from memory_plugins._memory.tracing import traced
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.features import code_of
from memory_plugins._recall.selecting import admitted
from memory_plugins._types.entry import Change, Entry, Vectors
from memory_plugins._types.filters import Selection

_SECOND = 1_000_000
_EMBEDDED_CHARS = 2000  # Hosted embedders refuse a long text.

Condition = Callable[[Mapping[str, Any]], object]
"""A test that an item's value must pass."""


class _Listed(NamedTuple):
    """An item, with what a search reads of it. `code` stands for its id in the index."""

    order: int
    code: int
    entry: Entry
    value: Mapping[str, Any]


class _Catalog:
    """One owner's items by namespace, oldest first.

    A namespace is replaced and never changed, so that it can be read without the owner's lock.
    """

    def __init__(self) -> None:
        self.namespaces: dict[Path, list[_Listed]] = {}
        self._version: object = None
        self._notes: dict[str, Entry] = {}

    def catch_up(self, memory: WorkingSet) -> None:
        if self._version == memory.version:
            return
        before, notes = self._notes, dict(memory.notes)
        namespaces = {
            path: [listed for listed in some if notes.get(listed.entry.id) is listed.entry]
            for path, some in self.namespaces.items()
        }
        for entry in (entry for id, entry in notes.items() if before.get(id) is not entry):
            if (item := entry.item) and entry.origin != "edit":
                listed = _Listed(item["order"][1], code_of(entry.id), entry, item["value"])
                namespaces.setdefault(tuple(item["namespace"]), []).append(listed)
        self.namespaces = {
            path: sorted(some, key=attrgetter("order")) for path, some in namespaces.items() if some
        }
        self._version, self._notes = memory.version, notes


_catalogs: WeakKeyDictionary[WorkingSet, _Catalog] = WeakKeyDictionary()


class View:
    """One owner's items. Only `nearest` needs the owner's lock, which `Reads.view` holds."""

    def __init__(self, memory: WorkingSet) -> None:
        catalog = _catalogs.setdefault(memory, _Catalog())
        catalog.catch_up(memory)
        self._memory, self._namespaces = memory, catalog.namespaces
        self._policy, self._now = policy_of(memory), memory.now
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
        return reduce(_meeting, conditions, self._namespaces[path])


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
            is_alive = entry and entry.item and not entry.expired(policy_of(memory), memory.now)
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
    end = min(now + ttl, LAST_MOMENT)
    return end if end - entry.expires_at >= min(_SECOND, ttl / 100) else None
