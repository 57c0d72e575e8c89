"""A user's entries as objects, with the tables that find them by id, by time and by link."""

from collections.abc import Iterable, Sequence
from sys import getsizeof

from memory_plugins._memory.backlog import Backlog, blocks_relearning
from memory_plugins._memory.links import Links
from memory_plugins._memory.timeline import ORDER, Timeline
from memory_plugins._types.entry import (
    NO_VECTORS,
    Embedded,
    Entry,
    Tombstone,
    Vectors,
    latest_tombstones,
)

# These were measured with tracemalloc. They cover the objects and table slots around the text.
_ENTRY_BYTES = 560
_ID_BYTES = 130
_LINK_BYTES = 280


class EntryTables:
    """Every change updates the tables in place, so its cost does not depend on the user's size.

    Attributes:
        notes: The entries that are not on the timeline, which is all but the live turns.
        facts: The notes that are facts, with their earlier versions.
        lessons: The notes that are lessons, without their earlier versions.
        hidden_vectors: The vectors of the entries that are not records, which the index lacks.
    """

    def __init__(
        self, indexed: Iterable[Entry], hidden: Sequence[Embedded], tombstones: Sequence[Tombstone]
    ) -> None:
        self.entries: dict[str, Entry] = {}
        self.notes: dict[str, Entry] = {}
        self.facts: dict[str, Entry] = {}
        self.lessons: dict[str, Entry] = {}
        self.tombstones = latest_tombstones(tombstones)
        self.hidden_vectors: dict[str, Vectors] = {}
        self.timeline = Timeline()
        self.record_count = self.last_seq = 0
        self._backlog: Backlog | None = None
        self._links: Links | None = None
        self._entry_bytes = 0
        items = [*(Embedded(entry, NO_VECTORS) for entry in indexed), *hidden]
        self.put(sorted(items, key=lambda item: item.entry.order))

    @property
    def backlog(self) -> Backlog:
        if self._backlog is None:
            tombstones = (t for t in self.tombstones.values() if t.id not in self.entries)
            self._backlog = Backlog(self.entries, tombstones)
        return self._backlog

    @property
    def links(self) -> Links:
        """They are made when first needed, since most users never forget or edit anything."""
        if self._links is None:
            self._links = Links(self.entries.values(), self.tombstones.values())
        return self._links

    @property
    def nbytes(self) -> int:
        links = self._links.count * _LINK_BYTES if self._links else 0
        return self._entry_bytes + len(self.tombstones) * 2 * _ID_BYTES + links

    def put(self, items: Iterable[Embedded]) -> None:
        for entry, vectors in items:
            if earlier := self.entries.get(entry.id):
                if bool(earlier.removed) != bool(entry.removed):
                    self._backlog = None  # Only turns that have lost no words are guarded.
                self._remove(earlier)
            self._add(entry, vectors)

    def bury(self, tombstones: Sequence[Tombstone]) -> list[Entry]:
        """Keep the tombstones, and remove and return the entries that they delete."""
        earlier = latest_tombstones(
            self.tombstones[t.id] for t in tombstones if t.id in self.tombstones
        ).values()
        latest = latest_tombstones([*earlier, *tombstones])
        self.tombstones |= latest
        if self._links:
            for tombstone in earlier:
                self._links.remove(tombstone)
            for tombstone in latest.values():
                self._links.add(tombstone)
        dead = [e for id in latest if (e := self.entries.get(id)) and e.buried_by(latest)]
        # The backlog reads such tombstones, and which turns have lost words, only as it is built.
        if any(map(blocks_relearning, [*earlier, *tombstones])) or any(e.removed for e in dead):
            self._backlog = None
        # The newest go first, since taking a turn from the timeline moves all those after it.
        for entry in sorted(dead, key=ORDER, reverse=True):
            self._remove(entry)
        return dead

    def _add(self, entry: Entry, vectors: Vectors) -> None:
        self.entries[entry.id] = entry
        self.record_count += entry.is_record
        self.last_seq = max(self.last_seq, entry.seq)
        self._entry_bytes += _size(entry)
        if not entry.is_record:
            self.hidden_vectors[entry.id] = vectors.copy()
            self._entry_bytes += vectors.nbytes
        if entry.kind == "turn":
            self.timeline.add(entry)
        if not (entry.kind == "turn" and entry.recallable):
            self.notes[entry.id] = entry
        if entry.kind == "fact":
            self.facts[entry.id] = entry
        if entry.kind == "lesson" and entry.recallable:
            self.lessons[entry.id] = entry
        if self._backlog:
            self._backlog.add(entry)
        if self._links:
            self._links.add(entry)

    def _remove(self, entry: Entry) -> None:
        del self.entries[entry.id]
        self.record_count -= entry.is_record
        self._entry_bytes -= _size(entry)
        if not entry.is_record:
            self._entry_bytes -= self.hidden_vectors.pop(entry.id).nbytes
        if entry.kind == "turn":
            self.timeline.remove(entry)
        self.notes.pop(entry.id, None)
        self.facts.pop(entry.id, None)
        self.lessons.pop(entry.id, None)
        if self._backlog:
            self._backlog.remove(entry)
        if self._links:
            self._links.remove(entry)


def _size(entry: Entry) -> int:
    metadata = 3 * len(repr(entry.metadata)) + 200 if entry.metadata else 0
    ids = len(entry.sources) + len(entry.grounds) + len(entry.tags) + len(entry.statements or ())
    item = 2 * len(repr(entry.item)) + 600 if entry.item else 0
    return _ENTRY_BYTES + getsizeof(entry.content) + metadata + item + ids * _ID_BYTES
