"""How a record's content is cut into sentences, and into the passages that are embedded."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from memory_plugins._types.entry import Entry

Span = tuple[int, int]
"""Where a stretch of text starts and ends."""

GAP = " … "
"""Stands between the parts of a record that are shown."""

# About 150 English tokens. Small embedders blur a longer text, and read at most 256 or 512.
_PASSAGE_CHARS = 600
_PASSAGE_TOKENS = 230
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,5}|[A-Z]{1,2}|\d{1,2}|\S")  # Roughly, in an English vocabulary.
_LONG_CHARS = 5000
_LEAST_REMARK_CHARS = 20
_ABBREVIATIONS = r"[A-Z] M[rs] Mrs Dr St Prof Sept v vs e\.g i\.e"
_BEFORE_A_NUMBER = r"(?<!\b[A-Z][a-z]\.(?= \d))(?<!\b[A-Z][a-z]{2}\.(?= \d))"  # No. 5, Jan. 5
_NOT_AN_END = "".join(rf"(?<!\b{short}\.)" for short in _ABBREVIATIONS.split()) + _BEFORE_A_NUMBER
_SENTENCE_END = re.compile(rf"""[.!?…؟।]{_NOT_AN_END}["'”’)]*\s+|[。！？]\s*|\n\s*""")
_QUESTION = re.compile("[?？؟]")
_ONE_QUESTION = re.compile(r"(?:\w+[,!.] )?[^.,;!?？؟。\n]+(?:, \w+)?[?？؟][?!]*")
_SHORT_QUESTION_CHARS = 120
_BREAKS = (re.compile(r"\n\s*\n"), _SENTENCE_END, re.compile(r"\s+"))


def split(content: str) -> tuple[int, ...]:
    """Return where the second and later passages start: at a paragraph, sentence or word."""
    last = _closing_remark(content) if len(content) > _LONG_CHARS else None
    cuts = [*_cuts(content[:last], _PASSAGE_CHARS), *filter(None, [last])]
    spans = pairwise((0, *cuts, len(content)))
    return tuple(at for start, end in spans for at in _starts_within(content, start, end))[1:]


def cuts_of(entry: Entry) -> tuple[int, ...]:
    """Split an entry's content. Each named field of a LangGraph item also starts a passage."""
    content = entry.content
    gaps = ((end, start) for (_, end), (start, _) in pairwise(_field_spans(entry)))
    lines = [0, *(end + 1 + content[end:start].find("\n") for end, start in gaps), len(content)]
    return tuple(a + cut for a, b in pairwise(lines) for cut in (0, *split(content[a:b])))[1:]


def _field_spans(entry: Entry) -> list[Span]:
    """They are of no use once the content has been edited or redacted."""
    bounds = entry.item.get("bounds") if entry.item else None
    if not bounds or bounds[-1] != len(entry.content) or bounds != sorted({*map(abs, bounds)}):
        return []
    return list(zip(bounds[::2], bounds[1::2], strict=False))


def _starts_within(content: str, start: int, end: int) -> Iterator[int]:
    """Cut dense text, such as Chinese, Russian or JSON, until a small embedder reads all of it."""
    text = content[start:end]
    tokens = len(_TOKEN.findall(unicodedata.normalize("NFD", text))) if len(text) > 60 else 0
    if tokens <= _PASSAGE_TOKENS:
        yield start
        return
    cuts = _cuts(text, len(text) * _PASSAGE_TOKENS // tokens)
    for first, last in pairwise((0, *cuts, len(text))):
        yield from _starts_within(content, start + first, start + last)


def texts_to_embed(entry: Entry) -> list[str]:
    """Return one text for each passage. None is blank, which hosted embedders refuse."""
    texts = entry.passages()
    if fields := _field_spans(entry):  # LangGraph embeds a field's text without its name.
        texts = [
            "".join(entry.content[max(first, start) : min(last, end)] for start, end in fields)
            for first, last in pairwise((0, *entry.cuts, len(entry.content)))
        ]
    return [text.strip() or "-" for text in texts]


def passage_span(entry: Entry, number: int) -> Span:
    if entry.item and len(entry.content) <= _PASSAGE_CHARS and _field_spans(entry):
        return 0, len(entry.content)  # One field says little without the others.
    cuts = entry.cuts
    return cuts[number - 1] if number else 0, cuts[number] if cuts[number:] else len(entry.content)


def sentences(text: str, longest: int = 400) -> list[str]:
    """Return the sentences, each on one line. One that runs on is cut between words."""
    return [" ".join(text[start:end].split()) for start, end in sentence_spans(text, longest)]


def sentence_spans(text: str, longest: int = 400) -> list[Span]:
    """Return where each of `sentences` starts and ends, without the space around it."""
    spans = []
    ends = (match.end() for match in _SENTENCE_END.finditer(text))
    for first, last in pairwise((0, *ends, len(text))):
        whole = text[first:last]
        for start, end in pairwise((0, *_cuts(whole, longest), len(whole))):
            if size := len((part := whole[start:end].lstrip()).rstrip()):
                spans.append((first + end - len(part), first + end - len(part) + size))
    return spans


def places_of(passage: str, text: str) -> list[Span]:
    """Return where the parts of a hit's passage stand in its record's text."""
    if (start := text.find(passage)) >= 0:
        return [(start, start + len(passage))]
    parts = ((text.find(part), len(part)) for part in passage.split(GAP))
    return [(start, start + size) for start, size in parts if start >= 0 and size]


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def asks(text: str) -> bool:
    """Whether there is a question at or near the end."""
    return bool(_QUESTION.search(text[-200:]))


def is_only_a_question(text: str) -> bool:
    """Whether it is one short question, which tells nothing."""
    return len(text) < _SHORT_QUESTION_CHARS and bool(_ONE_QUESTION.fullmatch(text.strip()))


def _closing_remark(text: str) -> int | None:
    """People paste a document and then say what they want, which must not be lost in it."""
    ends = _SENTENCE_END.finditer(text, len(text) - _PASSAGE_CHARS, len(text) - _LEAST_REMARK_CHARS)
    return max((match.end() for match in ends), default=None)


def _cuts(text: str, longest: int) -> Iterator[int]:
    start = 0
    while (left := len(text) - start) > longest:
        # Leaving room for the rest keeps the last piece from being a scrap.
        end = start + min(longest, left - longest // 4)
        start = _last_break(text, start + longest // 2, end)
        yield start


def _last_break(text: str, start: int, end: int) -> int:
    for pattern in _BREAKS:
        if found := [match.end() for match in pattern.finditer(text, start, end)]:
            return found[-1]
    return end
