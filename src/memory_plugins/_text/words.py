"""Text to search terms: stems, whole codes, and character pairs for scripts without spaces."""

import re
import unicodedata
import zlib
from functools import cache, lru_cache
from itertools import chain, pairwise

import Stemmer

from memory_plugins._types.forking import fork_safe_lock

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
_ABBREVIATION = re.compile(r"\b[A-Z]{2,3}\b")
_LETTERS = re.compile(r"(?:[^\W\d]|[\u0900-\u0963\u0966-\u0dff])+")
_LONGEST_CACHED = 32
_ENGLISH_SHARE = 0.2
_READ_CHARS = 1000
_LANGUAGES = "ar de es fa fr hi id it ja ko nl pl pt ru sv th tr uk vi zh"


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

_VERBS = """go went gone, get got gotten, take took taken, make made, buy bought, meet met,
    see saw seen, find found, win won, run ran, spend spent, begin began begun, give gave given,
    write wrote written, lose lost, sell sold, pay paid, eat ate eaten, drink drank, feel felt,
    drive drove driven, fly flew flown, teach taught, bring brought, build built, catch caught,
    choose chose chosen, break broke broken, draw drew drawn, grow grew grown, hear heard,
    hold held, keep kept, lend lent, ride rode, send sent, sing sang sung, sleep slept, come came,
    speak spoke spoken, steal stole stolen, swim swam, think thought, throw threw thrown,
    wear wore worn, become became, forget forgot forgotten, shoot shot, lead led"""
IRREGULAR = {past: verb for verb, *forms in map(str.split, _VERBS.split(",")) for past in forms}
"""The past forms that a stemmer cannot trace, as in "What did I buy?" and "I bought a kite"."""

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = fork_safe_lock()  # A stemmer keeps its work in a buffer of its own.


def fold(text: str) -> str:
    """Return the text without case, accents or width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).casefold()


def stem(word: str) -> str:
    """Return the English stem of a folded word."""
    with _stemming:
        return str(_stemmer.stemWord(IRREGULAR.get(word, word)))


def stems(text: str) -> list[str]:
    """Return the terms of a text, in order and with repeats, without the English stop words."""
    return list(chain.from_iterable(map(_stems, _chunks(text))))


def terms(text: str) -> list[int]:
    """Return the 32-bit hash of each of `stems`."""
    return list(chain.from_iterable(map(_terms_of_chunk, _chunks(text))))


@lru_cache(maxsize=64)
def _foreign_stop_terms(text: str) -> frozenset[int]:
    words = _LETTERS.findall(text.lower())
    english = sum(len(word) > 1 and word in STOP_WORDS for word in words)
    if text.isascii() and (len(words) < 2 or english >= _ENGLISH_SHARE * len(words)):
        return frozenset()
    found = {*words, *(() if text.isascii() else stems(text))}
    shared = max((found & stop_words for stop_words in _stop_words()), key=len)
    # Some language has a stop word spelt like almost any short English word.
    return frozenset(terms(" ".join(shared)) if len(shared) > english + text.isascii() else ())


def foreign_stop_terms(text: str) -> frozenset[int]:
    """Return the stop words of the text's language as terms, or none if it reads as English."""
    return _foreign_stop_terms(text[:_READ_CHARS])


@cache
def _stop_words() -> list[set[str]]:
    """The library's English list is not used: it holds words such as "buy" and "computer"."""
    import stopwordsiso

    return list(map(stopwordsiso.stopwords, _LANGUAGES.split()))


def _chunks(text: str) -> list[str]:
    """Capitals mark an abbreviation, unless the whole message is in them."""
    return (text.lower() if " " in text and text.isupper() else text).split()


def _terms_of_chunk(chunk: str) -> tuple[int, ...]:
    return _cached(chunk) if len(chunk) <= _LONGEST_CACHED else _hashes(chunk)


def _hashes(chunk: str) -> tuple[int, ...]:
    return tuple(zlib.crc32(term.encode()) for term in _stems(chunk))


def _stems(chunk: str) -> list[str]:
    found: list[str] = []
    abbreviations = [word.lower() for word in _ABBREVIATION.findall(chunk)]  # IT, US, WHO
    for token in _TOKEN.finditer(fold(chunk)):
        if run := token[1]:
            found += [*run, *map("".join, pairwise(run))]
            continue
        parts = _JOINT.split(token[0])
        found += [stem(part) for part in parts if part not in STOP_WORDS or part in abbreviations]
        if len(parts) > 1:
            found.append("".join(parts))
    return found


_cached = lru_cache(maxsize=1 << 15)(_hashes)
