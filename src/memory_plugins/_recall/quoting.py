"""Sentences with who said them, as summaries and context write them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memory_plugins._entry import Entry
from memory_plugins._recall.passages import sentences

_LONGEST_LABEL = 60
_STOPS = tuple(".!?。！？")
_LINE = re.compile(
    rf"^(?:([^:.\n]{{1,{_LONGEST_LABEL}}}|\S+\. [^:.\n]{{1,30}}): )?(.*)", re.MULTILINE
)


class Said(NamedTuple):
    speaker: str
    sentence: str


def label(entry: Entry) -> str:
    return " ".join((entry.name or entry.role or "").split())[:_LONGEST_LABEL]


def quoted(entry: Entry, text: str) -> list[Said]:
    speaker = label(entry)
    return [Said(speaker, sentence) for sentence in sentences(text)]


def written(said: Iterable[Said]) -> list[str]:
    """Return one line for each run of sentences by one speaker, up to one with no full stop."""
    lines: list[str] = []
    last: Said | None = None
    for item in said:
        if last and last.speaker == item.speaker and last.sentence.endswith(_STOPS):
            lines[-1] += f" {item.sentence}"
        else:
            lines.append(f"{item.speaker}: {item.sentence}" if item.speaker else item.sentence)
        last = item
    return lines


def read_summary(text: str) -> list[Said]:
    """Undo `written`. Prose comes back with no speaker."""
    return [
        Said(" ".join(speaker.split()), sentence)
        for speaker, line in _LINE.findall(text)
        for sentence in sentences(line)
    ]
