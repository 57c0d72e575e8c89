"""Operators' reads across all users. They go to Chroma, so as not to load every user."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from memory_plugins._core.runtime import Runtime
from memory_plugins._storage import codec, heads, items
from memory_plugins._storage.codec import Item
from memory_plugins._storage.connection import CLOUD_BATCH
from memory_plugins._storage.table import Table
from memory_plugins._vocabulary.analysis import ConversationSummary, to_summary
from memory_plugins._vocabulary.entry import Embedded, Vectors
from memory_plugins._vocabulary.filters import Filters, Selection, check_filters
from memory_plugins._vocabulary.limits import MAX_QUERY_CHARS, check_count, check_text
from memory_plugins._vocabulary.records import Hit

_QUERY_CHARS = 2000


class _Found(NamedTuple):
    key: str
    item: Embedded


class _Users:
    """Looks up each user once: their id, and what they have forgotten."""

    def __init__(self, table: Table) -> None:
        self.id = cache(partial(heads.user_id, table))
        self._tombstones = cache(partial(items.tombstones, table))

    def have(self, found: _Found) -> bool:
        """False for a forgotten entry whose rows a crash kept from being deleted."""
        entry, tombstones = found.item.entry, self._tombstones(found.key)
        return not (entry.buried_by(tombstones) or self.id(found.key) is None)


def search(runtime: Runtime, text: str, top_k: int, filters: Filters) -> list[Hit]:
    checked, top_k = check_filters(filters), check_count(top_k, "top_k")
    with runtime.using():
        policy = runtime.collection.read_header().policy
        selection = Selection(policy=policy, now=runtime.now(), **checked)
        if not selection.kinds:
            return []
        vector, table = _embed(runtime, text), runtime.collection.table
        users = _Users(table)

        def best(candidates: Iterable[Item]) -> list[_Found]:
            kept: list[_Found] = []
            for some in _batches(candidates):
                passing = [
                    f for f in some if f.item.entry.recallable and selection.admits(f.item.entry)
                ]
                kept = sorted([*kept, *passing], key=lambda f: -_similarities(f, vector).max())
                kept = list(islice(filter(users.have, kept), top_k))
            return kept

        where = {"kind": {"$in": list(selection.kinds)}}
        nearest = {codec.first_id(id) for id in table.nearest(vector, CLOUD_BATCH, where)}
        found = best(items.gather(table, table.fetch(list(nearest))))
        if len(found) < top_k:  # The filters, which Chroma cannot apply, turned too many away.
            found = best(items.scan(table, where))
        return [_hit(each, users.id(each.key) or "", vector, selection) for each in found]


def _hit(found: _Found, user_id: str, vector: Vectors, selection: Selection) -> Hit:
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


def analyses(
    runtime: Runtime, text: str | None, wanted: AnalysisFilter, top_k: int | None
) -> list[ConversationSummary]:
    top_k = None if top_k is None else check_count(top_k, "top_k")
    where: dict[str, Any] = {"kind": "analysis"}
    if wanted.user_id:
        where = {"$and": [where, {"user": codec.user_key(wanted.user_id)}]}
    with runtime.using():
        runtime.collection.read_header()
        vector = None if text is None else _embed(runtime, text)
        users = _Users(runtime.collection.table)

        def rank(found: _Found) -> tuple[float, ...]:
            if vector is not None:
                return (_similarities(found, vector).max(),)
            summary = to_summary(found.item, "")
            return summary.user_frustration or 0, summary.concerning_score or 0, found.item.entry.at

        stored = map(_found, items.scan(runtime.collection.table, where))
        passing = (found for found in stored if wanted.admits(to_summary(found.item, "")))
        chosen = islice(filter(users.have, sorted(passing, key=rank, reverse=True)), top_k)
        return [to_summary(found.item, users.id(found.key) or "") for found in chosen]


def _found(item: Item) -> _Found:
    return _Found(item[0].metadata["user"], codec.decode_entry(item))


def _batches(candidates: Iterable[Item]) -> Iterator[list[_Found]]:
    found = map(_found, candidates)
    while some := list(islice(found, 10 * CLOUD_BATCH)):
        yield some


def _similarities(found: _Found, vector: Vectors) -> Vectors:
    return found.item.vectors @ vector


def _embed(runtime: Runtime, text: str) -> Vectors:
    text = runtime.hooks.redacted_text(check_text(text, "query", MAX_QUERY_CHARS))
    vector: Vectors = runtime.embed_queries([text.strip()[:_QUERY_CHARS]])[0]
    return vector
