"""An embedder, applied to entries."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from memory_plugins._entry import Entry, Vectors
from memory_plugins._models.embedders import CheckedEmbedder
from memory_plugins._recall.passages import texts_to_embed


class EntryEmbedder:
    def __init__(self, embedder: CheckedEmbedder) -> None:
        self.name = embedder.name
        self.queries = embedder.queries
        self._documents = embedder.documents

    def dimensions(self) -> int:
        return int(self._documents(["memory"]).shape[1])

    def vectors(self, entries: Sequence[Entry]) -> list[Vectors]:
        """Return one vector for each passage of each entry. A mark has none."""
        texts = [texts_to_embed(entry) if entry.content else [] for entry in entries]
        rows = self._documents([text for some in texts for text in some])
        return [rows[a:b] for a, b in pairwise(accumulate(map(len, texts), initial=0))]
