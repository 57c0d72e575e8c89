"""A Chroma collection as plain rows, read and written within Chroma Cloud's quotas."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import httpx
import numpy as np
from chromadb.api.models.Collection import Collection
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from memory_plugins._storage.connection import CLOUD_BATCH
from memory_plugins._storage.failures import using_chroma
from memory_plugins._vocabulary.entry import Vectors

T = TypeVar("T")

_IDS_AT_ONCE = 200_000  # Bare ids are small, so only Cloud's quota calls for short pages of them.

# Every request here can be repeated safely. One that timed out has cost the caller enough.
_RECONNECTING = Retrying(
    retry=retry_if_exception_type((httpx.NetworkError, httpx.RemoteProtocolError)),
    wait=wait_exponential(0.05, max=0.5),
    stop=stop_after_delay(2),
    reraise=True,
)


class Row(NamedTuple):
    """In a write, metadata is merged into the stored row's, and a value of `None` removes a key."""

    id: str
    document: str | None
    metadata: Mapping[str, Any]
    vector: Vectors | None = None


def chunks(items: Sequence[T], size: int = CLOUD_BATCH) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Table:
    def __init__(self, collection: Collection, place: str, page: int) -> None:
        self.collection = collection
        self.place = place
        self._page = page

    @property
    def embedder(self) -> str:
        return str(self.collection.metadata["embedder"])

    @property
    def dimensions(self) -> int:
        return int(self.collection.metadata["dimensions"])

    def count(self) -> int:
        return int(self._call(self.collection.count))

    def fetch(self, ids: Sequence[str], *, vectors: bool = True) -> list[Row]:
        return [row for some in chunks(ids) for row in self._get(vectors, ids=list(some))]

    def fetch_one(self, id: str) -> Row | None:
        return next(iter(self.fetch([id], vectors=False)), None)

    def slice(self, offset: int, limit: int) -> list[Row]:
        return self._get(True, offset=offset, limit=limit)

    def scan(self, where: Mapping[str, Any] | None, *, vectors: bool = True) -> Iterator[list[Row]]:
        """Yield every matching row once, in pages, even while another process deletes others."""
        first = self._get(vectors, where=where, limit=self._page)
        yield first
        if len(first) == self._page:
            # By id, because Chroma would apply the filter to every row again for each page.
            seen = {row.id for row in first}
            for some in chunks([id for id in self._ids(where) if id not in seen], self._page):
                yield self._get(vectors, ids=some)

    def nearest(self, vector: Vectors, count: int, where: Mapping[str, Any]) -> list[str]:
        found = self._call(
            self.collection.query,
            query_embeddings=vector[None],
            n_results=min(count, CLOUD_BATCH),
            where=where,
            include=[],
        )
        return list(found["ids"][0])

    def upsert(self, rows: Sequence[Row]) -> None:
        for some in chunks(rows):
            self._call(self.collection.upsert, **self._columns(some))

    def add_if_absent(self, row: Row) -> None:
        self._call(self.collection.add, **self._columns([row]))

    def delete(self, ids: Sequence[str]) -> None:
        for some in chunks(ids):
            self._call(self.collection.delete, ids=list(some))

    def _ids(self, where: Mapping[str, Any] | None) -> Iterable[str]:
        limit = self._page if self._page <= CLOUD_BATCH else _IDS_AT_ONCE
        seen: dict[str, None] = {}
        offset = 0
        while True:
            query = {"where": where, "offset": offset, "limit": limit}
            ids = self._call(self.collection.get, include=[], **query)["ids"]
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
        found = self._call(self.collection.get, include=include, **query)
        ids = found["ids"]
        matrix = np.asarray(found["embeddings"], np.float32) if vectors else [None] * len(ids)
        return list(map(Row, ids, found["documents"], found["metadatas"], matrix))

    def _columns(self, rows: Sequence[Row]) -> dict[str, Any]:
        documents = [row.document for row in rows]
        return {
            "ids": [row.id for row in rows],
            "documents": None if all(text is None for text in documents) else documents,
            "metadatas": [row.metadata for row in rows],
            "embeddings": [self._filler(r.id) if r.vector is None else r.vector for r in rows],
        }

    def _filler(self, id: str) -> Vectors:
        """Every row needs a vector, and many equal ones would break up Chroma's search graph."""
        random = np.random.default_rng(zlib.crc32(id.encode()))
        vector = random.standard_normal(self.dimensions, dtype=np.float32)
        return vector / np.linalg.norm(vector)

    def _call(self, request: Callable[..., Any], **arguments: Any) -> Any:
        with using_chroma(self.place):
            return _RECONNECTING.copy()(request, **arguments)
