"""Putting stored text into a prompt, where it must stay text.

Sizes are in UTF-8 bytes, which follow token counts across scripts better than characters do.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from typing import TypeVar

from memory_plugins._types.entry import Entry, to_datetime

# With the instructions and the reply, this fits the 4,096 tokens that Ollama allows by default.
INPUT_BYTES = 9000

_GAP = " [...] "
# Local servers turn <|im_end|> and its kin into real control tokens, wherever they stand.
_CONTROL_TOKEN = re.compile(r"(<(?=[|｜]|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\]))")

Item = TypeVar("Item")


def size(text: str) -> int:
    return len(text.encode())


def flat(text: str, limit: int | None = None) -> str:
    """Return one line, which cannot pass for another turn."""
    text = _CONTROL_TOKEN.sub(r"\1 ", " ".join(text.split()))
    return text if limit is None else clipped(text, limit)


def clipped(text: str, limit: int) -> str:
    """Past `limit`, cut out the middle."""
    if size(text) <= limit:
        return text
    data, half = text.encode(), max((limit - len(_GAP)) // 2, 1)
    return data[:half].decode(errors="ignore") + _GAP + data[-half:].decode(errors="ignore")


def local_day(entry: Entry) -> date:
    """Return the date on the speaker's own calendar."""
    return to_datetime(entry.at + (entry.utc_offset or 0) * 1_000_000).date()


def label(entry: Entry) -> str:
    """Return the start of an entry's line: its date and speaker."""
    speaker = flat(entry.role or entry.kind, 40)
    name = f" ({flat(entry.name, 60)})" if entry.name else ""
    return f"[{local_day(entry)}] {speaker}{name}:"


def line(entry: Entry, limit: int | None = None) -> str:
    return f"{label(entry)} {flat(entry.content, limit)}"


def packed(items: Iterable[Item], weigh: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Yield runs of items that weigh at most `limit`. A heavier item goes alone."""
    run: list[Item] = []
    total = 0
    for item in items:
        weight = weigh(item)
        if run and total + weight > limit:
            yield run
            run, total = [], 0
        run.append(item)
        total += weight
    if run:
        yield run
