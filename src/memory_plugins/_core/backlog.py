"""Which of a user's turns learning has yet to go through. It follows from the stored entries."""

from collections.abc import Iterable
from typing import TypeVar

from memory_plugins._entry import Entry, Tombstone

Thread = tuple[str | None, frozenset[str]]
"""A session's turns that have the same tags. Nothing that is learned spans two threads."""

Key = TypeVar("Key")
_MACHINE_ROLES = ("system", "developer", "tool", "function")


def thread_of(entry: Entry) -> Thread:
    return entry.session_id, frozenset(entry.tags)


def role_of(turn: Entry) -> str:
    return (turn.role or "").casefold()


def is_spoken(entry: Entry) -> bool:
    return entry.kind == "turn" and entry.recallable and role_of(entry) not in _MACHINE_ROLES


def is_learnable(entry: Entry) -> bool:
    return entry.learn and is_spoken(entry)


def is_segment_summary(entry: Entry) -> bool:
    return entry.kind == "summary" and entry.origin == "learned"


class Backlog:
    """Takes entries in any order. Removing one means building it again.

    Attributes:
        covered: The ids of turns that have been summarised.
        uncovered: The other turns.
        unread: By role, the turns that have not been searched for facts.
    """

    def __init__(self, entries: Iterable[Entry], tombstones: Iterable[Tombstone]) -> None:
        self.covered: set[str] = set()
        self.uncovered: dict[Thread, dict[str, Entry]] = {}
        self.unread: dict[str, dict[str, Entry]] = {}
        self.summaries: dict[Thread, dict[str, Entry]] = {}
        self._read: set[str] = set()
        # What was forgotten or has expired is not derived again.
        for tombstone in tombstones:
            if tombstone.reason != "dropped" and tombstone.kind in ("summary", "fact"):
                done = self.covered if tombstone.kind == "summary" else self._read
                done.update(tombstone.sources)
        for entry in sorted(entries, key=is_learnable):
            self.add(entry)

    def add(self, entry: Entry) -> None:
        if is_learnable(entry):
            if entry.id not in self.covered:
                self.uncovered.setdefault(thread_of(entry), {})[entry.id] = entry
            if entry.id not in self._read:
                self.unread.setdefault(role_of(entry), {})[entry.id] = entry
        elif is_segment_summary(entry):
            self.summaries.setdefault(thread_of(entry), {})[entry.id] = entry
            self.covered.update(entry.sources)
            _cross_off(self.uncovered, [thread_of(entry)], entry.sources)
        elif entry.kind == "mark":
            self._read.update(entry.sources)
            _cross_off(self.unread, list(self.unread), entry.sources)


def _cross_off(groups: dict[Key, dict[str, Entry]], keys: list[Key], ids: Iterable[str]) -> None:
    for key in keys:
        turns = groups.get(key, {})
        for id in ids:
            turns.pop(id, None)
        if not turns:
            groups.pop(key, None)
