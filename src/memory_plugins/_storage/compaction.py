"""Erasure. Chroma keeps deleted text in its log and its indexes, so the folder is written anew."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any
from uuid import uuid4

import chromadb
from chromadb.config import Settings as ChromaSettings

from memory_plugins._storage import catalog, chroma_files, damage, settings, snapshots
from memory_plugins._storage.catalog import Catalog
from memory_plugins._storage.chroma_files import DATABASE
from memory_plugins._storage.copying import live_rows
from memory_plugins._storage.database import Database
from memory_plugins._storage.folder_database import FolderDatabase
from memory_plugins._storage.settings import Settings

_PAGE = 2500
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


def rewrite(folder: Path) -> None:
    """Only the folder's holder may call this, with no client open."""
    workshop = folder / _WORKSHOP
    shutil.rmtree(workshop, ignore_errors=True)
    _client(folder).close()  # Chroma rolls back a write that a kill cut short.
    scopes = chroma_files.select(folder, "SELECT tenant_id, name FROM databases")
    try:
        for scope in scopes:
            with closing(_client(folder, *scope)) as old:
                _settle_moves(FolderDatabase(old, folder, borrowed=False))
        _copy_catalog(folder, workshop)
        for scope in scopes:
            with closing(_client(folder, *scope)) as old, closing(_client(workshop, *scope)) as new:
                for listed in old.list_collections():
                    copy = _copy_agent if catalog.agent_name(listed.name) else _copy_other
                    copy(listed.name, old, new)
        # This process has just made all these files, out of memory that held the forgotten text.
        chroma_files.clear_unused_space(filter(Path.is_dir, workshop.iterdir()))
        _swap(folder, workshop)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)
    snapshots.remove_all(folder)


def _client(folder: Path, *scope: str) -> Any:
    return chromadb.PersistentClient(folder, ChromaSettings(anonymized_telemetry=False), *scope)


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
    _client(workshop).close()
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


def _copy_agent(name: str, *clients: Any) -> None:
    old, new = (Catalog(Database(c, "the folder"), _PAGE, _PAGE, True).find(name) for c in clients)
    if old and new:
        for rows in live_rows(old, old.scan(None)):
            new.write(rows)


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
