"""The routes that fill the memory panel."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query

from memory_plugins import Hit, Policy, UserMemory
from memory_plugins._recall.stated import SURE
from memory_plugins._types.policy import Fraction
from memory_plugins._types.records import KINDS, Kind, MemoryType
from memory_plugins.web import _problems, _requests, _responses
from memory_plugins.web._callers import Memory, Served, SharedName

_CHART_DAYS = 90

router = APIRouter(tags=["Memory"])


@router.get("/server")
def read_server(site: Served) -> _responses.Server:
    """Say which agent and model are served, and how the policy fades each kind of record."""
    policy = site.store.policy
    return _responses.Server(
        agent_id=site.store.agent_id,
        model=site.llm.model if site.llm else None,
        inspect=site.is_operator,
        signed_in=site.user_id if site.has_sign_in else None,
        shared=list(site.shared),
        fading={
            "fact": _curve(policy, "semantic", policy.fact_importance),
            "summary": _curve(policy, "semantic", policy.summary_importance),
            "turn": _curve(policy, "episodic", policy.turn_importance),
        },
    )


def _curve(policy: Policy, memory_type: MemoryType, importance: float) -> list[float]:
    days = np.arange(_CHART_DAYS + 1, dtype=np.float64)
    alive = days < policy.lifetime.get(memory_type, timedelta.max) / timedelta(days=1)
    return list(map(float, importance * alive * policy.decay[memory_type].retained(24 * days)))


@router.get("/memory")
def read_memory(
    site: Served,
    memory: Memory,
    shared: SharedName = None,
    query: Annotated[
        str | None, Query(description="Only what holds this text, and then what relates to it.")
    ] = None,
    min_importance: Fraction = 0,
    days_ahead: Annotated[int, Query(ge=0, le=36_500, description="Weigh as of a later day.")] = 0,
    kind: Annotated[Kind | None, Query(description="Only records of this kind.")] = None,
    limit: Annotated[_requests.Limit, Query(description="Of each kind, and of sessions.")] = 50,
    offset: Annotated[_requests.Offset, Query(description="Of each kind, and of sessions.")] = 0,
) -> _responses.Overview:
    """List the newest records with their importance after decay. Looking reinforces nothing."""
    # Asked first: a caller who polls until nothing is pending must then hold the results.
    status = site.store.status(memory.user_id) if shared is None else None

    def browse(
        memory: UserMemory, kinds: list[Kind] | None, limit: int = limit, offset: int = offset
    ) -> tuple[list[_responses.Weighed], int]:
        page = memory.browse(
            query or None,
            limit=limit,
            offset=offset,
            ahead=timedelta(days=days_ahead),
            min_importance=min_importance,
            kinds=kinds,
        )
        return _weighed(memory, page.hits), sum(page.counts.values())

    counts = memory.browse(limit=1).counts
    own = {
        each: browse(memory, [each]) if counts[each] else ([], 0)
        for each in KINDS
        if kind in (None, each)
    }
    names = site.shared if shared is None else ()
    others = [browse(site.store.shared(name), [kind] if kind else None) for name in names]
    best = browse(memory, [kind] if kind else None, 1, 0)[0] if query else []
    return _responses.Overview(
        records=[item for items, _ in own.values() for item in items],
        counts=counts,
        matches={each: count for each, (_, count) in own.items()},
        shared=[item for items, _ in others for item in items],
        shared_matches=sum(count for _, count in others),
        best=best[0].record.id if best else None,
        sessions=memory.sessions()[offset : offset + limit],
        pending=status.pending if status else 0,
        failed=[
            failure.model_copy(update={"reason": _problems.explain_failure(failure._problem)})
            for failure in (status.failed if status else [])
        ],
    )


def _weighed(memory: UserMemory, hits: Sequence[Hit]) -> list[_responses.Weighed]:
    found = statements(memory, [hit.record.id for hit in hits])
    return [
        _responses.Weighed(
            record=hit.record,
            importance=hit.importance,
            why=hit.why or None,
            passage=None if hit.passage == hit.record.content else hit.passage,
            statements=found.get(hit.record.id, []),
        )
        for hit in hits
    ]


def statements(memory: UserMemory, ids: Sequence[str]) -> dict[str, list[_responses.Statement]]:
    """Return what the reader took from each of these that is a turn."""
    return {
        id: [
            _responses.Statement(text=text, kind=each.kind, sure=each.confidence >= SURE)
            for text, each in found
        ]
        for id, found in memory._statements(ids).items()
    }
