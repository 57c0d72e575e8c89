"""Text to search terms: stems, whole codes, and character pairs for scripts without spaces."""

import re
import threading
import unicodedata
import zlib
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han; and Hangul, whose words carry their particles.
_UNSPACED = (
    "\u0e01-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f"
)
# `\w` leaves out the vowel signs of Indic scripts, and would break their words apart.
_PART = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|{_PART}(?:[-_./:@#]{_PART})*")
_JOINT = re.compile(r"[-_./:@#]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_LONGEST_CACHED = 32


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


STOP_WORDS = word_set(
    """a about after again all also am an and any are as at be been before being both but by can
    could d did didn do does doesn doing don each for from had has have having he her here hers him
    his how i if in into is isn it its just ll m me more most my myself no nor not of off on once
    only or other our ours out over own re s she should so some such t than that the their them then
    there these they this those through to too under until up us ve very was wasn we were what when
    where which while who whom whose why will with would you your yours"""
)

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()  # A stemmer keeps its work in a buffer of its own.


def fold(text: str) -> str:
    """Return the text without case, accents or width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def terms(text: str) -> list[int]:
    """Return the 32-bit hash of each term, in order and with repeats."""
    return list(chain.from_iterable(map(_terms_of_chunk, text.split())))


def _terms_of_chunk(chunk: str) -> tuple[int, ...]:
    return _cached(chunk) if len(chunk) <= _LONGEST_CACHED else _hashes(chunk)


def _hashes(chunk: str) -> tuple[int, ...]:
    found: list[str] = []
    for token in _TOKEN.finditer(fold(chunk)):
        if run := token[1]:
            found += [*run, *map("".join, pairwise(run))]
            continue
        parts = _JOINT.split(token[0])
        with _stemming:
            found += _stemmer.stemWords([part for part in parts if part not in STOP_WORDS])
        if len(parts) > 1:
            found.append("".join(parts))
    return tuple(zlib.crc32(term.encode()) for term in found)


_cached = lru_cache(maxsize=1 << 15)(_hashes)
