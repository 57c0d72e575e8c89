"""What learning a user is owed. It follows from what is stored, so a crash loses none of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from memory_plugins._core.backlog import Thread, is_spoken, thread_of
from memory_plugins._core.timeline import ORDER
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._entry import Entry, digest, to_micros
from memory_plugins._learning.fact_extractor import batches
from memory_plugins._policy import MAX_SEGMENT_TURNS

Lane = Literal["summary", "facts"]
"""A user's jobs run in order within a lane. Facts have their own, so as not to wait."""

LANES: tuple[Lane, ...] = ("facts", "summary")
_SUMMARIES_WITHOUT_OVERVIEW = 4
_SUMMARIES_PER_FOLD = 20
_GRACE = 60_000_000  # Turns with old dates may be the first part of an import.


@dataclass(frozen=True)
class Job:
    """One piece of learning, and the turns or summaries that it starts from."""

    task: Literal["summary", "overview", "facts", "analysis"]
    entries: Sequence[Entry]
    needs_llm: bool

    @property
    def key(self) -> tuple[str, str]:
        return self.task, self.entries[0].id


def overview_id(thread: Thread) -> str:
    return digest("overview", thread[0], sorted(thread[1]))


@dataclass
class Planner:
    """Lists a user's jobs as they stand at one moment. Use it under the user's lock.

    Attributes:
        with_llm: Whether this store has an LLM, or the agent has learned with one before.
        ended: Sessions to treat as over, however recent.
        alone: The ids of turns that have failed in a batch.
        patient: Whether to give turns that have only just arrived a moment, whatever their dates.
        wake_at: After listing, the earliest time at which more can fall due.
    """

    held: WorkingSet
    now: int
    with_llm: bool
    ended: Collection[str] = ()
    alone: Collection[str] = ()
    patient: bool = False
    wake_at: int | None = field(default=None, init=False)

    def jobs(self, lane: Lane) -> Iterator[Job]:
        if lane == "facts":
            yield from self._facts()
        else:
            yield from self._summaries()
            yield from self._overviews()
            yield from self._analyses()

    @property
    def _llm_summarizes(self) -> bool:
        return self.with_llm and self.held.policy.summarizer == "auto"

    def _summaries(self) -> Iterator[Job]:
        every = self.held.policy.summarize_every
        for (session_id, _), uncovered in self.held.backlog.uncovered.items():
            if every is None and session_id not in self.ended:
                continue
            size, over = every or MAX_SEGMENT_TURNS, self._is_over(session_id)
            if over or len(uncovered) >= size:
                turns = self._current(uncovered)
                for start in range(0, len(turns), size):
                    if over or start + size <= len(turns):
                        yield Job("summary", turns[start : start + size], self._llm_summarizes)

    def _overviews(self) -> Iterator[Job]:
        held = self.held
        for thread, summaries in held.backlog.summaries.items():
            wanted = held.policy.summarize_every or thread[0] in self.ended
            if len(summaries) <= _SUMMARIES_WITHOUT_OVERVIEW or not wanted:
                continue
            overview = held.entries.get(id := overview_id(thread))
            new = self._current(summaries.keys() - (overview.sources if overview else ()))
            if new and not held.is_forgotten(id):
                yield Job("overview", new[:_SUMMARIES_PER_FOLD], self._llm_summarizes)

    def _analyses(self) -> Iterator[Job]:
        if self.with_llm and self.held.policy.analyze_sessions:
            for last in self.held.unanalyzed():
                if self._is_over(last.session_id) and (turns := self.session(last.session_id)):
                    yield Job("analysis", turns, needs_llm=True)

    def _facts(self) -> Iterator[Job]:
        policy, unread = self.held.policy, self.held.backlog.unread
        if not (self.with_llm and policy.extract_facts):
            return
        threads = defaultdict(list)
        for turn in self._current({id for r in policy.user_roles for id in unread.get(r, ())}):
            threads[thread_of(turn), turn.id if turn.id in self.alone else None].append(turn)
        # Oldest first, so that a correction finds what it corrects.
        found = [batch for turns in threads.values() for batch in batches(turns)]
        for batch in sorted(found, key=lambda batch: batch[0].order):
            yield Job("facts", batch, needs_llm=True)

    def session(self, session_id: str | None) -> list[Entry]:
        """Return what people and the assistant said in a session."""
        turns = filter(is_spoken, self.held.timeline.sessions.get(session_id, ()))
        return self._current([turn.id for turn in turns])

    def _current(self, ids: Collection[str]) -> list[Entry]:
        entries = (self.held.entries[id] for id in ids)
        return sorted((e for e in entries if not e.expired(self.held.policy, self.now)), key=ORDER)

    def _is_over(self, session_id: str | None) -> bool:
        if session_id in self.ended:
            return True
        last = self.held.timeline.sessions[session_id][-1]
        idle = to_micros(self.held.policy.idle_after)
        over_at = min(last.at, last.seq) + idle
        if self.patient:
            over_at = max(over_at, last.seq + min(idle, _GRACE))
        if over_at > self.now:
            self.wake_at = min(over_at, self.wake_at or over_at)
        return over_at <= self.now
