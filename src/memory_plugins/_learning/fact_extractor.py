"""Lasting facts from a user's turns: one call to the LLM, and then checks in code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from memory_plugins._entry import Entry
from memory_plugins._errors import LLMError
from memory_plugins._learning import fact_checks, lexicon
from memory_plugins._learning.duplicates import fact_key, same_words
from memory_plugins._learning.fact_prompt import fact_request
from memory_plugins._learning.prompting import packed, size
from memory_plugins._learning.replies import json_object, storable
from memory_plugins._learning.words import tokens
from memory_plugins._models.chat import Complete

_BATCH_TURNS = 10
_BATCH_BYTES = 4000


@dataclass(frozen=True)
class Found:
    """A fact that passed the checks.

    Attributes:
        sources: The ids of the turns that it rests on.
        replaces: Ids of known facts, or `#` and the index of an earlier fact of this extraction.
        repeats: The id of the known fact that it merely says again.
    """

    text: str
    sources: tuple[str, ...]
    replaces: tuple[str, ...] = ()
    repeats: str | None = None


@dataclass(frozen=True)
class Extraction:
    """Facts, and what was wrong with the reply. Warnings hold none of the user's text."""

    facts: list[Found] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def batches(turns: Sequence[Entry]) -> list[list[Entry]]:
    """Cut a backlog of user turns into calls."""
    least = _BATCH_BYTES // _BATCH_TURNS
    return list(packed(turns, lambda turn: max(size(turn.content), least), _BATCH_BYTES))


def extract(
    llm: Complete,
    turns: Sequence[Entry],
    exchange: Sequence[Entry],
    known: Sequence[Entry],
    instructions: str | None,
) -> Extraction:
    result = Extraction()
    turns = [turn for turn in turns if set(tokens(turn.content)) - lexicon.FILLER]
    if not turns:
        return result
    fields, whole = json_object(llm(fact_request(turns, exchange, known, instructions)), "facts")
    proposed = list(_proposals(fields["facts"]))
    if not whole:
        if not proposed:
            raise LLMError("The LLM's reply was cut off before any fact. Allow it more tokens.")
        result.warnings.append("The reply was cut off, so the extraction is partial.")
    offered = {str(number): fact for number, fact in enumerate(known)}
    for text, numbers in proposed:
        sources = fact_checks.sources(text, turns, exchange)
        if not sources:
            result.warnings.append("Dropped a fact that the user's words do not support.")
            continue
        if set(numbers) - offered.keys():
            result.warnings.append("Ignored a replacement of a fact that was not offered.")
        repeats = next((f.id for f in known if same_words(f.content, text)), None)
        replaces = tuple(
            offered[n].id
            for n in numbers
            if n in offered
            and not repeats
            and fact_checks.may_replace(offered[n].content, text, sources[0].content)
        )
        if all(fact_key(text) != fact_key(fact.text) for fact in result.facts):
            result.facts.append(Found(text, tuple(s.id for s in sources), replaces[:2], repeats))
    return result


def _proposals(items: object) -> Iterator[tuple[str, list[str]]]:
    if not isinstance(items, list):
        raise LLMError('The LLM\'s "facts" was not a list. If this persists, use another model.')
    for item in items:
        fields = item if isinstance(item, dict) else {"text": item}
        text, numbers = fields.get("text"), fields.get("replaces", [])
        if isinstance(text, str) and text.strip():
            numbers = numbers if isinstance(numbers, list) else [numbers]
            yield storable(text.strip()), [str(n) for n in numbers if n is not None]
