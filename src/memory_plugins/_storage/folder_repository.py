"""The repository in a folder. Commits are compared and swapped, and readers follow a journal."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import cast
from uuid import uuid4

from memory_plugins._storage import codec, heads
from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.collection import Collection, Row, rows_of
from memory_plugins._storage.database import Write
from memory_plugins._storage.failures import StaleVersionError, using_chroma
from memory_plugins._storage.folder_database import FolderDatabase
from memory_plugins._storage.repository import Commit, Repository, Update, Version
from memory_plugins._storage.snapshots import Snapshot, UserFiles
from memory_plugins._types.entry import Change, digest


class FolderRepository(Repository):
    refuses_stale_commits = True
    _seconds_to_finish_a_write = 0

    def __init__(self, agent: AgentCollection, layout: str) -> None:
        super().__init__(agent)
        self._database = cast(FolderDatabase, agent.catalog.database)
        self._folder = Path(self._database.place)
        self._layout = layout

    def read(self, user_id: str) -> Update:
        version = self._version(user_id)
        if not version.stamp:
            return Update(version, Change())
        files = self._files(user_id, version)
        if found := files.read():
            taken_at, snapshot = found
            if (change := files.changes(taken_at, heads.version_of(version.stamp))) is not None:
                return Update(version, change, snapshot)
        return super().read(user_id)

    def keep_snapshot(
        self, user_id: str, version: Version, take: Callable[[], Snapshot], *, replace: bool
    ) -> None:
        files = self._files(user_id, version)
        if replace:
            files.remove()
        if version.stamp and files.snapshot_is_due:
            files.write(heads.version_of(version.stamp), take())

    def _head_rows(self, owing: Sequence[str]) -> list[Row]:
        return rows_of(self.agent.use(lambda collection: self._database.get_heads(collection.id)))

    def lease(self, *work: str, costly: bool) -> AbstractContextManager[bool]:
        return self.agent.try_lock(digest(self.agent.name, *work))

    def _changes(self, user_id: str, since: Version, until: Version) -> Change | None:
        files = self._files(user_id, until)
        return files.changes(heads.version_of(since.stamp), heads.version_of(until.stamp))

    def _write(
        self,
        user_id: str,
        commit: Commit,
        expected: Version,
        how: Write,
        batches: list[Sequence[Row]],
    ) -> Version:
        """Each batch gives the head a new epoch, so a batch that is sent twice lands only once."""
        stamps = [expected.stamp, *({**expected.stamp, "epoch": uuid4().hex} for _ in batches)]
        versions = list(map(heads.version_of, stamps))
        files = self._files(user_id, expected)
        if erases := commit.change.erases:
            files.remove()  # The cache files go first, so that a kill cannot leave the text there.
        elif erases := commit.overwrites:
            with using_chroma(str(self._folder)):
                files.note_outdated()  # It happens too often to give up the cache each time.
        files.append(versions[0], versions[-1], commit.change)
        for step, batch in enumerate(batches):
            head = heads.encode(codec.user_key(user_id), commit.head, stamps[step + 1])
            self._swap([*batch, head], how, erases, *versions[step : step + 2])
        return expected._replace(stamp=stamps[-1])

    def _swap(self, rows: list[Row], how: Write, erases: bool, before: str, after: str) -> None:
        def swap(collection: Collection) -> bool:
            columns, head = self.agent.fitting(collection).columns(rows, how), rows[-1].id
            return self._database.swap(collection.id, head, before, after, how, erases, **columns)

        if not self.agent.use(swap):
            raise StaleVersionError("Another process changed this user meanwhile. Repeat the call.")

    def _files(self, user_id: str, version: Version) -> UserFiles:
        return UserFiles(self._folder, self._name(user_id), f"{self._layout} {version.collection}")
