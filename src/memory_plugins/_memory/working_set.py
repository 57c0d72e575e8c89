"""Everything stored for one user, held in memory. Nothing here does I/O."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from sys import getsizeof

import numpy as np

from memory_plugins._memory.backlog import Backlog, analysis_id, is_learnable
from memory_plugins._memory.timeline import ORDER, Timeline
from memory_plugins._recall import index
from memory_plugins._recall.index import Index
from memory_plugins._storage.heads import Head
from memory_plugins._storage.repository import Version
from memory_plugins._storage.snapshots import Snapshot
from memory_plugins._types.entry import (
    NO_VECTORS,
    Change,
    Embedded,
    Entry,
    Tombstone,
    Vectors,
    latest_tombstones,
)
from memory_plugins._types.owners import is_user
from memory_plugins._types.policy import Policy
from memory_plugins._types.records import Record

LAYOUT = f"{index.LAYOUT} {[field.name for field in fields(Entry)]}"

# Measured with tracemalloc: the objects and table slots around the text and the vectors.
_SET_BYTES = 8000
_ENTRY_BYTES = 560
_ID_BYTES = 130
_THREADS_IN_A_HEAD = 20


class WorkingSet:
    """Used only under its user's lock.

    Recall needs only the index, which a snapshot gives at once. The rest is made when first used.

    Attributes:
        index: The records, superseded ones included.
        policy: The agent's, and `now` the time, when this call began.
        unsaved: The changes that have been made here and not yet committed.
        displaced: The stored entries that those changes replace or bury.
    """

    def __init__(
        self, user_id: str, version: Version, policy: Policy, now: int, snapshot: Snapshot | None
    ) -> None:
        self.user_id, self.version, self.policy, self.now = user_id, version, policy, now
        self.unsaved: list[Change] = []
        self.displaced: list[Entry] = []
        self.index = Index.from_arrays(snapshot.plain, snapshot.arrays) if snapshot else Index()
        self._packed_rest = (
            (snapshot.arrays["rest"], snapshot.arrays["rest vectors"]) if snapshot else None
        )
        self._later: list[Change] = []

    @cached_property
    def _all(self) -> "_AllEntries":
        changes = self._later
        if self._packed_rest:
            text, vectors = self._packed_rest
            changes.insert(0, Change.from_plain(json.loads(text.tobytes().rstrip(b"\0")), vectors))
        rest, self._packed_rest, self._later = Change.joined(changes), None, []
        hidden = [item for item in rest.put if not item.entry.is_record]
        return _AllEntries(self.index.entries, hidden, rest.buried)

    @property
    def entries(self) -> dict[str, Entry]:
        return self._all.entries

    @property
    def notes(self) -> dict[str, Entry]:
        """The entries that are not on the timeline: all but the live turns."""
        return self._all.notes

    @property
    def tombstones(self) -> dict[str, Tombstone]:
        return self._all.tombstones

    @property
    def timeline(self) -> Timeline:
        return self._all.timeline

    @property
    def record_count(self) -> int:
        return self._all.record_count

    @property
    def backlog(self) -> Backlog:
        if self._all.backlog is None:
            tombstones = (t for t in self.tombstones.values() if t.id not in self.entries)
            self._all.backlog = Backlog(self.entries, tombstones)
        return self._all.backlog

    @property
    def nbytes(self) -> int:
        rest = (
            self._all.nbytes
            if "_all" in vars(self)
            else sum(a.nbytes for a in self._packed_rest or ())
        )
        return _SET_BYTES + self.index.nbytes + rest

    def record(self, entry: Entry) -> Record:
        return entry.to_record(self.user_id, self.policy)

    def vectors(self, id: str) -> Vectors:
        hidden = self._all.hidden_vectors
        return hidden[id] if id in hidden else self.index.vectors(id)

    def with_vectors(self, entry: Entry) -> Embedded:
        """Pair a held entry's new fields with its vectors, for a change that leaves its text."""
        hidden = self._all.hidden_vectors.get(entry.id)
        return Embedded(entry, self.index.all_vectors(entry.id) if hidden is None else hidden)

    def stamped(self, entry: Entry) -> Entry:
        """Give a new entry its place in the order of arrival, above any tombstone of its id."""
        seq = self._all.last_seq = max(self.now, self._all.last_seq + 1)
        tombstone = self.tombstones.get(entry.id)
        return replace(entry, seq=seq, generation=tombstone.generation + 1 if tombstone else 0)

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

    def change(self, change: Change) -> None:
        """Make a change here at once. `Users.write` then stores it."""
        if change:
            new = {item.entry.id for earlier in self.unsaved for item in earlier.put}
            ids = {*(item.entry.id for item in change.put), *(t.id for t in change.buried)} - new
            self.displaced += filter(None, map(self.entries.get, ids))
            self.unsaved.append(change)
            self.absorb(change)

    def absorb(self, change: Change) -> list[Entry]:
        """Take in a change that is stored, and return the entries that it leaves buried."""
        if not change:
            return []
        dead: list[Entry] = []
        if change.buried or "_all" in vars(self) or not self._packed_rest:
            dead = self._all.bury(change.buried)
            self.index.remove(entry.id for entry in dead)
            dead += [entry for entry, _ in change.put if entry.buried_by(self.tombstones)]
            live = [item for item in change.put if not item.entry.buried_by(self.tombstones)]
            live = sorted(
                {item.entry.id: item for item in live}.values(), key=lambda item: item.entry.order
            )
            self._all.put(live)
        else:
            live = list(change.put)
            self._later.append(change)
        self.index.put(item for item in live if item.entry.is_record)
        self.index.mark(_marked(dead), learned=False)
        self.index.mark(_marked(item.entry for item in live), learned=True)
        return dead

    def head(self) -> Head:
        if not is_user(self.user_id):  # Nothing is learned for a hidden owner.
            return Head(self.user_id if self.entries else None)
        backlog, policy = self.backlog, self.policy
        owes = {
            "summary": bool(backlog.uncovered or backlog.unfolded),
            "facts": any(role in backlog.unread for role in policy.user_roles),
            "analysis": policy.analyze_sessions and any(self.unanalyzed()),
            "reading": self.index["unread"].any(),
        }
        threads = None
        if len(backlog.uncovered) <= _THREADS_IN_A_HEAD and not backlog.unfolded:
            waiting = backlog.uncovered.items()
            threads = tuple(
                sorted((len(ids), self.timeline.quiet_since(s)) for (s, _), ids in waiting)
            )
        owed = frozenset(kind for kind in owes if owes[kind])
        return Head(self.user_id if self.entries else None, owed, threads)

    def snapshot(self) -> Snapshot:
        hidden = [Embedded(self.entries[id], v) for id, v in self._all.hidden_vectors.items()]
        rest, vectors = Change(hidden, list(self.tombstones.values())).to_plain()
        text = np.frombuffer(json.dumps(rest, separators=(",", ":")).encode(), np.uint8)
        plain, arrays = self.index.to_arrays()
        return Snapshot(plain, arrays | {"rest": text, "rest vectors": vectors})


class _AllEntries:
    """A user's entries as objects, by id and by time, with those that the index leaves out."""

    def __init__(
        self, indexed: Iterable[Entry], hidden: Sequence[Embedded], tombstones: Sequence[Tombstone]
    ) -> None:
        self.entries: dict[str, Entry] = {}
        self.notes: dict[str, Entry] = {}
        self.tombstones = latest_tombstones(tombstones)
        self.hidden_vectors: dict[str, Vectors] = {}
        self.timeline = Timeline()
        self.backlog: Backlog | None = None
        self.record_count = self.last_seq = 0
        self.nbytes = len(self.tombstones) * 2 * _ID_BYTES
        self.put(
            sorted(
                [*(Embedded(e, NO_VECTORS) for e in indexed), *hidden],
                key=lambda item: item.entry.order,
            )
        )

    def put(self, items: Iterable[Embedded]) -> None:
        for entry, vectors in items:
            if earlier := self.entries.get(entry.id):
                self._remove(earlier)
                if _bookkeeping(earlier) != _bookkeeping(entry):
                    self.backlog = None
            self._add(entry, vectors)

    def bury(self, tombstones: Sequence[Tombstone]) -> list[Entry]:
        earlier = [self.tombstones[t.id] for t in tombstones if t.id in self.tombstones]
        latest = latest_tombstones([*earlier, *tombstones])
        self.tombstones |= latest
        self.nbytes += (len(latest) - len(earlier)) * 2 * _ID_BYTES
        dead = [e for id in latest if (e := self.entries.get(id)) and e.buried_by(latest)]
        # Newest first, since taking a turn from the timeline moves all those after it.
        for entry in sorted(dead, key=ORDER, reverse=True):
            self._remove(entry)
        if tombstones:
            self.backlog = None
        return dead

    def _add(self, entry: Entry, vectors: Vectors) -> None:
        self.entries[entry.id] = entry
        self.record_count += entry.is_record
        self.last_seq = max(self.last_seq, entry.seq)
        self.nbytes += _size(entry)
        if not entry.is_record:
            self.hidden_vectors[entry.id] = vectors.copy()
            self.nbytes += vectors.nbytes
        if entry.kind == "turn" and entry.recallable:
            self.timeline.add(entry)
        else:
            self.notes[entry.id] = entry
        if self.backlog:
            self.backlog.add(entry)

    def _remove(self, entry: Entry) -> None:
        del self.entries[entry.id]
        self.record_count -= entry.is_record
        self.nbytes -= _size(entry)
        if not entry.is_record:
            self.nbytes -= self.hidden_vectors.pop(entry.id).nbytes
        if self.notes.pop(entry.id, None) is None:
            self.timeline.remove(entry)


def _marked(entries: Iterable[Entry]) -> list[str]:
    return [id for entry in entries if entry.kind == "mark" for id in entry.sources]


def _bookkeeping(entry: Entry) -> object:
    """The fields by which the backlog files an entry."""
    return entry.kind, entry.session_id, entry.tags, entry.role, is_learnable(entry)


def _size(entry: Entry) -> int:
    metadata = 3 * len(repr(entry.metadata)) + 200 if entry.metadata else 0
    ids = len(entry.sources) + len(entry.grounds) + len(entry.tags) + len(entry.statements or ())
    item = 2 * len(repr(entry.item)) + 600 if entry.item else 0
    return _ENTRY_BYTES + getsizeof(entry.content) + metadata + item + ids * _ID_BYTES
