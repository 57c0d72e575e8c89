"""Noticing a vector index that a crash has broken. Chroma rewrites its files in place."""

import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from memory_plugins._storage import chroma_files
from memory_plugins._types.errors import StorageError

DAMAGED = "damaged-"
MARKERS = (".open", ".closed")
_PAGE = 2500
_SPARE_BYTES = 4 * 2**20
_ABOUT_THE_INDEX = re.compile("hnsw|pickle|finding id|segment (?:reader|writer)|panic", re.I)


class IndexWatch:
    """Keeps a marker file that says how one index's files looked when they were last sound.

    Attributes:
        index: The index's folder.
    """

    def __init__(self, folder: Path, collection_id: str, name: str) -> None:
        self.index = chroma_files.index_of(folder, collection_id)
        self._open, self._closed = (folder / f"{collection_id}{end}" for end in MARKERS)
        self._format_1_marker = folder / f"{name}.open"
        self._noted = ""

    @property
    def changed_while_closed(self) -> bool:
        """Whether something else, such as a server or a copy, has touched the files."""
        return not self._open.exists() and _read(self._closed) != self._appearance()

    def finds_damage(self, count: Callable[[], int], vectors: Callable[[int, int], Any]) -> bool:
        """Check all vectors after a crash in a flush, and the first and last after other changes.

        Raises:
            StorageError: Chroma failed for a reason that may pass, such as a full disk.
        """
        if _read(self._open) == DAMAGED or chroma_files.is_torn(self.index):
            return True
        crashed = self._open.exists() or self._format_1_marker.exists()
        if _read(self._open if crashed else self._closed) == self._appearance():
            crashed = False

        def are_sound() -> bool:
            total = count()
            starts = range(0, total, _PAGE) if crashed else {0, total - 1} if total else ()
            pages = (vectors(start, _PAGE if crashed else 1) for start in starts)
            return all(np.allclose(np.linalg.norm(page, axis=1), 1, atol=0.01) for page in pages)

        with suppress(StorageError):
            return not are_sound()
        try:
            return not are_sound()
        except StorageError as error:
            if not _ABOUT_THE_INDEX.search(repr(error.__cause__)):
                raise
        # Chroma blames the index also when it has no room or no file handle to load it with.
        check_room(self.index.parent)
        for path in chroma_files.files_of(self.index):
            path.open("rb+").close()
        return True

    def note_sound(self) -> None:
        """Call it after each write. The marker changes only when Chroma has flushed."""
        if (appearance := self._appearance()) != self._noted:
            with suppress(OSError):  # Without a marker, the next check is only slower.
                self._open.write_text(appearance)
                self._format_1_marker.unlink(missing_ok=True)
                self._noted = appearance

    def note_closed(self) -> None:
        if self._noted:
            with suppress(OSError):
                self._open.write_text(self._appearance())
                self._open.replace(self._closed)

    def set_aside(self) -> None:
        """Without its index files, Chroma serves the text and the metadata again."""
        if _read(self._open) != DAMAGED:
            with suppress(FileNotFoundError):
                aside = f"{DAMAGED}{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
                self.index.rename(self.index.with_name(aside))
            self._open.write_text(DAMAGED)

    def remove(self) -> None:
        for marker in (self._open, self._closed):
            marker.unlink(missing_ok=True)

    def _appearance(self) -> str:
        states = chroma_files.states_of(self.index)
        return repr([self.index.name, *((state.st_size, state.st_mtime_ns) for state in states)])


def check_room(folder: Path) -> None:
    """Raise `OSError` unless a file can be written, and can grow past the database's size."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.seek((folder / chroma_files.DATABASE).stat().st_size)
        left = _SPARE_BYTES
        while left:
            left -= probe.write(bytes(left))


def _read(marker: Path) -> str:
    return marker.read_text(errors="replace") if marker.exists() else ""
