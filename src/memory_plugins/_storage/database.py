"""The requests that are made of Chroma, in plain values that can cross to another process."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Literal, TypedDict

import httpx
import numpy as np
from chromadb import errors
from chromadb.api import ClientAPI
from chromadb.api.models.Collection import Collection
from tenacity import RetryCallState, Retrying, wait_random_exponential

from memory_plugins._storage.failures import status_of, using_chroma

Columns = dict[str, Any]
"""Rows as Chroma gives and takes them: `ids`, `documents`, `metadatas` and `embeddings`."""

Write = Literal["add", "upsert", "update", "delete"]

_COLLECTIONS_PER_PAGE = 100  # Chroma Cloud lists no more at once.
_RECONNECT_SECONDS = 2
_RATE_LIMIT_SECONDS = 20


class Listed(TypedDict):
    """A collection, as the catalog lists it."""

    id: str
    name: str
    metadata: dict[str, Any]


class Database:
    """One Chroma database. Every request can safely be made twice.

    Attributes:
        place: How messages name it. It holds no password.
    """

    def __init__(self, client: ClientAPI, place: str) -> None:
        self.place = place
        self._client = client
        self._collections: dict[str, Collection] = {}

    def names(self) -> list[str]:
        names: list[str] = []
        list_page = partial(self._call, self._client.list_collections, limit=_COLLECTIONS_PER_PAGE)
        while True:
            page = list_page(offset=len(names))
            names += [collection.name for collection in page]
            if len(page) < _COLLECTIONS_PER_PAGE:
                return list(dict.fromkeys(names))

    def find(self, name: str) -> Listed | None:
        with using_chroma(self.place), suppress(errors.NotFoundError):
            return self._listed(
                _retrying(self._client.get_collection, name, embedding_function=None)
            )
        return None

    def create(self, name: str, metadata: Mapping[str, Any]) -> Listed:
        create = self._client.get_or_create_collection
        return self._listed(
            self._call(create, name=name, metadata=metadata, embedding_function=None)
        )

    def drop(self, name: str) -> None:
        with using_chroma(self.place), suppress(errors.NotFoundError):
            _retrying(self._client.delete_collection, name)

    def modify(self, id: str, **changes: Any) -> None:
        """Give a collection a new `name`, or replace its `metadata`."""
        self._call(self._collection(id).modify, **changes)

    def count(self, id: str) -> int:
        return int(self._call(self._collection(id).count))

    def get(self, id: str, include: list[str], **query: Any) -> Columns:
        found = self._call(self._collection(id).get, include=include, **query)
        columns = {name: found[name] for name in ("ids", *include)}
        if "embeddings" in include:
            columns["embeddings"] = np.asarray(columns["embeddings"], np.float32)
        return columns

    def get_state(self, id: str, ids: list[str]) -> Columns:
        """Get the settings row and heads, which most calls read, without their vectors."""
        return self.get(id, ["documents", "metadatas"], ids=ids)

    def nearest(self, id: str, embeddings: Any, count: int, where: Mapping[str, Any]) -> list[str]:
        query = {"query_embeddings": embeddings, "n_results": count, "where": where}
        return list(self._call(self._collection(id).query, include=[], **query)["ids"][0])

    def write(self, id: str, how: Write, **columns: Any) -> None:
        self._call(getattr(self._collection(id), how), **columns)

    def _listed(self, collection: Collection) -> Listed:
        id = str(collection.id)
        self._collections[id] = collection
        return Listed(id=id, name=collection.name, metadata=dict(collection.metadata or {}))

    def _collection(self, id: str) -> Collection:
        if id not in self._collections:  # Another process found it, before this one took over.
            for name in self.names():
                self.find(name)
        with using_chroma(self.place):
            if id not in self._collections:
                raise errors.NotFoundError(id)
        return self._collections[id]

    def _call(self, request: Callable[..., Any], **arguments: Any) -> Any:
        with using_chroma(self.place):
            return _retrying(request, **arguments)


def _is_worth_repeating(attempt: RetryCallState) -> bool:
    """A request that timed out is not repeated, since it has cost the caller enough."""
    error = attempt.outcome.exception() if attempt.outcome else None
    spent = attempt.seconds_since_start or 0
    if isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError):
        return spent < _RECONNECT_SECONDS
    return status_of(error) == 429 and spent < _RATE_LIMIT_SECONDS


_retrying = Retrying(retry=_is_worth_repeating, wait=wait_random_exponential(0.05, max=0.8))
