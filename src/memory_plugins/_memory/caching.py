"""Keeping what was worked out for a thread's last request, since the next one extends it."""

from collections.abc import Hashable, Sequence
from itertools import compress, count
from operator import ne
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from cachetools import FIFOCache

from memory_plugins._memory.core import Core
from memory_plugins._types.forking import fork_safe_lock

Value = TypeVar("Value")

_THREADS = 64


class Cache(Generic[Value]):
    """For each open store, the values that were put last. They go when the store does."""

    def __init__(self, size: int = _THREADS) -> None:
        self._size = size
        self._values: WeakKeyDictionary[Core, FIFOCache[Hashable, Value]] = WeakKeyDictionary()
        self._lock = fork_safe_lock()

    def get(self, core: Core, key: Hashable) -> Value | None:
        with self._lock:
            return self._values[core].get(key) if core in self._values else None

    def put(self, core: Core, key: Hashable, value: Value) -> None:
        with self._lock:
            self._values.setdefault(core, FIFOCache(self._size))[key] = value


def common_start(old: Sequence[object], new: Sequence[object]) -> int:
    """Return how many items at the start of two lists are equal."""
    length = min(len(old), len(new))
    # Comparing whole lists is far quicker, because it skips the objects that both hold.
    if old[:length] == new[:length]:
        return length
    return next(compress(count(), map(ne, old, new)), length)
