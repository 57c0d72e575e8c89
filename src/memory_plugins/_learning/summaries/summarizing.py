"""Making and storing summaries, overviews and analyses. No lock is held while an LLM writes."""

from collections.abc import Sequence

from memory_plugins._core.backlog import analysis_id, overview_id, thread_of
from memory_plugins._core.runtime import Runtime
from memory_plugins._learning.deriving import derived, shared_metadata, unchanged
from memory_plugins._learning.summaries import analyst, extractive, writer
from memory_plugins._models.chat import Complete
from memory_plugins._vocabulary.analysis import GeneratedSummary, to_metadata
from memory_plugins._vocabulary.entry import Change, Embedded, Entry, digest


def summarize(
    runtime: Runtime, user_id: str, llm: Complete | None, segments: Sequence[Sequence[Entry]]
) -> None:
    """Store one summary for each segment that is still uncovered, all in one write."""
    policy = runtime.policy
    entries = []
    for turns in segments:
        if llm:
            text = writer.write_summary(llm, turns, policy.summary_instructions)
        else:
            text = extractive.summarize(turns)
        id = digest("summary", [turn.id for turn in turns])
        text = runtime.hooks.redacted_text(text)
        entries.append(derived(id, "summary", text, turns, importance=policy.summary_importance))
    with runtime.using():
        embedded = runtime.embed(entries)
        with runtime.user(user_id) as held:
            put = [
                Embedded(held.stamped(entry, runtime.now()), vectors)
                for (entry, vectors), turns in zip(embedded, segments, strict=True)
                if unchanged(held, turns) and held.backlog.covered.isdisjoint(entry.sources)
            ]
            held.commit(Change(put))


def fold(runtime: Runtime, user_id: str, llm: Complete | None, new: Sequence[Entry]) -> None:
    """Bring a thread's overview up to date with summaries that it does not hold yet."""
    id = overview_id(thread_of(new[0]))
    with runtime.user(user_id, ask=False) as held:
        policy, earlier = held.policy, held.entries.get(id)
    previous = earlier.content if earlier else None
    if llm:
        text = writer.write_overview(llm, previous, new, policy.summary_instructions)
    else:
        text = extractive.fold(previous, new)
    seen = [earlier, *new] if earlier else new
    entry = derived(
        id,
        "summary",
        runtime.hooks.redacted_text(text),
        seen,
        sources=(*(earlier.sources if earlier else ()), *(summary.id for summary in new)),
        importance=earlier.importance if earlier else policy.summary_importance,
        pinned=bool(earlier and earlier.pinned),
        origin="overview",
    )
    with runtime.using():
        [(entry, vectors)] = runtime.embed([entry])
        with runtime.user(user_id) as held:
            if unchanged(held, seen) and not held.is_forgotten(id):
                held.commit(Change([Embedded(held.stamped(entry, runtime.now()), vectors)]))


def analyze(
    runtime: Runtime,
    user_id: str,
    llm: Complete,
    turns: Sequence[Entry],
    schema: type[GeneratedSummary],
) -> Embedded | None:
    """Store a session's analysis in place of any earlier one; `None` if its turns changed."""
    generated = analyst.analyze(llm, turns, schema)
    metadata = to_metadata(generated, shared_metadata(turns))
    id = analysis_id(turns[0].session_id)
    entry = runtime.redacted(derived(id, "analysis", generated.summary, turns, metadata=metadata))
    with runtime.using():
        [item] = runtime.embed([entry])
        with runtime.user(user_id) as held:
            if not unchanged(held, turns):
                return None
            held.commit(Change([item._replace(entry=held.stamped(item.entry, runtime.now()))]))
    return item
