"""The headers and signatures that an application puts around every message."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from memory_plugins._text.passages import Span

_BREAK = re.compile(r"\n\s*|[\]}>][ \t]+")
_WORD = re.compile(r"[^\W\d]+")
_EDGE_CHARS = 1500
_LEAST_MESSAGES, _SHARE_OF_MESSAGES, _SHARE_OF_WORDS = 3, 0.6, 0.65


def may_have_a_header(text: str) -> bool:
    return bool(_BREAK.search(text.strip()))


def usual_words(messages: Iterable[str]) -> frozenset[str]:
    """Return the words that most of these messages have, among those that could have a header."""
    distinct = {f"{text[:_EDGE_CHARS]} {text[-_EDGE_CHARS:]}": text for text in messages}
    framed = (edges for edges, text in distinct.items() if may_have_a_header(text))
    holders = Counter(word for edges in framed for word in set(_WORD.findall(edges)))
    least = max(_LEAST_MESSAGES, _SHARE_OF_MESSAGES * len(distinct))
    return frozenset(word for word, count in holders.items() if count >= least)


def body(text: str, usual: frozenset[str]) -> Span:
    """Return where a message lies between its first and last lines that are made of usual words."""
    if not usual:
        return 0, len(text)
    parts = list(pairwise((0, *(match.end() for match in _BREAK.finditer(text)), len(text))))
    words = [_WORD.findall(text, start, end) for start, end in parts]
    own = [
        part
        for part, some in zip(parts, words, strict=True)
        if sum(word in usual for word in some) < _SHARE_OF_WORDS * len(some)
    ]
    if not own:
        return 0, len(text)
    # Lines with no words that follow, such as figures, are the message's own.
    later = (start for (start, _), some in zip(parts, words, strict=True) if some)
    return own[0][0], next((start for start in later if start >= own[-1][1]), len(text))
