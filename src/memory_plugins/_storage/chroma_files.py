"""All that is read from embedded Chroma's own files, and not through its API.

The layout is that of the versions which pyproject.toml allows, and is checked before it is used.
No other thread may be writing to the folder during these calls.
"""

import json
import os
import sqlite3
import struct
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

DATABASE = "chroma.sqlite3"
_INDEX_FILES = (
    "header.bin",
    "data_level0.bin",
    "length.bin",
    "link_lists.bin",
    "index_metadata.pickle",
)
_INDEX_VERSION = 1
_HEADER = struct.Struct("<i16x2Q64x")  # The version, the number of vectors, and the size of each.
_DOCUMENT = "chroma:document"
_UPDATE, _UPSERT = 1, 2


def read_only_address(database: PurePath) -> str:
    """Open the database without locks, which do not work between Chroma's SQLite and Python's."""
    # `as_uri` would make a UNC path's server a host, which SQLite refuses.
    path = database.as_posix()
    return f"file://{quote(path if path.startswith('/') else '/' + path, '/:')}?mode=ro&immutable=1"


def select(folder: Path, query: str, *values: object) -> list[Any]:
    with closing(sqlite3.connect(read_only_address(folder / DATABASE), uri=True)) as database:
        return database.execute(query, values).fetchall()


def read_rows(folder: Path, collection_id: str, first: str, last: str) -> dict[str, Any] | None:
    """Return the metadata of the rows with ids in a range, or `None` if the API must be asked.

    Any `get` loads the collection's whole vector index, which takes longer than a recall. The
    document is under the key `None`.
    """
    if (folder / f"{DATABASE}-journal").exists():  # A write failed and is not yet rolled back.
        return None
    try:
        stored = select(
            folder,
            """SELECT embedding_id, key, coalesce(string_value, int_value, float_value), bool_value
            FROM segments CROSS JOIN embeddings ON segment_id = segments.id
            CROSS JOIN embedding_metadata ON embedding_metadata.id = embeddings.id
            WHERE collection = ? AND scope = 'METADATA' AND embedding_id BETWEEN ? AND ?""",
            *(collection_id, first, last),
        )
        # A kill can leave a write in Chroma's log, which it applies before the next `get`.
        logged = select(
            folder,
            """SELECT id, operation, metadata FROM embeddings_queue
            WHERE topic LIKE '%/' || ?1 AND id BETWEEN ?2 AND ?3 AND seq_id > (
                SELECT coalesce(max(seq_id), 0) FROM max_seq_id JOIN segments ON id = segment_id
                WHERE collection = ?1 AND scope = 'METADATA'
            ) ORDER BY seq_id""",
            *(collection_id, first, last),
        )
    except sqlite3.Error:
        return None
    rows: dict[str, dict[str | None, Any]] = {}
    for id, key, value, flag in stored:
        rows.setdefault(id, {})[key] = value if flag is None else bool(flag)
    for id, operation, metadata in logged:
        if operation not in (_UPDATE, _UPSERT):
            return None
        rows.setdefault(id, {}).update(json.loads(metadata or "{}"))
    return {
        id: {None if key == _DOCUMENT else key: v for key, v in row.items() if v is not None}
        for id, row in rows.items()
    }


def index_of(folder: Path, collection_id: str) -> Path:
    query = "SELECT id FROM segments WHERE scope = 'VECTOR' AND collection = ?"
    [(segment,)] = select(folder, query, collection_id)
    return folder / str(segment)


def files_of(index: Path) -> list[Path]:
    return [index / name for name in _INDEX_FILES if (index / name).exists()]


def states_of(index: Path) -> list[os.stat_result]:
    states = []
    for name in _INDEX_FILES:
        with suppress(FileNotFoundError):
            states.append((index / name).stat())
    return states


def is_torn(index: Path) -> bool:
    """Chroma reads some short files without complaint, and returns zeros or crashes later."""
    try:
        version, count, size = _HEADER.unpack_from((index / "header.bin").read_bytes())
        each = {"data_level0.bin": size, "length.bin": 4, "link_lists.bin": 4}
        short = ((index / name).stat().st_size < count * least for name, least in each.items())
        return version == _INDEX_VERSION and any(short)
    except (struct.error, FileNotFoundError):
        return (index / "header.bin").exists()


def clear_unused_space(indexes: Iterable[Path]) -> None:
    """Chroma fills a new index's files with whatever was in memory, which can be anyone's text.

    No client may have the folder open.
    """
    for index in indexes:
        with suppress(FileNotFoundError, struct.error):
            version, count, size = _HEADER.unpack((index / "header.bin").read_bytes())
            if version != _INDEX_VERSION or is_torn(index):
                continue
            for name, used in {"data_level0.bin": count * size, "length.bin": count * 4}.items():
                with (index / name).open("rb+") as file:
                    file.seek(used)
                    if (unused := file.read()).strip(b"\0"):
                        file.seek(-len(unused), os.SEEK_END)
                        file.write(bytes(len(unused)))
