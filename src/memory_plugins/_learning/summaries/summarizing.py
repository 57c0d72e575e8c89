"""Making and storing summaries, overviews and analyses. No lock is held while an LLM writes."""

from collections.abc import Sequence

from memory_plugins._learning.deriving import derived, shared_metadata, unchanged
from memory_plugins._learning.summaries import analyst, extractive, writer
from memory_plugins._memory.backlog import analysis_id, overview_id, thread_of
from memory_plugins._memory.core import Core
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._models.chat import Complete
from memory_plugins._types.analysis import GeneratedSummary, to_metadata
from memory_plugins._types.entry import Change, Embedded, Entry, digest


def summarize(
    core: Core, user_id: str, llm: Complete | None, segments: Sequence[Sequence[Entry]]
) -> None:
    """Store one summary for each segment that is still uncovered, all in one write."""
    policy = core.settings.policy
    entries = []
    for turns in segments:
        if llm:
            text = writer.write_summary(llm, turns, policy.summary_instructions)
        else:
            text = extractive.summarize(turns)
        id = digest("summary", [turn.id for turn in turns])
        text = core.hooks.redacted_text(text)
        entries.append(derived(id, "summary", text, turns, importance=policy.summary_importance))

    def store(memory: WorkingSet) -> None:
        put = [
            Embedded(memory.stamped(entry), vectors)
            for (entry, vectors), turns in zip(embedded, segments, strict=True)
            if unchanged(memory, turns) and memory.backlog.covered.isdisjoint(entry.sources)
        ]
        memory.change(Change(put))

    with core.users.using():
        embedded = core.embed(entries)
        core.users.write(user_id, store)


def fold(core: Core, user_id: str, llm: Complete | None, new: Sequence[Entry]) -> None:
    """Bring a thread's overview up to date with summaries that it does not hold yet."""
    id = overview_id(thread_of(new[0]))
    with core.users.read(user_id, fresh=False) as memory:
        policy, earlier = memory.policy, memory.entries.get(id)
    previous = earlier.content if earlier else None
    if llm:
        text = writer.write_overview(llm, previous, new, policy.summary_instructions)
    else:
        text = extractive.fold(previous, new)
    seen = [earlier, *new] if earlier else new
    entry = derived(
        id,
        "summary",
        core.hooks.redacted_text(text),
        seen,
        sources=(*(earlier.sources if earlier else ()), *(summary.id for summary in new)),
        importance=earlier.importance if earlier else policy.summary_importance,
        pinned=bool(earlier and earlier.pinned),
        origin="overview",
    )
    _store(core, user_id, entry, seen, unless_forgotten=True)


def analyze(
    core: Core,
    user_id: str,
    llm: Complete,
    turns: Sequence[Entry],
    schema: type[GeneratedSummary],
) -> Embedded | None:
    """Store a session's analysis in place of any earlier one; `None` if its turns changed."""
    generated, problem = analyst.analyze(llm, turns, schema)
    metadata = to_metadata(generated, shared_metadata(turns))
    if problem:
        metadata["problem"] = problem
    id = analysis_id(turns[0].session_id)
    entry = core.hooks.redacted(
        derived(id, "analysis", generated.summary, turns, metadata=metadata)
    )
    return _store(core, user_id, entry, turns, unless_forgotten=False)


def _store(
    core: Core, user_id: str, entry: Entry, seen: Sequence[Entry], *, unless_forgotten: bool
) -> Embedded | None:
    def store(memory: WorkingSet) -> Embedded | None:
        if not unchanged(memory, seen) or (unless_forgotten and memory.is_forgotten(entry.id)):
            return None
        memory.change(Change([item._replace(entry=memory.stamped(item.entry))]))
        return item

    with core.users.using():
        [item] = core.embed([entry])
        return core.users.write(user_id, store)
