"""The locks by which processes take turns in a folder. A process that dies releases them."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from filelock import BaseFileLock, FileLock, Timeout

from memory_plugins._storage.failures import using_chroma
from memory_plugins._types.errors import StorageError

REBUILDING = "rebuilding"
"""Held during a repair, `reembed` and `compact`."""

_WAIT_SECONDS = 600
_POLL_SECONDS = 0.002


class Locks:
    def __init__(self, folder: Path) -> None:
        self._place = str(folder)
        # Each OS user has a folder, so that a command run with sudo locks nobody out later.
        self._home = folder / f"locks-{os.geteuid() if hasattr(os, 'geteuid') else 0}"
        self._locks: WeakValueDictionary[str, BaseFileLock] = WeakValueDictionary()
        self._recent: deque[BaseFileLock] = deque(maxlen=64)  # They are slow to make again.
        self._guard = threading.Lock()

    @contextmanager
    def acquire(self, name: str) -> Iterator[None]:
        """Wait for a lock. A thread that has it already may take it again."""
        with self._guard:
            lock = self._locks[name] = self._locks.get(name) or FileLock(self._home / name)
            self._recent.append(lock)
        while not self._wait_for(lock, _WAIT_SECONDS):
            with self.try_acquire(REBUILDING) as nothing_is_rebuilding:
                if nothing_is_rebuilding:
                    raise StorageError(
                        f"Another process has kept a lock in {self._place} for ten minutes. "
                        "If it is suspended, resume it or end it. It is safe to repeat the call."
                    )
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def try_acquire(self, name: str) -> Iterator[bool]:
        """Take a lock if nobody has it, not even this thread, and yield whether it was taken."""
        lock = FileLock(self._home / name)
        try:
            yield self._wait_for(lock, 0)
        finally:
            lock.release()

    def _wait_for(self, lock: BaseFileLock, timeout: float) -> bool:
        with using_chroma(self._place):
            self._home.mkdir(0o700, exist_ok=True)  # It fails if the store's folder was deleted.
            try:
                lock.acquire(timeout, _POLL_SECONDS)
            except Timeout:
                return False
        return True
