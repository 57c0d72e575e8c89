"""The reader: what a message says of its writer, and what it asks of memory.

It is learned from the examples in `training/`, and sits on the default embedder's encoder. For
statements it runs the encoder's upper layers again, with small learned changes to their weights.
"""

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from memory_plugins._models.chat import is_a
from memory_plugins._models.encoder import Encoded, Encoder, as_query, weights
from memory_plugins._models.local_embedder import DEFAULT_MODEL, LocalEmbedder
from memory_plugins._text.passages import Span, sentence_spans
from memory_plugins._text.pasted import letter_starts, own_words
from memory_plugins._types.entry import NO_VECTORS, Statement, StatementKind, Vectors
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.questions import Asks

Kind = Literal["none"] | StatementKind
KINDS: tuple[Kind, ...] = ("none", *get_args(StatementKind))
ASKS: tuple[Asks, ...] = get_args(Asks)
_OF_THE_PROFILE = [KINDS.index(kind) for kind in ("request", "health", "identity")]
# The encoder and the words make different mistakes, so together they make fewer.
_SHARE_OF_MEANING, _SHARE_OF_WORDS = 0.75, 0.35
_PASSAGES_AT_ONCE = 3
_MOST_STATEMENTS = 12
_LEAST_TOLD = 0.1
_REQUEST_REACH = 1500  # In a long message, what lies further in than this may be a paste.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|[?？]")


class Reading(NamedTuple):
    """What a message states in its own words, and the encoder's vector for each passage."""

    statements: tuple[Statement, ...]
    vectors: Vectors


class Reader(ABC):
    def read(self, passages: Sequence[str]) -> Reading:
        text = "".join(passages)
        own, spans, letter = own_words(text), sentence_spans(text), letter_starts(text)
        logits, vectors = self._kinds(passages, spans)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        found = []
        for (start, end), chances in zip(spans, odds / odds.sum(axis=1)[:, None], strict=True):
            kind, confidence = _verdict(chances)
            # A sentence is shown whole, so a quotation in a request would pass for the user's wish.
            is_plain = own[start:end] == text[start:end] and start < letter
            may_ask = is_plain and start < _REQUEST_REACH
            if kind != "none" and own[start:end].strip() and (may_ask or kind != "request"):
                found.append(Statement(start, end, kind, round(confidence, 2)))
        found.sort(key=lambda each: (each.kind in ("preference", "news"), -each.confidence))
        return Reading(tuple(sorted(found[:_MOST_STATEMENTS])), vectors)

    def question(self, text: str) -> tuple[dict[Asks, float], Vectors]:
        """Return the chance of each thing that a message may ask for, and its vector as a query."""
        logits, vectors = self._asks(text)
        return dict(zip(ASKS, (0.5 + np.tanh(logits / 2) / 2).tolist(), strict=True)), vectors

    @abstractmethod
    def _kinds(self, passages: Sequence[str], spans: Sequence[Span]) -> tuple[Vectors, Vectors]:
        """Return logits by sentence and kind, and the passages' vectors."""

    @abstractmethod
    def _asks(self, text: str) -> tuple[Vectors, Vectors]: ...


class EncoderReader(Reader):
    def __init__(self, model: LocalEmbedder) -> None:
        self._model = model

    def _kinds(self, passages: Sequence[str], spans: Sequence[Span]) -> tuple[Vectors, Vectors]:
        encoder, head = self._model._encoder(), weights("reader")
        starts = list(accumulate(map(len, passages), initial=0))
        # The first column sums how much each token counts, and the last row is for no sentence.
        sums, vectors = np.zeros((len(spans) + 1, 1 + len(KINDS))), []
        # A remark that closes a long paste would pass for more of it, so it is read alone.
        closing = [len(passages) - 1] if len(passages) > _PASSAGES_AT_ONCE else []
        firsts = sorted({*range(0, len(passages), _PASSAGES_AT_ONCE), *closing})
        for first, last in pairwise([*firsts, len(passages)]):
            some = encoded(encoder, passages[first:last], starts[first])
            tokens = encoder.adapted(some.middle, head)
            scores = np.vecdot(tokens[:, None], head["scores.weight"]) + head["scores.bias"]
            counts = np.exp(scores[:, :1].astype(float))
            weighted = np.hstack([counts, counts * scores[:, 1:]])
            np.add.at(sums, sentence_numbers(some.ends, spans), weighted)
            vectors.append(some.vectors)
        sums[sums[:, 0] == 0, :2] = 1, 100  # A sentence of which no token was read states nothing.
        by_meaning, (by_words, _) = sums[:-1, 1:] / sums[:-1, :1], _WORDS._kinds(passages, spans)
        logits = _SHARE_OF_MEANING * by_meaning + _SHARE_OF_WORDS * by_words
        return logits.astype(np.float32), np.concatenate(vectors)

    def _asks(self, text: str) -> tuple[Vectors, Vectors]:
        read, head = self._model._encoder()(text), weights("questions")
        return np.vecdot(head["weight"], read.means[0]) + head["bias"], as_query(read.vectors)


class WordReader(Reader):
    """Knows only the words of its examples and misses much, but it needs no download."""

    def _kinds(self, passages: Sequence[str], spans: Sequence[Span]) -> tuple[Vectors, Vectors]:
        text = "".join(passages)
        # It reads each sentence alone, so it takes all that a colon sets off below for a paste.
        own = text.partition(":\n")[0]
        logits = [self._logits("kinds", own[start:end]) for start, end in spans]
        return np.reshape(logits, (-1, len(KINDS))), NO_VECTORS

    def _asks(self, text: str) -> tuple[Vectors, Vectors]:
        return self._logits("asks", text), NO_VECTORS

    def _logits(self, table: str, text: str) -> Vectors:
        learned = weights("words")
        return np.asarray(learned[table][word_places(text, learned["known"])].sum(axis=0))


_WORDS = WordReader()


def as_reader(reader: object, embedder: object) -> Reader | None:
    """Return the reader that `MemoryStore(reader=, embedder=)` asks for."""
    if reader == "auto":
        if is_a(embedder, "memory_plugins.testing", "HashEmbedder"):
            return WordReader()
        has_model = isinstance(embedder, LocalEmbedder) and embedder.name == DEFAULT_MODEL
        reader = embedder if has_model else LocalEmbedder()
    if not isinstance(reader, LocalEmbedder | None):
        raise InvalidInputError(f'reader must be "auto", a LocalEmbedder or None, not {reader!r}.')
    return None if reader is None else EncoderReader(reader)


def encoded(encoder: Encoder, passages: Sequence[str], start: int = 0) -> Encoded:
    """Encode passages one by one, as the embedder does, and join the results."""
    parts = []
    for passage in passages:
        part = encoder(passage.strip() or "-")
        offset = start + len(passage) - len(passage.lstrip())
        parts.append(part._replace(ends=np.where(part.ends < 0, -1, part.ends + offset)))
        start += len(passage)
    return Encoded(*map(np.concatenate, zip(*parts, strict=True)))


def sentence_numbers(ends: NDArray[np.int64], spans: Sequence[Span]) -> NDArray[np.intp]:
    """Return the sentence that each token is in, or -1 for a token that only frames a passage."""
    return np.searchsorted([start for start, _ in spans], ends) - 1


def word_codes(text: str) -> list[int]:
    """Return the hashes of a text's words and pairs of words."""
    words = ["", *_WORD.findall(text.casefold())]
    forms = {*words, *map(" ".join, pairwise(words))}
    return sorted(zlib.crc32(form.encode(errors="replace")) for form in forms)


def word_places(text: str, known: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Return where a text's words stand among those that are known."""
    codes = np.array(word_codes(text), np.uint32)
    places = known.searchsorted(codes)
    return np.asarray(places[known.take(places, mode="clip") == codes])


def _verdict(chances: Vectors) -> tuple[Kind, float]:
    """Kinds that are shown alike share their chances: a vegan's remark is health or identity."""
    if (lasting := float(chances[_OF_THE_PROFILE].sum())) > 0.5:
        return KINDS[max(_OF_THE_PROFILE, key=chances.item)], lasting
    if KINDS[best := int(chances.argmax())] in ("play", "stop"):
        return KINDS[best], chances.item(best)
    preference, news = (chances.item(KINDS.index(kind)) for kind in ("preference", "news"))
    # What may belong in the profile, but not surely, is still shown where it bears on a message.
    if (told := lasting + preference + news) < _LEAST_TOLD:
        return "none", told
    return "preference" if preference + lasting > news else "news", told
