"""A block of memory as offsets into its records, so that storing it copies none of their text."""

from collections.abc import Iterable
from html import escape

from memory_plugins._types.records import Record

Layout = list[str | list[int]]
"""The frame's own text, and the start and length of each stretch that comes from the records."""

_SHORTEST_STRETCH = 4


def source_of(records: Iterable[Record]) -> str:
    """Return the records' words as a block would spell them."""
    lines = (" ".join(f"{record.name or ''}: {record.content}".split()) for record in records)
    return escape("".join(f"{line}\n" for line in lines), quote=False)


def lay_out(text: str, source: str) -> Layout:
    layout: Layout = []
    at = 0
    while at < len(text):
        start, length = _longest_stretch(text, at, source)
        if length:
            layout.append([start, length])
        elif layout and isinstance(layout[-1], str):
            layout[-1] += text[at]
        else:
            layout.append(text[at])
        at += length or 1
    return layout


def fill_in(layout: Layout, source: str) -> str:
    return "".join(p if isinstance(p, str) else source[p[0] : p[0] + p[1]] for p in layout)


def _longest_stretch(text: str, at: int, source: str) -> tuple[int, int]:
    start, length, wanted = 0, 0, _SHORTEST_STRETCH
    while at + wanted <= len(text) and (found := source.find(text[at : at + wanted], start)) >= 0:
        start, length = found, wanted
        while source[start + length : start + length + 1] == (
            text[at + length : at + length + 1] or None
        ):
            length += 1
        wanted = length + 1
    return start, length
