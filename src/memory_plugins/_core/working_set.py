"""Everything stored for one user, held in memory and kept in step with Chroma."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from sys import getsizeof

from memory_plugins._core.backlog import Backlog, analysis_id, is_learnable
from memory_plugins._core.timeline import Timeline
from memory_plugins._recall.index import Index
from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.heads import Standing
from memory_plugins._storage.ledger import Ledger
from memory_plugins._vocabulary.entry import (
    Change,
    Embedded,
    Entry,
    Tombstone,
    Vectors,
    latest_tombstones,
)
from memory_plugins._vocabulary.policy import Policy
from memory_plugins._vocabulary.records import Record

# Measured with tracemalloc: the objects and table slots around the text and the vectors.
_SET_BYTES = 8000
_ENTRY_BYTES = 560
_ID_BYTES = 130


class WorkingSet:
    """Used only under its user's lock.

    Attributes:
        notes: The entries that are not on the timeline: all but the live turns.
        index: The entries that can be recalled.
        usable: False after a failed call, which leaves it unknown what Chroma holds.
        commits: How many changes this process has made.
    """

    def __init__(self, collection: AgentCollection, user_id: str) -> None:
        self.user_id = user_id
        self.entries: dict[str, Entry] = {}
        self.notes: dict[str, Entry] = {}
        self.tombstones: dict[str, Tombstone] = {}
        self.timeline = Timeline()
        self.index = Index()
        self.record_count = 0
        self.usable = True
        self.commits = 0
        self._collection = collection
        self._ledger = Ledger(collection, user_id)
        self._hidden_vectors: dict[str, Vectors] = {}
        self._backlog: Backlog | None = None
        self._dead: list[Entry] = []
        self._last_seq = 0
        self._bytes = _SET_BYTES
        self._absorb(self._ledger.load())

    @property
    def policy(self) -> Policy:
        return self._collection.header.policy

    @property
    def nbytes(self) -> int:
        return self._bytes + self.index.nbytes

    @property
    def backlog(self) -> Backlog:
        if self._backlog is None:
            tombstones = (t for t in self.tombstones.values() if t.id not in self.entries)
            self._backlog = Backlog(self.entries, tombstones)
        return self._backlog

    def record(self, entry: Entry) -> Record:
        return entry.to_record(self.user_id, self.policy)

    def vectors(self, id: str) -> Vectors:
        return self._hidden_vectors[id] if id in self._hidden_vectors else self.index.vectors(id)

    def changed(self, entry: Entry) -> Embedded:
        """Pair a held entry's new fields with its vectors, for a change that leaves its text."""
        return Embedded(entry, self.vectors(entry.id))

    def stamped(self, entry: Entry, now: int) -> Entry:
        """Give a new entry its place in the order of arrival, above any tombstone of its id."""
        self._last_seq = max(now, self._last_seq + 1)
        tombstone = self.tombstones.get(entry.id)
        generation = tombstone.generation + 1 if tombstone else 0
        return replace(entry, seq=self._last_seq, generation=generation)

    def is_forgotten(self, id: str) -> bool:
        """Whether the id was deleted on purpose or by age, and so must not come back unasked."""
        tombstone = self.tombstones.get(id)
        return tombstone is not None and tombstone.reason != "dropped" and id not in self.entries

    def expired(self) -> list[Tombstone]:
        """Return what is left of the entries that were deleted for their age."""
        tombstones = self.tombstones.values()
        return [t for t in tombstones if t.reason == "expired" and t.id not in self.entries]

    def unanalyzed(self) -> Iterator[Entry]:
        """Yield the last turn of each session whose analysis is missing or older, newest first."""
        for session_id, turns in reversed(self.timeline.sessions.items()):
            last = next(filter(is_learnable, reversed(turns)), None)
            id = analysis_id(session_id)
            analysis = self.entries.get(id)
            done = last and analysis and last.id in reversed(analysis.sources)
            if last and not done and not self.is_forgotten(id):
                yield last

    def refresh(self, *, ask: bool) -> Change | None:
        """Take in other processes' changes and return them; `None` if it must be loaded anew."""
        if self._ledger.outdated:
            return None
        change = self._ledger.refresh() if ask else Change()
        if change is not None:
            self._absorb(change)
        return change

    def commit(self, change: Change) -> None:
        """Store a change. On return it is on disk."""
        self.usable = False
        self._absorb(change)
        dead, self._dead = self._dead, []
        self._ledger.write(change, self._standing(), dead)
        self.usable = True
        self.commits += bool(change.put or change.buried)

    def _standing(self) -> Standing:
        backlog, policy = self.backlog, self.policy
        owes = {
            "summary": bool(backlog.uncovered or backlog.unfolded),
            "facts": any(role in backlog.unread for role in policy.user_roles),
            "analysis": policy.analyze_sessions and any(self.unanalyzed()),
        }
        user_id = self.user_id if self.entries else None
        return Standing(user_id, frozenset(lane for lane, owed in owes.items() if owed))

    def _absorb(self, change: Change) -> None:
        if change.buried:
            self._bury(change.buried)
        if not change.put:
            return
        live = []
        for item in sorted(change.put, key=lambda item: item.entry.order):
            if item.entry.buried_by(self.tombstones):
                self._dead.append(item.entry)
            else:
                live.append(item)
        live = list({item.entry.id: item for item in live}.values())
        for entry, vectors in live:
            if earlier := self.entries.get(entry.id):
                self._remove(earlier)
                if _bookkeeping(earlier) != _bookkeeping(entry):
                    self._backlog = None
            self._add(entry, vectors)
        self.index.remove([e.id for e, _ in live if e.is_record and not e.recallable])
        self.index.put([item for item in live if item.entry.recallable])

    def _bury(self, tombstones: Sequence[Tombstone]) -> None:
        earlier = [self.tombstones[t.id] for t in tombstones if t.id in self.tombstones]
        latest = latest_tombstones([*earlier, *tombstones])
        self.tombstones |= latest
        self._bytes += (len(latest) - len(earlier)) * 2 * _ID_BYTES
        dead = [e for id in latest if (e := self.entries.get(id)) and e.buried_by(latest)]
        for entry in dead:
            self._remove(entry)
        self.index.remove([entry.id for entry in dead])
        self._dead += dead
        self._backlog = None

    def _add(self, entry: Entry, vectors: Vectors) -> None:
        self.entries[entry.id] = entry
        self.record_count += entry.is_record
        self._last_seq = max(self._last_seq, entry.seq)
        self._bytes += _size(entry)
        if not entry.recallable:
            self._hidden_vectors[entry.id] = vectors.copy()
            self._bytes += vectors.nbytes
        if entry.kind == "turn" and entry.recallable:
            self.timeline.add(entry)
        else:
            self.notes[entry.id] = entry
        if self._backlog:
            self._backlog.add(entry)

    def _remove(self, entry: Entry) -> None:
        del self.entries[entry.id]
        self.record_count -= entry.is_record
        self._bytes -= _size(entry)
        if not entry.recallable:
            self._bytes -= self._hidden_vectors.pop(entry.id).nbytes
        if self.notes.pop(entry.id, None) is None:
            self.timeline.remove(entry)


def _bookkeeping(entry: Entry) -> object:
    """The fields by which the backlog files an entry."""
    return entry.kind, entry.session_id, entry.tags, entry.role, is_learnable(entry)


def _size(entry: Entry) -> int:
    metadata = 3 * len(repr(entry.metadata)) + 200 if entry.metadata else 0
    ids = len(entry.sources) + len(entry.grounds) + len(entry.tags)
    return _ENTRY_BYTES + getsizeof(entry.content) + metadata + ids * _ID_BYTES
