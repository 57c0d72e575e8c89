"""A folder's owner. Two processes that write to one folder make Chroma lose vectors silently."""

import os
import threading
from pathlib import Path
from typing import ClassVar

from filelock import FileLock, Timeout

from memory_plugins._vocabulary.errors import StorageError, StoreLockedError

DATABASE = "chroma.sqlite3"
_LOCK = "memory-plugins.lock"


class FolderLock:
    """Held for as long as any store in this process has the folder open."""

    _held: ClassVar[dict[Path, "FolderLock"]] = {}
    _guard = threading.Lock()

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = FileLock(folder / _LOCK, thread_local=False)
        self._holders = 0
        try:
            self._file.acquire(timeout=0)
        except Timeout:
            raise StoreLockedError(
                f"Another process has {folder} open, and a folder can have only one. Close it "
                f"there, or share the folder: start `chroma run --path {folder}` and give every "
                "process MemoryStore('http://localhost:8000')."
            ) from None
        self._identity = (folder / _LOCK).stat()

    @classmethod
    def acquire(cls, folder: Path, *, alone: bool = False) -> "FolderLock":
        """Lock a resolved path. `alone` also shuts out the rest of this process."""
        with cls._guard:
            lock = cls._held.get(folder) or cls(folder)
            if lock._holders < 0 or (alone and lock._holders):
                raise StoreLockedError(
                    f"{folder} cannot be compacted while it is open. "
                    "Close every store on it first, and open it again afterwards."
                )
            lock._holders += -1 if alone else 1
            cls._held[folder] = lock
            return lock

    def release(self) -> None:
        with self._guard:
            self._holders -= 1
            if self._holders <= 0:
                del self._held[self._folder]
                self._file.release()

    @property
    def stale(self) -> bool:
        """Whether the folder has been deleted or replaced since it was locked."""
        path = self._folder / _LOCK
        return not (path.exists() and os.path.samestat(path.stat(), self._identity))


_embedding_process: int | None = None


def check_not_forked() -> None:
    """Embedded Chroma's threads outlive its clients and do not survive a fork: calls would hang."""
    global _embedding_process
    _embedding_process = _embedding_process or os.getpid()
    if _embedding_process != os.getpid():
        raise StorageError(
            "This process was forked from one that had opened a memory folder, and Chroma hangs "
            "after that. Open stores only after the fork (no gunicorn --preload), or start "
            "processes with the 'spawn' method."
        )
