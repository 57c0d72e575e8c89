"""Copying an agent's rows to another collection: as they are, or with vectors made anew."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Protocol

from rich.console import Console
from rich.progress import Progress

from memory_plugins._storage import codec, heads, settings
from memory_plugins._storage.codec import Item
from memory_plugins._storage.collection import Collection, Row, chunks
from memory_plugins._types.entry import Entry, Vectors
from memory_plugins._types.errors import StorageError

_FENCE_SECONDS = 180
_CLOCKS_DIFFER_SECONDS = 30
_STATE = (heads.KIND, settings.ID)


class Vectorizer(Protocol):
    """What storage needs of an embedder."""

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> str: ...

    def follow(self, stored: str, source: str) -> None:
        """Use the embedder that the collection was made with, unless another was asked for."""

    def dimensions(self) -> int: ...

    def vectors(self, entries: Sequence[Entry]) -> list[Vectors]: ...


class Fence:
    """Stops all writers during a copy. Calling it puts the fence up, or keeps it up.

    On a server it lapses by itself, so that a killed process does not stop the others for good.
    """

    def __init__(self, write_settings: Callable[..., None], *, lapses: bool) -> None:
        self._write_settings = write_settings
        self._lapses = lapses
        self._until = 0

    def __call__(self) -> None:
        left = self._until - time.time()
        if self._lapses and self._until and left < _CLOCKS_DIFFER_SECONDS:
            raise StorageError(
                "The embedder was so slow that other processes may have written meanwhile. "
                "Nothing was changed. Run reembed again."
            )
        if left < _FENCE_SECONDS - 10:
            self._until = int(time.time()) + (_FENCE_SECONDS if self._lapses else 10**9)
            self._write_settings(fenced_until=self._until)


def live_rows(collection: Collection, pages: Iterable[list[Row]]) -> Iterator[list[Row]]:
    """Leave out leases, and what a crash kept from being deleted: buried entries, stray parts."""
    tombstones = cache(partial(codec.tombstones, collection))
    for page in pages:
        rows = [row for row in page if row.metadata["kind"] in _STATE]
        for item in codec.gather(collection, page):
            if item[0].metadata["kind"] != codec.TOMBSTONES:
                entry = codec.decode_entry(item).entry
                if entry.buried_by(tombstones(item[0].metadata["user"])):
                    continue
            rows += item
        yield rows


def copy_with_new_vectors(
    source: Collection,
    target: Collection,
    vectorizer: Vectorizer,
    renew_fence: Callable[[], None],
    *,
    progress: bool,
) -> None:
    with Progress(console=Console(stderr=True), disable=not progress, transient=True) as bar:
        task = bar.add_task("Embedding", total=source.count())
        for page in source.scan(None, vectors=False):
            rows = [row for row in page if row.metadata["kind"] in _STATE]
            for some in chunks(codec.gather(source, page, vectors=False), 128):
                rows += _embedded(some, vectorizer)
                renew_fence()
                bar.advance(task, sum(map(len, some)))
            target.write(rows)
    target.write([settings.changes(fenced_until=None)])
    renew_fence()


def _embedded(whole: Sequence[Item], vectorizer: Vectorizer) -> list[Row]:
    rows = [row for item in whole if not item[0].document for row in item]
    texts = [item for item in whole if item[0].document]
    entries = [codec.decode_entry(item).entry for item in texts]
    for item, vectors in zip(texts, vectorizer.vectors(entries), strict=True):
        rows += [row._replace(vector=vector) for row, vector in zip(item, vectors, strict=False)]
        rows += item[len(vectors) :]
    return rows
