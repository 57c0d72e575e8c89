"""What all the stores that a process has open on one agent share."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import ClassVar
from weakref import WeakValueDictionary

from memory_plugins._core import lineage
from memory_plugins._core.gate import Gate
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.connection import Connection, Location, folder_of
from memory_plugins._storage.reembed import Vectorizer
from memory_plugins._vocabulary.errors import StorageError


class Agent:
    """The collection, and the working sets of the users who were served most recently."""

    _in_folders: ClassVar[dict[object, "Agent"]] = {}
    _registry_lock = threading.RLock()

    def __init__(self, collection: AgentCollection, cache_bytes: int) -> None:
        self.collection = collection
        self.gate = Gate()
        self.header_lock = threading.Lock()
        self.closed = False
        self.cached_bytes = 0
        self._cache_bytes = cache_bytes
        self._cache: OrderedDict[str, tuple[WorkingSet, int]] = OrderedDict()
        self._user_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._in_use: dict[str, WorkingSet] = {}
        self._lock = threading.Lock()
        self._stores = 1

    @classmethod
    def open(
        cls, location: Location, agent_id: str, vectorizer: Vectorizer, create: bool, budget: int
    ) -> "Agent":
        """Stores on one folder get one `Agent`, since only a server tells each of the others."""

        def connect() -> Agent:
            connection = Connection(location, create=create)
            return cls(AgentCollection(connection, agent_id, vectorizer, create=create), budget)

        if (folder := folder_of(location)) is None:
            return connect()
        tenant = getattr(location, "tenant", "default_tenant")
        key = folder, tenant, getattr(location, "database", "default_database"), agent_id
        with cls._registry_lock:
            # A notebook may delete the folder and run again, with the old store still open.
            for agent in list(cls._in_folders.values()):
                if agent.collection.connection.stale:
                    agent._close()
            if key not in cls._in_folders:
                cls._in_folders[key] = connect()
                return cls._in_folders[key]
            agent = cls._in_folders[key]
            agent.collection.check_embedder(vectorizer.name)
            agent._stores += 1
            agent._cache_bytes = budget
            return agent

    def release(self) -> None:
        if self.collection.shared:
            self._close()
            return
        with self._registry_lock:
            self._stores -= 1
            if not self._stores:
                self._close()

    def _close(self) -> None:
        self.closed = True
        for key in [key for key, agent in self._in_folders.copy().items() if agent is self]:
            del self._in_folders[key]
        self._cache.clear()
        self.collection.close()

    @contextmanager
    def user(self, user_id: str, *, ask: bool) -> Iterator[WorkingSet]:
        """Lock a user and yield their working set. No other user waits for it to load."""
        with self._lock:
            user_lock = self._user_locks.setdefault(user_id, threading.RLock())
        with user_lock:
            if user_id in self._in_use:  # By this thread, which must not get a second copy.
                yield self._in_use[user_id]
                return
            held = self._in_use[user_id] = self._current(user_id, ask)
            try:
                yield held
            finally:
                del self._in_use[user_id]
                self._keep(held)

    def _current(self, user_id: str, ask: bool) -> WorkingSet:
        # It leaves the cache while it is in use, so an error in updating it discards it.
        with self._lock:
            held, size = self._cache.pop(user_id, (None, 0))
            self.cached_bytes -= size
        arrived = held.refresh(ask=ask) if held else None
        if held is None or arrived is None:
            del held
            held = WorkingSet(self.collection, user_id)
        if arrived is None or (ask and self.collection.shared):
            with suppress(StorageError):  # Reading goes on where writing cannot.
                held.commit(lineage.repairs(held, arrived))
        return held

    def _keep(self, held: WorkingSet) -> None:
        if not held.usable:
            return
        with self._lock:
            size = held.nbytes
            self.cached_bytes += size - self._cache.pop(held.user_id, (None, 0))[1]
            self._cache[held.user_id] = held, size
            while self.cached_bytes > self._cache_bytes and len(self._cache) > 1:
                self.cached_bytes -= self._cache.popitem(last=False)[1][1]
