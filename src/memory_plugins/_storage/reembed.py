"""Copying an agent's rows to another collection, with vectors made anew from the stored text."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from rich.console import Console
from rich.progress import Progress

from memory_plugins._storage import codec, header, heads, items
from memory_plugins._storage.codec import Item
from memory_plugins._storage.table import Row, Table, chunks
from memory_plugins._vocabulary.entry import Entry, Vectors
from memory_plugins._vocabulary.errors import StorageError

# A fence lapses by itself, so that a killed process does not stop a server's writers for good.
_FENCE_SECONDS = 180
_CLOCKS_DIFFER_SECONDS = 30


class Vectorizer(Protocol):
    """What storage needs of an embedder."""

    @property
    def name(self) -> str: ...

    def dimensions(self) -> int: ...

    def vectors(self, entries: Sequence[Entry]) -> list[Vectors]: ...


class _Fence:
    def __init__(self, write_header: Callable[..., None], shared: bool) -> None:
        self._write_header = write_header
        self._shared = shared
        self._until = 0

    def keep_up(self) -> None:
        left = self._until - time.time()
        if self._shared and self._until and left < _CLOCKS_DIFFER_SECONDS:
            raise StorageError(
                "The embedder was so slow that other processes may have written meanwhile. "
                "Nothing was changed. Run reembed again."
            )
        if left < _FENCE_SECONDS - 10:
            # A folder's next owner lifts the fence, so there it need not lapse.
            self._until = int(time.time()) + (_FENCE_SECONDS if self._shared else 10**9)
            self._write_header(fenced_until=self._until)


def copy_with_new_vectors(
    source: Table,
    target: Table,
    vectorizer: Vectorizer,
    write_header: Callable[..., None],
    *,
    shared: bool,
    progress: bool,
) -> None:
    fence = _Fence(write_header, shared)
    fence.keep_up()
    with Progress(console=Console(stderr=True), disable=not progress, transient=True) as bar:
        task = bar.add_task("Embedding", total=source.count())
        for page in source.scan(None, vectors=False):
            target.upsert([r for r in page if r.metadata["kind"] in (heads.KIND, header.ID)])
            for some in chunks(items.gather(source, page, vectors=False), 128):
                rows = _embedded(some, vectorizer)
                target.upsert(rows)
                fence.keep_up()
                bar.advance(task, len(rows))
    header.write(target, fenced_until=None)
    fence.keep_up()


def _embedded(whole: Sequence[Item], vectorizer: Vectorizer) -> list[Row]:
    rows = [row for item in whole if not item[0].document for row in item]
    texts = [item for item in whole if item[0].document]
    entries = [codec.decode_entry(item).entry for item in texts]
    for item, vectors in zip(texts, vectorizer.vectors(entries), strict=True):
        rows += [row._replace(vector=vector) for row, vector in zip(item, vectors, strict=False)]
        rows += item[len(vectors) :]
    return rows
