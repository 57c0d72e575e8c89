"""What learning has yet to go through for a user. It follows from the stored entries."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

from memory_plugins._text import roles
from memory_plugins._types.entry import Entry, Tombstone, digest

Thread = tuple[str | None, frozenset[str]]
"""A session's turns that have the same tags. Nothing that is learned spans two threads."""

Key = TypeVar("Key")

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


class Backlog:
    """Takes entries in any order. Removing one means building it again.

    Attributes:
        summaries: The ids of each thread's segment summaries.
        covered: The ids of the turns that have been summarised.
        uncovered: The ids of the other turns.
        unfolded: The ids of the summaries that a long thread's overview lacks.
        unread: By role, the ids of the turns that have not been searched for facts.
        guarded: The ids of the turns that still hold the words of a forgotten or expired fact.
    """

    def __init__(self, entries: Mapping[str, Entry], tombstones: Iterable[Tombstone]) -> None:
        self.summaries: dict[Thread, set[str]] = {}
        self.covered: set[str] = set()
        self.uncovered: dict[Thread, set[str]] = {}
        self.unfolded: dict[Thread, set[str]] = {}
        self.unread: dict[str, set[str]] = {}
        self.guarded: set[str] = set()
        self._entries = entries
        self._folded: set[str] = set()
        self._read: set[str] = set()
        self._unwanted: set[str] = set()
        # What was forgotten or has expired is not derived again.
        for tombstone in tombstones:
            if tombstone.reason != "dropped" and tombstone.kind == "summary":
                self.covered.update(tombstone.sources)
                self._unwanted.add(tombstone.id)
            elif tombstone.reason != "dropped" and tombstone.kind == "fact":
                held = filter(None, map(entries.get, tombstone.sources))
                trimmed = {turn.id for turn in held if turn.removed}
                self.guarded.update(set(tombstone.sources) - trimmed)
        for entry in entries.values():
            self.add(entry)

    def add(self, entry: Entry) -> None:
        sources = (self._entries[id] for id in entry.sources if id in self._entries)
        if is_learnable(entry):
            if entry.id not in self.covered:
                self.uncovered.setdefault(thread_of(entry), set()).add(entry.id)
            if entry.id not in self._read:
                self.unread.setdefault(role_of(entry), set()).add(entry.id)
        elif is_segment_summary(entry):
            self.covered.update(entry.sources)
            for turn in sources:
                _cross_off(self.uncovered, thread_of(turn), turn.id)
            self._file_summary(entry.id, thread_of(entry))
        elif entry.origin == "overview":
            self._folded.update(entry.sources)
            for summary in sources:
                _cross_off(self.unfolded, thread_of(summary), summary.id)
        elif entry.kind == "mark":
            self._read.update(entry.sources)
            for turn in sources:
                _cross_off(self.unread, role_of(turn), turn.id)

    def _file_summary(self, id: str, thread: Thread) -> None:
        ids = self.summaries.setdefault(thread, set())
        ids.add(id)
        beyond = len(ids) - _SUMMARIES_WITHOUT_OVERVIEW
        new = (ids if beyond == 1 else {id}) - self._folded
        if beyond > 0 and new and overview_id(thread) not in self._unwanted:
            self.unfolded.setdefault(thread, set()).update(new)


def _cross_off(groups: dict[Key, set[str]], key: Key, id: str) -> None:
    groups.get(key, set()).discard(id)
    if not groups.get(key):
        groups.pop(key, None)
