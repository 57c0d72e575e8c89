"""The routes that fill the memory panel."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query

from memory_plugins._core import listing
from memory_plugins._entry import Entry, to_datetime, to_micros
from memory_plugins._filters import Selection
from memory_plugins._policy import Fraction
from memory_plugins._records import KINDS, Kind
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
    new: dict[Kind, Entry] = {
        "fact": Entry(
            id="", kind="fact", at=0, memory_type="semantic", importance=policy.fact_importance
        ),
        "summary": Entry(
            id="",
            kind="summary",
            at=0,
            memory_type="semantic",
            importance=policy.summary_importance,
        ),
        "turn": Entry(
            id="", kind="turn", at=0, memory_type="episodic", importance=policy.turn_importance
        ),
    }
    days = range(0, _CHART_DAYS * _DAY + 1, _DAY)
    return schemas.Server(
        agent_id=site.store.agent_id,
        model=site.llm.model if site.llm else None,
        inspect=site.access.inspect,
        fading={
            kind: [
                0 if entry.expired(policy, day) else entry.importance_at(policy, day)
                for day in days
            ]
            for kind, entry in new.items()
        },
    )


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
    runtime, worker = site.store._runtime, site.store._engine.worker
    # Asked first: a caller who polls until nothing is pending must then hold the results.
    pending, failed = worker.pending(user.user_id), worker.failures(user.user_id)
    whys = (
        None
        if query is None
        else {h.record.id: h.why for h in user.recall(query, top_k=3 * limit) if h.score > 0.15}
    )
    with runtime.user(user.user_id) as held:
        policy, now = held.policy, runtime.now()
        entries = listing.select(held, Selection(policy=policy, now=now), None, False)
        then = Selection(policy=policy, now=now + days_ahead * _DAY, min_importance=min_importance)
        ranked = (
            entries[::-1]
            if whys is None
            else [held.entries[id] for id in whys if id in held.entries]
        )
        records = [
            schemas.Weighed(
                record=held.record(entry),
                importance=entry.importance_at(policy, then.now),
                why=whys[entry.id] if whys else None,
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
