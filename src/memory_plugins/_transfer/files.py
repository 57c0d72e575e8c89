"""The files behind a path, and a file that is written whole or not at all."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from memory_plugins._types.errors import InvalidInputError, NotFoundError, StorageError

# An archive may unpack to the allowance plus so many times its size. Chats shrink about tenfold.
UNPACK_ALLOWANCE = 100_000_000
UNPACK_RATIO = 100

# zipfile raises RuntimeError for a password, or for a compression that it lacks.
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class File(NamedTuple):
    path: Path | zipfile.Path
    size: int
    offset: int = 0


def as_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InvalidInputError(f"path must be a string or a Path, not {type(value).__name__}.")
    return Path(value)


def find(path: Path) -> list[File]:
    """List the file itself, or the JSON files in a folder or a zip archive."""
    try:
        if path.is_dir():
            inside = [File(file, file.stat().st_size) for file in path.iterdir() if file.is_file()]
            found = [
                each for file in _chat_files(inside) for each in _unpacked(Path(str(file.path)))
            ]
        elif path.is_file():
            found = _unpacked(path)
        else:
            raise NotFoundError(f"There is no file or folder at {path}. Check the path.")
    except READ_ERRORS as error:
        raise InvalidInputError(f"{path} could not be read: {error}. Copy it again.") from None
    if not found:
        raise InvalidInputError(f"{path} holds no .json or .jsonl file.")
    return found


def _unpacked(path: Path) -> list[File]:
    """Return a plain file as it is, and for an archive the files of chats in it."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return [File(path, path.stat().st_size)]
    found, size = [], 0
    limit = UNPACK_ALLOWANCE + UNPACK_RATIO * path.stat().st_size
    for member, cost in _members(zipfile.ZipFile(path)):
        if (size := size + cost) > limit:
            raise InvalidInputError(
                f"{path} unpacks to {size:,} bytes or more, and the limit for its size is "
                f"{limit:,}. If you trust it, unzip it and import the folder."
            )
        if not _is_archive(member):
            found.append(member)
    return found


def _members(archive: zipfile.ZipFile) -> Iterator[tuple[File, int]]:
    """Yield each file with the bytes that are unpacked to read it, and an archive before its files.

    zipfile never reads past a member's declared size, so that size can be trusted.
    """
    for member in _chat_files(_listed(archive)):
        yield member, member.size
        if _is_archive(member):  # OpenAI's privacy portal packs the export in another archive.
            inner = zipfile.ZipFile(member.path.open("rb"))
            for file in _chat_files([file for file in _listed(inner) if not _is_archive(file)]):
                # To get to this file, all that comes before it may be unpacked again.
                yield file, file.offset + file.size


def _listed(archive: zipfile.ZipFile) -> list[File]:
    return [
        File(zipfile.Path(archive, m.filename), m.file_size, m.header_offset)
        for m in archive.infolist()
    ]


def _is_archive(file: File) -> bool:
    return file.path.suffix.lower() == ".zip"


def _chat_files(files: list[File]) -> list[File]:
    """Beside its conversations, an export holds account data and whatever the user uploaded."""
    files = sorted((f for f in files if f.path.name[:1] != "."), key=lambda file: str(file.path))
    texts = [f for f in files if f.path.suffix.lower() in (".json", ".jsonl", ".ndjson")]
    archives = list(filter(_is_archive, files))
    named = [f for f in texts + archives if f.path.name.lower().startswith("conversations")]
    return named or texts or archives


def write_whole(path: Path, pieces: Iterable[str]) -> None:
    """Write a private file beside `path`, and move it there once it is complete."""
    try:
        # Following a link such as /dev/stdout would replace the file that output is sent to.
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise InvalidInputError(f"{path} is not a plain file. Name the file to write.")
        descriptor, draft = tempfile.mkstemp(prefix=".export-", dir=path.parent)
        try:
            with os.fdopen(descriptor, "w", encoding="utf-8", newline="\n") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"{path} could not be written: {error.strerror}.") from None
