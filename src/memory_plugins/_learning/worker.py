"""When learning happens: soon after a write, when a session goes quiet, and on request."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from math import inf

from memory_plugins._core import editing
from memory_plugins._core.runtime import Runtime
from memory_plugins._errors import MemoryPluginsError
from memory_plugins._learning import upkeep
from memory_plugins._learning.due import LANES, Job, Lane
from memory_plugins._learning.learner import Learner
from memory_plugins._learning.pool import Pool
from memory_plugins._records import Failure, Maintenance, Status

log = logging.getLogger("memory_plugins")

_TICK_SECONDS = 0.5
_AFTER_ERROR_SECONDS = 5
_SETTLING_SECONDS = 60  # A short script does not start maintenance that it would cut off.
_CHORE_SECONDS = 10
_JOBS_PER_TURN = 16  # Then a user with a long backlog goes to the back of the queue.


class Worker:
    def __init__(self, runtime: Runtime, learner: Learner, *, background: bool) -> None:
        self._runtime = runtime
        self._learner = learner
        self._background = background
        self._pool = Pool()
        self._lock = threading.Lock()
        self._in_use: set[str] = set()
        self._held: Counter[str] = Counter()
        # When to look at a user's lane again: by the store's clock, or in monotonic seconds.
        self._wake: dict[tuple[str, Lane], tuple[float, float]] = {}
        self._chores = {self._scan: 0.0, self._reinforce: 0.0}
        self._chores[self._maintain_if_due] = time.monotonic() + _SETTLING_SECONDS
        self._last_error = ""
        self._stopped = threading.Event()
        self._ticker = threading.Thread(target=self._tick, name="memory-worker", daemon=True)
        runtime.on_change = self._notice
        if background:
            self._ticker.start()

    def look_again(self) -> None:
        """The policy has changed, and with it what is due."""
        self._chores[self._scan] = 0

    @contextmanager
    def held(self, user_id: str) -> Iterator[None]:
        """Start nothing for a user meanwhile. A local model should answer them first."""
        with self._lock:
            self._held[user_id] += 1
        try:
            yield
        finally:
            with self._lock:
                self._held -= Counter([user_id])
            self._notice(user_id)

    def flush(self, timeout: float | None) -> None:
        self._learner.retries.allow_all()
        editing.reinforce(self._runtime)
        wait([future for user in self._users() for future in self._force(user)], timeout)

    def status(self) -> Status:
        pending, failed = 0, []
        for user_id in self._users():
            jobs = self._learner.due(user_id)
            pending += len(jobs)
            failed += self._learner.retries.failures(user_id, jobs)
        usage = self._learner.usage
        return Status(
            pending=pending,
            failed=failed,
            warnings=list(self._learner.warnings.copy()),
            llm_calls=usage["calls"],
            prompt_tokens=usage["prompt"],
            completion_tokens=usage["completion"],
        )

    def pending(self, user_id: str) -> int:
        return len(self._learner.due(user_id))

    def failures(self, user_id: str) -> list[Failure]:
        return self._learner.retries.failures(user_id, self._learner.due(user_id))

    def maintain(self, dry_run: bool) -> Maintenance:
        def catch_up(user_id: str) -> int:
            return sum(future.result() or 0 for future in self._force(user_id))

        return upkeep.maintain(self._runtime, self._learner, catch_up, dry_run)

    def stop(self) -> None:
        self._stopped.set()
        self._pool.close(timeout=0.1)
        if self._background and self._ticker is not threading.current_thread():
            self._ticker.join(0.5)

    def _users(self) -> list[str]:
        """Those whom this store has work in hand for, and those whose heads say they are owed."""
        policy, lanes = self._runtime.read_policy(), ["summary"]
        if self._learner.has_llm or self._runtime.collection.header.used_llm:
            lanes += ["facts"] * policy.extract_facts + ["analysis"] * policy.analyze_sessions
        owed = {
            user
            for lane in lanes[not policy.summarize_every :]
            for user in self._runtime.users(lane)
        }
        return sorted(owed | self._in_use.copy())

    def _force(self, user_id: str) -> list[Future[int]]:
        return [
            self._pool.submit(
                (user_id, lane), partial(self._drain, user_id, lane, True), urgent=True
            )
            for lane in LANES
        ]

    def _notice(self, user_id: str) -> None:
        self._in_use.add(user_id)
        if self._background:
            for lane in LANES if self._learner.has_llm else ("summary",):
                self._look(user_id, lane)

    def _look(self, user_id: str, lane: Lane) -> None:
        self._pool.submit((user_id, lane), partial(self._drain, user_id, lane, False))

    def _drain(self, user_id: str, lane: Lane, forced: bool) -> int:
        """Run a lane's jobs until none is ready, each at most once. Return how many succeeded."""
        done, tried = 0, set[object]()
        try:
            while not self._stopped.is_set() and (forced or user_id not in self._held):
                # A look at what is held in memory saves most writes a request to the server.
                if not self._ready(user_id, lane, tried, forced, ask=forced):
                    break
                if not forced and len(tried) + done >= _JOBS_PER_TURN:
                    self._look(user_id, lane)
                    break
                with self._learner.turn_at(user_id, lane, wait=forced) as ours:
                    if not ours:
                        self._wake[user_id, lane] = inf, time.monotonic() + 1
                        break
                    if jobs := self._ready(user_id, lane, tried, forced, ask=True):
                        done += self._run(user_id, jobs, tried)
        except Exception as error:
            self._wake[user_id, lane] = inf, time.monotonic() + _AFTER_ERROR_SECONDS
            self._report(error)
        return done

    def _run(self, user_id: str, jobs: list[Job], tried: set[object]) -> int:
        job, retries = jobs[0], self._learner.retries
        try:
            done = self._learner.run_first(user_id, jobs)
        except Exception as error:
            if self._stopped.is_set():
                raise
            tried.add((job.key, len(job.entries)))
            retries.note_failure(user_id, job, error)
            return 0
        if retries.note_success(user_id, job):
            self.look_again()
        return done

    def _ready(
        self, user_id: str, lane: Lane, tried: set[object], forced: bool, ask: bool
    ) -> list[Job]:
        """Return the jobs that may run now, and note when to look again for the others."""
        learner = self._learner
        with self._runtime.user(user_id, ask=ask) as held:
            planner = learner.planner(held, patient=not forced)
            due = list(planner.jobs(lane))
            if lane == "summary" and not due:
                self._in_use.discard(user_id)  # Their head says if they are owed more.
        now, ready, later = time.monotonic(), [], []
        for job in due:
            if learner.has_llm or not job.needs_llm:
                at = learner.retries.ready_at(user_id, job)
                if at <= now and (job.key, len(job.entries)) not in tried:
                    ready.append(job)
                else:
                    later.append(at)
        if due or planner.wake_at:
            self._wake[user_id, lane] = planner.wake_at or inf, min(later, default=inf)
        else:
            self._wake.pop((user_id, lane), None)
        return ready

    def _tick(self) -> None:
        while not self._stopped.is_set():
            try:
                self._start_what_is_due()
            except Exception as error:
                self._report(error)
            self._stopped.wait(_TICK_SECONDS)

    def _start_what_is_due(self) -> None:
        moment = time.monotonic()
        for chore, at in self._chores.items():
            if at <= moment:
                self._chores[chore] = moment + _CHORE_SECONDS
                chore()
        if wake := self._wake.copy():
            now = self._runtime.now()
            for key, (by_clock, by_seconds) in wake.items():
                if by_clock <= now or by_seconds <= moment:
                    self._wake[key] = inf, inf
                    self._look(*key)

    def _scan(self) -> None:
        users = self._users()
        self._chores[self._scan] = inf
        for user_id in users:
            self._notice(user_id)

    def _reinforce(self) -> None:
        editing.reinforce(self._runtime)

    def _maintain_if_due(self) -> None:
        if upkeep.claim(self._runtime):
            self.maintain(dry_run=False)

    def _report(self, error: Exception) -> None:
        reported, self._last_error = self._last_error == str(error), str(error)
        if not (reported or self._stopped.is_set() or self._runtime.agent.closed):
            expected = isinstance(error, MemoryPluginsError)
            log.warning("Background learning will try again. %s", error, exc_info=not expected)
