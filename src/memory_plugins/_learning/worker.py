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

from memory_plugins._learning import upkeep
from memory_plugins._learning.learner import Learner
from memory_plugins._learning.planner import QUEUES, Forecast, Job, Queue, forecast
from memory_plugins._learning.threads import Pool, Timer
from memory_plugins._memory import editing
from memory_plugins._memory.core import Core
from memory_plugins._storage.heads import Head
from memory_plugins._types.errors import InvalidInputError, for_the_log
from memory_plugins._types.records import Maintenance, Status

log = logging.getLogger("memory_plugins")

_FIRST_MAINTENANCE_SECONDS = 60  # A short script would start it only to cut it off.
_CHORE_SECONDS = 10
_SCAN_SECONDS = 60
# Work that needs no LLM waits this long, or its CPU and disk would slow the request that caused it.
_GATHERING_SECONDS = 1
_SECONDS_PER_TURN = 10  # Then a user with a long backlog goes to the back of the queue.


class Worker:
    """Runs each user's queues on a pool of threads, and does the store's periodic chores."""

    def __init__(self, core: Core, learner: Learner, *, background: bool) -> None:
        self._core = core
        self._learner = learner
        self._background = background
        self._pool = Pool()
        self._lock = threading.Lock()
        self._paused: Counter[str] = Counter()
        self._last_error = ""
        self._seen: dict[str, Head] = {}
        self._stopped = False
        self._timer = Timer(core.hooks.now, self._report)
        self._timer.set("reinforce", self._reinforce, after=_CHORE_SECONDS)
        self._timer.set("maintain", self._maintain_if_due, after=_FIRST_MAINTENANCE_SECONDS)
        self.look_again()
        core.users.on_change = self._after_write
        learner.on_recovery = self._resume
        if background:
            self._timer.start()

    def look_again(self) -> None:
        """Check every user for work, because the store has just opened or its policy changed."""
        self._seen = {}
        self._timer.set("scan", self._scan, after=_GATHERING_SECONDS)

    @contextmanager
    def held(self, user_id: str) -> Iterator[None]:
        """Start no work for a user meanwhile, so that a local model answers the user first.

        This is for the chat page, where a person watches the facts, so none then waits for a batch.
        """
        with self._lock:
            self._paused[user_id] += 1
        try:
            yield
        finally:
            with self._lock:
                self._paused -= Counter([user_id])
            self._learner.hurry(user_id)
            self._check_soon(user_id)

    def flush(self, timeout: float | None) -> None:
        if timeout is not None and not (isinstance(timeout, int | float) and timeout >= 0):
            raise InvalidInputError(f"timeout must be a number of seconds, not {timeout!r}.")
        self._learner.retries.allow_all()
        editing.reinforce(self._core.users)
        owed = [
            user_id
            for user_id, expected in self._owed().items()
            if expected is None or expected.due or expected.waiting
        ]
        for user_id in owed:
            self._learner.hurry(user_id)
        futures = [future for user in owed for future in self._run_now(user)]
        wait(futures, None if timeout == inf else timeout)
        self._core.users.renew_snapshots()

    def status(self, only: str | None) -> Status:
        pending, waiting, failed = 0, 0, []
        for user_id, expected in ({only: None} if only else self._owed()).items():
            if expected and not self._learner.retries.has_failures(user_id):
                pending, waiting = pending + expected.due, waiting + expected.waiting
                continue
            jobs = self._learner.due(user_id)
            pending, waiting = pending + len(jobs), waiting + len(self._learner.waiting(user_id))
            failed += self._learner.failures(user_id, jobs)
        usage = self._learner.meter.usage(only)
        return Status(
            pending=pending,
            waiting=waiting,
            failed=failed,
            warnings=self._learner.warnings(only),
            llm_calls=sum(used.llm_calls for _, used in usage),
            prompt_tokens=sum(used.prompt_tokens for _, used in usage),
            completion_tokens=sum(used.completion_tokens for _, used in usage),
            usage={user_id: used for user_id, used in usage if user_id},
        )

    def maintain(self, dry_run: bool) -> Maintenance:
        def catch_up(user_id: str) -> int:
            return sum(future.result() or 0 for future in self._run_now(user_id))

        return upkeep.maintain(self._core, self._learner, catch_up, dry_run)

    def stop(self) -> None:
        self._stopped = True
        self._pool.close(timeout=0.1)
        self._timer.stop()

    def _owed(self) -> dict[str, Forecast | None]:
        """Return the users who may be owed work, with what their heads tell of it."""
        requested = dict.fromkeys(self._learner.with_requested_work())
        return {head.user_id or "": expected for head, expected in self._owed_heads()} | requested

    def _owed_heads(self) -> list[tuple[Head, Forecast | None]]:
        policy, now = self._core.read_policy(), self._core.hooks.now()
        with_llm = self._learner.has_llm or self._core.settings.used_llm
        enabled = {
            "summary": policy.summarize_every,
            "facts": with_llm and policy.extract_facts,
            "analysis": with_llm and policy.analyze_sessions,
            "lesson": with_llm,
            "reading": self._core.embedder.reader,
        }
        wanted = [kind for kind in enabled if enabled[kind]]
        heads = self._core.heads(wanted) if wanted else []
        return [(head, forecast(head, wanted, policy, now)) for head in heads]

    def _scan(self) -> None:
        """Find the users who are owed work. It repeats, since other processes may leave some."""
        owed, seen = self._owed_heads(), self._seen
        self._seen = {head.user_id or "": head for head, _ in owed}
        self._timer.set_once("scan", self._scan, after=_SCAN_SECONDS)
        for head, expected in owed:
            if (user_id := head.user_id) and head != seen.get(user_id):
                if expected and not expected.due:
                    wake = partial(self._check_soon, user_id)
                    self._timer.set((user_id, "wake"), wake, at=expected.wake_at)
                else:
                    self._check_soon(user_id)

    def _run_now(self, user_id: str) -> list[Future[int]]:
        return [
            self._pool.submit(
                (user_id, queue), partial(self._run_queue, user_id, queue, True), urgent=True
            )
            for queue in QUEUES
        ]

    def _after_write(self, user_id: str) -> None:
        self._learner.retries.hurry(user_id)
        self._timer.set_once(
            "snapshots", self._core.users.renew_snapshots, after=_GATHERING_SECONDS
        )
        self._check_soon(user_id)

    def _resume(self) -> None:
        """Take up everyone's waiting work at once, because the model answers again."""
        self._seen = {}
        self._timer.set("scan", self._scan, after=0)

    def _check_soon(self, user_id: str) -> None:
        if self._background and self._learner.has_llm:
            for queue in QUEUES:
                self._check_now(user_id, queue)
        elif self._background:
            for queue in "reading", "summary":
                check = partial(self._check_now, user_id, queue)
                self._timer.set_once((user_id, queue, "written"), check, after=_GATHERING_SECONDS)

    def _check_now(self, user_id: str, queue: Queue) -> None:
        self._pool.submit((user_id, queue), partial(self._run_queue, user_id, queue, False))

    def _check_later(self, user_id: str, queue: Queue, **when: float) -> None:
        self._timer.set((user_id, queue), partial(self._check_now, user_id, queue), **when)

    def _run_queue(self, user_id: str, queue: Queue, forced: bool) -> int:
        """Run a queue's jobs until none is ready, each at most once. Return how many succeeded."""
        done, tried = 0, set[object]()
        try:
            self._learner.claims.give_back(user_id, queue)
            while self._may_work(user_id, forced):
                # Checking the cached user first spares most writes a request to the server.
                if not self._ready_jobs(user_id, queue, tried, forced, fresh=forced):
                    break
                with self._learner.claims.take(user_id, queue, wait=forced) as ours:
                    if not ours:
                        self._check_later(user_id, queue, after=1)
                        break
                    jobs = self._ready_jobs(user_id, queue, tried, forced, fresh=True)
                    done += self._run(user_id, jobs, tried, forced)
                if not forced:
                    self._check_now(user_id, queue)
                    break
        except Exception as error:
            self._timer.retry((user_id, queue), partial(self._check_now, user_id, queue), error)
        return done

    def _may_work(self, user_id: str, forced: bool) -> bool:
        return not self._stopped and (forced or user_id not in self._paused)

    def _run(self, user_id: str, jobs: list[Job], tried: set[object], forced: bool) -> int:
        """Go through the jobs until one fails or the user's turn is up."""
        retries, deadline, done = self._learner.retries, time.monotonic() + _SECONDS_PER_TURN, 0
        while done < len(jobs) and time.monotonic() < deadline and self._may_work(user_id, forced):
            job = jobs[done]
            try:
                done += self._learner.run_first(user_id, jobs[done:])
            except Exception as error:
                if self._stopped:
                    raise
                tried.add((job.key, len(job.entries)))
                retries.note_failure(user_id, job, error)
                break
            if retries.note_success(user_id, job):
                self._resume()
        return done

    def _ready_jobs(
        self, user_id: str, queue: Queue, tried: set[object], forced: bool, fresh: bool
    ) -> list[Job]:
        """Return the jobs that may run now, and note when to check again for the others."""
        learner = self._learner
        # A stale view could end the hurry before another process's turns are read.
        fresh = fresh or user_id in learner.hurried
        with self._core.users.read(user_id, fresh=fresh) as memory:
            planner = learner.planner(memory, patient=not forced)
            # A backlog grows during an outage, and listing it after each write would slow them.
            pause = learner.retries.paused_until - time.monotonic() if learner.has_llm else inf
            if pause > 0 and planner.depends_on_llm(queue):
                self._check_later(user_id, queue, after=pause)
                return []
            due = list(planner.jobs(queue))
        now, ready, later = time.monotonic(), [], []
        wake_at, may_call = planner.wake_at or inf, learner.has_llm
        if may_call and due and learner.meter.is_at_cap(user_id):
            wake_at, may_call = min(wake_at, learner.meter.tomorrow), False
        for job in due:
            if may_call or not job.needs_llm:
                at = learner.retries.ready_at(user_id, job)
                if at <= now and (job.key, len(job.entries)) not in tried:
                    ready.append(job)
                else:
                    later.append(at)
        self._check_later(user_id, queue, at=wake_at, after=min(later, default=inf) - now)
        return ready

    def _reinforce(self) -> None:
        editing.reinforce(self._core.users)
        self._timer.set("reinforce", self._reinforce, after=_CHORE_SECONDS)

    def _maintain_if_due(self) -> None:
        if upkeep.claim(self._core):
            self._pool.submit("maintain", self._maintain_and_report)
        self._timer.set("maintain", self._maintain_if_due, after=_CHORE_SECONDS)

    def _maintain_and_report(self) -> None:
        try:
            self.maintain(dry_run=False)
        except Exception as error:
            self._report(error)

    def _report(self, error: Exception) -> None:
        reported, self._last_error = self._last_error == str(error), str(error)
        if not (reported or self._stopped or self._core.users.closed):
            log.warning("Background learning will try again. %s", for_the_log(error))
