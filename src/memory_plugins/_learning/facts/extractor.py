"""Lasting facts from a user's turns: one call to the LLM, and then checks in code."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

from memory_plugins._learning import lexicon
from memory_plugins._learning.duplicates import same_words
from memory_plugins._learning.facts.changes import Likeness, NewFact
from memory_plugins._learning.facts.checks import Evidence, Support
from memory_plugins._learning.facts.clauses import bearing_on
from memory_plugins._learning.facts.prompt import NOTE_BYTES, TURN_BYTES, fact_request
from memory_plugins._learning.facts.proposals import Proposal, read_proposals
from memory_plugins._learning.prompting import local_day, packed, size
from memory_plugins._learning.words import expanded, mentions_time
from memory_plugins._models.chat import Complete
from memory_plugins._text.endings import last_day
from memory_plugins._text.statements import is_core, is_request
from memory_plugins._vocabulary.entry import Entry, to_micros

_BATCH_TURNS = 10
_BATCH_BYTES = 4000
_OFFERED_BYTES = 700  # For each turn, up to three. It holds about twenty facts.
_KINDS = ("core", "request", "detail")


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
    kind: str
    valid_until: int | None
    replaces: tuple[str, ...]
    repeats: str | None


@dataclass(frozen=True)
class Extraction:
    """Facts, and what was wrong with the reply. Warnings hold none of the user's text."""

    facts: list[CheckedFact] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def batches(turns: Sequence[Entry]) -> list[list[Entry]]:
    """Cut a backlog of user turns into calls."""
    least = _BATCH_BYTES // _BATCH_TURNS
    return list(packed(turns, lambda turn: max(size(turn.content), least), _BATCH_BYTES))


def extract(
    llm: Complete,
    likeness: Likeness,
    turns: Sequence[Entry],
    exchange: Sequence[Entry],
    known: Sequence[Entry],
    instructions: str | None,
) -> Extraction:
    """Return the facts in a batch. It takes no call if the turns state nothing.

    Args:
        llm: The model.
        likeness: Finds the old facts that are worth a question.
        turns: One speaker's turns, in order.
        exchange: The same turns, with those before and between them.
        known: The facts that new ones may repeat or replace, the most relevant first.
        instructions: The user's own prompt. With one, a question can yield a fact as well.
    """
    facts: list[CheckedFact] = []
    warnings: list[str] = []
    room = _OFFERED_BYTES * min(len(turns), 3)
    offered = next(packed(known, lambda fact: min(size(fact.content), NOTE_BYTES) + 4, room), [])
    offered.sort(key=lambda fact: fact.order)
    evidence = Evidence(turns, exchange, offered, questions=bool(instructions))
    if not evidence.turns:
        return Extraction()
    if any(size(turn.content) > TURN_BYTES for turn in turns):
        warnings.append("A turn was too long, so only its start and end were read for facts.")

    def propose(shown: Sequence[Entry]) -> list[Proposal]:
        reply = llm(fact_request(evidence.turns, exchange, shown, instructions))
        return read_proposals(reply, len(turns) > 1, warnings)

    proposals = propose(offered)
    if any(_copies_what_changed(proposal, offered, evidence) for proposal in proposals):
        proposals = propose(offered := [])
    numbered = {str(number): fact.content for number, fact in enumerate(offered)}
    supported = []
    for proposal in proposals:
        support = evidence.check(proposal.text, proposal.quote)
        if support and (kind := _kind(proposal, support, evidence)):
            supported.append((proposal, support, kind))
        else:
            warnings.append("Dropped a fact that the user's words do not support.")

    live = {fact.id: fact.content for fact in known}
    unfiled: list[tuple[Entry, str, str]] = []
    for proposal, support, kind in sorted(supported, key=lambda item: item[1].turns[-1].order):
        text, turn = support.text, support.turns[-1]
        # What one message says cannot correct itself, but a later one in the batch can.
        live = {key: fact for said_in, key, fact in unfiled if said_in is not turn} | live
        unfiled = [item for item in unfiled if item[0] is turn]
        if any(same_words(text, fact) for _, _, fact in unfiled):
            continue
        if set(proposal.replaces) - numbered.keys():
            warnings.append("Ignored a replacement of a fact that was not offered.")
        repeats = next((key for key, fact in live.items() if same_words(fact, text)), None)
        until = _valid_until(proposal, support)
        new = NewFact(text, support.said, support.clauses, temporary=until is not None)
        named = [numbered[number] for number in proposal.replaces if number in numbered]
        older = dict.fromkeys(fact for key, fact in live.items() if not same_words(fact, text))
        retired = new.retired(llm, likeness, list(older), named, warnings)
        replaces = tuple(key for key, fact in live.items() if fact in retired)
        live = {key: fact for key, fact in live.items() if key not in replaces}
        if not repeats:
            unfiled.append((turn, f"#{len(facts)}", text))
        sources = tuple(source.id for source in support.turns)
        facts.append(CheckedFact(text, sources, kind, until, replaces, repeats))
    return Extraction(facts, list(dict.fromkeys(warnings)))


def _copies_what_changed(proposal: Proposal, offered: Sequence[Entry], evidence: Evidence) -> bool:
    """A small model may quote a correction, and then write out the old note that it corrects."""
    return bool(
        proposal.quote
        and any(same_words(proposal.text, fact.content) for fact in offered)
        and any(lexicon.CHANGE.search(expanded(turn.content)) for turn in evidence.turns)
        and not evidence.check(proposal.text, proposal.quote)
    )


def _kind(proposal: Proposal, support: Support, evidence: Evidence) -> str | None:
    """Return `None` for an instruction that the user only pasted, or meant for one reply."""
    kind, voice = proposal.kind, evidence.voice(support)
    asks = any(map(is_request, bearing_on(support.text, support.clauses)))
    if voice == "pasted":
        return None if kind == "request" or asks or is_request(proposal.text) else "detail"
    if kind not in _KINDS:
        kind = "request" if asks else "core" if is_core(proposal.text) else "detail"
    is_asked_for = kind == "request" or re.match(r"(?:The )?[Uu]ser asks", support.text)
    if is_asked_for and not asks and not evidence.questions and _is_a_one_off(support.said):
        return None
    is_an_event = not asks and lexicon.PAST_EVENT.match(expanded(support.text))
    return "detail" if kind == "request" and (voice != "own" or is_an_event) else kind


def _is_a_one_off(said: str) -> bool:
    """Small models take "Any tips for night shifts?" for a standing request."""
    text = expanded(said)
    is_a_question = text.endswith("?") and not lexicon.ASKING_FOR_A_MANNER.search(text)
    return bool(is_a_question or lexicon.ONE_TASK.match(text)) and not lexicon.LASTING.search(text)


def _valid_until(proposal: Proposal, support: Support) -> int | None:
    """Return the end of a fact's last day, in the user's time zone."""
    turn, said = support.turns[-1], expanded(support.said)
    today = local_day(turn)
    about_it = bearing_on(support.text, support.clauses)
    day = next(filter(None, (last_day(text, today) for text in about_it)), None)
    with suppress(ValueError):
        given = date.fromisoformat(proposal.until[:10])
        # A small model copies the turn's own date, which would end a lasting fact at once.
        ends_soon = day is None and lexicon.ENDS_SOON.search(said) and not is_core(support.text)
        if mentions_time(support.said) and (given > today or ends_soon):
            day = given
    if day is None:
        return None
    midnight = to_micros(datetime.combine(day, time(), UTC))
    return midnight + to_micros(timedelta(days=1, seconds=-(turn.utc_offset or 0)))
