"""Recall and context: the steps around the search."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from memory_plugins._core.core import Core
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._recall.context import compose, gather
from memory_plugins._recall.query import Query, is_follow_up, prepare
from memory_plugins._recall.ranking import Match, Search
from memory_plugins._recall.rerank import rerank
from memory_plugins._recall.selecting import latest_turns
from memory_plugins._vocabulary.entry import to_micros
from memory_plugins._vocabulary.filters import Filters, Selection, check_filters
from memory_plugins._vocabulary.limits import MAX_QUERY_CHARS, check_count, check_list, check_text
from memory_plugins._vocabulary.records import Context, Hit

_RERANKED = 30
_LOOK_BACK = 200


def recall(
    core: Core, user_id: str, text: str, top_k: int, history: Sequence[str], filters: Filters
) -> list[Hit]:
    checked, top_k = check_filters(filters), check_count(top_k, "top_k")
    text, history = _redacted(core, text, history)
    reranker = core.hooks.reranker
    count = max(top_k, _RERANKED) if reranker else top_k
    with core.users.using():
        query = _query(core, user_id, text, history, checked)
        with core.users.read(user_id) as held:
            selection = Selection(policy=held.policy, now=held.now, **checked)
            matches = Search(held.index, query, selection).best(count) if held.index.entries else []
    if reranker:
        matches = rerank(reranker, text, matches)[:top_k]
    return _hits(core, held, matches)


def context(
    core: Core,
    user_id: str,
    text: str,
    max_tokens: int,
    top_k: int | None,
    history: Sequence[str],
    filters: Filters,
) -> Context:
    checked, max_tokens = check_filters(filters), check_count(max_tokens, "max_tokens")
    top_k = None if top_k is None else check_count(top_k, "top_k")
    text, history = _redacted(core, text, history)
    with core.users.using():
        query = _query(core, user_id, text, history, checked)
        with core.users.read(user_id) as held:
            selection = Selection(policy=held.policy, now=held.now, **checked)
            standing, others = gather(held.index, query, selection, max_tokens, history)
    if reranker := core.hooks.reranker:
        others[:_RERANKED] = rerank(reranker, text, others[:_RERANKED])
    written, shown = compose(
        standing, others, query, max_tokens=max_tokens, top_k=top_k, history=history
    )
    return Context(text=written, hits=_hits(core, held, shown))


def _redacted(core: Core, text: str, history: Sequence[str]) -> tuple[str, list[str]]:
    redact = core.hooks.redacted_text
    before = [message for message in check_list(history, "history") if str(message).strip()]
    return redact(check_text(text, "query", MAX_QUERY_CHARS)), [
        redact(check_text(message, "A message in history", MAX_QUERY_CHARS)) for message in before
    ]


def _query(
    core: Core, user_id: str, text: str, history: Sequence[str], filters: Mapping[str, Any]
) -> Query:
    """Embedding can be slow, so the user is locked only to see who speaks and what came before."""
    before = [message for message in history[-3:] if message != text]
    looks_back = not before and is_follow_up(text)
    now = core.hooks.now()
    with core.users.read(user_id, fresh=looks_back) as held:
        names = frozenset(held.index.names)
        if looks_back:
            scope = {
                key: filters[key] for key in ("session_id", "tags", "metadata") if key in filters
            }
            since = now - to_micros(held.policy.idle_after)
            selection = Selection(policy=held.policy, now=now, since=since, **scope)
            latest = map(
                held.index.entries.__getitem__, latest_turns(held.index, since, _LOOK_BACK)
            )
            said = (turn.content for turn in latest if selection.admits(turn))
            before = [message for message in islice(said, 3) if message != text][::-1]
    return prepare(text, before, names, now, core.embed_queries)


def _hits(core: Core, held: WorkingSet, matches: Sequence[Match]) -> list[Hit]:
    core.users.note_recalled(held.user_id, [match.entry.id for match in matches])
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
