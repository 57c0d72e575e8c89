"""Recognising a write that is repeated after a failure, so that it is stored only once."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol
from uuid import uuid4

from cachetools import TTLCache

from memory_plugins._types.entry import digest
from memory_plugins._types.errors import StorageError

_SECONDS = 600  # Later than this, the same words are more likely being said again.
_MOST = 10_000


class _Given(Protocol):
    @property
    def id(self) -> str | None: ...


class Unconfirmed:
    """The ids of writes that failed and yet may have landed, for the calls that repeat them."""

    def __init__(self) -> None:
        self._failed: TTLCache[str, list[str]] = TTLCache(_MOST, _SECONDS)
        self._lock = threading.Lock()

    @contextmanager
    def ids(self, user_id: str, given: Sequence[_Given]) -> Iterator[list[str]]:
        """Yield an id for each turn or fact: its own, that of a failed attempt, or a new one."""
        with self._lock:
            repeated = (
                self._failed.pop(digest(user_id, repr(given)), None) if self._failed else None
            )
        ids = repeated or [each.id or uuid4().hex for each in given]
        try:
            yield ids
        except StorageError:
            with self._lock:
                self._failed[digest(user_id, repr(given))] = ids
            raise
