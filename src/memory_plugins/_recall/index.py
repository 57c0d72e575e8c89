"""One user's recallable entries, and the search over them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from memory_plugins._entry import Embedded, Entry, Vectors
from memory_plugins._filters import Selection
from memory_plugins._recall.query import Query
from memory_plugins._recall.words import terms


class Match(NamedTuple):
    entry: Entry
    score: float
    importance: float
    why: dict[str, float]
    passage: str


class Index:
    """Does no I/O and is not thread-safe."""

    def __init__(self) -> None:
        self._items: dict[str, tuple[Entry, Vectors, list[set[int]]]] = {}
        self.nbytes = 0

    def put(self, items: Iterable[Embedded]) -> None:
        for entry, vectors in items:
            self.remove([entry.id])
            self._items[entry.id] = entry, vectors.copy(), [set(terms(p)) for p in entry.passages()]
            self.nbytes += 2 * vectors.nbytes

    def remove(self, ids: Iterable[str]) -> None:
        for id in ids:
            if item := self._items.pop(id, None):
                self.nbytes -= 2 * item[1].nbytes

    def vectors(self, id: str) -> Vectors:
        return self._items[id][1].copy()

    def search(self, query: Query, selection: Selection, top_k: int) -> list[Match]:
        matches = []
        for entry, vectors, held in self._items.values():
            if selection.admits(entry):
                meaning = np.clip(vectors @ query.vector, 0, 1) / 2
                words = np.array([len(query.terms & h) for h in held]) / (len(query.terms) or 1) / 2
                best = int(np.argmax(meaning + words))
                why = {"meaning": float(meaning[best]), "words": float(words[best])}
                importance = entry.importance_at(selection.policy, selection.now)
                passage = entry.passages()[best]
                matches.append(Match(entry, sum(why.values()), importance, why, passage))
        matches.sort(key=lambda match: (match.score, match.entry.order), reverse=True)
        return matches[:top_k]
