"""Operators' reads across all users."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import islice

import numpy as np

from memory_plugins._memory.core import Core
from memory_plugins._storage.across_users import AcrossUsers, Owned
from memory_plugins._types.analysis import ConversationSummary, to_summary
from memory_plugins._types.entry import Vectors
from memory_plugins._types.errors import again_after_a_move
from memory_plugins._types.filters import Filters, Selection, check_filters
from memory_plugins._types.limits import MAX_QUERY_CHARS, check_count, check_text
from memory_plugins._types.records import Hit

_QUERY_CHARS = 2000
_AT_ONCE = 3000


@again_after_a_move
def search(
    core: Core, text: str, top_k: int, filters: Filters, *, zone: tzinfo | None = None
) -> list[Hit]:
    """A search spans users, so a day in a filter is one in the store's zone, or else in UTC."""
    checked, top_k = check_filters(filters, lambda: zone or UTC), check_count(top_k, "top_k")
    with core.users.using():
        selection = Selection(policy=core.read_policy(), now=core.hooks.now(), **checked)
        if not selection.kinds:
            return []
        vector = _embed(core, text)
        return core.repository.agent.use(
            lambda it: _search(AcrossUsers(it), vector, top_k, selection)
        )


def _search(users: AcrossUsers, vector: Vectors, top_k: int, selection: Selection) -> list[Hit]:
    def best(candidates: Iterator[Owned]) -> list[Owned]:
        kept: list[Owned] = []
        while some := list(islice(candidates, _AT_ONCE)):
            passing = [
                f for f in some if f.item.entry.recallable and selection.admits(f.item.entry)
            ]
            kept = sorted([*kept, *passing], key=lambda f: -_similarities(f, vector).max())
            kept = list(islice(filter(users.owner, kept), top_k))
        return kept

    found = best(users.nearest(vector, selection.kinds))
    if len(found) < top_k:  # The filters, which Chroma cannot apply, turned too many away.
        found = best(users.scan(selection.kinds))
    return [_hit(each, users.owner(each) or "", vector, selection) for each in found]


def _hit(found: Owned, user_id: str, vector: Vectors, selection: Selection) -> Hit:
    entry, similarities = found.item.entry, _similarities(found, vector)
    score = float(np.clip(similarities.max(), 0, 1))
    return Hit(
        record=entry.to_record(user_id, selection.policy),
        score=score,
        importance=entry.importance_at(selection.policy, selection.now),
        why={"meaning": score},
        passage=entry.passages()[int(similarities.argmax())],
    )


@dataclass(frozen=True)
class AnalysisFilter:
    user_id: str | None
    min_frustration: int | None
    min_concern: int | None
    topic: str | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                (check_count if name.startswith("min_") else check_text)(value, name)

    def admits(self, summary: ConversationSummary) -> bool:
        return (
            (summary.user_frustration or 0) >= (self.min_frustration or 0)
            and (summary.concerning_score or 0) >= (self.min_concern or 0)
            and (self.topic or "").casefold() in (summary.topic or "").casefold()
        )


@again_after_a_move
def analyses(
    core: Core, text: str | None, wanted: AnalysisFilter, top_k: int | None
) -> list[ConversationSummary]:
    top_k = None if top_k is None else check_count(top_k, "top_k")

    def rank(found: Owned) -> tuple[float, ...]:
        if vector is not None:
            return (_similarities(found, vector).max(),)
        summary = to_summary(found.item, "")
        return summary.user_frustration or 0, summary.concerning_score or 0, found.item.entry.at

    def listed(users: AcrossUsers) -> list[ConversationSummary]:
        stored = users.scan(["analysis"], wanted.user_id)
        passing = (found for found in stored if wanted.admits(to_summary(found.item, "")))
        chosen = islice(filter(users.owner, sorted(passing, key=rank, reverse=True)), top_k)
        return [to_summary(found.item, users.owner(found) or "") for found in chosen]

    with core.users.using():
        core.read_policy()  # It also notices a change of embedder.
        vector = None if text is None else _embed(core, text)
        return core.repository.agent.use(lambda collection: listed(AcrossUsers(collection)))


def _similarities(found: Owned, vector: Vectors) -> Vectors:
    return found.item.vectors @ vector


def _embed(core: Core, text: str) -> Vectors:
    text = core.hooks.redacted_text(check_text(text, "query", MAX_QUERY_CHARS))
    vector: Vectors = core.embed_queries([text.strip()[:_QUERY_CHARS]])[0]
    return vector
