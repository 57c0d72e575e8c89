"""Finding, creating, migrating and replacing an agent's collection."""

import re
from contextlib import suppress
from dataclasses import dataclass
from uuid import uuid4

from memory_plugins._storage import heads
from memory_plugins._storage.collection import Collection, Row
from memory_plugins._storage.database import Database, Listed
from memory_plugins._storage.failures import CollectionGoneError
from memory_plugins._types.entry import digest
from memory_plugins._types.errors import StorageError

FORMAT = 3
NEXT, _OLD = "-next", "-old"
# Each write to a folder costs more than the last until Chroma flushes its index, by default once in
# 1,000 rows. Flushing much more often than this gains little, and gives a crash more chances.
# Only operators' searches use the index, so its graph is built with less care than the default 100.
_FOLDER_INDEX = {"hnsw:sync_threshold": 400, "hnsw:construction_ef": 64}
_OURS = re.compile(r"mp-[0-9a-f]{32}(?=-next$|-old$|$)")


def name_for(agent_id: str) -> str:
    return f"mp-{digest('agent', agent_id)}"


def agent_name(collection_name: str) -> str | None:
    """Return the name of the agent's collection that this is, or is a copy of."""
    found = _OURS.match(collection_name)
    return found[0] if found else None


@dataclass(frozen=True)
class Catalog:
    """Our collections in one database.

    Attributes:
        database: For a folder it is a `FolderDatabase`, in this process or in another.
        page: The most rows to read at once.
        batch: The most rows to write at once.
    """

    database: Database
    page: int
    batch: int
    in_folder: bool = False

    def agent_names(self) -> list[str]:
        return sorted(set(filter(None, map(agent_name, self.database.names()))))

    def find(self, name: str) -> Collection | None:
        if (listed := self.database.find(name)) is None:
            return None
        if (version := listed["metadata"].get("format")) not in range(1, FORMAT + 1):
            raise StorageError(
                f"The store has format {version}, and this release reads up to format {FORMAT}. "
                "Upgrade memory-plugins. Nothing was changed."
            )
        return self._collection(listed)

    def create(
        self, name: str, embedder: str, source: str, dimensions: int, format: int = FORMAT
    ) -> Collection:
        metadata = {
            "format": format,
            "embedder": embedder,
            "embedder_source": source,
            "dimensions": dimensions,
            "hnsw:space": "cosine",  # Unlike `configuration`, this also suits Cloud's own index.
            **(_FOLDER_INDEX if self.in_folder else {}),
        }
        return self._collection(self.database.create(name, metadata))

    def migrate(self, collection: Collection) -> None:
        """Take a collection to today's format: each user gets a new version, and is owed a reading.

        The format's number changes last, so after a kill it is simply done again.
        """
        if collection.metadata["format"] == FORMAT:
            return
        for rows in collection.scan({"kind": heads.KIND}, vectors=False):
            owed = [Row(row.id, None, {"epoch": uuid4().hex, "owes_reading": True}) for row in rows]
            collection.write(owed, "update")
        # Chroma refuses the index's settings here, and keeps them in its own configuration.
        kept = {k: v for k, v in collection.metadata.items() if not k.startswith("hnsw:")}
        self.database.modify(collection.id, metadata=kept | {"format": FORMAT})
        collection.metadata["format"] = FORMAT

    def drop(self, name: str) -> None:
        if self.find(name):
            self.database.drop(name)

    def finish_move(self, name: str, moved: Collection | None = None) -> Collection | None:
        """Put the finished copy in the place of `moved`, and return the agent's collection.

        Any number of processes may do this at once, or again after a crash. Renaming goes by a
        collection's id and deleting by its name, so the old one is renamed before it is deleted.
        """
        if moved:
            with suppress(CollectionGoneError):
                self.database.modify(moved.id, name=name + _OLD)
        if not self.find(name) and (copy := self.find(name + NEXT)):
            self.database.modify(copy.id, name=name)
        self.drop(name + _OLD)
        return self.find(name)

    def _collection(self, listed: Listed) -> Collection:
        return Collection(self.database, listed, page=self.page, batch=self.batch)
