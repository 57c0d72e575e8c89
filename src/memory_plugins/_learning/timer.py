"""Alarms, by the store's clock or in real seconds, on one thread."""

import threading
import time
from collections.abc import Callable, Hashable
from math import inf
from typing import NamedTuple

_TICK_SECONDS = 0.5  # It polls, because a caller's clock can jump at any time.
_AFTER_ERROR_SECONDS = 5


class _Alarm(NamedTuple):
    action: Callable[[], object]
    by_clock: float
    by_seconds: float


class Timer:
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
