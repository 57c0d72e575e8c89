"""The summariser that needs no LLM: it keeps the sentences that say the most."""

import math
import re
from collections.abc import Collection, Sequence

from memory_plugins._text import roles
from memory_plugins._text.cues import PLEASANTRIES, Cues, asks
from memory_plugins._text.quoting import Quote, label, quoted, read_summary, written
from memory_plugins._text.words import terms, word_set
from memory_plugins._vocabulary.entry import Entry

_SHORT_SEGMENT_TURNS, _SHORT_SEGMENT_CHARS = 5, 600
_MOST_CHARS = 2750
_OVERVIEW_CHARS = 1000
_LONG_WORD = 8  # Long words are the rare ones, and the terms of a trade.
_MODEL_DISCOUNT = 3  # A model's replies are long, and it can write them again.
_NAME = re.compile(r"(?<=[\w,;] )[\"“]?([A-ZÀ-ÞА-Я][^\W\d]+)")
_DECISIONS = word_set(
    """decided decide decision agreed agree chose chosen plan planning will ll must need deadline
    signed booked bought started joined moved cancelled canceled confirmed approved refused
    allergic favorite favourite"""
)


def summarize(turns: Sequence[Entry]) -> str:
    """Return about a third of the turns' text, in order, with who said it."""
    said = [sentence for turn in turns for sentence in quoted(turn, turn.content)]
    models = {label(turn) for turn in turns if (turn.role or "").casefold() in roles.ASSISTANT}
    chars = sum(len(turn.content) for turn in turns)
    # A short segment has as much room as a third of a full one, since it has less to spare.
    least = min(_SHORT_SEGMENT_TURNS * chars // len(turns), _SHORT_SEGMENT_CHARS)
    return _digest(said, models, min(max(chars // 3, least), _MOST_CHARS))


def fold(previous: str | None, summaries: Sequence[Entry]) -> str:
    """Return an overview of an earlier overview and the summaries since."""
    said = read_summary("\n".join([previous or "", *(summary.content for summary in summaries)]))
    models = {speaker for speaker, _ in said if speaker.casefold() in roles.ASSISTANT}
    return _digest(said, models, _OVERVIEW_CHARS)


def _digest(said: Sequence[Quote], models: Collection[str], room: int) -> str:
    said = list(dict.fromkeys(said))
    speakers = {word for speaker, _ in said for word in speaker.split()}
    idle = PLEASANTRIES.union(terms(" ".join(speakers)))
    worth = {
        s: _worth(s.sentence, idle, speakers) - _MODEL_DISCOUNT * (s.speaker in models)
        for s in said
    }
    kept: set[Quote] = set()
    for best in sorted(said, key=lambda s: -worth[s]):
        size = len(best.speaker) + len(best.sentence) + 3
        if kept and (size / 2 > room or worth[best] == -math.inf):
            break
        kept.add(best)
        room -= size
    return "\n".join(written(s for s in said if s in kept))


def _worth(text: str, idle: frozenset[int], speakers: set[str]) -> float:
    """How much a sentence is likely to matter later, for the room that it takes."""
    if not (content := set(terms(text)) - idle):
        return -math.inf
    cues = Cues(text)
    return (
        1.1 * math.log(len(content))
        - 0.6 * math.log(len(text) + 20)
        + 1.4 * bool(set(_NAME.findall(text)) - speakers)
        + 1.3 * any(map(str.isdigit, text))
        + 0.5 * min(sum(len(word) >= _LONG_WORD for word in cues.words), 3)
        + 1.0 * cues.timed
        + 0.8 * (cues.standing or not cues.words.isdisjoint(_DECISIONS))
        + 1.0 * cues.personal
        - 0.8 * (asks(text) and not cues.personal)
    )
