"""Erasure. Chroma keeps deleted text in its log and its indexes, so the folder is written anew."""

import os
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from memory_plugins._storage import catalog, codec, header, heads, index_files, items, repair
from memory_plugins._storage.connection import embedded_client, folder_of, has_client
from memory_plugins._storage.failures import using_chroma
from memory_plugins._storage.folder import DATABASE, FolderLock
from memory_plugins._storage.table import Row, Table
from memory_plugins._vocabulary.errors import (
    InvalidInputError,
    NotFoundError,
    StorageError,
    StoreLockedError,
)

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


def compact(folder: str | os.PathLike[str]) -> None:
    """Rewrite a closed folder, so that no file in it holds forgotten text or vectors.

    Every agent and every other Chroma collection is kept. It needs free space for a second copy.
    If it is interrupted, the store is whole; run it again to finish the erasure.

    Raises:
        StoreLockedError: A store has the folder open.
    """
    path = folder_of(folder) if isinstance(folder, str | os.PathLike) else None
    if path is None:
        raise InvalidInputError(
            "compact takes a folder. For a server, stop it and pass its folder."
        )
    if not (path / DATABASE).exists():
        raise NotFoundError(f"There is no memory store in {path}. Check the path.")
    with using_chroma(str(path)):
        lock = FolderLock.acquire(path, alone=True)
        try:
            if has_client(path):
                raise StoreLockedError(f"A Chroma client has {path} open. Close it first.")
            _rewrite(path, path / _WORKSHOP)
        finally:
            shutil.rmtree(path / _WORKSHOP, ignore_errors=True)
            lock.release()


def _rewrite(folder: Path, workshop: Path) -> None:
    shutil.rmtree(workshop, ignore_errors=True)
    query = "SELECT tenant_id, name FROM databases"
    databases = [{"tenant": tenant, "database": name} for tenant, name in _select(folder, query)]
    for database in databases:
        with closing(_client(folder, database)) as old:
            _settle_moves(old, folder)
    _copy_catalog(folder, workshop)
    for database in databases:
        with closing(_client(folder, database)) as old, closing(_client(workshop, database)) as new:
            for listed in old.list_collections():
                copy = _copy_agent if catalog.agent_name(listed.name) else _copy_other
                copy(*(c.get_collection(listed.name, embedding_function=None) for c in (old, new)))
    index_files.clear_unused_space(workshop)
    _swap(folder, workshop)


def _client(folder: Path, database: dict[str, str]) -> Any:
    return embedded_client(folder, **database)


def _select(folder: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        return database.execute(query).fetchall()


def _settle_moves(client: Any, folder: Path) -> None:
    """A copy left by an interrupted `reembed` may hold what has been forgotten since."""
    for name in filter(None, {catalog.agent_name(c.name) for c in client.list_collections()}):
        main = catalog.find(client, name)
        table = main and Table(main, str(folder), _PAGE)
        if table and repair.Watch(folder, table).finds_damage():
            raise StorageError(
                f"An index in {folder} is damaged. Open each agent once to repair it, then compact."
            )
        catalog.finish_move(client, name, main if table and header.read(table).moved else None)
        catalog.drop(client, name + catalog.NEXT)


def _copy_catalog(folder: Path, workshop: Path) -> None:
    """Make the same collections, empty. Chroma's API cannot copy all of their settings."""
    _client(workshop, {}).close()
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


def _copy_agent(old: Any, new: Any) -> None:
    source, target = (Table(collection, "the folder", _PAGE) for collection in (old, new))
    for rows in _live_rows(source):
        target.upsert(rows)


def _live_rows(table: Table) -> Iterator[list[Row]]:
    """Leave out what a crash kept from being deleted: buried entries and stray parts."""
    tombstones = cache(partial(items.tombstones, table))
    for page in table.scan(None):
        rows = [row for row in page if row.metadata["kind"] in (heads.KIND, header.ID)]
        for item in items.gather(table, page):
            if item[0].metadata["kind"] != codec.TOMBSTONES:
                entry = codec.decode_entry(item).entry
                if entry.buried_by(tombstones(item[0].metadata["user"])):
                    continue
            rows += item
        yield rows


def _copy_other(old: Any, new: Any) -> None:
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
        if path.is_dir() and (replaced or path.name.startswith(repair.DAMAGED)):
            shutil.rmtree(path)
