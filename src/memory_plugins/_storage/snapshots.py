"""The cache files of one user in a folder: a snapshot, and a journal of the commits since.

Chroma holds the real data. A file that is damaged, stale or another store's is not used, because
it does not lead to the version that Chroma has. Write the files only under the user's lock.
"""

import mmap
import os
import shutil
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from xxhash import xxh3_64

from memory_plugins._storage import packing
from memory_plugins._types.entry import Change

_HOME = "snapshots"
_OUTDATED = ".outdated"
_CHECKSUM_BYTES = 8
_TRAILER = struct.Struct("<Q32s32s8s")  # A commit's size, versions before and after, and checksum.
_READ_BYTES = 2**20
_MAPPED_BYTES = 8 * 2**20  # A mapping holds a file open, so small snapshots are read instead.
# A new snapshot is due once the journal has these bytes, and this share of the snapshot's.
_JOURNAL_BYTES, _JOURNAL_SHARE = 200_000, 0.005
_SPARE_ROWS = 1 / 16  # Room for the journal's rows, so that adding them copies no mapped array.


class Snapshot(NamedTuple):
    """A working set as plain values. When it is read back, the arrays may have spare rows."""

    plain: Any
    arrays: Mapping[str, NDArray[Any]]


class UserFiles:
    """One user's files.

    Args:
        folder: The store's.
        name: Stands for the agent and the user.
        layout: Anything that the files' meaning depends on. Files with another are not used.
    """

    def __init__(self, folder: Path, name: str, layout: str) -> None:
        self._layout = layout.encode()
        self._snapshot, self._draft, self._journal, self._last_journal = (
            folder / _HOME / f"{name}.{end}" for end in ("snapshot", "new", "journal", "journal-1")
        )

    def append(self, before: str, after: str, change: Change) -> None:
        """Note a commit before it is made. If it never lands, no version leads through it."""
        plain, vectors = change.to_plain()
        data = b"".join(packing.pack(plain, {"": vectors}))
        versions = before.encode(), after.encode()
        trailer = _TRAILER.pack(len(data), *versions, self._checksum(data, *versions))
        with suppress(OSError):
            self._journal.parent.mkdir(0o700, exist_ok=True)
            with self._journal.open("ab", buffering=0) as file:
                file.write(data + trailer)

    def changes(self, since: str, until: str) -> Change | None:
        """Return what leads from one version to another, or `None` if the journal lacks it."""
        found: list[Change] = []
        commits = self._newest_first()
        with suppress(OSError):
            while until != since and (commit := next(commits, None)):
                data, before, after = commit
                if after == until:
                    plain, arrays = packing.unpack(data)
                    found.append(Change.from_plain(plain, arrays[""]))
                    until = before
        return Change.joined(found[::-1]) if until == since else None

    def read(self) -> tuple[str, Snapshot] | None:
        """Return the snapshot and its version."""
        with suppress(OSError), self._snapshot.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size - _CHECKSUM_BYTES
            # The checksum is read in pieces, so that only what recall uses takes up memory.
            checksum, piece = xxh3_64(self._layout), memoryview(bytearray(_READ_BYTES))
            for start in range(0, size, _READ_BYTES):
                checksum.update(piece[: file.readinto(piece[: size - start])])
            if size <= 0 or checksum.digest() != file.read():
                return None
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
            (version, plain), arrays = packing.unpack(memoryview(mapped))
            if size < _MAPPED_BYTES or os.name == "nt":  # Windows cannot replace a mapped file.
                arrays = {name: array.copy() for name, array in arrays.items()}
            return version, Snapshot(plain, arrays)
        return None

    @property
    def snapshot_is_due(self) -> bool:
        snapshot = _size(self._snapshot)
        return not snapshot or _size(self._journal) > max(_JOURNAL_BYTES, _JOURNAL_SHARE * snapshot)

    def write(self, version: str, snapshot: Snapshot) -> None:
        """Replace the snapshot. The journal is kept once more, for processes that are behind."""
        checksum = xxh3_64(self._layout)
        try:
            self._draft.parent.mkdir(0o700, exist_ok=True)
            with self._draft.open("wb") as file:
                for part in packing.pack(
                    [version, snapshot.plain], snapshot.arrays, spare=_SPARE_ROWS
                ):
                    checksum.update(part)
                    file.write(part)
                file.write(checksum.digest())
            self._draft.replace(self._snapshot)
            self._journal.replace(self._last_journal)
        except OSError:
            with suppress(OSError):
                self._draft.unlink()

    def remove(self) -> None:
        for path in (self._snapshot, self._draft, self._last_journal, self._journal):
            with suppress(OSError):
                path.unlink()

    def note_outdated(self) -> None:
        """Note that the files hold text which the next erasure must take out of them."""
        with suppress(FileNotFoundError):
            self._snapshot.with_suffix(_OUTDATED).touch()

    def _newest_first(self) -> Iterator[tuple[bytes, str, str]]:
        for path in filter(Path.exists, (self._journal, self._last_journal)):
            with path.open("rb", buffering=0) as file:
                end = file.seek(0, os.SEEK_END)
                while (end := end - _TRAILER.size) >= 0:
                    file.seek(end)
                    size, *versions, checksum = _TRAILER.unpack(
                        file.read(_TRAILER.size).ljust(_TRAILER.size)
                    )
                    if size > end:
                        return
                    end = file.seek(end - size)
                    if self._checksum(data := file.read(size), *versions) != checksum:
                        return
                    yield data, versions[0].decode(), versions[1].decode()

    def _checksum(self, *parts: bytes) -> bytes:
        checksum = xxh3_64(self._layout)
        for part in parts:
            checksum.update(part)
        return checksum.digest()


def remove_outdated(folder: Path) -> None:
    for note in list((folder / _HOME).glob(f"*{_OUTDATED}")):
        UserFiles(folder, note.stem, layout="").remove()
        note.unlink(missing_ok=True)


def remove_all(folder: Path) -> None:
    """Delete all the cache files. Their folder is renamed first, as a process may be writing."""
    leftover = folder / f"{_HOME}-old"
    for path in (leftover, folder / _HOME):
        with suppress(FileNotFoundError):
            shutil.rmtree(path.rename(leftover))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
