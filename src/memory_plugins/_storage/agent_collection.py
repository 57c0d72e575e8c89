"""An agent's collection, kept usable through crashes and changes of embedder."""

import logging
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import Any, TypeVar, cast

from memory_plugins._storage import catalog, settings
from memory_plugins._storage.collection import Collection, Row
from memory_plugins._storage.connection import Connection
from memory_plugins._storage.copying import Fence, Vectorizer, copy_with_new_vectors
from memory_plugins._storage.failures import CollectionGoneError, DamagedIndexError
from memory_plugins._storage.folder_database import FolderDatabase
from memory_plugins._storage.locks import REBUILDING, Locks
from memory_plugins._storage.settings import Settings
from memory_plugins._types.entry import DETAIL
from memory_plugins._types.errors import (
    NotFoundError,
    OtherEmbedderError,
    StorageError,
    again_after_a_move,
)
from memory_plugins._types.policy import Policy

log = logging.getLogger("memory_plugins")

T = TypeVar("T")


class AgentCollection:
    """Opens the collection, and creates, migrates or repairs it if need be.

    Attributes:
        current: Becomes another object when the collection is replaced.
        settings: As last read or written.
        locks: `None` on a server, which has none.
    """

    def __init__(
        self, connection: Connection, agent_id: str, vectorizer: Vectorizer, *, create: bool
    ) -> None:
        self.connection, self.catalog = connection, connection.catalog
        self.name = catalog.name_for(agent_id)
        self.locks = Locks(connection.folder.path) if connection.folder else None
        self.settings = Settings.from_row(None)
        self._vectorizer = vectorizer
        found = self.catalog.find(self.name) or self.catalog.finish_move(self.name)
        if not found and not create:
            place = self.catalog.database.place
            raise NotFoundError(f"There is no agent {agent_id!r} in {place}. Check the agent's id.")
        self.current = found or self._create(self.name, vectorizer)
        self.read_state()
        self._clear_up_after_a_kill()
        vectorizer.follow(self.current.embedder, self.current.source)
        self.check_embedder(vectorizer.name)
        self.check_index(only_if_touched=True)
        if self.current.metadata["format"] != catalog.FORMAT:
            with self.lock("migration"):
                self._follow(None)
                self.use(self.catalog.migrate)
        if not self.settings.id_keys:
            self._make_id_key()

    def use(self, request: Callable[[Collection], T]) -> T:
        """Make a request. If the collection is damaged or was replaced, mend that and retry."""
        while True:
            collection = self.current
            try:
                return request(collection)
            except DamagedIndexError:
                self._repair(collection)
            except CollectionGoneError:
                self._follow(None)
                if self.current.id == collection.id:
                    raise
                self.check_embedder(collection.embedder)

    def lock(self, name: str) -> AbstractContextManager[None]:
        return self.locks.acquire(name) if self.locks else nullcontext()

    def try_lock(self, name: str) -> AbstractContextManager[bool]:
        """Yield whether a lock was free, and is now ours. On a server it never is."""
        return self.locks.try_acquire(name) if self.locks else nullcontext(False)

    def fitting(self, collection: Collection) -> Collection:
        """Check a collection before a write, since another thread may just have followed a move."""
        self.check_embedder(self._vectorizer.name, collection)
        return collection

    def check_embedder(self, name: str, collection: Collection | None = None) -> None:
        collection = collection or self.current
        if (stored := collection.embedder) not in (name, name.partition(DETAIL)[0]):
            raise OtherEmbedderError(
                f"This agent's memory is stored with the embedder {collection.source!r}, and "
                "this process has another. Start it with that one.",
                stored,
                collection.source,
                in_python="To change the embedder, then call store.reembed(new_embedder).",
            )

    def check_index(self, *, only_if_touched: bool = False) -> None:
        """Repair a folder's index now, if it is damaged, and not at the next request for it."""
        if self.locks:
            database = cast(FolderDatabase, self.catalog.database)
            self.use(lambda it: database.check(it.id, only_if_touched=only_if_touched))

    def check_not_fenced(self) -> None:
        if self.settings.fenced:
            self._clear_up_after_a_kill()
        if self.settings.fenced:
            raise StorageError(
                "The agent is being moved to another embedder, and takes no writes meanwhile. "
                "Repeat the call when that is done.",
                code="reembedded",
            )

    @again_after_a_move
    def read_state(self, head_id: str | None = None) -> Row | None:
        """Read the settings and, in the same request, a user's head."""
        ids = [settings.ID, head_id] if head_id else [settings.ID]
        collection, rows = self.use(lambda it: (it, it.fetch_state(*ids)))
        self.settings = Settings.from_row(rows.get(settings.ID))
        if self.settings.moved:
            self._follow(collection)
            if self.current.id != collection.id:
                return self.read_state(head_id)
        return rows.get(head_id or "")

    def write_settings(self, policy: Policy | None = None, **state: Any) -> None:
        self.use(lambda it: it.write([settings.changes(policy, **state)]))
        self.read_state()

    def reembed(
        self, vectorizer: Vectorizer, progress: bool, moving: AbstractContextManager[object]
    ) -> None:
        """Fill a second collection with new vectors and, inside `moving`, change over to it."""
        with self.lock(REBUILDING):
            self.read_state()
            if not self.locks:  # In a folder, the lock shows that any fence is a dead process's.
                self.check_not_fenced()
            with ExitStack() as undo:
                undo.callback(self.write_settings, fenced_until=None)
                self._copy(vectorizer, Fence(self.write_settings, lapses=not self.locks), progress)
                undo.pop_all()
            with moving:
                old, self._vectorizer = self.current, vectorizer
                old.write([settings.changes(moved=True)])  # From here on there is no way back.
                self._follow(old)
                self.read_state()

    def _make_id_key(self) -> None:
        """Store the secret for ids. On a server, which has no locks, the first to add it wins."""
        row = settings.changes(id_keys=secrets.token_hex(16))
        with self.lock("migration"):
            self.use(lambda it: it.write([row], "add"))
            self.read_state()
            if not self.settings.id_keys:
                self.write_settings(None, **row.metadata)

    def _copy(
        self, vectorizer: Vectorizer, renew_fence: Callable[[], None], progress: bool
    ) -> None:
        renew_fence()
        self.catalog.finish_move(self.name)
        self.catalog.drop(self.name + catalog.NEXT)
        source, name = self.current, self.name + catalog.NEXT
        target = self._create(name, vectorizer, source.metadata["format"])
        with ExitStack() as undo:
            undo.callback(self.catalog.drop, name)
            copy_with_new_vectors(source, target, vectorizer, renew_fence, progress=progress)
            undo.pop_all()

    def _repair(self, damaged: Collection) -> None:
        """Rebuild a damaged index. Other processes wait here, since it takes no writes."""
        with self.lock(REBUILDING):
            self._follow(damaged if self.settings.moved else None)
            if self.current.id == damaged.id:
                self.check_embedder(self._vectorizer.name)
                log.warning(
                    "The vector index in %s is damaged, and is being rebuilt from the stored "
                    "text. What was left of it is in a folder named damaged-*.",
                    self.catalog.database.place,
                )
                self._copy(self._vectorizer, lambda: None, progress=True)
                self._follow(damaged)

    def _clear_up_after_a_kill(self) -> None:
        """In a folder, remove the fence and the copy that a killed `reembed` has left behind."""
        with self.try_lock(REBUILDING) as nothing_is_rebuilding:
            if not nothing_is_rebuilding:
                return
            self.read_state()
            self.catalog.finish_move(self.name)
            self.catalog.drop(self.name + catalog.NEXT)
            if not self.settings.fenced_until:
                return
            with suppress(DamagedIndexError):  # The repair lifts the fence too.
                self.current.write([settings.changes(fenced_until=None)])
        self.check_index()
        self.read_state()

    def _follow(self, moved: Collection | None) -> None:
        """Go to the collection that now has the agent's name."""
        self.current = self.catalog.finish_move(self.name, moved) or self.current

    def _create(
        self, name: str, vectorizer: Vectorizer, format: int = catalog.FORMAT
    ) -> Collection:
        return self.catalog.create(
            name, vectorizer.name, vectorizer.source, vectorizer.dimensions(), format
        )
