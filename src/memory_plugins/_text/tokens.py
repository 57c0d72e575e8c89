"""A token count that needs no tokenizer."""

import re

from memory_plugins._text.words import STOP_WORDS

# Consonants in a long row, like capitals in a row, are a code or noise and not a word.
_WORD = re.compile(
    r" ?(?<![^\W_])(?![a-zA-Z]{0,20}?[b-df-hj-np-tv-xz]{5})([A-Za-z][a-z]{0,19})(?![^\W_])"
)
_CHEAP = re.compile(r"[а-яА-Я]| (?=[A-Za-z])")
_ENGLISH = frozenset(word for word in STOP_WORDS if len(word) > 1 or word in "ai")
_ENGLISH_SHARE = 0.3


def estimate(text: str) -> int:
    """Return a count that common tokenizers do not exceed, in any script.

    No tokenizer makes more than one token of a byte. Only what they all pack better costs less:
    English words, other words in the Latin alphabet, and Russian letters.
    """
    parts = _WORD.split(text)
    words, rest = parts[1::2], "".join(parts[::2])
    common = sum(map(_ENGLISH.__contains__, map(str.lower, words)))
    letters_a_token = 6 if common >= _ENGLISH_SHARE * len(words) else 2
    in_words = sum([1 + (len(word) - 1) // letters_a_token for word in words])
    return in_words + len(rest.encode()) - len(_CHEAP.findall(rest))
