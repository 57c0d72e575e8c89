"""Everything stored for one user, held in memory. Nothing here does I/O."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from datetime import timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any

import numpy as np

from memory_plugins._memory.backlog import Backlog, analysis_id, is_learnable
from memory_plugins._memory.entries import EntryTables
from memory_plugins._memory.timeline import Timeline
from memory_plugins._recall import index
from memory_plugins._recall.index import Index
from memory_plugins._recall.selecting import latest_offset
from memory_plugins._storage.heads import Head
from memory_plugins._storage.repository import Version
from memory_plugins._storage.settings import Settings
from memory_plugins._storage.snapshots import Snapshot
from memory_plugins._types.entry import Change, Embedded, Entry, Tombstone, Vectors
from memory_plugins._types.filters import Selection
from memory_plugins._types.owners import is_user
from memory_plugins._types.records import Record

LAYOUT = f"{index.LAYOUT} {[field.name for field in fields(Entry)]}"

_SET_BYTES = 8000  # This is the size of an empty working set, as tracemalloc measured it.
_THREADS_IN_A_HEAD = 20


class WorkingSet:
    """One user's entries. Use it only under that user's lock.

    Recall needs only the index, which a snapshot gives at once. The rest is made when first used.

    Attributes:
        index: The records, superseded ones included.
        policy: The agent's, and `now` the time, when this call began.
        id_keys: The agent's secrets, with which forgotten words are recognised.
        unsaved: The changes that have been made here and not yet committed.
        displaced: The stored entries that those changes replace or bury.
    """

    def __init__(
        self,
        user_id: str,
        version: Version,
        settings: Settings,
        now: int,
        snapshot: Snapshot | None,
    ) -> None:
        self.user_id, self.version, self.now = user_id, version, now
        self.policy, self.id_keys = settings.policy, settings.id_keys
        self.unsaved: list[Change] = []
        self.displaced: list[Entry] = []
        self.index = Index.from_arrays(snapshot.plain, snapshot.arrays) if snapshot else Index()
        self._packed_rest = (
            (snapshot.arrays["rest"], snapshot.arrays["rest vectors"]) if snapshot else None
        )
        self._later: list[Change] = []

    @cached_property
    def _tables(self) -> EntryTables:
        changes = self._later
        if self._packed_rest:
            text, vectors = self._packed_rest
            changes.insert(0, Change.from_plain(json.loads(text.tobytes().rstrip(b"\0")), vectors))
        rest, self._packed_rest, self._later = Change.joined(changes), None, []
        hidden = [item for item in rest.put if not item.entry.is_record]
        return EntryTables(self.index.entries, hidden, rest.buried)

    @property
    def entries(self) -> dict[str, Entry]:
        return self._tables.entries

    @property
    def notes(self) -> dict[str, Entry]:
        """The entries that are not on the timeline: all but the live turns."""
        return self._tables.notes

    @property
    def facts(self) -> dict[str, Entry]:
        return self._tables.facts

    @property
    def lessons(self) -> dict[str, Entry]:
        return self._tables.lessons

    @property
    def tombstones(self) -> dict[str, Tombstone]:
        return self._tables.tombstones

    @property
    def timeline(self) -> Timeline:
        return self._tables.timeline

    @property
    def record_count(self) -> int:
        return self._tables.record_count

    @property
    def backlog(self) -> Backlog:
        return self._tables.backlog

    @property
    def nbytes(self) -> int:
        packed = sum(array.nbytes for array in self._packed_rest or ())
        return (
            _SET_BYTES + self.index.nbytes + (self._tables.nbytes if self._is_unpacked else packed)
        )

    @property
    def _is_unpacked(self) -> bool:
        return "_tables" in vars(self)

    def citing(self, id: str) -> list[Entry]:
        """Return the notes that have an entry among their sources or their grounds."""
        return [
            self.notes[each] for each in self._tables.links.to("source", id) if each in self.notes
        ]

    def expired_citing(self, id: str) -> list[Tombstone]:
        """Return what is left of the entries that were derived from one, and have since expired."""
        return self.expired(self._tables.links.to("expired source", id))

    def predecessors(self, id: str) -> list[Entry]:
        """Return what an entry superseded: older facts, duplicates and its own earlier wordings."""
        return [self.entries[each] for each in self._tables.links.to("successor", id)]

    def shown_with(self, id: str) -> list[Entry]:
        """Return the turns for which a model was shown a record."""
        return [self.entries[each] for each in self._tables.links.to("shown", id)]

    def selection(self, **checked: Any) -> Selection:
        """Return checked filters as they are judged in this call."""
        return Selection(policy=self.policy, now=self.now, **checked)

    def latest_zone(self) -> tzinfo:
        """Return the offset that came with the user's latest turn, or else UTC."""
        return timezone(timedelta(seconds=latest_offset(self.index, self.selection())))

    def record(self, entry: Entry) -> Record:
        return entry.to_record(self.user_id, self.policy)

    def vectors(self, id: str) -> Vectors:
        hidden = self._tables.hidden_vectors
        return hidden[id] if id in hidden else self.index.vectors(id)

    def with_vectors(self, entry: Entry) -> Embedded:
        """Pair a stored entry's new fields with its vectors, for a change that leaves its text."""
        hidden = self._tables.hidden_vectors.get(entry.id)
        return Embedded(entry, self.index.all_vectors(entry.id) if hidden is None else hidden)

    def stamped(self, entry: Entry) -> Entry:
        """Give a new entry its place in the order of arrival, above any tombstone of its id."""
        seq = self._tables.last_seq = max(self.now, self._tables.last_seq + 1)
        tombstone = self.tombstones.get(entry.id)
        return replace(entry, seq=seq, generation=tombstone.generation + 1 if tombstone else 0)

    def is_forgotten(self, id: str) -> bool:
        """Whether the id was deleted on purpose or by age, and so must not come back unasked."""
        tombstone = self.tombstones.get(id)
        return tombstone is not None and tombstone.reason != "dropped" and id not in self.entries

    def expired(self, among: Iterable[str] | None = None) -> list[Tombstone]:
        """Return what is left of the entries that were deleted for their age, of all or of some."""
        ids = self.tombstones if among is None else among
        tombstones = filter(None, map(self.tombstones.get, ids))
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
        if change.buried or self._is_unpacked or not self._packed_rest:
            dead = self._tables.bury(change.buried)
            self.index.remove(entry.id for entry in dead)
            dead += [entry for entry, _ in change.put if entry.buried_by(self.tombstones)]
            live = [item for item in change.put if not item.entry.buried_by(self.tombstones)]
            live = sorted(
                {item.entry.id: item for item in live}.values(), key=lambda item: item.entry.order
            )
            self._tables.put(live)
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
            "lesson": any(lesson.awaits_wording for lesson in self.lessons.values()),
            "reading": self.index["unread"].any(),
        }
        threads = None
        if len(backlog.uncovered) <= _THREADS_IN_A_HEAD and not backlog.unfolded:
            waiting = backlog.uncovered.items()
            threads = tuple(
                sorted((len(ids), self.timeline.quiet_since(s)) for (s, _), ids in waiting)
            )
        owed = frozenset(kind for kind in owes if owes[kind])
        user_id = self.user_id if self.entries else None
        return Head(user_id, owed, threads, backlog.unextracted(policy))

    def snapshot(self) -> Snapshot:
        hidden = [Embedded(self.entries[id], v) for id, v in self._tables.hidden_vectors.items()]
        rest, vectors = Change(hidden, list(self.tombstones.values())).to_plain()
        text = np.frombuffer(json.dumps(rest, separators=(",", ":")).encode(), np.uint8)
        plain, arrays = self.index.to_arrays()
        return Snapshot(plain, arrays | {"rest": text, "rest vectors": vectors})


def _marked(entries: Iterable[Entry]) -> list[str]:
    return [id for entry in entries if entry.kind == "mark" for id in entry.sources]
