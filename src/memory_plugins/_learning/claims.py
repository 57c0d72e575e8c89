"""Keeping other threads, and as far as can be other processes, from the same work."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from memory_plugins._memory.core import Core

_POLL_SECONDS = 0.1


class Claims:
    """A claim is a lock in this process, and a lease in the store.

    Args:
        costly: Whether work that is done twice would cost LLM calls.
    """

    def __init__(self, core: Core, *, costly: bool) -> None:
        self._core = core
        self._costly = costly
        self._guard = threading.Lock()
        self._locks: WeakValueDictionary[tuple[str, str], threading.RLock] = WeakValueDictionary()
        self._leased: set[tuple[str, str]] = set()

    @contextmanager
    def take(self, user_id: str, work: str, *, wait: bool) -> Iterator[bool]:
        """Yield whether the work is ours. With `wait`, it always is."""
        with self._guard:
            lock = self._locks.setdefault((user_id, work), threading.RLock())
        with lock:
            while True:
                self._core.users.check_open()
                self._leased.add((user_id, work))
                with self._core.repository.lease(user_id, work, costly=self._costly) as ours:
                    if ours or not wait:
                        yield ours
                self._leased.discard((user_id, work))
                if ours or not wait:
                    return
                time.sleep(_POLL_SECONDS)

    def give_back(self, user_id: str, work: str) -> None:
        """Release a lease that an error left with us, so that other processes need not wait."""
        if (user_id, work) in self._leased:
            with self.take(user_id, work, wait=False):
                pass
