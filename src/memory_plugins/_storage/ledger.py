"""One user's rows: loading them, following other processes' changes, and writing."""

import time
from collections.abc import Iterable, Sequence

from memory_plugins._storage import codec, heads, items
from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.codec import Item
from memory_plugins._storage.connection import CLOUD_BATCH
from memory_plugins._storage.heads import Feed, Standing
from memory_plugins._storage.table import Row, chunks
from memory_plugins._vocabulary.entry import Change, Entry

_SECONDS_TO_FINISH_A_WRITE = 3600


class Ledger:
    """Lives as long as one working set, and is of no use after any of its calls has failed."""

    def __init__(self, collection: AgentCollection, user_id: str) -> None:
        self._collection = collection
        self._key = codec.user_key(user_id)
        head = collection.read_with_header(heads.head_id(self._key))
        self._table = collection.table
        self._standing = heads.standing_of(head)
        self._feed = Feed(head) if collection.shared else None
        self._has_head = head is not None
        self._parts: dict[str, str] = {}
        self._litter: list[str] = []

    def load(self) -> Change:
        """Return everything stored. The head was read first, so no later change can be missed."""
        if not self._has_head:
            return Change()
        rows = [row for page in self._table.scan({"user": self._key}) for row in page]
        whole = items.gather(self._table, rows)
        used = {row.id for item in whole for row in item}
        # The parts of a write that was cut short, unless another process may still finish it.
        before = time.time() - _SECONDS_TO_FINISH_A_WRITE * self._collection.shared
        self._litter = [
            row.id for row in rows if row.id not in used and row.metadata.get("written", 0) < before
        ]
        return codec.decode(self._noted(whole))

    def refresh(self) -> Change | None:
        """Return what other processes have changed, or `None` if the user must be loaded anew."""
        markers: list[str] | None = []
        if self._feed:
            head = self._collection.read_with_header(heads.head_id(self._key))
            self._standing = heads.standing_of(head)
            markers = self._feed.unseen(head)
        if markers is None or self.outdated:
            return None
        found = list(items.scan(self._table, {"change": {"$in": markers}})) if markers else []
        return codec.decode(self._noted(found))

    @property
    def outdated(self) -> bool:
        return self._table is not self._collection.table

    def write(self, change: Change, standing: Standing, dead: Iterable[Entry]) -> None:
        """Store a change, then delete the rows of `dead` entries, which tombstones now cover."""
        new = [codec.encode_tombstones(self._key, change.buried)] if change.buried else []
        new += [codec.encode_entry(self._key, embedded) for embedded in change.put]
        for id in (codec.row_id(self._key, entry) for entry in dead):
            self._litter += [id, *codec.part_ids(id, self._parts.pop(id, None))]
        rows: list[Row] = []
        for first, *parts in new:
            if (earlier := self._parts.get(first.id)) != first.metadata["parts"]:
                self._litter += codec.part_ids(first.id, earlier)
            stamp = {"written": int(time.time()) if self._feed else None}
            rows += [*(codec.with_metadata(part, stamp) for part in parts), first]
        self._noted(new)
        if rows or standing != self._standing:
            self._collection.check_not_fenced()
            for batch in list(chunks(rows, CLOUD_BATCH - 1)) or [[]]:
                self._table.upsert(self._with_head(batch, standing))
            # A fence that went up meanwhile may have left this write out of the copy.
            self._collection.read_header()
            self._collection.check_not_fenced(self._table)
        litter, self._litter = self._litter, []
        self._table.delete(list(dict.fromkeys(litter)))

    def _with_head(self, batch: Sequence[Row], standing: Standing) -> Sequence[Row]:
        """The head shares each write, so that it never lags behind the rows."""
        changed = standing != self._standing or not self._has_head
        self._standing, self._has_head = standing, True
        if self._feed is None:
            return [*batch, heads.head_row(self._key, standing, {})] if changed else batch
        marker, counters = self._feed.advance()
        marked = [
            codec.with_metadata(r, {"change": marker}) if codec.is_first(r) else r for r in batch
        ]
        return [*marked, heads.head_row(self._key, standing, counters)]

    def _noted(self, whole: list[Item]) -> list[Item]:
        for first, *parts in whole:
            if parts:
                self._parts[first.id] = first.metadata["parts"]
            else:
                self._parts.pop(first.id, None)
        return whole
