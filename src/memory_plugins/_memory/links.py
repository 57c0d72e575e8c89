"""Which of a user's entries point at a given one, so that forgetting need not read them all."""

from collections.abc import Iterable, Iterator
from typing import Literal

from memory_plugins._types.entry import Entry, Tombstone

Relation = Literal["source", "successor", "shown", "expired source"]


class Links:
    """The ids that entries hold, turned round: from a turn to its facts, for example."""

    def __init__(self, entries: Iterable[Entry], tombstones: Iterable[Tombstone]) -> None:
        self.count = 0
        # The inner dictionaries serve as sets that keep their order.
        self._pointing: dict[tuple[Relation, str], dict[str, None]] = {}
        for entry in entries:
            self.add(entry)
        for tombstone in tombstones:
            self.add(tombstone)

    def to(self, relation: Relation, id: str) -> list[str]:
        """Return the ids of the entries that have this one as a source, a successor and so on."""
        return list(self._pointing.get((relation, id), ()))

    def add(self, item: Entry | Tombstone) -> None:
        for link in set(_links_of(item)):
            self._pointing.setdefault(link, {})[item.id] = None
            self.count += 1

    def remove(self, item: Entry | Tombstone) -> None:
        for link in set(_links_of(item)):
            del self._pointing[link][item.id]
            self.count -= 1
            if not self._pointing[link]:
                del self._pointing[link]


def _links_of(item: Entry | Tombstone) -> Iterator[tuple[Relation, str]]:
    if isinstance(item, Tombstone):
        if item.reason == "expired":
            yield from (("expired source", id) for id in item.sources)
        return
    yield from (("source", id) for id in (*item.sources, *item.grounds))
    yield from (("shown", id) for id in item.shown)
    if item.superseded_by:
        yield "successor", item.superseded_by
