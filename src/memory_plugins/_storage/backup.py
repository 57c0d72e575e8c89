"""A copy of every agent in a location, made user by user while the stores are in use."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from pathlib import Path
from tempfile import mkdtemp

from memory_plugins._storage import heads, settings
from memory_plugins._storage.catalog import Catalog
from memory_plugins._storage.collection import Collection, Row
from memory_plugins._storage.connection import connect, folder_of
from memory_plugins._storage.copying import live_rows
from memory_plugins._storage.failures import using_chroma
from memory_plugins._types.errors import InvalidInputError, StorageError

_ATTEMPTS = 20

Lock = Callable[[str], AbstractContextManager[None]]


def back_up(source: Catalog, lock: Lock, folder: object) -> None:
    """Write the copy beside `folder`, and give it that name once it is whole."""
    target = folder_of(folder) if isinstance(folder, str | os.PathLike) else None
    if target is None:
        raise InvalidInputError("backup takes the path of a new folder.")
    with using_chroma(str(target)):
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InvalidInputError(f"{target} exists already. Back up to a new or empty folder.")
        if source.in_folder and target.is_relative_to(source.database.place):
            raise InvalidInputError(f"{target} is inside the store. Back up to another place.")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(mkdtemp(prefix=f"{target.name}.partial-", dir=target.parent))
        try:
            with closing(connect(draft, create=True)) as new:
                for old in filter(None, map(source.finish_move, source.agent_names())):
                    format = old.metadata["format"]
                    copy = new.catalog.create(
                        old.name, old.embedder, old.source, old.dimensions, format
                    )
                    _copy(old, copy, lock)
            if target.exists():
                target.rmdir()
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _copy(source: Collection, target: Collection, lock: Lock) -> None:
    rows = source.fetch([settings.ID])
    for page in source.scan({"kind": heads.KIND}, vectors=False):
        for key in map(heads.key_of, page):
            with lock(f"{source.name}-{key}"):
                rows += _rows_of_user(source, key)
            if len(rows) >= target.batch:
                target.write(rows)
                rows = []
    target.write(rows)
    target.write([settings.changes(fenced_until=None, moved=None)])


def _rows_of_user(source: Collection, key: str) -> list[Row]:
    """A server has no locks, so there a user who was written to meanwhile is read again."""
    id = heads.head_id(key)
    for _ in range(_ATTEMPTS):
        before = source.fetch_one(id)
        rows = [row for page in live_rows(source, source.scan({"user": key})) for row in page]
        if before and source.fetch_one(id) == before:
            return [*rows, before]
    raise StorageError("A user was written to whenever the backup read them. Run it again.")
