"""What learning has yet to go through for a user. It follows from the stored entries."""

from collections import Counter
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence
from functools import lru_cache
from typing import TypeVar

from memory_plugins._recall.stated import SURE
from memory_plugins._text import roles
from memory_plugins._types.entry import Entry, Tombstone, digest, to_micros
from memory_plugins._types.policy import Policy

Thread = tuple[str | None, frozenset[str]]
"""A session's turns that have the same tags. No fact or summary spans two threads."""

Key = TypeVar("Key")

BATCH_BYTES = 5000
BATCH_TURNS = 20
_SUMMARIES_WITHOUT_OVERVIEW = 4


def thread_of(entry: Entry) -> Thread:
    return entry.session_id, frozenset(entry.tags)


def role_of(turn: Entry) -> str:
    return (turn.role or "").casefold()


def is_spoken(entry: Entry) -> bool:
    return entry.kind == "turn" and entry.recallable and role_of(entry) not in roles.MACHINES


def is_learnable(entry: Entry) -> bool:
    return entry.learn and is_spoken(entry)


def is_segment_summary(entry: Entry) -> bool:
    return entry.kind == "summary" and entry.origin == "learned"


def overview_id(thread: Thread) -> str:
    return digest("overview", thread[0], sorted(thread[1]))


@lru_cache(maxsize=10_000)
def analysis_id(session_id: str | None) -> str:
    return digest("analysis", session_id)


def blocks_relearning(tombstone: Tombstone) -> bool:
    """Whether it marks a summary or a fact that was forgotten or has expired, and must stay so."""
    return tombstone.reason != "dropped" and tombstone.kind in ("summary", "fact")


def batch_weight(turn: Entry) -> int:
    """Return how many of a batch's bytes a turn takes."""
    return max(len(turn.content.encode()), BATCH_BYTES // BATCH_TURNS)


def facts_due_at(turns: Sequence[Entry], policy: Policy) -> int | None:
    """Return when some waiting turns are worth a call, or `None` if they never are on their own."""
    times = [at for turn in turns if (at := _due_at(turn, policy)) is not None]
    if times and sum(map(batch_weight, turns)) > BATCH_BYTES:
        return 0
    return min(times, default=None)


def _due_at(turn: Entry, policy: Policy) -> int | None:
    # An outdated request or health fact does harm in every prompt, so these do not wait.
    is_urgent = any(
        each.kind == "request" or (each.kind == "health" and each.confidence >= SURE)
        for each in turn.statements or ()
    )
    if is_urgent or turn.edited_at is not None or not policy.extract_within:
        return 0
    # The reader cannot know what an application's own instructions look for.
    if turn.statements == () and not policy.fact_instructions:
        return None
    due_at, expiry = turn.seq + to_micros(policy.extract_within), turn.expiry(policy)
    # A turn that has expired is never read, so none waits for more than half of its life.
    return due_at if expiry is None else min(due_at, (turn.seq + expiry) // 2)


class Backlog:
    """The turns and summaries that wait for learning. Entries may come and go in any order.

    Attributes:
        summaries: The ids of each thread's segment summaries.
        uncovered: The ids of each thread's turns that have not been summarised.
        unfolded: The ids of the summaries that a long thread's overview lacks.
        unread: By role, the ids of the turns that have not been searched for facts.
        guarded: The ids of the turns that still hold the words of a forgotten or expired fact.
    """

    def __init__(self, entries: Mapping[str, Entry], tombstones: Iterable[Tombstone]) -> None:
        self.summaries: dict[Thread, set[str]] = {}
        self.uncovered: dict[Thread, set[str]] = {}
        self.unfolded: dict[Thread, set[str]] = {}
        self.unread: dict[str, set[str]] = {}
        self.guarded: set[str] = set()
        self._entries = entries
        # These are counted, since a race can leave a turn with two summaries, of which one goes.
        self._covered: Counter[str] = Counter()
        self._folded: Counter[str] = Counter()
        self._read: Counter[str] = Counter()
        self._unwanted: set[str] = set()
        for tombstone in filter(blocks_relearning, tombstones):
            if tombstone.kind == "summary":
                self._covered.update(tombstone.sources)
                self._unwanted.add(tombstone.id)
            else:
                turns = filter(None, map(entries.get, tombstone.sources))
                trimmed = {turn.id for turn in turns if turn.removed}
                self.guarded.update(set(tombstone.sources) - trimmed)
        for entry in entries.values():
            self.add(entry)

    @property
    def covered(self) -> KeysView[str]:
        """The ids of the turns that have been summarised."""
        return self._covered.keys()

    def unextracted(self, policy: Policy) -> tuple[int, int | None] | None:
        """Return how many turns wait for facts and when they are due, unless there are many."""
        groups = [self.unread.get(role, ()) for role in set(policy.user_roles)]
        if sum(map(len, groups)) > 2 * BATCH_TURNS:  # Every write asks this, so it must be quick.
            return None
        turns = [self._entries[id] for ids in groups for id in ids]
        return len(turns), facts_due_at(turns, policy)

    def add(self, entry: Entry) -> None:
        if is_learnable(entry):
            self._file_turn(entry)
        elif is_segment_summary(entry):
            self._covered.update(entry.sources)
            for turn in self._sources(entry):
                _cross_off(self.uncovered, thread_of(turn), turn.id)
            self._file_summary(entry.id, thread_of(entry))
        elif entry.origin == "overview":
            self._folded.update(entry.sources)
            for summary in self._sources(entry):
                _cross_off(self.unfolded, thread_of(summary), summary.id)
        elif entry.kind == "mark":
            self._read.update(entry.sources)
            for turn in self._sources(entry):
                _cross_off(self.unread, role_of(turn), turn.id)

    def remove(self, entry: Entry) -> None:
        """Undo `add`. The work that a summary or a mark stood for is then owed again."""
        if is_learnable(entry):
            _cross_off(self.uncovered, thread_of(entry), entry.id)
            _cross_off(self.unread, role_of(entry), entry.id)
        elif is_segment_summary(entry):
            _count_down(self._covered, entry.sources)
            thread = thread_of(entry)
            _cross_off(self.summaries, thread, entry.id)
            _cross_off(self.unfolded, thread, entry.id)
            if len(self.summaries.get(thread, ())) <= _SUMMARIES_WITHOUT_OVERVIEW:
                self.unfolded.pop(thread, None)
        elif entry.origin == "overview":
            _count_down(self._folded, entry.sources)
            for summary in filter(is_segment_summary, self._sources(entry)):
                self._await_overview({summary.id}, thread_of(summary))
        elif entry.kind == "mark":
            _count_down(self._read, entry.sources)
        for turn in filter(is_learnable, self._sources(entry)):
            self._file_turn(turn)

    def _sources(self, entry: Entry) -> Iterator[Entry]:
        return (self._entries[id] for id in entry.sources if id in self._entries)

    def _file_turn(self, turn: Entry) -> None:
        if turn.id not in self._covered:
            self.uncovered.setdefault(thread_of(turn), set()).add(turn.id)
        if turn.id not in self._read:
            self.unread.setdefault(role_of(turn), set()).add(turn.id)

    def _file_summary(self, id: str, thread: Thread) -> None:
        ids = self.summaries.setdefault(thread, set())
        ids.add(id)
        has_just_grown_long = len(ids) == _SUMMARIES_WITHOUT_OVERVIEW + 1
        self._await_overview(ids if has_just_grown_long else {id}, thread)

    def _await_overview(self, summaries: set[str], thread: Thread) -> None:
        is_long = len(self.summaries.get(thread, ())) > _SUMMARIES_WITHOUT_OVERVIEW
        new = {id for id in summaries if id not in self._folded}
        if is_long and new and overview_id(thread) not in self._unwanted:
            self.unfolded.setdefault(thread, set()).update(new)


def _count_down(counts: Counter[str], ids: Iterable[str]) -> None:
    for id in ids:
        counts[id] -= 1
        if not counts[id]:
            del counts[id]


def _cross_off(groups: dict[Key, set[str]], key: Key, id: str) -> None:
    groups.get(key, set()).discard(id)
    if not groups.get(key):
        groups.pop(key, None)
