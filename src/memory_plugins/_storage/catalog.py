"""Finding, creating and replacing an agent's collection."""

import re
from contextlib import suppress

from chromadb import errors
from chromadb.api import ClientAPI
from chromadb.api.models.Collection import Collection

from memory_plugins._vocabulary.entry import digest
from memory_plugins._vocabulary.errors import StorageError

FORMAT = 1
NEXT, _OLD = "-next", "-old"
# Each write to a folder costs more than the last until Chroma flushes its index, by default once in
# 1,000 rows. Flushing much more often than this gains little, and gives a crash more chances.
_FLUSH_ROWS = 400
_OURS = re.compile(r"mp-[0-9a-f]{32}(?=-next$|-old$|$)")


def name_for(agent_id: str) -> str:
    return f"mp-{digest('agent', agent_id)}"


def agent_name(collection_name: str) -> str | None:
    """Return the name of the agent's collection that this is, or is a copy of."""
    found = _OURS.match(collection_name)
    return found[0] if found else None


def find(client: ClientAPI, name: str) -> Collection | None:
    try:
        collection = client.get_collection(name, embedding_function=None)
    except errors.NotFoundError:
        return None
    if (version := (collection.metadata or {}).get("format")) != FORMAT:
        raise StorageError(
            f"The store has format {version}, and this release reads format {FORMAT}. "
            "Upgrade memory-plugins. Nothing was changed."
        )
    return collection


def create(
    client: ClientAPI, name: str, embedder: str, dimensions: int, *, in_folder: bool
) -> Collection:
    return client.get_or_create_collection(
        name,
        metadata={
            "format": FORMAT,
            "embedder": embedder,
            "dimensions": dimensions,
            "hnsw:space": "cosine",  # Unlike `configuration`, this also suits Cloud's own index.
            **({"hnsw:sync_threshold": _FLUSH_ROWS} if in_folder else {}),
        },
        embedding_function=None,
    )


def drop(client: ClientAPI, name: str) -> None:
    if find(client, name):
        with suppress(errors.NotFoundError):
            client.delete_collection(name)


def finish_move(client: ClientAPI, name: str, moved: Collection | None) -> Collection | None:
    """Put the finished copy in the place of `moved`, and return the agent's collection.

    Any number of processes may do this at once, or again after a crash. Renaming goes by a
    collection's id and deleting by its name, so the old one is renamed before it is deleted.
    """
    if moved:
        with suppress(errors.NotFoundError):
            moved.modify(name=name + _OLD)
    if not find(client, name) and (copy := find(client, name + NEXT)):
        copy.modify(name=name)
    drop(client, name + _OLD)
    return find(client, name)
