"""Lasting facts from a user's turns: one call to the LLM, and then checks in code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memory_plugins._learning.duplicates import same_words
from memory_plugins._learning.facts.changes import at_stake, retired
from memory_plugins._learning.facts.checks import Evidence
from memory_plugins._learning.facts.prompt import TURN_BYTES, fact_request
from memory_plugins._learning.prompting import packed, size
from memory_plugins._learning.replies import json_object, storable
from memory_plugins._models.chat import Complete, Reply
from memory_plugins._vocabulary.entry import Entry
from memory_plugins._vocabulary.errors import LLMError

_FACT_CHARS = 600
_BATCH_TURNS = 10
_BATCH_BYTES = 4000


@dataclass(frozen=True)
class CheckedFact:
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

    facts: list[CheckedFact] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def batches(turns: Sequence[Entry]) -> list[list[Entry]]:
    """Cut a backlog of user turns into calls."""
    least = _BATCH_BYTES // _BATCH_TURNS
    return list(packed(turns, lambda turn: max(size(turn.content), least), _BATCH_BYTES))


class _Proposal(NamedTuple):
    text: str
    replaces: list[str]
    quote: str


def extract(
    llm: Complete,
    turns: Sequence[Entry],
    exchange: Sequence[Entry],
    known: Sequence[Entry],
    instructions: str | None,
) -> Extraction:
    """Return the facts in a batch. It takes one call, or none if the turns state nothing.

    Args:
        llm: The model.
        turns: The user's turns, in order.
        exchange: The same turns, with those before and between them.
        known: The related facts, which new ones may repeat or replace.
        instructions: The user's own prompt. With one, a question can yield a fact as well.
    """
    result = Extraction()
    evidence = Evidence(turns, exchange, known, questions=bool(instructions))
    if not evidence.turns:
        return result
    if any(size(turn.content) > TURN_BYTES for turn in turns):
        result.warnings.append(
            "A turn was too long, so only its start and end were read for facts."
        )
    offered = at_stake(known, evidence.said(evidence.turns))
    reply = llm(fact_request(evidence.turns, exchange, offered, instructions))
    ids = {str(number): fact.id for number, fact in enumerate(offered)}
    supported = []
    for proposal in _proposals(reply, len(turns) > 1, result.warnings):
        text, sources = evidence.check(proposal.text, proposal.quote)
        if sources:
            supported.append((sources, text, proposal.replaces))
        else:
            result.warnings.append("Dropped a fact that the user's words do not support.")

    live = {fact.id: fact.content for fact in offered}
    ends: list[Entry] = []
    for sources, text, numbers in sorted(supported, key=lambda item: item[0][-1].order):
        if any(same_words(text, fact.text) for fact in result.facts):
            continue
        if set(numbers) - ids.keys():
            result.warnings.append("Ignored a replacement of a fact that was not offered.")
        repeats = next((fact.id for fact in known if same_words(fact.content, text)), None)
        earlier = {
            f"#{index}": fact.text
            for index, fact in enumerate(result.facts)
            if ends[index].order < sources[-1].order and not fact.repeats
        }
        named = [ids[number] for number in numbers if number in ids]
        replaces = [] if repeats else retired(text, evidence.said(sources), live | earlier, named)
        live = {id: fact for id, fact in live.items() if id not in replaces}
        result.facts.append(
            CheckedFact(text, tuple(s.id for s in sources), tuple(replaces), repeats)
        )
        ends.append(sources[-1])
    return Extraction(result.facts, list(dict.fromkeys(result.warnings)))


def _proposals(reply: Reply, batch: bool, warnings: list[str]) -> list[_Proposal]:
    fields, whole = json_object(reply, "facts")
    items = fields["facts"]
    if not isinstance(items, list):
        raise LLMError('The LLM\'s "facts" was not a list. If this persists, use another model.')
    proposals = [proposal for item in items if (proposal := _proposal(item))]
    if not whole and (batch or not proposals):  # A failed batch is read again, turn by turn.
        raise LLMError("The LLM's reply was cut off. Allow it more output tokens.")
    if not proposals and items:
        raise LLMError('No item of the LLM\'s "facts" was a short "text". Try another model.')
    if not whole:
        warnings.append("The reply was cut off, so the extraction is partial.")
    elif len(proposals) < len(items):
        warnings.append("Some of the reply was malformed, so the extraction is partial.")
    return proposals


def _proposal(item: object) -> _Proposal | None:
    fields = item if isinstance(item, dict) else {"text": item}
    text, numbers = fields.get("text"), fields.get("replaces")
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _FACT_CHARS:
        return None
    numbers = numbers if isinstance(numbers, list) else [numbers]
    replaces = [str(number) for number in numbers if number is not None]
    return _Proposal(storable(text.strip()), replaces, str(fields.get("said") or "")[:_FACT_CHARS])
