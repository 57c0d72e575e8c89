"""The summariser that needs no LLM: it keeps the sentences that say the most."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from memory_plugins._models.reader import WordReader
from memory_plugins._text import roles
from memory_plugins._text.dates import says_when
from memory_plugins._text.passages import asks, sentences
from memory_plugins._text.quoting import Quote, label, quoted, read_summary, written
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Entry

_SHORT_SEGMENT_TURNS, _SHORT_SEGMENT_CHARS = 5, 600
_MOST_CHARS = 2750
_OVERVIEW_CHARS = 1000
_LONG_WORD = 8  # Long words are the rare ones, and the terms of a trade.
_PLEASANTRY_CHARS = 30
_MODEL_DISCOUNT = 3  # A model's replies are long, and it can write them again.
_NAME = re.compile(r"(?<=[\w,;] )[\"“]?([A-ZÀ-ÞА-Я][^\W\d]+)")


def summarize(turns: Sequence[Entry]) -> str:
    """Return about a third of the turns' text, in order, with who said it."""
    said = [sentence for turn in turns for sentence in quoted(turn, turn.content)]
    models = {label(turn) for turn in turns if (turn.role or "").casefold() in roles.ASSISTANT}
    chars = sum(len(turn.content) for turn in turns)
    # A short segment has as much room as a third of a full one, since it has less to spare.
    least = min(_SHORT_SEGMENT_TURNS * chars // len(turns), _SHORT_SEGMENT_CHARS)
    told = {
        sentence: each.confidence
        for turn in turns
        for each in turn.statements or ()
        for sentence in sentences(turn.content[each.start : each.end])
    }
    return _best_sentences(said, models, told, min(max(chars // 3, least), _MOST_CHARS))


def fold(previous: str | None, summaries: Sequence[Entry]) -> str:
    """Return an overview of an earlier overview and the summaries since."""
    said = read_summary("\n".join([previous or "", *(summary.content for summary in summaries)]))
    models = {speaker for speaker, _ in said if speaker.casefold() in roles.ASSISTANT}
    return _best_sentences(said, models, {}, _OVERVIEW_CHARS)


def _best_sentences(
    said: Sequence[Quote], models: Collection[str], told: Mapping[str, float], room: int
) -> str:
    """Return the sentences that are worth most, in their order and in about `room` characters.

    `told` has the reader's confidence in the sentences that tell something of their writer.
    """
    said = list(dict.fromkeys(said))
    speakers = {word for speaker, _ in said for word in speaker.split()}
    idle = frozenset(terms(" ".join(speakers)))
    worth = {
        s: _worth(s.sentence, idle, speakers, told.get(s.sentence, 0))
        - _MODEL_DISCOUNT * (s.speaker in models)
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


def _worth(text: str, idle: frozenset[int], speakers: set[str], told: float) -> float:
    """How much a sentence is likely to matter later, for the room that it takes."""
    content = set(terms(text)) - idle
    may_be_idle = not told and len(text) < _PLEASANTRY_CHARS
    if not content or (may_be_idle and WordReader().question(text)[0]["pleasantry"] > 0.5):
        return -math.inf
    return (
        1.1 * math.log(len(content))
        - 0.6 * math.log(len(text) + 20)
        + 1.4 * bool(set(_NAME.findall(text)) - speakers)
        + 1.3 * any(map(str.isdigit, text))
        + 0.5 * min(sum(len(word) >= _LONG_WORD for word in re.findall(r"\w+", text)), 3)
        + 1.0 * says_when(text)
        + 1.8 * told
        - 0.8 * (asks(text) and not told)
    )
