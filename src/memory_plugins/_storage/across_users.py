"""Operators' reads of many users at once. They go to Chroma, so as not to load every user."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from memory_plugins._storage import codec, heads
from memory_plugins._storage.collection import Collection
from memory_plugins._types.entry import Embedded, Vectors
from memory_plugins._types.owners import is_user


class Owned(NamedTuple):
    key: str
    item: Embedded


class AcrossUsers:
    """Serves one call. It looks up each user once: their id, and what they have forgotten."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._tombstones = cache(partial(codec.tombstones, collection))
        self._user_id = cache(
            lambda key: heads.decode(collection.fetch_one(heads.head_id(key))).user_id
        )

    def nearest(self, vector: Vectors, kinds: Sequence[str]) -> Iterator[Owned]:
        """Yield a few hundred entries, by Chroma's approximate index."""
        found = self._collection.nearest(vector, {"kind": {"$in": list(kinds)}})
        rows = self._collection.fetch(list(set(map(codec.first_id, found))))
        return map(_owned, codec.gather(self._collection, rows))

    def scan(self, kinds: Sequence[str], user_id: str | None = None) -> Iterator[Owned]:
        where: dict[str, Any] = {"kind": {"$in": list(kinds)}}
        if user_id:
            where = {"$and": [where, {"user": codec.user_key(user_id)}]}
        return map(_owned, codec.scan(self._collection, where))

    def owner(self, found: Owned) -> str | None:
        """Return its user's id. `None` if it is no user's, or a crash left it after forgetting."""
        owner = self._user_id(found.key)
        if owner and is_user(owner) and not found.item.entry.buried_by(self._tombstones(found.key)):
            return owner
        return None


def _owned(item: codec.Item) -> Owned:
    return Owned(item[0].metadata["user"], codec.decode_entry(item))
