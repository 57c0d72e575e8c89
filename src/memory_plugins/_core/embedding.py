"""Which texts of an entry get a vector."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from memory_plugins._models.embedders import CheckedEmbedder
from memory_plugins._recall import statements
from memory_plugins._text.passages import texts_to_embed
from memory_plugins._vocabulary.entry import Entry, Vectors


class EntryEmbedder:
    def __init__(self, embedder: CheckedEmbedder) -> None:
        self.name = embedder.name
        self.queries = embedder.queries
        self.documents = embedder.documents

    def dimensions(self) -> int:
        return int(self.documents(["memory"]).shape[1])

    def vectors(self, entries: Sequence[Entry], *, with_statements: bool = False) -> list[Vectors]:
        """Return one vector for each passage of each entry. A mark has none."""
        texts = [texts_to_embed(entry) if entry.content else [] for entry in entries]
        if with_statements:
            texts = [
                own + statements.texts_to_embed(e) for own, e in zip(texts, entries, strict=True)
            ]
        rows = self.documents([text for some in texts for text in some])
        return [rows[a:b] for a, b in pairwise(accumulate(map(len, texts), initial=0))]
