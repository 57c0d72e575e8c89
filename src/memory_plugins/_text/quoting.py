"""Sentences with who said them, as summaries and context write them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memory_plugins._text.passages import sentences
from memory_plugins._types.entry import Entry

_LONGEST_LABEL = 60
_STOPS = tuple(".!?。！？")
_LINE = re.compile(
    rf"^(?:([^:.\n]{{1,{_LONGEST_LABEL}}}|\S+\. [^:.\n]{{1,30}}): )?(.*)", re.MULTILINE
)


class Quote(NamedTuple):
    speaker: str
    sentence: str


def label(entry: Entry) -> str:
    return " ".join((entry.name or entry.role or "").split())[:_LONGEST_LABEL]


def quoted(entry: Entry, text: str) -> list[Quote]:
    speaker = label(entry)
    return [Quote(speaker, sentence) for sentence in sentences(text)]


def written(said: Iterable[Quote]) -> list[str]:
    """Return one line for each run of sentences by one speaker, up to one with no full stop."""
    lines: list[str] = []
    last: Quote | None = None
    for item in said:
        if last and last.speaker == item.speaker and last.sentence.endswith(_STOPS):
            lines[-1] += f" {item.sentence}"
        else:
            lines.append(f"{item.speaker}: {item.sentence}" if item.speaker else item.sentence)
        last = item
    return lines


def read_summary(text: str) -> list[Quote]:
    """Undo `written`. Prose comes back with no speaker."""
    return [
        Quote(" ".join(speaker.split()), sentence)
        for speaker, line in _LINE.findall(text)
        for sentence in sentences(line)
    ]
