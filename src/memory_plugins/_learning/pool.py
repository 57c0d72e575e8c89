"""A few threads that start when there is work, stop when there is none, and never delay exit."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

_THREADS = 4
_LINGER_SECONDS = 2


class Pool:
    """Runs one task at a time for each key. `ThreadPoolExecutor` would wait at exit for an LLM."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queued: dict[Hashable, tuple[Callable[[], Any], Future[Any]]] = {}
        self._running: set[Hashable] = set()
        self._threads: set[threading.Thread] = set()
        self._closed = False

    def submit(
        self, key: Hashable, task: Callable[[], Any], *, urgent: bool = False
    ) -> Future[Any]:
        """Queue a task, unless one is waiting under that key: an urgent task takes its place."""
        with self._changed:
            waiting, future = self._queued.get(key, (task, Future()))
            if self._closed:
                future.set_result(None)
                return future
            self._queued[key] = task if urgent else waiting, future
            keys = len(self._running) + len(self._queued) - (key in self._running)
            if len(self._threads) < min(keys, _THREADS):
                thread = threading.Thread(target=self._serve, name="memory-learning", daemon=True)
                thread.start()
                self._threads.add(thread)
            self._changed.notify()
        return future

    def close(self, timeout: float) -> None:
        """Drop what is queued. A thread that is waiting for an LLM ends when the call does."""
        with self._changed:
            self._closed = True
            for _, future in self._queued.values():
                future.set_result(None)
            self._queued.clear()
            self._changed.notify_all()
            threads = self._threads - {threading.current_thread()}
        for thread in threads:
            thread.join(timeout)

    def _next(self) -> Hashable | None:
        return next((key for key in self._queued if key not in self._running), None)

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._next(), _LINGER_SECONDS)
                if (key := self._next()) is None:
                    self._threads.discard(threading.current_thread())
                    return
                task, future = self._queued.pop(key)
                self._running.add(key)
            try:
                future.set_result(task())
            except BaseException as error:
                future.set_exception(error)
            with self._changed:
                self._running.discard(key)
