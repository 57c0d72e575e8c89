"""How a record's content is cut into sentences, and into the passages that are embedded."""

import re

from memory_plugins._entry import Entry

# About 150 English tokens. Small embedders blur a longer text, and read at most 256 or 512.
PASSAGE_CHARS = 600
SENTENCE_END = re.compile(r"""[.!?…؟।]["'”’)]*\s+|[。！？]\s*|\n\s*""")
_BREAKS = (re.compile(r"\n\s*\n"), SENTENCE_END, re.compile(r"\s+"))


def split(content: str) -> tuple[int, ...]:
    """Return where the second and later passages start: at a paragraph, sentence or word."""
    cuts = [0]
    while (left := len(content) - cuts[-1]) > PASSAGE_CHARS:
        # Leaving room for the rest keeps the last passage from being a scrap.
        end = cuts[-1] + min(PASSAGE_CHARS, left - PASSAGE_CHARS // 4)
        cuts.append(last_break(content, cuts[-1] + PASSAGE_CHARS // 2, end))
    return tuple(cuts[1:])


def last_break(text: str, start: int, end: int) -> int:
    """Return the most natural place to cut between two positions, or `end` if there is none."""
    for pattern in _BREAKS:
        if found := [match.end() for match in pattern.finditer(text, start, end)]:
            return found[-1]
    return end


def texts_to_embed(entry: Entry) -> list[str]:
    """Return one text for each passage. None is blank, which hosted embedders refuse."""
    speaker = f"{entry.name}: " if entry.name else ""
    return [speaker + (passage.strip() or "-") for passage in entry.passages()]
