"""The routes that fill the memory panel."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query

from memory_plugins._core import listing
from memory_plugins._core.core import Core
from memory_plugins._recall.query import prepare
from memory_plugins._recall.ranking import Search
from memory_plugins._vocabulary.entry import Entry, to_datetime, to_micros
from memory_plugins._vocabulary.filters import Selection
from memory_plugins._vocabulary.limits import check_text
from memory_plugins._vocabulary.policy import Fraction, Policy
from memory_plugins._vocabulary.records import KINDS, MemoryType
from memory_plugins._web import schemas
from memory_plugins._web.callers import Served, User

_DAY = to_micros(timedelta(days=1))
_CHART_DAYS = 90
_OPENING_CHARS = 60

router = APIRouter(tags=["Memory"])


@router.get("/server")
def read_server(site: Served) -> schemas.Server:
    """Say which agent and model are served, and how the policy fades each kind of record."""
    policy = site.store.policy
    return schemas.Server(
        agent_id=site.store.agent_id,
        model=site.llm.model if site.llm else None,
        inspect=site.access.inspect,
        fading={
            "fact": _curve(policy, "semantic", policy.fact_importance),
            "summary": _curve(policy, "semantic", policy.summary_importance),
            "turn": _curve(policy, "episodic", policy.turn_importance),
        },
    )


def _curve(policy: Policy, memory_type: MemoryType, importance: float) -> list[float]:
    new = Entry(id="", kind="turn", at=0, memory_type=memory_type, importance=importance)
    days = range(0, _CHART_DAYS * _DAY + 1, _DAY)
    return [0 if new.expired(policy, day) else new.importance_at(policy, day) for day in days]


@router.get("/memory")
def read_memory(
    site: Served,
    user: User,
    query: Annotated[
        str | None, Query(description="Only what relates to this, best first.")
    ] = None,
    min_importance: Fraction = 0,
    days_ahead: Annotated[int, Query(ge=0, le=36_500, description="Weigh as of a later day.")] = 0,
    limit: Annotated[
        int, Query(ge=1, le=1_000_000, description="Of each kind, and of sessions.")
    ] = 50,
) -> schemas.Overview:
    """List the newest records with their importance after decay. Looking reinforces nothing."""
    core, worker = site.store._core, site.store._engine.worker
    # Asked first: a caller who polls until nothing is pending must then hold the results.
    pending, failed = worker.pending(user.user_id), worker.failures(user.user_id)
    whys = _related(core, user.user_id, query, min_importance, limit) if query else {}
    with core.users.read(user.user_id) as held:
        policy, now = held.policy, core.hooks.now()
        entries = listing.select(held, Selection(policy=policy, now=now), None, False)
        then = Selection(policy=policy, now=now + days_ahead * _DAY, min_importance=min_importance)
        ranked = _found(entries, query, whys) if query else entries[::-1]
        records = [
            schemas.Weighed(
                record=held.record(entry),
                importance=entry.importance_at(policy, then.now),
                why=whys.get(entry.id),
            )
            for kind in KINDS
            for entry in islice((e for e in ranked if e.kind == kind and then.admits(e)), limit)
        ]
    counts = Counter(entry.kind for entry in entries)
    return schemas.Overview(
        records=records,
        counts={kind: counts[kind] for kind in KINDS},
        sessions=_sessions(entries, limit),
        pending=pending,
        failed=failed,
    )


def _related(
    core: Core, user_id: str, text: str, least: float, limit: int
) -> dict[str, dict[str, float]]:
    """Return each match's `why` by its id, best first. `recall` would reinforce them."""
    query = prepare(
        check_text(text, "query"), [], frozenset(), core.hooks.now(), core.embed_queries
    )
    with core.users.read(user_id) as held:
        if not held.index.entries:
            return {}
        selection = Selection(policy=held.policy, now=core.hooks.now(), min_importance=least)
        matches = Search(held.index, query, selection).best(len(KINDS) * limit)
    return {match.entry.id: match.why for match in matches if match.related}


def _found(entries: Sequence[Entry], text: str, related: Iterable[str]) -> list[Entry]:
    """Add what holds the text: ranking knows whole words, and the box searches as one types."""
    by_id, part = {entry.id: entry for entry in entries}, text.casefold()
    holding = (entry.id for entry in reversed(entries) if part in entry.content.casefold())
    return [by_id[id] for id in dict.fromkeys([*related, *holding]) if id in by_id]


def _sessions(entries: Sequence[Entry], limit: int) -> list[schemas.Session]:
    sessions: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.kind == "turn" and entry.session_id:
            sessions.setdefault(entry.session_id, []).append(entry)
    newest = sorted(sessions.items(), key=lambda item: item[1][-1].order, reverse=True)
    return [
        schemas.Session(
            session_id=session_id,
            at=to_datetime(turns[-1].at),
            turns=len(turns),
            opening=turns[0].content[:_OPENING_CHARS],
        )
        for session_id, turns in newest[:limit]
    ]
