"""The files of embedded Chroma's vector indexes: one folder for each collection."""

import os
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from memory_plugins._storage.folder import DATABASE

_HEADER = struct.Struct("<20x2Q64x")  # The number of vectors, and the bytes that each takes.


def indexes(folder: Path) -> list[Path]:
    return [path.parent for path in folder.glob("????????-????-????-????-????????????/header.bin")]


def index_of(folder: Path, collection_id: object) -> Path:
    # Immutable, as SQLite's locks do not work between Chroma's copy of it and Python's.
    address = f"{(folder / DATABASE).as_uri()}?mode=ro&immutable=1"
    query = "SELECT id FROM segments WHERE scope = 'VECTOR' AND collection = ?"
    with closing(sqlite3.connect(address, uri=True)) as database:
        (segment,) = database.execute(query, [str(collection_id)]).fetchone()
    return folder / str(segment)


def is_torn(index: Path) -> bool:
    """Chroma reads some short files without complaint, and returns zeros or crashes later."""
    try:
        count, size = _HEADER.unpack_from((index / "header.bin").read_bytes())
        each = {"data_level0.bin": size, "length.bin": 4, "link_lists.bin": 4}
        return any((index / name).stat().st_size < count * least for name, least in each.items())
    except (struct.error, FileNotFoundError):
        return True


def clear_unused_space(folder: Path) -> None:
    """Chroma fills a new index's files with whatever was in memory, which can be anyone's text.

    No client may have the folder open.
    """
    for index in (index for index in indexes(folder) if not is_torn(index)):
        count, size = _HEADER.unpack_from((index / "header.bin").read_bytes())
        for name, used in {"data_level0.bin": count * size, "length.bin": count * 4}.items():
            with (index / name).open("rb+") as file:
                unused = file.seek(0, os.SEEK_END) - used
                file.seek(used)
                file.write(bytes(unused))
