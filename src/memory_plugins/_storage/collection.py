"""A Chroma collection as plain rows, read and written within Chroma Cloud's quotas."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from memory_plugins._storage.database import Columns, Database, Listed, Write
from memory_plugins._types.entry import Vectors

T = TypeVar("T")

_IDS_AT_ONCE = 200_000  # Bare ids are small, so only Cloud's quota calls for short pages of them.
_CLOUD_PAGE = 300


class Row(NamedTuple):
    """In a write, metadata is merged into the stored row's, and a value of `None` removes a key."""

    id: str
    document: str | None
    metadata: Mapping[str, Any]
    vector: Vectors | None = None


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def rows_of(columns: Columns) -> list[Row]:
    vectors = columns.get("embeddings", [None] * len(columns["ids"]))
    return list(map(Row, columns["ids"], columns["documents"], columns["metadatas"], vectors))


class Collection:
    """One of our collections.

    Attributes:
        batch: The most rows that one request writes.
    """

    def __init__(self, database: Database, listed: Listed, *, page: int, batch: int) -> None:
        self.id, self.name, self.metadata = listed["id"], listed["name"], listed["metadata"]
        self.embedder = str(self.metadata["embedder"])
        self.source = str(self.metadata.get("embedder_source", self.embedder))
        self.dimensions = int(self.metadata["dimensions"])
        self.batch = batch
        self._database = database
        self._page = page

    def count(self) -> int:
        return self._database.count(self.id)

    def fetch(self, ids: Sequence[str], *, vectors: bool = True) -> list[Row]:
        return [
            row for some in chunks(ids, self._page) for row in self._get(vectors, ids=list(some))
        ]

    def fetch_one(self, id: str) -> Row | None:
        return next(iter(self.fetch([id], vectors=False)), None)

    def fetch_state(self, *ids: str) -> dict[str, Row]:
        """Fetch the settings row and heads. In a folder this loads no index."""
        return {row.id: row for row in rows_of(self._database.get_state(self.id, list(ids)))}

    def scan(self, where: Mapping[str, Any] | None, *, vectors: bool = True) -> Iterator[list[Row]]:
        """Yield every matching row once, in pages, even while another process deletes others."""
        first = self._get(vectors, where=where, limit=self._page)
        yield first
        if len(first) == self._page:
            # By id, because Chroma would apply the filter to every row again for each page.
            seen = {row.id for row in first}
            for some in chunks([id for id in self._ids(where) if id not in seen], self._page):
                yield self._get(vectors, ids=some)

    def nearest(self, vector: Vectors, where: Mapping[str, Any]) -> list[str]:
        query = {"embeddings": vector[None], "count": _CLOUD_PAGE, "where": where}
        return self._database.nearest(self.id, **query)  # type: ignore[arg-type]

    def write(self, rows: Sequence[Row], how: Write = "upsert") -> None:
        """Write rows. `add` skips those that exist, and `update` those that do not."""
        for some in chunks(rows, self.batch):
            self._database.write(self.id, how, **self.columns(some, how))

    def delete(self, ids: Sequence[str]) -> None:
        for some in chunks(ids, self.batch):
            self._database.write(self.id, "delete", ids=list(some))

    def columns(self, rows: Sequence[Row], how: Write) -> Columns:
        documents = [row.document for row in rows]
        vectors = [_filler(r.id, self.dimensions) if r.vector is None else r.vector for r in rows]
        columns = {"ids": [row.id for row in rows], "metadatas": [row.metadata for row in rows]}
        if how == "update":
            return columns
        has_text = any(text is not None for text in documents)
        return {**columns, "documents": documents if has_text else None, "embeddings": vectors}

    def _ids(self, where: Mapping[str, Any] | None) -> Iterable[str]:
        limit = self._page if self._page <= _CLOUD_PAGE else _IDS_AT_ONCE
        seen: dict[str, None] = {}
        offset = 0
        while True:
            ids = self._database.get(self.id, [], where=where, offset=offset, limit=limit)["ids"]
            # Pages overlap by a row. If that row is new, deletions have shifted others past us.
            if offset and not (ids and ids[0] in seen):
                offset = max(offset - limit, 0)
                continue
            seen |= dict.fromkeys(ids)
            if len(ids) < limit:
                return seen
            offset += limit - 1

    def _get(self, vectors: bool, **query: Any) -> list[Row]:
        include = ["documents", "metadatas", *["embeddings"] * vectors]
        return rows_of(self._database.get(self.id, include, **query))


@lru_cache(maxsize=256)
def _filler(id: str, dimensions: int) -> Vectors:
    """Every row needs a vector, and many equal ones would break up Chroma's search graph."""
    random = np.random.default_rng(zlib.crc32(id.encode()))
    vector = random.standard_normal(dimensions, dtype=np.float32)
    return vector / np.linalg.norm(vector)
