"""The words of a text, in any script, for comparing what was said with what a model wrote."""

import re

from memory_plugins._text.words import STOP_WORDS, fold, stem

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_MARKS = "\u0900-\u0963\u0966-\u0dff"  # `\w` leaves out the vowel signs of Indic scripts.
_TOKEN = re.compile(rf"[{_UNSPACED}]|\d+|(?:[^\W\d_{_UNSPACED}]|[{_MARKS}])+")
_RUN = re.compile(f"[{_UNSPACED}]+")
_THOUSANDS = re.compile(r"(?<=\d)[,.](?=\d{3}\b)")


def tokens(text: str) -> list[str]:
    """Return words and numbers, folded. A script without spaces gives each character."""
    return _TOKEN.findall(_THOUSANDS.sub("", fold(text)))


def is_unspaced(token: str) -> bool:
    return bool(_RUN.match(token))


def content(text: str) -> set[str]:
    """Return the stems that carry meaning. A script without spaces gives pairs of characters."""
    runs = _RUN.findall(fold(text))
    pairs = {run[at : at + 2] for run in runs for at in range(max(len(run) - 1, 1))}
    return pairs | {stem(word) for word in tokens(_RUN.sub(" ", text)) if word not in STOP_WORDS}


def names(text: str) -> set[str]:
    """Return the stems of the capitalised words that do not start a sentence."""
    words = re.findall(r"(?<=[\w,] )\w+", text)
    return content(" ".join(word for word in words if word[0].isupper()))


def numbers(text: str) -> set[str]:
    return {word.lstrip("0") for word in tokens(text) if word.isdigit()}


def shared(words: set[str], others: set[str]) -> set[str]:
    """Return those of `words` that are in `others`, allowing for endings and compounds."""
    return {w for w in words if w in others or any(_alike(w, other) for other in others)}


def _alike(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    if short[-1].isdigit():
        return False
    if is_unspaced(short):
        return short in long
    common = next((i for i, char in enumerate(short) if char != long[i]), len(short))
    return common >= min(max(3, len(short) - 1), 5) or (len(short) > 4 and short[:-1] in long)
