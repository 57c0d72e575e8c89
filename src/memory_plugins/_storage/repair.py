"""Noticing a vector index that a crash has broken. Chroma rewrites its files in place."""

import logging
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import numpy as np

from memory_plugins._errors import StorageError
from memory_plugins._storage.folder import DATABASE
from memory_plugins._storage.table import Table

log = logging.getLogger("memory_plugins")

DAMAGED = "damaged-"
_INDEX_HEADER = struct.Struct("<20x2Q64x")  # The number of vectors, and the bytes that each takes.


class Watch:
    """Looks over one collection's index before it is used."""

    def __init__(self, folder: Path, table: Table) -> None:
        self._folder = folder
        self._table = table
        self._marker = folder / f"{table.collection.name}.open"

    @contextmanager
    def while_open(self) -> Iterator[None]:
        """Keep a file that only a crash leaves behind."""
        self._marker.touch()
        try:
            yield
        finally:
            with suppress(OSError):
                self._marker.unlink()

    def finds_damage(self) -> bool:
        """Check every vector after a crash, and otherwise the first and the last."""
        # Files come first: Chroma reads some torn ones without complaint, and crashes later.
        torn = [path.parent for path in self._folder.glob("*/header.bin") if _is_torn(path.parent)]
        if torn and self._index() in torn:
            return True
        table = self._table
        try:
            last = max(table.count() - 1, 0)
            ends = table.slice(0, 1), table.slice(last, 1)
            rows = chain.from_iterable(table.scan(None) if self._marker.exists() else ends)
            return not all(abs(np.linalg.norm(np.asarray(row.vector)) - 1) < 0.01 for row in rows)
        except StorageError:
            return True

    def set_index_aside(self) -> None:
        """Without its index files, Chroma serves the text and the metadata again."""
        index = self._index()
        aside = index.with_name(f"{DAMAGED}{datetime.now(UTC):%Y%m%dT%H%M%S%f}")
        if index.exists():
            index.rename(aside)
        log.warning(
            "The vector index in %s is damaged, and is being rebuilt from the stored text. "
            "What was left of it is in %s.",
            self._folder,
            aside.name,
        )

    def _index(self) -> Path:
        # Immutable, as SQLite's locks do not work between Chroma's copy of it and Python's.
        address = f"{(self._folder / DATABASE).as_uri()}?mode=ro&immutable=1"
        query = "SELECT id FROM segments WHERE scope = 'VECTOR' AND collection = ?"
        with closing(sqlite3.connect(address, uri=True)) as database:
            (segment,) = database.execute(query, [str(self._table.collection.id)]).fetchone()
        return self._folder / str(segment)


def _is_torn(index: Path) -> bool:
    try:
        count, size = _INDEX_HEADER.unpack_from((index / "header.bin").read_bytes())
        least = {"data_level0.bin": count * size, "length.bin": count * 4}
        return any((index / name).stat().st_size < bytes_ for name, bytes_ in least.items())
    except (struct.error, FileNotFoundError):
        return True
