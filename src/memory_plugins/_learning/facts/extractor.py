"""Lasting facts from a user's turns: the LLM states them, and code checks their evidence."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from memory_plugins._learning.duplicates import same_words
from memory_plugins._learning.facts.changes import Likeness, ended
from memory_plugins._learning.facts.checks import Evidence, Support
from memory_plugins._learning.facts.prompt import NOTE_BYTES, fact_request
from memory_plugins._learning.facts.proposals import Proposal, read_proposals
from memory_plugins._learning.facts.questions import SUPPORTS
from memory_plugins._learning.prompting import local_day, packed, size
from memory_plugins._memory.backlog import BATCH_BYTES, batch_weight
from memory_plugins._models.chat import Complete
from memory_plugins._text.endings import last_day
from memory_plugins._text.passages import sentence_spans
from memory_plugins._text.pasted import own_words
from memory_plugins._types.entry import Entry, Quotation, to_micros

_LEAD_IN_CHARS = 100
_OFFERED_BYTES = 700  # For each turn, up to three. It holds about twenty facts.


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
    quotations: tuple[Quotation, ...]
    kind: str
    valid_until: int | None
    replaces: tuple[str, ...]
    repeats: str | None


class Forgetting(NamedTuple):
    """The id of a turn that asks to forget facts, and those facts, given as in `replaces`."""

    turn: str
    facts: tuple[str, ...]


@dataclass(frozen=True)
class Extraction:
    """Facts, and what was wrong with the reply. Warnings hold none of the user's text."""

    facts: list[CheckedFact] = field(default_factory=list)
    forgettings: list[Forgetting] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def batches(turns: Sequence[Entry]) -> list[list[Entry]]:
    """Cut a backlog of user turns into batches. Each takes one call, unless it is one long turn."""
    return list(packed(turns, batch_weight, BATCH_BYTES))


def parts(turns: Sequence[Entry], *, instructed: bool) -> Iterator[list[Entry]]:
    """Yield what each call reads of a batch. A long turn comes as several copies, a part in each.

    Text that is only quoted or pasted can yield no fact by default, so it costs no call.
    """
    turn = turns[0]
    readable = [each.content if instructed else own_words(each.content) for each in turns]
    if size(turn.content) <= BATCH_BYTES:
        if any(map(str.isalnum, "".join(readable))):
            yield list(turns)
        return
    spans = sentence_spans(turn.content)
    for run in packed(spans, lambda span: size(turn.content[slice(*span)]) + 1, BATCH_BYTES):
        start, end = run[0][0], run[-1][1]
        if any(map(str.isalnum, readable[0][start:end])):
            # The words just before a part may say whom it is about.
            yield [replace(turn, content=turn.content[max(start - _LEAD_IN_CHARS, 0) : end])]


def extract(
    llm: Complete,
    likeness: Likeness,
    turns: Sequence[Entry],
    exchange: Sequence[Entry],
    known: Sequence[Entry],
    instructions: str | None,
) -> Extraction:
    """Return the facts in a batch.

    Args:
        llm: The model.
        likeness: Finds the old facts that are worth a question.
        turns: One speaker's turns, in order.
        exchange: The same turns, with those before and between them.
        known: The facts that new ones may repeat or replace, the most relevant first.
        instructions: The application's own prompt.
    """
    found, warnings = Extraction(), list[str]()
    room = _OFFERED_BYTES * min(len(turns), 3)
    offered = next(packed(known, lambda fact: min(size(fact.content), NOTE_BYTES) + 4, room), [])
    offered.sort(key=lambda fact: fact.order)
    evidence = Evidence(turns, exchange, offered, instructed=bool(instructions))

    def propose(part: Sequence[Entry], shown: Sequence[Entry]) -> list[Proposal]:
        reply = llm(fact_request(part, exchange, shown, instructions))
        return read_proposals(reply, len(turns) > 1, warnings)

    numbered = {str(number): fact.content for number, fact in enumerate(offered)}
    supported = []
    for part in parts(turns, instructed=bool(instructions)):
        proposals = propose(part, offered)
        # A small model may quote a correction, and then write out the old note that it corrects.
        if offered and any(
            p.quote and p.kind != "forget" and evidence.is_a_copy(p) for p in proposals
        ):
            proposals += [p._replace(replaces=[]) for p in propose(part, [])]
        for proposal in proposals:
            support = evidence.check(proposal, proposals)
            if not support or (
                support.doubtful and not SUPPORTS.ask(llm, support.text, support.said)
            ):
                warnings.append("Dropped a fact that the user's words do not support.")
                continue
            if set(proposal.replaces) - numbered.keys():
                warnings.append("Ignored a replacement of a fact that was not offered.")
            named = [numbered[number] for number in proposal.replaces if number in numbered]
            supported.append((support, named, _valid_until(proposal, support)))

    live = {fact.id: fact.content for fact in known}
    unfiled: list[tuple[Entry, str, str]] = []
    for support, named, until in sorted(supported, key=lambda item: item[0].turns[-1].order):
        text, turn = support.text, support.turns[-1]
        # What one message says cannot correct itself, but a later one in the batch can.
        live = {key: fact for said_in, key, fact in unfiled if said_in is not turn} | live
        unfiled = [item for item in unfiled if item[0] is turn]
        same = [key for key, fact in live.items() if same_words(fact, text)]
        if support.kind == "forget":
            named, same = named + [live[key] for key in same], []
        elif any(same_words(text, fact) for _, _, fact in unfiled):
            continue
        older = list(dict.fromkeys(fact for key, fact in live.items() if key not in same))
        if (same or until) and support.kind != "forget":
            # A repeat, or something that will pass, gives no cause to look for what it ends.
            older = [fact for fact in older if fact in named]
        over = ended(llm, likeness, support, older, named, warnings)
        keys = tuple(key for key, fact in live.items() if fact in over)
        live = {key: fact for key, fact in live.items() if key not in keys}
        if support.kind == "forget":
            found.forgettings.append(Forgetting(turn.id, keys))
            continue
        if not same:
            unfiled.append((turn, f"#{len(found.facts)}", text))
        sources, repeats = tuple(source.id for source in support.turns), next(iter(same), None)
        found.facts.append(
            CheckedFact(text, sources, support.quotations, support.kind, until, keys, repeats)
        )
    return replace(found, warnings=list(dict.fromkeys(warnings)))


def _valid_until(proposal: Proposal, support: Support) -> int | None:
    """Return the end of the last day that the LLM gave a fact, in the user's time zone."""
    turn = support.turns[-1]
    today = local_day(turn)
    day = last_day(support.text.lower(), today)
    with suppress(ValueError):
        # A small model copies the turn's own date, which would end a lasting fact at once.
        if (given := date.fromisoformat(proposal.until[:10])) != today:
            day = given
    if day is None:
        return None
    midnight = to_micros(datetime.combine(day, time(), UTC))
    return midnight + to_micros(timedelta(days=1, seconds=-(turn.utc_offset or 0)))
