"""The words of a text, in any script, for comparing what was said with what a model wrote."""

import re
import unicodedata
from collections.abc import Iterable

from memory_plugins._learning import lexicon
from memory_plugins._text.words import foreign_stop_terms
from memory_plugins._text.words import stem as english_stem

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # \w omits them
_TOKEN = re.compile(
    rf"([{_UNSPACED}]+)|(\d+(?:[.,]\d+)*)(?:st|nd|rd|th)?|((?:(?![{_UNSPACED}\d])[\w{_MARKS}])+)"
)
_LONE_LETTERS = re.compile(r"\bI\b|['’][smdt]\b")  # Each is a word of some other language.
_CONTRACTIONS = (
    (re.compile(r"\b(?:can'?t|cannot)\b"), "can not"),
    (re.compile(r"\bwon't\b"), "will not"),
    (re.compile(r"n't\b|(?:(?<=\bdo)|(?<=\bdoes)|(?<=\bdid)|(?<=\bis))nt\b"), " not"),
    (re.compile(r"'(?:s|m|re|ve|d|ll)\b"), ""),
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),
)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def expanded(text: str) -> str:
    """Return folded text with its negations spelt out and its other contractions gone."""
    text = folded(text)
    for pattern, replacement in _CONTRACTIONS:
        text = pattern.sub(replacement, text)
    return text


def tokens(text: str) -> list[str]:
    """Return words and numbers. Scripts without spaces give pairs of characters."""
    found: list[str] = []
    for run, number, word in _TOKEN.findall(expanded(text)):
        for part in lexicon.UNSPACED_GRAMMAR.split(run):
            found += [part[i : i + 2] for i in range(max(len(part) - 1, 1)) if part]
        if not run:
            found.append(number.lstrip("0") or number or lexicon.NUMBERS.get(word, word))
    return found


def stem(word: str) -> str:
    return english_stem(lexicon.IRREGULAR.get(word, word))


def meaningful(text: str) -> list[str]:
    """Return the stems that carry meaning, in order."""
    return [stem(word) for word in tokens(text) if word not in lexicon.GRAMMAR]


def content(text: str) -> set[str]:
    return set(meaningful(text))


def stems(words: Iterable[str]) -> set[str]:
    return set(map(stem, words))


_FRAMING = stems(lexicon.FRAMING)
_TOPICS = [stems(group) for group in lexicon.TOPICS]


def gist(text: str) -> set[str]:
    """Return the stems that any paraphrase would keep: "bee", of "User likes keeping bees"."""
    words = content(text)
    return words - _FRAMING or words


def topics(words: set[str]) -> set[str]:
    """Return the words of the same topics, such as "live" for "moved"."""
    return {word for group in _TOPICS if group & words for word in group}


def widened(words: set[str]) -> set[str]:
    return words | topics(words)


def names(text: str) -> set[str]:
    """Return the stems of the capitalised words that do not start a sentence."""
    words = re.findall(r"(?<=[\w,] )\w+", text)
    return content(" ".join(word for word in words if word[0].isupper()))


def numbers(text: str) -> set[str]:
    return {word for word in tokens(text) if word[-1].isdigit()}


def is_negative(text: str) -> bool:
    return bool(lexicon.NEGATION.search(expanded(text)))


def is_foreign(text: str) -> bool:
    """Whether it shows signs of a language other than English. A lack of English is no sign."""
    letters = " ".join(re.findall(r"[^\W\d]+", _LONE_LETTERS.sub("", text)))
    in_other_scripts = sum(letter > "\u036f" for letter in letters)
    return 3 * in_other_scripts > len(letters) or bool(foreign_stop_terms(letters))


def mentions_time(text: str) -> bool:
    """Whether it could say when something ends. Text in another language always could."""
    return bool(lexicon.TIMED.search(expanded(text)) or lexicon.DATE.search(text)) or is_foreign(
        text
    )


def shared(words: set[str], others: set[str]) -> set[str]:
    """Return those of `words` that are in `others`, allowing for endings and compounds."""
    return {w for w in words if w in others or any(_alike(w, other) for other in others)}


def _alike(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    if short[-1].isdigit():
        return False
    if re.match(f"[{_UNSPACED}]", short):
        return short in long
    common = next((i for i, char in enumerate(short) if char != long[i]), len(short))
    return common >= min(max(3, len(short) - 1), 5) or (len(short) > 4 and short[:-1] in long)
