"""Erasure. Chroma keeps deleted text in its log and its indexes, so the folder is written anew."""

import os
import re
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import Any
from uuid import uuid4

from memory_plugins._storage import catalog, chroma_files, damage, erasure, settings, snapshots
from memory_plugins._storage.catalog import Catalog
from memory_plugins._storage.chroma_files import DATABASE
from memory_plugins._storage.clients import Scope, open_client
from memory_plugins._storage.collection import Collection, Row, chunks
from memory_plugins._storage.copying import live_rows
from memory_plugins._storage.database import Database
from memory_plugins._storage.folder_database import FolderDatabase
from memory_plugins._storage.settings import Settings

_PAGE = 1000  # Closing the folder waits for one page to be copied.
_WORKSHOP = "compacting"
_INDEX = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CATALOG = (
    "tenants",
    "databases",
    "collections",
    "collection_metadata",
    "segments",
    "segment_metadata",
)


class Rewrite:
    """A new copy of a folder, made by its holder. Only during `copy` may a client be open.

    Attributes:
        written: By collection id, the rows that have been written since `begin`.
    """

    def __init__(self, folder: Path) -> None:
        self.written: dict[str, set[str]] = defaultdict(set)
        self._folder, self._workshop = folder, folder / _WORKSHOP
        self._scopes: list[Scope] = []
        self._catalog: list[Any] = []

    def begin(self) -> None:
        folder = self._folder
        self.clear_up()
        self.written.clear()
        open_client(folder).close()  # Chroma rolls back a write that a kill cut short.
        self._scopes = chroma_files.select(folder, "SELECT tenant_id, name FROM databases")
        for scope in self._scopes:
            with closing(open_client(folder, scope)) as old:
                _settle_moves(FolderDatabase(old, folder, borrowed=False))
        _copy_catalog(folder, self._workshop)
        self._catalog = self._read_catalog()
        erasure.note_begun(folder)
        snapshots.remove_outdated(folder)

    def copy(self, database: Callable[[Scope], Database]) -> None:
        """Copy the agents, which is nearly all of the work, while they stay in use."""
        for scope in self._scopes:
            old = database(scope)
            with closing(open_client(self._workshop, scope)) as client:
                for name in filter(catalog.agent_name, old.names()):
                    source, target = _find(old, name), _find(self._database(client), name)
                    if source and target:
                        _copy_rows(source, source.scan(None), target)

    def is_outdated(self) -> bool:
        """Whether a collection has been made or changed since `begin`."""
        return self._read_catalog() != self._catalog

    def finish(self) -> None:
        folder, workshop = self._folder, self._workshop
        for scope in self._scopes:
            with (
                closing(open_client(folder, scope)) as old,
                closing(open_client(workshop, scope)) as new,
            ):
                for listed in old.list_collections():
                    copy = self._catch_up if catalog.agent_name(listed.name) else _copy_other
                    copy(listed.name, old, new)
        # This process has just made all these files, out of memory that held the forgotten text.
        chroma_files.clear_unused_space(filter(Path.is_dir, workshop.iterdir()))
        _swap(folder, workshop)
        erasure.note_done(folder)

    def clear_up(self) -> None:
        shutil.rmtree(self._workshop, ignore_errors=True)

    def _catch_up(self, name: str, *clients: Any) -> None:
        source, target = (_find(self._database(client), name) for client in clients)
        if source and target:
            ids = sorted(self.written[source.id])
            target.delete(ids)  # Writing over a row would keep the keys that it has lost.
            _copy_rows(source, map(source.fetch, chunks(ids, _PAGE)), target)

    def _database(self, client: Any) -> Database:
        return Database(client, str(self._folder))

    def _read_catalog(self) -> list[Any]:
        return [chroma_files.select(self._folder, f"SELECT * FROM {table}") for table in _CATALOG]


def _find(database: Database, name: str) -> Collection | None:
    return Catalog(database, _PAGE, _PAGE, in_folder=True).find(name)


def _settle_moves(database: FolderDatabase) -> None:
    """A copy left by an interrupted `reembed` may hold what has been forgotten since."""
    ours = Catalog(database, _PAGE, _PAGE, in_folder=True)
    for name in ours.agent_names():
        main = ours.find(name)
        moved = main and Settings.from_row(main.fetch_state(settings.ID).get(settings.ID)).moved
        if current := ours.finish_move(name, main if moved else None):
            database.check(current.id)
        ours.drop(name + catalog.NEXT)


def _copy_catalog(folder: Path, workshop: Path) -> None:
    """Make the same collections, empty. Chroma's API cannot copy all of their settings."""
    open_client(workshop).close()
    with closing(sqlite3.connect(workshop / DATABASE)) as new, new:
        new.execute("ATTACH ? AS old", [str(folder / DATABASE)])
        for table in _CATALOG:
            columns = ", ".join(row[1] for row in new.execute(f"PRAGMA main.table_info({table})"))
            new.execute(f"DELETE FROM main.{table}")
            new.execute(f"INSERT INTO main.{table} ({columns}) SELECT {columns} FROM old.{table}")
        # An index's folder is named after its segment, and the new must stand beside the old.
        for (id,) in new.execute("SELECT id FROM main.segments").fetchall():
            ids = [str(uuid4()), id]
            new.execute("UPDATE main.segments SET id = ? WHERE id = ?", ids)
            new.execute("UPDATE main.segment_metadata SET segment_id = ? WHERE segment_id = ?", ids)


def _copy_rows(source: Collection, pages: Iterable[list[Row]], target: Collection) -> None:
    for rows in live_rows(source, pages):
        target.write(rows)


def _copy_other(name: str, *clients: Any) -> None:
    old, new = (client.get_collection(name, embedding_function=None) for client in clients)
    columns = ["embeddings", "documents", "metadatas", "uris"]
    for offset in range(0, old.count(), _PAGE):
        page = old.get(include=columns, offset=offset, limit=_PAGE)
        new.add(ids=page["ids"], **{column: page[column] for column in columns})


def _swap(folder: Path, workshop: Path) -> None:
    """Replacing the database file is the one step that changes what the folder holds."""
    for path in filter(Path.is_file, workshop.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    indexes = {path.name for path in workshop.iterdir() if path.is_dir()}
    for name in indexes:
        (workshop / name).rename(folder / name)
    (workshop / DATABASE).replace(folder / DATABASE)
    for path in folder.iterdir():
        replaced = _INDEX.fullmatch(path.name) and path.name not in indexes
        if path.is_dir() and (replaced or path.name.startswith(damage.DAMAGED)):
            shutil.rmtree(path)
        elif path.suffix in damage.MARKERS and _INDEX.fullmatch(path.stem):
            path.unlink()
