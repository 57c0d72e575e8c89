"""One folder for any number of processes: who holds it, and who takes over."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from chromadb.api import ClientAPI
from filelock import FileLock, Timeout

from memory_plugins._storage import erasure
from memory_plugins._storage.clients import DEFAULT_SCOPE, Scope
from memory_plugins._storage.failures import using_chroma
from memory_plugins._storage.holder import Holder, HolderGoneError, can_hold
from memory_plugins._storage.locks import REBUILDING, Locks
from memory_plugins._storage.sockets import Guest, Server, UnreachableError
from memory_plugins._types.errors import StorageError, StoreLockedError

log = logging.getLogger("memory_plugins")

_LOCK = "memory-plugins.lock"
_PATIENCE_SECONDS = 5  # A new holder needs a moment between taking the lock and listening.
_HELPER_SECONDS = 60
_POLL_SECONDS = 0.01


class SharedFolder:
    """This process's way to a folder. It holds the folder itself, or asks the process that does."""

    _open: ClassVar[dict[Path, "SharedFolder"]] = {}
    _registry_lock = threading.RLock()

    def __init__(self, path: Path) -> None:
        self.path = path
        self.locks = Locks(path)
        self.closed = False
        self._users = 0
        self._joining = threading.Lock()
        # Windows would delete the file on release, which looks as if the folder had been deleted.
        self._lock = FileLock(path / _LOCK, thread_local=False, preserve_lock_file=True)
        self._holder: Holder | None = None
        self._server: Server | None = None
        self._guest: Guest | None = None
        self._helper: subprocess.Popen[bytes] | None = None
        self._join(None)
        self._identity = (path / _LOCK).stat()

    @classmethod
    def open(cls, path: Path, client: ClientAPI | None = None) -> "SharedFolder":
        """Open a resolved path. `client` is the application's own, which has the files open."""
        with cls._registry_lock, using_chroma(str(path)):
            # A notebook may delete the folder and run again, with the old store still open.
            for folder in list(cls._open.values()):
                if folder._is_deleted():
                    folder._close()
            if path not in cls._open:
                cls._open[path] = cls(path)
            folder = cls._open[path]
            folder._users += 1
        if client is not None:
            if folder._holder is None:
                folder.release()
                raise StoreLockedError(
                    f"Another process has {path} open, and a Chroma client of your own cannot "
                    "share it. Close the client, and pass the folder's path as the location."
                )
            folder._holder.borrow(client)
        return folder

    def release(self) -> None:
        """Let go of the folder. The last store here erases forgotten text, if that is quick."""
        try:
            with suppress(StorageError, OSError):  # It stays due, and `maintain` reports why.
                if self._users == 1 and erasure.is_due(self.path) and erasure.is_quick(self.path):
                    with self.locks.try_acquire(REBUILDING) as nothing_is_rebuilding:
                        if nothing_is_rebuilding:
                            self.call(DEFAULT_SCOPE, "compact")
        finally:
            with self._registry_lock:
                self._users -= 1
                if not self._users:
                    self._close()

    def erase(self) -> None:
        """Rewrite the folder if its files hold forgotten text."""
        if erasure.is_due(self.path):
            with self.locks.acquire(REBUILDING):
                if erasure.is_due(self.path):  # Another process may have been first.
                    self.call(DEFAULT_SCOPE, "compact")

    def call(self, scope: Scope, operation: str, *values: Any, **arguments: Any) -> Any:
        """Make a request of the holder. If that goes, the request is made again of the next."""
        while not self.closed:
            holder, guest = self._holder, self._guest
            with suppress(HolderGoneError):
                if holder:
                    return holder.call(scope, operation, *values, **arguments)
                if guest:
                    return guest.call(operation, *values, **arguments)
            with using_chroma(str(self.path)):
                self._join(guest)
        raise StorageError("This store is closed, or its folder was deleted. Open it again.")

    def _join(self, lost: Guest | None) -> None:
        """Take the folder if it is free, and otherwise connect to its holder."""
        with self._joining:
            if self.closed or self._holder or self._guest is not lost:
                return  # Another thread was first.
            started = time.monotonic()
            while not self._try_to_hold():
                try:
                    self._guest = Guest(self.path)
                    return
                except HolderGoneError as error:
                    starting = self._helper and self._helper.poll() is None
                    patience = _HELPER_SECONDS if starting else _PATIENCE_SECONDS
                    if time.monotonic() > started + patience:
                        raise StoreLockedError(self._why_locked(error)) from None
                time.sleep(_POLL_SECONDS)

    def _why_locked(self, error: HolderGoneError) -> str:
        if isinstance(error, UnreachableError):
            return str(error)
        return (
            f"{self.path} is held by a process that cannot be reached: one with an older release "
            "of memory-plugins, or one in another container or on another host. Close it there, "
            f"or start `chroma run --path {self.path}` and give every process the server's URL."
        )

    def _try_to_hold(self) -> bool:
        if self._helper and self._helper.poll() is None:
            return False
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            return False
        if not can_hold():
            self._lock.release()
            self._end_helper()
            command = [sys.executable, "-m", __name__, str(self.path)]
            self._helper = subprocess.Popen(command, stdin=subprocess.PIPE)
            return False
        self._holder, self._guest = Holder(self.path), None
        try:
            self._server = Server(self.path, self._holder)
        except OSError as error:
            log.warning("Other processes will not be able to open %s: %s", self.path, error)
        return True

    def _end_helper(self) -> None:
        if self._helper:
            self._helper.communicate()

    def _is_deleted(self) -> bool:
        path = self.path / _LOCK
        return not (path.exists() and os.path.samestat(path.stat(), self._identity))

    def _close(self) -> None:
        with self._joining:
            closed, self.closed = self.closed, True
        if closed:
            return
        del self._open[self.path]
        if self._guest:
            self._guest.close_descriptors()
        if self._holder:
            self._holder.close()
            if self._server:
                self._server.close(folder_is_ours=not self._is_deleted())
            self._lock.release()
        self._end_helper()

    @classmethod
    def _after_fork(cls) -> None:
        """The child has none of the parent's threads, and must keep none of its sockets open."""
        for folder in cls._open.values():
            folder.closed = True
            if folder._server:
                folder._server.close_descriptors()
            if folder._guest:
                folder._guest.close_descriptors()
            if folder._helper and folder._helper.stdin:
                folder._helper.stdin.close()
        cls._open, cls._registry_lock = {}, threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=SharedFolder._after_fork)

if __name__ == "__main__":
    # A helper. It holds the folder for a forked process that cannot run Chroma, until that ends.
    shared = SharedFolder.open(Path(sys.argv[1]))
    if shared._holder:
        with suppress(KeyboardInterrupt):
            sys.stdin.read()
    shared.release()
