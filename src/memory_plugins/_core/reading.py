"""Recall and context: the steps around the index's search."""

from collections.abc import Sequence

from memory_plugins._core.runtime import Runtime
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._filters import Filters, Selection, check_filters
from memory_plugins._limits import MAX_QUERY_CHARS, check_count, check_list, check_text
from memory_plugins._recall import context as composing
from memory_plugins._recall import query as queries
from memory_plugins._recall.index import Match
from memory_plugins._recall.rerank import rerank
from memory_plugins._records import Context, Hit

_RERANKED = 30


def recall(
    runtime: Runtime, user_id: str, text: str, top_k: int, history: Sequence[str], filters: Filters
) -> list[Hit]:
    checked, top_k = check_filters(filters), check_count(top_k, "top_k")
    text, history = _redacted(runtime, text, history)
    reranker = runtime.hooks.reranker
    with runtime.using():
        query = _query(runtime, user_id, text, history)
        with runtime.user(user_id) as held:
            selection = Selection(policy=held.policy, now=runtime.now(), **checked)
            matches = held.index.search(query, selection, max(top_k, _RERANKED * bool(reranker)))
    if reranker:
        matches = rerank(reranker, text, matches)[:top_k]
    return _hits(runtime, held, matches)


def context(
    runtime: Runtime,
    user_id: str,
    text: str,
    max_tokens: int,
    top_k: int | None,
    history: Sequence[str],
    filters: Filters,
) -> Context:
    checked, max_tokens = check_filters(filters), check_count(max_tokens, "max_tokens")
    top_k = None if top_k is None else check_count(top_k, "top_k")
    text, history = _redacted(runtime, text, history)
    with runtime.using():
        query = _query(runtime, user_id, text, history)
        with runtime.user(user_id) as held:
            selection = Selection(policy=held.policy, now=runtime.now(), **checked)
            matches = composing.gather(held.index, query, selection, max_tokens)
    written, shown = composing.compose(matches, max_tokens=max_tokens, top_k=top_k, history=history)
    return Context(text=written, hits=_hits(runtime, held, shown))


def _redacted(runtime: Runtime, text: str, history: Sequence[str]) -> tuple[str, list[str]]:
    redact = runtime.hooks.redacted_text
    before = [message for message in check_list(history, "history") if str(message).strip()]
    return redact(check_text(text, "query", MAX_QUERY_CHARS)), [
        redact(check_text(message, "A message in history", MAX_QUERY_CHARS)) for message in before
    ]


def _query(runtime: Runtime, user_id: str, text: str, history: Sequence[str]) -> queries.Query:
    if not history and queries.is_follow_up(text):
        with runtime.user(user_id) as held:
            history = [turn.content for turn in held.timeline.turns[-3:] if turn.content != text]
    return queries.prepare(text, history, runtime.embed_queries)


def _hits(runtime: Runtime, held: WorkingSet, matches: Sequence[Match]) -> list[Hit]:
    runtime.note_recalled(held.user_id, [match.entry.id for match in matches])
    return [
        Hit(
            record=held.record(match.entry),
            score=match.score,
            importance=match.importance,
            why=match.why,
            passage=match.passage,
        )
        for match in matches
    ]
