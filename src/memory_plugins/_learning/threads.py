"""The threads that learning runs on: a small pool, and a timer."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from math import inf
from typing import Any, NamedTuple

_THREADS = 4
_LINGER_SECONDS = 2


class Pool:
    """Runs one task at a time for each key.

    `ThreadPoolExecutor` would not do, since it keeps a program from exiting while an LLM answers.
    """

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


_TICK_SECONDS = 0.5  # The timer polls, because a caller's clock can jump at any time.
_AFTER_ERROR_SECONDS = 5


class _Alarm(NamedTuple):
    action: Callable[[], object]
    by_clock: float
    by_seconds: float


class Timer:
    """Runs actions at a time on the store's clock, or after some real seconds."""

    def __init__(self, clock: Callable[[], int], report: Callable[[Exception], None]) -> None:
        self._clock = clock
        self._report = report
        self._alarms: dict[Hashable, _Alarm] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="memory-timer", daemon=True)

    def set(
        self, key: Hashable, action: Callable[[], object], *, at: float = inf, after: float = inf
    ) -> None:
        """Replace the key's alarm. It goes off `at` a clock time or `after` some seconds, once."""
        if at == after == inf:
            self._alarms.pop(key, None)
        else:
            self._alarms[key] = _Alarm(action, at, time.monotonic() + after)

    def set_once(self, key: Hashable, action: Callable[[], object], *, after: float) -> None:
        """Set the key's alarm, unless it has one that is still to go off."""
        self._alarms.setdefault(key, _Alarm(action, inf, time.monotonic() + after))

    def retry(self, key: Hashable, action: Callable[[], object], error: Exception) -> None:
        self.set(key, action, after=_AFTER_ERROR_SECONDS)
        self._report(error)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(_TICK_SECONDS)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._ring(self._clock(), time.monotonic())
            except Exception as error:
                self._report(error)
            self._stopped.wait(_TICK_SECONDS)

    def _ring(self, now: int, seconds: float) -> None:
        for key, alarm in self._alarms.copy().items():
            if alarm.by_clock <= now or alarm.by_seconds <= seconds:
                self._alarms.pop(key, None)
                try:
                    alarm.action()
                except Exception as error:
                    self.retry(key, alarm.action, error)
