"""About how many LLM calls it takes to learn from a session, by playing it without an LLM.

Short sessions can share a batch of facts, and then take fewer.
"""

from collections.abc import Sequence

from memory_plugins._learning.facts.extractor import batches, parts
from memory_plugins._learning.summaries.writer import write_summary
from memory_plugins._models.chat import Reply, Request
from memory_plugins._types.entry import Entry
from memory_plugins._types.policy import Policy
from memory_plugins._types.records import Turn


def of_turns(turns: Sequence[Turn], policy: Policy) -> int:
    entries = [Entry(id="", kind="turn", at=0, role=t.role, content=t.content) for t in turns]
    analyses = bool(turns) and policy.analyze_sessions
    return of_summaries(entries, policy) + of_facts(entries, policy) + analyses


def of_summaries(turns: Sequence[Entry], policy: Policy) -> int:
    if policy.summarize_every is None or policy.summarizer == "extractive":
        return 0
    calls = 0

    def count(request: Request) -> Reply:
        nonlocal calls
        calls += 1
        return Reply("A summary.")

    starts = range(0, len(turns), policy.summarize_every)
    for start in starts:
        write_summary(count, turns[start : start + policy.summarize_every], None)
    overview = len(starts) > 4
    return calls + overview


def of_facts(turns: Sequence[Entry], policy: Policy) -> int:
    theirs = [turn for turn in turns if (turn.role or "").casefold() in policy.user_roles]
    instructed = bool(policy.fact_instructions)
    calls = (part for batch in batches(theirs) for part in parts(batch, instructed=instructed))
    return sum(1 for _ in calls) if policy.extract_facts else 0
