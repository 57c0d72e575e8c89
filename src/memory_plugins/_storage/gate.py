"""A lock that lets many calls run at once, and lets closing or rebuilding wait for them.

It is a readers-writer lock with two additions: a thread that is inside may ask to be alone, and
that thread goes ahead when its timeout is over, so that a stuck call cannot block an exit.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside: dict[int, int] = {}
        self._shut = False

    def __enter__(self) -> bool:
        """Return whether the thread was outside. If not, it enters even while the gate shuts."""
        me = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: me in self._inside or not self._shut)
            self._inside[me] = self._inside.get(me, 0) + 1
            return self._inside[me] == 1

    def __exit__(self, *exception: object) -> None:
        me = threading.get_ident()
        with self._changed:
            self._inside[me] -= 1
            if not self._inside[me]:
                del self._inside[me]
                self._changed.notify_all()

    @contextmanager
    def alone(self, timeout: float | None = None) -> Iterator[None]:
        """Keep new calls out, and wait up to `timeout` seconds for other threads to leave."""
        me = threading.get_ident()
        with self._changed:
            # It steps outside meanwhile, or a thread that shut the gate first would wait for it.
            depth = self._inside.pop(me, 0)
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._shut)
            self._shut = True
            self._inside[me] = depth + 1
        try:
            with self._changed:
                self._changed.wait_for(lambda: self._inside.keys() <= {me}, timeout)
            yield
        finally:
            with self._changed:
                self._shut = False
                self._changed.notify_all()
            self.__exit__()
