"""Noticing a vector index that a crash has broken. Chroma rewrites its files in place."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import numpy as np

from memory_plugins._storage import index_files
from memory_plugins._storage.table import Table
from memory_plugins._vocabulary.errors import StorageError

log = logging.getLogger("memory_plugins")

DAMAGED = "damaged-"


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
        torn = list(filter(index_files.is_torn, index_files.indexes(self._folder)))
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
        return index_files.index_of(self._folder, self._table.collection.id)
