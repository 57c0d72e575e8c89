"""Listing and searching for a person who is looking through a memory. It reinforces nothing."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

from memory_plugins._memory import listing
from memory_plugins._memory.core import Core
from memory_plugins._memory.recalling import View
from memory_plugins._recall.query import prepare
from memory_plugins._recall.ranking import SHORTLIST, Match, Search
from memory_plugins._types.entry import Entry, to_datetime, to_micros
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.filters import Filters, Selection, check_filters
from memory_plugins._types.limits import MAX_QUERY_CHARS, check_count, check_text
from memory_plugins._types.records import KINDS, Hit, Page, Session

_OPENING_CHARS = 60
_FURTHEST = timedelta(days=365_000)


def browse(
    view: View, query: str | None, limit: int, offset: int, ahead: timedelta, filters: Filters
) -> Page:
    core, user_id = view.core, view.owner
    checked = check_filters(filters, view.find_zone)
    limit = check_count(limit, "limit")
    offset = 0 if offset == 0 else check_count(offset, "An offset other than 0")
    if not isinstance(ahead, timedelta) or not timedelta(0) <= ahead <= _FURTHEST:
        raise InvalidInputError(f"ahead must be a timedelta of 0 to 1,000 years, not {ahead!r}.")
    related = {} if query is None else _related(core, user_id, query, checked)
    with core.users.read(user_id) as memory:
        then = Selection(policy=memory.policy, now=memory.now + to_micros(ahead), **checked)
        entries = listing.select(memory, then, None, False)[::-1]
        if query is not None:
            entries = _found(entries, query, related)
        hits = [
            Hit(
                record=memory.record(entry),
                importance=entry.importance_at(then.policy, then.now),
                score=match.score if (match := related.get(entry.id)) else 0,
                why=match.why if match else {},
                passage=match.passage if match else entry.content,
            )
            for entry in entries[offset : offset + limit]
        ]
    counts = Counter(entry.kind for entry in entries)
    return Page(hits=hits, counts={kind: counts[kind] for kind in KINDS})


def _related(core: Core, user_id: str, text: str, checked: Mapping[str, Any]) -> dict[str, Match]:
    text = core.hooks.redacted_text(check_text(text, "query", MAX_QUERY_CHARS))
    query = prepare(text, list, frozenset(), core.hooks.now(), core)
    with core.users.read(user_id) as memory:
        if not memory.index.entries:
            return {}
        search, count = Search(memory.index, query, memory.selection(**checked)), SHORTLIST
        # Ranking every record would be slow, so it looks deeper only while many are related.
        while len(related := [m for m in search.best(count) if m.related]) > count / 2:
            count *= 4
        return {match.entry.id: match for match in related}


def _found(entries: Sequence[Entry], query: str, related: Iterable[str]) -> list[Entry]:
    """Put first what holds the very words, then what holds them in part, then what is related.

    Within each group the best match leads. A search box asks while the last word is still being
    typed, so "#50" finds "#504" as well.
    """
    wanted = _plain(query)
    whole = re.compile(rf"(?<!\w){re.escape(wanted)}(?!\w)")
    texts = ((entry, _plain(entry.content)) for entry in entries)
    holding = [(entry, not whole.search(text)) for entry, text in texts if wanted in text]
    places = {id: place for place, id in enumerate(related)}
    holding.sort(key=lambda pair: (pair[1], places.get(pair[0].id, len(places))))
    found = {entry.id: entry for entry, _ in holding}
    by_id = {entry.id: entry for entry in entries}
    return list((found | {id: by_id[id] for id in related if id in by_id}).values())


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def sessions(core: Core, user_id: str) -> list[Session]:
    with core.users.read(user_id) as memory:
        policy, now = memory.policy, memory.now
        live = (
            [turn for turn in turns if turn.recallable and not turn.expired(policy, now)]
            for turns in memory.timeline.sessions.values()
        )
        newest = sorted(filter(None, live), key=lambda turns: turns[-1].order, reverse=True)
    return [
        Session(
            session_id=turns[0].session_id or "",
            at=to_datetime(turns[-1].at),
            turns=len(turns),
            opening=turns[0].content[:_OPENING_CHARS],
        )
        for turns in newest
    ]
