"""From entries to what is stored with them: their passages, their statements and their vectors."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np

from memory_plugins._models.embedders import CheckedEmbedder, as_embedder
from memory_plugins._models.local_embedder import DEFAULT_MODEL, on_all_cores
from memory_plugins._models.reader import EncoderReader, Reader, Reading, WordReader
from memory_plugins._recall import statements
from memory_plugins._recall.features import is_readable
from memory_plugins._recall.scale import Scale, measured
from memory_plugins._text import passages
from memory_plugins._types.entry import Embedded, Entry, Vectors
from memory_plugins._types.errors import EmbedderError
from memory_plugins._types.questions import Asks

log = logging.getLogger("memory_plugins")


class EntryEmbedder:
    """A store's embedder and its reader. Where both have the same encoder, it runs once for both.

    Attributes:
        reader_error: Why the reader's model did not load. Until `read` succeeds, writes leave
            their turns unread and do not wait for another attempt.
    """

    def __init__(self, embedder: CheckedEmbedder, reader: Reader | None) -> None:
        self._embedder, self.reader = embedder, reader
        self.reader_error: str | None = None
        self._scale: Scale | None = None

    @property
    def name(self) -> str:
        return self._embedder.name

    @property
    def source(self) -> str:
        return self._embedder.source

    def follow(self, stored: str, source: str) -> None:
        """Take on the embedder that a store was made with, unless the caller asked for another."""
        if self._embedder.gives_way and (successor := self.successor(stored, source)):
            self.take(successor)

    def successor(self, stored: str, source: str) -> CheckedEmbedder | None:
        """Return a store's embedder, if it is another and this process can load it."""
        if stored == self.name:
            return None
        if stored == DEFAULT_MODEL and isinstance(self.reader, EncoderReader):
            return as_embedder(self.reader._model)  # It may be a folder, where there is no network.
        return self._embedder.successor(stored, source)

    def take(self, embedder: CheckedEmbedder) -> None:
        self._embedder, self._scale = embedder, None

    def dimensions(self) -> int:
        return int(self.documents(["memory"]).shape[1])

    def documents(self, texts: Sequence[str]) -> Vectors:
        return self._embedder.documents(texts)

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._embedder.queries(texts)

    def scale(self) -> Scale:
        """A profile needs no vector of its own, so it is written while the embedder is down."""
        with suppress(EmbedderError):
            self._scale = self._scale or measured(self.documents, self.queries)
        return self._scale or Scale()

    def question(self, text: str) -> tuple[dict[Asks, float], Vectors]:
        """Return what a message asks for, and its vector."""
        if self.reader and not self.reader_error:
            try:
                asks, vectors = self.reader.question(text)
                return asks, vectors[0] if self._shares_encoder else self.queries([text])[0]
            except EmbedderError as error:
                self._note(error)
        return WordReader().question(text)[0], self.queries([text])[0]

    def vectors(self, entries: Sequence[Entry]) -> list[Vectors]:
        """Return one vector for each passage of each entry. A mark has none."""
        return self._by_entry([passages.texts_to_embed(e) if e.content else [] for e in entries])

    def embed(self, entries: Sequence[Entry]) -> list[Embedded]:
        """Cut, read and embed entries. Their statements' vectors come after their passages'."""
        cut = [replace(e, cuts=passages.cuts_of(e), statements=None) for e in entries]
        readings: dict[int, Reading] = {}
        if self.reader and not self.reader_error:
            places = [place for place, entry in enumerate(cut) if is_readable(entry)]
            with suppress(EmbedderError):
                readings = dict(zip(places, self.read([cut[p] for p in places]), strict=True))
        for place, reading in readings.items():
            cut[place] = replace(cut[place], statements=reading.statements)
        known = {p: reading.vectors for p, reading in readings.items() if self._shares_encoder}
        rest = self._by_entry(
            [
                (passages.texts_to_embed(entry) if entry.content and place not in known else [])
                + statements.texts_to_embed(entry)
                for place, entry in enumerate(cut)
            ]
        )
        for place, vectors in known.items():
            rest[place] = np.concatenate([vectors, rest[place]]) if len(rest[place]) else vectors
        return list(map(Embedded, cut, rest))

    def read(self, entries: Sequence[Entry]) -> list[Reading]:
        if not (reader := self.reader) or not entries:
            return []
        chars = sum(len(entry.content) for entry in entries)
        try:
            readings = on_all_cores(lambda entry: reader.read(entry.passages()), entries, chars)
        except EmbedderError as error:
            self._note(error)
            raise
        self.reader_error = None
        return readings

    @property
    def _shares_encoder(self) -> bool:
        return self.name == DEFAULT_MODEL and isinstance(self.reader, EncoderReader)

    def _by_entry(self, texts: Sequence[Sequence[str]]) -> list[Vectors]:
        rows = self.documents([text for some in texts for text in some])
        return [rows[a:b] for a, b in pairwise(accumulate(map(len, texts), initial=0))]

    def _note(self, error: EmbedderError) -> None:
        if self.reader_error is None:
            log.warning("Turns are stored unread until the reader's model loads. %s", error)
        self.reader_error = str(error)
