"""The repository on a Chroma server, which has no locks and cannot compare and swap.

A single "last change" in the head would not do as a version: the later of two writers would take
its own for proof that it had seen the other's. Chroma merges metadata, so each writer keeps a
counter there, and marks its rows with the count.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from memory_plugins._storage import codec, heads
from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.collection import Row
from memory_plugins._storage.database import Write
from memory_plugins._storage.repository import Commit, Repository, Update, Version
from memory_plugins._types.entry import Change, digest

_MAX_WRITERS = 20  # Cloud allows a row 32 keys.
_MAX_CHANGES = 250  # Past this, reading the user again is about as quick.
_LEASE_SECONDS = 60


class ServerRepository(Repository):
    refuses_stale_commits = False
    _seconds_to_finish_a_write = 3600

    def __init__(self, agent: AgentCollection) -> None:
        super().__init__(agent)
        self._id = uuid4().hex

    def read(self, user_id: str) -> Update:
        self.agent.read_state()
        return super().read(user_id)

    def _head_rows(self, owing: Sequence[str]) -> Iterator[Row]:
        owed = [{f"owes_{kind}": True} for kind in owing]
        where: Any = {"$or": owed} if len(owed) > 1 else owed[0] if owed else {"kind": heads.KIND}
        for rows in self.agent.current.scan(where, vectors=False):
            yield from rows

    @contextmanager
    def lease(self, *work: str, costly: bool) -> Iterator[bool]:
        """A lease is a row that lapses. A holder that failed to release it gets it again."""
        if not costly:
            yield True
            return
        id, collection = f"lease-{digest(*work)}", self.agent.current
        current = collection.fetch_one(id)
        if current and current.metadata["until"] < time.time():
            collection.delete([id])
            current = None
        if current is None:
            until = int(time.time()) + _LEASE_SECONDS
            lease = Row(id, None, {"kind": "lease", "holder": self._id, "until": until})
            collection.write([lease], "add")
            current = collection.fetch_one(id)
        ours = current is not None and current.metadata["holder"] == self._id
        try:
            yield ours
        finally:
            if ours:
                collection.delete([id])

    def _changes(self, user_id: str, since: Version, until: Version) -> Change | None:
        seen, now = _counters(since.stamp), _counters(until.stamp)
        restored_from_a_backup = any(now.get(writer, 0) < count for writer, count in seen.items())
        too_many = sum(now.values()) - sum(seen.values()) > _MAX_CHANGES
        if (
            since.stamp.get("epoch") != until.stamp.get("epoch")
            or restored_from_a_backup
            or too_many
        ):
            return None
        unseen = [f"{w}:{n + 1}" for w, count in now.items() for n in range(seen.get(w, 0), count)]
        # Another's write may have crossed this writer's last, and be merged into the same row.
        unseen.append(f"{since.writer}:{seen.get(since.writer, 0)}")
        return codec.decode(codec.scan(self.agent.current, {"change": {"$in": unseen}}))

    def _write(
        self,
        user_id: str,
        commit: Commit,
        expected: Version,
        how: Write,
        batches: list[Sequence[Row]],
    ) -> Version:
        stamp, own = dict(expected.stamp), expected.writer
        for batch in batches:
            changed: dict[str, Any] = {}
            if own not in stamp and len(writers := list(_counters(stamp))) >= _MAX_WRITERS:
                # A new epoch makes everyone read the user again, this writer too.
                changed = dict.fromkeys(writers[:_MAX_WRITERS]) | {"epoch": uuid4().hex}
            changed[own] = stamp[own] = stamp.get(own, 0) + 1
            on_first, on_part = {"change": f"{own}:{stamp[own]}"}, {"written": int(time.time())}
            rows = [
                codec.with_metadata(row, on_first if row.id == codec.first_id(row.id) else on_part)
                for row in batch
            ]
            head = heads.encode(codec.user_key(user_id), commit.head, changed)
            self.agent.fitting(self.agent.current).write([*rows, head], how)
        return expected._replace(stamp=stamp)


def _counters(stamp: Mapping[str, Any]) -> dict[str, int]:
    return {key: count for key, count in stamp.items() if key.startswith(heads.WRITER)}
