"""Searching a whole text with RE2, which is quick and never backtracks, and replacing the finds."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import re2

Span = tuple[int, int]
Mark = tuple[Span, str]

_SLOTS = 2**15


def scan(pattern: str, text: str) -> Iterator[re.Match[str]]:
    """Yield the longest match at each place. To RE2, only ASCII letters are parts of a word."""
    if not text.isascii():  # RE2 refuses half of a surrogate pair, so it sees "?" in its place.
        text = text.encode(errors="replace").decode()
    matches: Iterator[re.Match[str]] = _compiled(pattern).finditer(text)
    return matches


def replaced(text: str, marks: Iterable[Mark]) -> str:
    """Put each mark in the place of its span. Spans that overlap get the first one's mark."""
    pieces, done = [], 0
    for (start, end), mark in sorted(marks):
        if start >= done:
            pieces += [text[done:start], mark]
        done = max(done, end)
    return "".join([*pieces, text[done:]]) if pieces else text


def once_if_clean(find: Callable[[str], Iterable[Mark]]) -> Callable[[str], list[Mark]]:
    """Remember, by their hashes, the texts with nothing to hide: a chat resends its history."""
    clean = array("q", [0]) * _SLOTS  # A later text takes over its slot, so this never grows.

    def finding(text: str) -> list[Mark]:
        key = hash(text)
        marks = [] if clean[key % _SLOTS] == key else list(find(text))
        if not marks:
            clean[key % _SLOTS] = key
        return marks

    return finding


@cache
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.longest_match, options.log_errors = True, False
    return re2.compile(pattern, options)
