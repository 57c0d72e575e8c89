"""A token count that needs no tokenizer."""

import math
import re
from contextlib import suppress
from functools import lru_cache

from memory_plugins._text.words import STOP_WORDS, word_set

# Consonants in a long row, like capitals in a row, are a code or noise and not a word.
_WORD = re.compile(
    r" ?(?<![A-Za-z0-9])(?![a-zA-Z]{0,20}?[b-df-hj-np-tv-xz]{5})"
    r"([A-Za-z][a-z]{0,19})(?![A-Za-z0-9])"
)
_JOINS_A_WORD = re.compile(r" (?=[A-Za-zа-яА-Я\u0621-\u064a])|(?<=\.)\.|(?<=\*)\*")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_ENGLISH = frozenset(word for word in STOP_WORDS if len(word) > 1 or word in "ai")
_ENGLISH_SHARE = 0.25
# These mark German, Spanish, French and Portuguese, which tokenizers pack better than the rest.
_WELL_KNOWN = word_set(
    """der die das und nicht ich ist ein eine mit zu von werden el los las que por para con del
    les des est pas pour une je dans uma com os"""
)
# By a word's length. Up to seven letters, nearly every English word is one token.
_ENGLISH_COSTS = (0, 1, 1, 1, 1, 1.02, 1.1, 1.2, 1.4, 1.6, 1.9, 2.3, 2.7, 3.2, *[6] * 7)
_OTHER_COSTS = tuple(max(0.42 * length + 0.3, 1) for length in range(21))
# The first and last code point of a range, and the tokens for each of its characters.
_RANGES = (
    (0xC0, 0xFF, 1),  # Latin with accents
    (0x3AC, 0x3CE, 1.2),  # Greek
    (0x410, 0x42F, 1.2),  # Cyrillic capitals
    (0x430, 0x44F, 0.62),  # Cyrillic
    (0x5D0, 0x5EA, 1.35),  # Hebrew
    (0x621, 0x64A, 1.05),  # Arabic
    (0x900, 0x97F, 1.45),  # Devanagari
    (0x980, 0x9FF, 1.7),  # Bengali
    (0xA00, 0xDFF, 2.1),  # Other Indic scripts
    (0xE00, 0xE7F, 1.2),  # Thai
    (0x1EA0, 0x1EFF, 2),  # Vietnamese
    (0x2013, 0x2014, 1),  # Dashes
    (0x2018, 0x201D, 1),  # Quotation marks
    (0x2026, 0x2026, 1),  # The ellipsis
    (0x3001, 0x3002, 1),  # The Chinese comma and full stop
    (0x3041, 0x30FF, 1.15),  # Kana
    (0xFF01, 0xFF1F, 1),  # Full-width punctuation and digits
)
# Each national standard lists its everyday characters first. Tokenizers know those, and no others.
_EVERYDAY = (
    ("gb2312", b"\xb0", b"\xd8", 1.45),
    ("euc_kr", b"\xb0", b"\xc9", 1.45),
    ("shift_jis", b"\x88", b"\x98", 2.2),
    ("big5", b"\xa4", b"\xc7", 2.5),
)
_LONGEST_CACHED = 1000


def estimate(text: str) -> int:
    """Return a count that is close to those of common tokenizers, and errs high.

    No tokenizer makes more than one token of a byte. Only what they all pack better costs less.
    benchmarks/tokens.py checks it.
    """
    return _cached(text) if len(text) <= _LONGEST_CACHED else _estimate(text)


def _estimate(text: str) -> int:
    parts = _WORD.split(text)
    words, rest = parts[1::2], "".join(parts[::2])
    common = sum(map(_ENGLISH.__contains__, map(str.lower, words)))
    costs = _ENGLISH_COSTS if common >= _ENGLISH_SHARE * len(words) else _OTHER_COSTS
    total = sum(map(costs.__getitem__, map(len, words)))
    if costs is _OTHER_COSTS and sum(map(_WELL_KNOWN.__contains__, words)) > len(words) / 10:
        total *= 0.8
    others = [] if rest.isascii() else _NOT_ASCII.findall(rest)
    total += len(rest) - len(others) - len(_JOINS_A_WORD.findall(rest))
    return math.ceil(total + sum(map(_cost, others)))


_cached = lru_cache(maxsize=4096)(_estimate)


@lru_cache(maxsize=8192)
def _cost(character: str) -> float:
    for low, high, cost in _RANGES:
        if low <= ord(character) <= high:
            return cost
    for encoding, first, end, cost in _EVERYDAY:
        with suppress(UnicodeEncodeError):
            if first <= character.encode(encoding) < end:
                return cost
    return len(character.encode(errors="surrogatepass"))
