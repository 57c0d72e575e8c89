"""The summariser that needs no LLM: it keeps the sentences that say the most."""

import math
import re
from collections.abc import Collection, Sequence

from memory_plugins._entry import Entry
from memory_plugins._recall.cues import Cues, asks
from memory_plugins._recall.quoting import Said, label, quoted, read_summary, written
from memory_plugins._recall.words import terms, word_set

# A third of 15 ordinary turns. A shorter segment needs as much room for what matters in it.
_LEAST_CHARS = 600
_MOST_CHARS = 3000
_OVERVIEW_CHARS = 1200
_MODELS = word_set("assistant ai bot model")
_NAME = re.compile(r"(?<=[\w,;] )[\"“]?([A-ZÀ-ÞА-Я][^\W\d]+)")
_DECISIONS = word_set(
    """decided decide decision agreed agree chose chosen plan planning will ll must need deadline
    signed booked bought started joined moved cancelled canceled confirmed approved refused
    allergic favorite favourite"""
)
_FILLER = frozenset(
    terms(
        """hi hello hey bye goodbye thanks thank welcome please sorry ok okay yes yeah yep sure wow
        oh cool nice good great awesome amazing glad sounds really totally definitely absolutely
        see talk soon later care take help let know morning got right fine lot much well like"""
    )
)


def summarize(turns: Sequence[Entry]) -> str:
    """Return about a third of the turns' text, in order, with who said it."""
    said = [sentence for turn in turns for sentence in quoted(turn, turn.content)]
    models = {label(turn) for turn in turns if (turn.role or "").casefold() in _MODELS}
    third = sum(len(turn.content) for turn in turns) // 3
    return _digest(said, models, min(max(third, _LEAST_CHARS), _MOST_CHARS))


def fold(previous: str | None, summaries: Sequence[Entry]) -> str:
    """Return an overview of an earlier overview and the summaries since."""
    said = read_summary("\n".join([previous or "", *(summary.content for summary in summaries)]))
    models = {speaker for speaker, _ in said if speaker.casefold() in _MODELS}
    return _digest(said, models, _OVERVIEW_CHARS)


def _digest(said: Sequence[Said], models: Collection[str], room: int) -> str:
    said = list(dict.fromkeys(said))
    speakers = {word for speaker, _ in said for word in speaker.split()}
    idle = _FILLER.union(terms(" ".join(speakers)))
    worth = {s: _worth(s.sentence, idle, speakers) - W[8] * (s.speaker in models) for s in said}
    kept: set[Said] = set()
    for best in sorted(said, key=lambda s: -worth[s]):
        size = len(best.speaker) + len(best.sentence) + 3
        if size <= room and (worth[best] > -math.inf or not kept):
            kept.add(best)
            room -= size
    return "\n".join(written(s for s in said if s in kept))


def _worth(text: str, idle: frozenset[int], speakers: set[str]) -> float:
    """How much a sentence is likely to matter later, for the room that it takes."""
    if not (content := set(terms(text)) - idle):
        return -math.inf
    cues = Cues(text)
    return (
        W[0] * math.log(len(content))
        - W[1] * math.log(len(text) + 20)
        + W[2] * bool(set(_NAME.findall(text)) - speakers)
        + W[3] * any(map(str.isdigit, text))
        + W[4] * cues.timed
        + W[5] * (cues.standing or not cues.words.isdisjoint(_DECISIONS))
        + W[6] * cues.personal
        - W[7] * (asks(text) and not cues.personal)
    )


W = [1, 0.8, 1, 1, 1.2, 0.8, 1, 1.5, 1.5]
