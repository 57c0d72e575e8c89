"""The one process that has a folder's Chroma files open. Two would lose vectors silently."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from chromadb.api import ClientAPI
from chromadb.api.shared_system_client import SharedSystemClient
from chromadb.config import Settings

from memory_plugins._storage.clients import Scope, forwarding_database, has_client, open_client
from memory_plugins._storage.compaction import Rewrite
from memory_plugins._storage.damage import check_room
from memory_plugins._storage.failures import using_chroma
from memory_plugins._storage.folder_database import FolderDatabase
from memory_plugins._storage.gate import Gate
from memory_plugins._types.errors import StorageError, StoreLockedError

_OPERATIONS = frozenset(name for name in dir(FolderDatabase) if not name.startswith("_"))


class HolderGoneError(ConnectionError):
    """The holder has let go of the folder. The request is to be made of the next one."""


class Holder:
    """Carries out the requests of every process. Make it only while holding the folder's lock."""

    ran_chroma = False
    """Whether embedded Chroma has run in this process, or in one that it was forked from."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._gate = Gate()
        self._opening = threading.Lock()
        self._compacting = threading.Lock()
        self._rewrite: Rewrite | None = None
        self._closed = False
        self._settings = Settings(anonymized_telemetry=False)
        self._borrowed = False
        self._clients: list[Any] = []
        self._databases: dict[Scope, FolderDatabase] = {}

    def borrow(self, client: ClientAPI) -> None:
        """Work beside the application's own client, whose settings Chroma then demands."""
        with self._gate.alone():
            self._close_chroma()
            self._settings, self._borrowed = client.get_settings(), True

    def call(self, scope: Scope, operation: str, *values: Any, **arguments: Any) -> Any:
        """Call a method of a `FolderDatabase`, or `compact`."""
        if operation == "compact":
            return self._compact()
        if operation not in _OPERATIONS:
            raise StorageError(f"The process that holds {self._folder} cannot {operation}.")
        if any(database.write_failed for database in self._databases.copy().values()):
            self._reopen_if_there_is_room()
        with self._gate:
            self._check_open()
            if (rewrite := self._rewrite) and operation in ("write", "swap"):
                rewrite.written[values[0]].update(arguments["ids"])
            return getattr(self._database(scope), operation)(*values, **arguments)

    def close(self) -> None:
        self._closed = True  # A rewrite gives up at its next request.
        with self._compacting, self._gate.alone():
            self._close_chroma()

    def _check_open(self) -> None:
        if self._closed:
            raise HolderGoneError

    def _database(self, scope: Scope) -> FolderDatabase:
        with self._opening, using_chroma(str(self._folder)):
            if scope not in self._databases:
                Holder.ran_chroma = True
                path = self._settings.persist_directory if self._borrowed else self._folder
                client = open_client(path, scope, self._settings)
                self._clients.append(client)
                self._databases[scope] = FolderDatabase(
                    client, self._folder, borrowed=self._borrowed
                )
            return self._databases[scope]

    def _reopen_if_there_is_room(self) -> None:
        """Reopen Chroma after a failed write. Until there is room, the old client reads."""
        with suppress(OSError):
            check_room(self._folder)
            with self._gate.alone():
                self._close_chroma()

    def _compact(self) -> None:
        """Rewrite the folder. Other requests wait only at the start and at the end."""
        database = partial(forwarding_database, self._folder, self.call)
        with self._compacting:
            self._check_open()
            rewrite = self._rewrite = Rewrite(self._folder)
            try:
                with using_chroma(str(self._folder)):
                    with self._without_chroma():
                        rewrite.begin()
                    rewrite.copy(database)
                    with self._without_chroma():
                        if rewrite.is_outdated():
                            rewrite.begin()
                            rewrite.copy(database)
                            self._close_chroma()
                        rewrite.finish()
            except StorageError:
                self._check_open()  # If the folder was let go meanwhile, its next holder is asked.
                raise
            finally:
                self._rewrite = None
                rewrite.clear_up()

    @contextmanager
    def _without_chroma(self) -> Iterator[None]:
        with self._gate.alone():
            self._check_open()
            self._close_chroma()
            if has_client(self._folder):
                raise StoreLockedError(f"A Chroma client has {self._folder} open. Close it first.")
            Holder.ran_chroma = True
            yield

    def _close_chroma(self) -> None:
        databases, self._databases = self._databases, {}
        while self._clients:
            self._clients.pop().close()
        for database in databases.values():
            with suppress(OSError):
                database.note_closed(files_are_free=not has_client(self._folder))


_inherited_chroma = False


def can_hold() -> bool:
    """False in a fork of a process that ran embedded Chroma, where calls to it would hang."""
    return not _inherited_chroma


def _after_fork() -> None:
    global _inherited_chroma
    systems = SharedSystemClient._identifier_to_system.values()
    _inherited_chroma = Holder.ran_chroma = Holder.ran_chroma or any(
        not system.settings.chroma_server_host for system in systems
    )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
