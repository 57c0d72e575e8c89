"""What learning a user is owed. It follows from what is stored, so a crash loses none of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

from memory_plugins._learning.facts.extractor import batches
from memory_plugins._memory import catching_up
from memory_plugins._memory.backlog import facts_due_at, is_spoken
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._storage.collection import chunks
from memory_plugins._storage.heads import Head
from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.policy import MAX_SEGMENT_TURNS, Policy

Queue = Literal["summary", "facts", "reading"]
"""A user's jobs run in order within a queue. Facts have their own, so no summary delays them."""

QUEUES: tuple[Queue, ...] = ("reading", "facts", "summary")
_SUMMARIES_PER_FOLD = 20
_GRACE = 60_000_000  # Turns with old dates wait a minute, since more of an import may follow.


@dataclass(frozen=True)
class Job:
    """One piece of learning, and the turns or summaries that it starts from."""

    task: Literal["summary", "overview", "facts", "analysis", "reading", "lesson"]
    entries: Sequence[Entry]
    needs_llm: bool

    @property
    def key(self) -> tuple[str, str]:
        return self.task, self.entries[0].id


@dataclass
class Planner:
    """Lists a user's jobs as they stand at one moment. Use it under the user's lock.

    Attributes:
        with_llm: Whether this store has an LLM, or the agent has learned with one before.
        with_reader: Whether this store has a reader.
        ended: For sessions that were ended by hand, the `seq` of the last turn to arrive before.
        alone: The ids of turns that have failed in a batch.
        hurried: Whether all turns are to be read for facts now, without waiting for a batch.
        patient: Whether to give turns that have only just arrived a moment, whatever their dates.
        wake_at: After listing, the earliest time at which more can fall due.
    """

    memory: WorkingSet
    now: int
    with_llm: bool
    with_reader: bool
    ended: Mapping[str | None, int] = field(default_factory=dict)
    alone: Collection[str] = ()
    hurried: bool = False
    patient: bool = False
    wake_at: int | None = field(default=None, init=False)

    def jobs(self, queue: Queue) -> Iterator[Job]:
        if queue == "facts":
            yield from self._facts()
            yield from self._lessons()
        elif queue == "reading":
            unread = catching_up.unread(self.memory) if self.with_reader else []
            yield from (Job("reading", some, False) for some in chunks(unread, catching_up.AT_ONCE))
        else:
            yield from self._summaries()
            yield from self._overviews()
            yield from self._analyses()

    def waiting(self) -> list[Entry]:
        """Return the turns that are still to be read for facts, but are in no job yet."""
        due = {turn.id for job in self._facts() for turn in job.entries}
        return [turn for turn in self._unread() if turn.id not in due]

    def depends_on_llm(self, queue: Queue) -> bool:
        return queue == "facts" or (queue == "summary" and self._llm_summarizes)

    @property
    def _llm_summarizes(self) -> bool:
        return self.with_llm and self.memory.policy.summarizer == "auto"

    def _summaries(self) -> Iterator[Job]:
        every = self.memory.policy.summarize_every
        size = every or MAX_SEGMENT_TURNS
        for (session_id, _), uncovered in self.memory.backlog.uncovered.items():
            quiet = every and self._is_quiet(session_id)
            if quiet or session_id in self.ended or (every and len(uncovered) >= every):
                turns = self._unexpired(uncovered)
                for segment in (turns[at : at + size] for at in range(0, len(turns), size)):
                    if quiet or len(segment) == every or any(map(self._has_ended, segment)):
                        yield Job("summary", segment, self._llm_summarizes)

    def _overviews(self) -> Iterator[Job]:
        for (session_id, _), unfolded in self.memory.backlog.unfolded.items():
            wanted = self.memory.policy.summarize_every or session_id in self.ended
            if wanted and (new := self._unexpired(unfolded)):
                yield Job("overview", new[:_SUMMARIES_PER_FOLD], self._llm_summarizes)

    def _lessons(self) -> Iterator[Job]:
        waiting = [id for id, each in self.memory.lessons.items() if each.awaits_wording]
        for lesson in self._unexpired(waiting) if self.with_llm else ():
            yield Job("lesson", [lesson], needs_llm=True)

    def _analyses(self) -> Iterator[Job]:
        if self.with_llm and self.memory.policy.analyze_sessions:
            for last in self.memory.unanalyzed():
                over = self._has_ended(last) or self._is_quiet(last.session_id)
                if over and self._unexpired([last.id]):
                    yield Job("analysis", self.session(last.session_id), needs_llm=True)

    def _facts(self) -> Iterator[Job]:
        # A batch spans sessions, but a fact is only compared with those of its tags and speaker.
        groups, found = defaultdict(list), []
        for turn in self._unread():
            if turn.id in self.alone:
                found.append([turn])
            else:
                groups[frozenset(turn.tags), turn.name].append(turn)
        for turns in groups.values():
            *full, last = batches(turns)
            if self._are_due(turns):
                found += [*full, last] if self._are_due(last) else full
        # The oldest come first, so that a correction finds what it corrects.
        for batch in sorted(found, key=lambda batch: batch[0].order):
            yield Job("facts", batch, needs_llm=True)

    def _unread(self) -> list[Entry]:
        policy, unread = self.memory.policy, self.memory.backlog.unread
        roles = policy.user_roles if self.with_llm and policy.extract_facts else ()
        return self._unexpired({id for role in roles for id in unread.get(role, ())})

    def _are_due(self, turns: Sequence[Entry]) -> bool:
        return self.hurried or self._has_come(facts_due_at(turns, self.memory.policy))

    def session(self, session_id: str | None) -> list[Entry]:
        """Return what people and the assistant said in a session."""
        turns = filter(is_spoken, self.memory.timeline.sessions.get(session_id, ()))
        return self._unexpired([turn.id for turn in turns])

    def _unexpired(self, ids: Collection[str]) -> list[Entry]:
        entries = (self.memory.entries[id] for id in ids)
        return sorted(
            (e for e in entries if not e.expired(self.memory.policy, self.now)), key=ORDER
        )

    def _has_ended(self, turn: Entry) -> bool:
        return turn.session_id in self.ended and turn.seq <= self.ended[turn.session_id]

    def _is_quiet(self, session_id: str | None) -> bool:
        last = self.memory.timeline.sessions[session_id][-1]
        idle = to_micros(self.memory.policy.idle_after)
        over_at = self.memory.timeline.quiet_since(session_id) + idle
        if self.patient:
            over_at = max(over_at, last.seq + min(idle, _GRACE))
        return self._has_come(over_at)

    def _has_come(self, at: int | None) -> bool:
        if at is not None and at > self.now:
            self.wake_at = min(at, self.wake_at or at)
        return at is not None and at <= self.now


class Forecast(NamedTuple):
    """How many jobs are due now, how many turns wait for a batch, and when more can be due."""

    due: int
    waiting: int
    wake_at: float


def forecast(head: Head, wanted: Collection[str], policy: Policy, now: int) -> Forecast | None:
    """Tell from a head what `Planner` would find. `None` means that the user must be loaded."""
    owed = head.owes.intersection(wanted)
    threads = head.unsummarised if "summary" in owed else ()
    unextracted = head.unextracted if "facts" in owed else (0, None)
    expiring = policy.lifetime or policy.retention
    if owed - {"summary", "facts"} or threads is None or unextracted is None or expiring:
        return None
    waiting, facts_at = unextracted
    if facts_at is not None and facts_at <= now:
        return None
    every = policy.summarize_every or MAX_SEGMENT_TURNS
    ends = [(turns, since + to_micros(policy.idle_after)) for turns, since in threads]
    return Forecast(
        sum(-(-turns // every) if end <= now else turns // every for turns, end in ends),
        waiting,
        min([facts_at or inf, *(end for _, end in ends if end > now)]),
    )
