"""A database in a folder that this process holds. Unlike a server, it can compare and swap."""

import shutil
import threading
from pathlib import Path
from typing import Any

from chromadb.api import ClientAPI

from memory_plugins._storage import chroma_files, erasure, heads
from memory_plugins._storage.collection import rows_of
from memory_plugins._storage.damage import IndexWatch, check_room
from memory_plugins._storage.database import Columns, Database, Write
from memory_plugins._storage.failures import DamagedIndexError, using_chroma

_STATE_IDS = "head", "heae"  # The ids of the settings row and the heads lie between these.
_MOST_CACHED = 50_000
_LOW_DISK_BYTES = 64 * 2**20
_TEXT = ["documents", "metadatas"]

_State = dict[str | None, Any]
"""A row's metadata, with its document under the key `None`. It is empty if there is no row."""


class FolderDatabase(Database):
    """Checks each index before its first use, and keeps the rows that every call reads.

    Attributes:
        write_failed: Chroma loses a connection at each failed write, and hangs once it has none.
            So after one failure it is to be opened again.
    """

    def __init__(self, client: ClientAPI, folder: Path, *, borrowed: bool) -> None:
        super().__init__(client, str(folder))
        self.write_failed = False
        self._folder = folder
        self._borrowed = borrowed  # The application may be writing through the same client.
        self._writing = threading.RLock()
        self._states: dict[tuple[str, str], _State] = {}
        self._watches: dict[str, IndexWatch] = {}
        self._sound: dict[str, bool] = {}

    def check(self, id: str, *, only_if_touched: bool = False) -> None:
        """Raise `DamagedIndexError` if the index is damaged. The check loads the index."""
        if id not in self._sound:
            with self._writing, using_chroma(self.place):
                if only_if_touched and not self._watch(id).changed_while_closed:
                    return
                if id not in self._sound:
                    self._sound[id] = self._inspect(id)
        if not self._sound[id]:
            raise DamagedIndexError(
                f"An index in {self.place} is damaged. To repair it, run maintain for each agent."
            )

    def count(self, id: str) -> int:
        self._check_for_text(id)
        return super().count(id)

    def get(self, id: str, include: list[str], **query: Any) -> Columns:
        (self.check if "embeddings" in include else self._check_for_text)(id)
        return super().get(id, include, **query)

    def get_state(self, id: str, ids: list[str]) -> Columns:
        return _columns({row_id: self._state(id, row_id) for row_id in ids})

    def get_heads(self, id: str) -> Columns:
        with self._writing:
            found = self._read_files(id, *_STATE_IDS)
            if found is None:
                return self.get(id, _TEXT, where={"kind": heads.KIND})
        return _columns({row: state for row, state in found.items() if state["kind"] == heads.KIND})

    def nearest(self, id: str, *values: Any, **query: Any) -> list[str]:
        self.check(id)
        return super().nearest(id, *values, **query)

    def write(self, id: str, how: Write, **columns: Any) -> None:
        self.check(id)
        with self._writing, using_chroma(self.place):
            if self.write_failed or shutil.disk_usage(self._folder).free < _LOW_DISK_BYTES:
                check_room(self._folder)
            known = [(n, row) for n, row in enumerate(columns["ids"]) if (id, row) in self._states]
            try:
                super().write(id, how, **columns)
            except BaseException:
                self.write_failed = True
                for _, row in known:  # It is unknown what landed.
                    self._states.pop((id, row), None)
                raise
            for n, row in known:
                document = (columns.get("documents") or [None] * (n + 1))[n]
                merged = self._states[id, row] | columns["metadatas"][n]
                merged |= {None: document} if document is not None else {}
                self._states[id, row] = {k: v for k, v in merged.items() if v is not None}
            self._watches[id].note_sound()

    def swap(
        self, id: str, head: str, before: str, after: str, how: Write, erases: bool, **columns: Any
    ) -> bool:
        """Write rows that take a head from one version to the next, unless it has a third.

        `erases` says that they delete or replace text which must then leave the files.
        """
        with self._writing:
            version = heads.version_of(self._state(id, head))
            if version == before:
                if erases:
                    with using_chroma(self.place):
                        erasure.note_due(self._folder)
                self.write(id, how, **columns)
            return version in (before, after)

    def drop(self, name: str) -> None:
        with self._writing, using_chroma(self.place):
            if found := self.find(name):
                id, watch = found["id"], self._watch(found["id"])
                super().drop(name)
                watch.remove()
                shutil.rmtree(watch.index, ignore_errors=True)
                del self._collections[id], self._watches[id]
                self._sound.pop(id, None)
                self._states = {}

    def create(self, *values: Any, **arguments: Any) -> Any:
        with self._writing:
            return super().create(*values, **arguments)

    def modify(self, id: str, **changes: Any) -> None:
        with self._writing:
            super().modify(id, **changes)

    def note_closed(self, *, files_are_free: bool) -> None:
        used = [watch for id, watch in self._watches.items() if self._sound.get(id)]
        if files_are_free:
            chroma_files.clear_unused_space(watch.index for watch in used)
        for watch in () if self.write_failed else used:
            watch.note_closed()

    def _state(self, id: str, row_id: str) -> _State:
        if (state := self._states.get((id, row_id))) is not None:
            return state
        with self._writing:
            found = self._read_files(id, row_id, row_id)
            if found is None:
                rows = rows_of(self.get(id, _TEXT, ids=[row_id]))
                found = {row.id: {None: row.document} | dict(row.metadata) for row in rows}
            if len(self._states) > _MOST_CACHED:
                self._states = {}
            return self._states.setdefault((id, row_id), found.get(row_id, {}))

    def _read_files(self, id: str, first: str, last: str) -> dict[str, _State] | None:
        self._collection(id)  # It raises if the collection is gone.
        return None if self._borrowed else chroma_files.read_rows(self._folder, id, first, last)

    def _watch(self, id: str) -> IndexWatch:
        if id not in self._watches:
            self._watches[id] = IndexWatch(self._folder, id, self._collection(id).name)
        return self._watches[id]

    def _inspect(self, id: str) -> bool:
        def vectors(offset: int, limit: int) -> Any:
            return Database.get(self, id, ["embeddings"], offset=offset, limit=limit)["embeddings"]

        watch = self._watch(id)
        damaged = watch.finds_damage(lambda: Database.count(self, id), vectors)
        (watch.set_aside if damaged else watch.note_sound)()
        return not damaged

    def _check_for_text(self, id: str) -> None:
        """Text can be read without the index, once a damaged one has been set aside."""
        if self._sound.get(id, True):
            self.check(id)


def _columns(states: dict[str, _State]) -> Columns:
    found = {id: state for id, state in states.items() if state}
    return {
        "ids": list(found),
        "documents": [state.get(None) for state in found.values()],
        "metadatas": [{k: v for k, v in state.items() if k} for state in found.values()],
    }
