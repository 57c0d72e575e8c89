"""What has failed, and when the worker may try it again."""

import logging
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

from memory_plugins._learning.meter import OverCapError
from memory_plugins._learning.planner import Job
from memory_plugins._models.chat import LLMUnavailableError
from memory_plugins._models.failures import WaitError
from memory_plugins._types.errors import for_the_log
from memory_plugins._types.records import Failure

log = logging.getLogger("memory_plugins")

MAX_ATTEMPTS = 10
_MAX_DELAY = 300
_MAX_PAUSE = 60
_PROBE_SECONDS = 1
# All calls pause after three outages in a row, or after many failures of any other kind.
_STRIKES_TO_PAUSE = 21
_STRIKES_PER_OUTAGE = 7


@dataclass
class _Failed:
    failure: Failure
    outage: bool
    resumed: bool
    retry_at: float

    @property
    def may_resume(self) -> bool:
        """Whether a recovery may end its wait. A job that keeps timing out gets that only once."""
        return not self.resumed or self.retry_at == float("inf")


class Retries:
    """The failed jobs of every user, and the pause that too many failures cause.

    Times are monotonic seconds and not the store's clock, since it is a real server that waits.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failed: dict[str, dict[tuple[str, str], _Failed]] = defaultdict(dict)
        self._alone: dict[str, set[str]] = defaultdict(set)
        self._strikes = 0
        self._pauses = 0
        self.paused_until = self._asked_to_wait = 0.0
        self._last_reason = ""
        self._outage_at: float | None = None

    def alone(self, user_id: str) -> set[str]:
        """Return the ids of the turns to be read one at a time, since their batch failed."""
        return self._alone.get(user_id, set())

    def ready_at(self, user_id: str, job: Job) -> float:
        failed = self._failed.get(user_id, {}).get(job.key)
        return max(failed.retry_at if failed else 0, self.paused_until * job.needs_llm)

    def has_failures(self, user_id: str) -> bool:
        return bool(self._failed.get(user_id))

    def failures(self, user_id: str, jobs: list[Job]) -> list[Failure]:
        """Return the failures of a user's jobs, given all that are due, and drop any others."""
        keys = {job.key for job in jobs}
        with self._lock:
            known = self._failed.pop(user_id, {})
            if still := {key: failed for key, failed in known.items() if key in keys}:
                self._failed[user_id] = still
            if not jobs:
                self._alone.pop(user_id, None)
            return [failed.failure for failed in still.values()]

    def note_failure(self, user_id: str, job: Job, error: Exception) -> None:
        if isinstance(error, OverCapError):  # Nothing is wrong, and the worker waits for tomorrow.
            return
        outage, reason = isinstance(error, LLMUnavailableError), str(error) or repr(error)
        with self._lock:
            earlier = self._failed[user_id].get(job.key)
            attempts = earlier.failure.attempts + 1 if earlier else 1
            delay = min(2**attempts / 2, _MAX_DELAY) if attempts < MAX_ATTEMPTS else float("inf")
            if isinstance(error, WaitError):
                # The job is not at fault, and the server has said how long to wait.
                delay = error.seconds
                self._asked_to_wait = time.monotonic() + delay
            elif job.task == "facts" and len(job.entries) > 1 and (attempts > 2 or not outage):
                self._alone[user_id].update(turn.id for turn in job.entries)
                delay = 0
            resumed = bool(earlier and earlier.resumed)
            failure = Failure._of(user_id, job.task, error, attempts)
            self._failed[user_id][job.key] = _Failed(
                failure, outage, resumed, time.monotonic() + delay
            )
            if outage:
                self._outage_at = time.monotonic()
            self._strikes += (_STRIKES_PER_OUTAGE if outage else 1) * job.needs_llm
            if job.needs_llm and self._strikes >= _STRIKES_TO_PAUSE:
                self._pauses = min(self._pauses + 1, 10)
                self.paused_until = time.monotonic() + min(2**self._pauses, _MAX_PAUSE)
            self.paused_until = max(self.paused_until, self._asked_to_wait)
            reported, self._last_reason = self._last_reason == reason, reason
        if not reported:
            log.warning("Learning (%s) failed and stays pending. %s", job.task, for_the_log(error))

    def hurry(self, user_id: str) -> None:
        """Retry soon after an outage, because a user who is chatting may have a model again."""
        with self._lock:
            if self._outage_at is not None:
                soon = max(self._outage_at + _PROBE_SECONDS, self._asked_to_wait)
                self.paused_until = min(self.paused_until, soon)
                for failed in self._failed.get(user_id, {}).values():
                    failed.retry_at = min(failed.retry_at, soon if failed.outage else float("inf"))

    def note_answer(self) -> bool:
        """Note that a call of any kind was answered, and return whether that ends an outage."""
        with self._lock:
            if was_out := self._outage_at is not None:
                self._end_waits(only_outages=True)
                self._outage_at = None
            return was_out

    def note_success(self, user_id: str, job: Job) -> bool:
        """Return whether this ends a run of failures."""
        with self._lock:
            self._failed.get(user_id, {}).pop(job.key, None)
            if not (job.needs_llm and self._strikes):
                return False
            self._end_waits(only_outages=True)
            return True

    def allow_all(self) -> None:
        """Let everything be tried once more, at once."""
        with self._lock:
            self._end_waits(only_outages=False)

    def _end_waits(self, only_outages: bool) -> None:
        self._strikes = self._pauses = 0
        self.paused_until = self._asked_to_wait = 0
        for failures in self._failed.values():
            for failed in failures.values():
                if not only_outages or (failed.outage and failed.may_resume):
                    failed.retry_at, failed.resumed = 0, only_outages
