"""The files behind a path, and a file that is written whole or not at all."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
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


def as_path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise InvalidInputError(f"path must be a string or a Path, not {type(value).__name__}.")
    return Path(value)


def find(path: Path) -> list[File]:
    """List the file itself, or the JSON files in a folder or a zip archive."""
    try:
        if path.is_dir():
            found = [File(file, file.stat().st_size) for file in path.iterdir() if file.is_file()]
            return _chat_files(found, path)
        if not path.is_file():
            raise NotFoundError(f"There is no file or folder at {path}. Check the path.")
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        return _members(path) if is_zip else [File(path, path.stat().st_size)]
    except READ_ERRORS as error:
        raise InvalidInputError(f"{path} could not be read: {error}. Copy it again.") from None


def _members(path: Path) -> list[File]:
    archive = zipfile.ZipFile(path)
    members = [File(zipfile.Path(archive, m.filename), m.file_size) for m in archive.infolist()]
    members = _chat_files(members, path)
    # zipfile never reads past a member's declared size, so that size can be trusted.
    size = sum(member.size for member in members)
    limit = UNPACK_ALLOWANCE + UNPACK_RATIO * path.stat().st_size
    if size > limit:
        raise InvalidInputError(
            f"{path} unpacks to {size:,} bytes, and the limit for its size is {limit:,}. "
            "If you trust it, unzip it and import the folder."
        )
    return members


def _chat_files(files: list[File], within: Path) -> list[File]:
    files = [
        file
        for file in sorted(files, key=lambda file: str(file.path))
        if file.path.suffix.lower() in (".json", ".jsonl", ".ndjson")
        and not file.path.name.startswith(".")
    ]
    if not files:
        raise InvalidInputError(
            f"{within} holds no .json or .jsonl file. If it holds zip archives, import those."
        )
    # Beside its conversations, an export holds account data and whatever the user uploaded.
    return [file for file in files if file.path.name.lower().startswith("conversations")] or files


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
