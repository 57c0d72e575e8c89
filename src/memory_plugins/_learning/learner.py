"""Running a user's jobs, for the worker or for a caller who waits."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent import futures
from contextlib import suppress
from itertools import takewhile

from cachetools import LRUCache

from memory_plugins._learning import consolidation, lessons
from memory_plugins._learning.claims import Claims
from memory_plugins._learning.deriving import unchanged
from memory_plugins._learning.facts import learning
from memory_plugins._learning.meter import Meter, OverCapError
from memory_plugins._learning.planner import QUEUES, Job, Planner
from memory_plugins._learning.retries import Retries
from memory_plugins._learning.summaries import summarizing
from memory_plugins._memory import catching_up, tracing
from memory_plugins._memory.asynchronous import in_new_thread
from memory_plugins._memory.backlog import is_segment_summary
from memory_plugins._memory.core import Core
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._models.chat import Complete, Reply, Request
from memory_plugins._storage.collection import chunks
from memory_plugins._types.analysis import ConversationSummary, GeneratedSummary, to_summary
from memory_plugins._types.entry import Entry, Vectors, digest
from memory_plugins._types.errors import (
    ConflictError,
    EmbedderError,
    InvalidInputError,
    LLMError,
    NotFoundError,
)
from memory_plugins._types.records import Failure, Record

_SEGMENTS_PER_WRITE = 32
_CLOSE_POLL_SECONDS = 0.05
_MAX_WARNINGS = 50
_MAX_INTERRUPTED = 1000


class Learner:
    """Carries out jobs. The worker decides when they are run."""

    def __init__(self, core: Core, llm: Complete | None) -> None:
        self.retries = Retries()
        self.hurried: set[str] = set()
        self.on_recovery: Callable[[], None] = lambda: None
        self.claims = Claims(core, costly=llm is not None)
        self.meter = Meter(core, self.claims)
        self._warnings: deque[tuple[str, str]] = deque(maxlen=_MAX_WARNINGS)
        self._core = core
        self._given_llm = llm
        self._lock = threading.Lock()
        self._ended: dict[str, dict[str | None, int]] = {}
        self._interrupted: LRUCache[object, dict[str, Reply]] = LRUCache(_MAX_INTERRUPTED)
        self._distinct_pairs: set[str] = set()
        self._fixed_vectors: dict[str, Vectors] = {}

    @property
    def has_llm(self) -> bool:
        return self._given_llm is not None

    def warnings(self, only: str | None) -> list[str]:
        return [warning for user_id, warning in self._warnings.copy() if only in (None, user_id)]

    def hurry(self, user_id: str) -> None:
        """Make the user's waiting turns due, until none is left."""
        if self.has_llm:
            self.hurried.add(user_id)

    def planner(self, memory: WorkingSet, *, patient: bool = False) -> Planner:
        planner = Planner(
            memory,
            memory.now,
            with_llm=self.has_llm or self._core.settings.used_llm,
            with_reader=self._core.embedder.reader is not None,
            ended=self._ended.get(memory.user_id, {}),
            alone=self.retries.alone(memory.user_id),
            hurried=memory.user_id in self.hurried,
            patient=patient,
        )
        if planner.hurried and not any(planner.jobs("facts")):
            self.hurried.discard(memory.user_id)
        return planner

    def with_requested_work(self) -> list[str]:
        """Return the users who were hurried or had a session ended. Their heads do not show it."""
        return [*self._ended, *self.hurried]

    def due(self, user_id: str) -> list[Job]:
        with self._core.users.read(user_id) as memory:
            planner = self.planner(memory)
            return [job for queue in QUEUES for job in planner.jobs(queue)]

    def waiting(self, user_id: str) -> list[Entry]:
        with self._core.users.read(user_id, fresh=False) as memory:
            return self.planner(memory).waiting()

    def failures(self, user_id: str, jobs: list[Job]) -> list[Failure]:
        """Return why some of a user's jobs are still due. Reading can fail at the write itself."""
        failed, reason = self.retries.failures(user_id, jobs), self._core.embedder.reader_error
        if reason and "reading" in {job.task for job in jobs} - {each.task for each in failed}:
            failed.append(Failure._of(user_id, "reading", EmbedderError(reason)))
        return failed

    def run_first(self, user_id: str, jobs: Sequence[Job]) -> int:
        """Run the first job, with any that can share its writes, and return how many were run."""
        key = user_id, jobs[0].key
        with self._lock:
            replies = self._interrupted.pop(key, {})
        with tracing.traced(self._core, user_id, "upsert_memory", f"learn {jobs[0].task}"):
            try:
                return self._run_first(user_id, jobs, replies)
            except OverCapError:
                # With its replies so far, even a job of more calls than the cap ends some day.
                with self._lock:
                    self._interrupted[key] = replies
                raise

    def _run_first(self, user_id: str, jobs: Sequence[Job], replies: dict[str, Reply]) -> int:
        job, core = jobs[0], self._core
        llm = self._llm(user_id, replies) if job.needs_llm else None
        together = [job]
        if llm:  # The job may have been listed before a deletion, whose text must not be sent out.
            with core.users.read(user_id) as memory:
                if not unchanged(memory, job.entries):
                    return 1
        if job.task == "summary":
            if llm is None:
                together = list(takewhile(lambda other: other.task == "summary", jobs))
            for some in chunks(together, _SEGMENTS_PER_WRITE):
                summarizing.summarize(core, user_id, llm, [each.entries for each in some])
        elif job.task == "reading":
            catching_up.read(core, user_id, job.entries)
        elif llm and job.task == "lesson":
            lessons.reword(core, user_id, llm, job.entries[0])
        elif job.task == "overview":
            summarizing.fold(core, user_id, llm, job.entries)
        elif llm and job.task == "analysis":
            summarizing.analyze(core, user_id, llm, job.entries, GeneratedSummary)
        elif llm:
            warnings = learning.learn(core, user_id, llm, job.entries, self._fixed_vectors)
            self._warnings += [(user_id, warning) for warning in warnings]
        if llm and not core.settings.used_llm:
            core.change_settings(used_llm=True)
        return len(together)

    def end_session(self, user_id: str, session_id: str) -> list[Record]:
        with self._core.users.read(user_id) as memory:
            turns = memory.timeline.sessions.get(session_id, [])
            uncovered = {turn.id for turn in turns if turn.id not in memory.backlog.covered}
            # The session is noted as ended until its work is done, so the worker retries a failure.
            last = max((turn.seq for turn in turns), default=0)
            self._ended.setdefault(user_id, {})[session_id] = last
        is_done = False
        with suppress(OverCapError):
            while not is_done:
                is_done = not self._run_next_of(user_id, session_id)
        with self._core.users.read(user_id, fresh=False) as memory:
            if is_done and self._ended.get(user_id, {}).get(session_id) == last:
                del self._ended[user_id][session_id]
                if not self._ended[user_id]:
                    del self._ended[user_id]
            summaries = sorted(filter(is_segment_summary, memory.notes.values()), key=ORDER)
            return [memory.record(s) for s in summaries if not uncovered.isdisjoint(s.sources)]

    def _run_next_of(self, user_id: str, session_id: str) -> bool:
        with self.claims.take(user_id, "summary", wait=True):
            with self._core.users.read(user_id) as memory:
                jobs = [
                    job
                    for job in self.planner(memory).jobs("summary")
                    if job.entries[0].session_id == session_id
                    and (self.has_llm or job.task != "analysis")
                ]
            try:
                return bool(jobs and self.run_first(user_id, jobs))
            except Exception as error:
                self.retries.note_failure(user_id, jobs[0], error)
                self._core.users.on_change(user_id)
                raise

    def consolidate(self, user_id: str, *, dry_run: bool = False) -> int:
        may_ask = self.has_llm and not (dry_run or self.meter.is_at_cap(user_id))
        llm = self._llm(user_id, {}) if may_ask else None
        return consolidation.consolidate(self._core, user_id, llm, self._distinct_pairs, dry_run)

    def analyze(
        self, user_id: str, session_id: str, schema: type[GeneratedSummary]
    ) -> ConversationSummary:
        if not (isinstance(schema, type) and issubclass(schema, GeneratedSummary)):
            raise InvalidInputError("schema must be GeneratedSummary or a subclass of it.")
        if not self.has_llm:
            raise LLMError("analyze needs an LLM. Open the store with llm=.")
        with self._core.users.read(user_id) as memory:
            turns = self.planner(memory).session(session_id)
        if not turns:
            raise NotFoundError(f"This user has no turns in session {session_id!r}. Check the id.")
        analysis = summarizing.analyze(self._core, user_id, self._llm(user_id, {}), turns, schema)
        if analysis is None:
            raise ConflictError("Turns were edited or forgotten during the analysis. Run it again.")
        return to_summary(analysis, user_id)

    def _llm(self, user_id: str, replies: dict[str, Reply]) -> Complete:
        """Return the LLM, with its calls counted. It adds to `replies`, and reuses those there."""
        earlier = replies.copy()
        if (llm := self._given_llm) is None:
            raise LLMError(
                "This agent has learned with an LLM, and this store has none. Open it with llm=, "
                "or set Policy(summarizer='extractive'). The work stays pending.",
                code="no_llm",
            )

        def counted(request: Request) -> Reply:
            if (key := digest(request.system, request.user)) in earlier:
                return earlier[key]
            self.meter.count_call(user_id)
            call = in_new_thread(llm, request)
            while not futures.wait([call], _CLOSE_POLL_SECONDS).done:
                self._core.users.check_open()  # Closing the store frees whoever waits here.
            reply = replies[key] = call.result()
            tracing.count_tokens(reply.prompt_tokens, reply.completion_tokens)
            self.meter.count_tokens(user_id, reply)
            if self.retries.note_answer():
                self.on_recovery()
            return reply

        return counted
