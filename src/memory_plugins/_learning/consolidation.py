"""Merging facts, or summaries, that say the same thing. It supersedes and never deletes."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from memory_plugins._learning import duplicates
from memory_plugins._learning.deriving import unchanged
from memory_plugins._learning.meter import OverCapError
from memory_plugins._memory.core import Core
from memory_plugins._memory.lineage import is_by_hand
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._models.chat import Complete
from memory_plugins._types.entry import Change, Entry, Vectors, digest

_BLOCK = 256
_QUESTIONS_PER_RECORD = 3


def consolidate(
    core: Core, user_id: str, llm: Complete | None, distinct: set[str], dry_run: bool
) -> int:
    """Return how many records were superseded.

    Args:
        core: The store.
        user_id: The user.
        llm: Confirms duplicates that are worded differently.
        distinct: The pairs that the LLM has told apart, so that it is not asked again.
        dry_run: Whether only to count.
    """
    with core.users.read(user_id) as memory:
        threshold = memory.policy.duplicate_threshold
        groups = [
            (g, np.array([_mean(memory, e) for e in g])) for g in _groups(memory, core.hooks.now())
        ]
    merged = 0
    for entries, vectors in groups:
        gone: set[str] = set()
        first: dict[str, Entry] = {}
        for entry, similar in _similar(entries, vectors, threshold):
            # The same words are a duplicate, however far apart an embedder puts their spellings.
            words = duplicates.wording(entry.content)
            if words not in first or first[words].id in gone:
                first[words] = entry
            if entry.edited_at is not None:  # Only a person undoes what a person did.
                continue
            keeper: Entry | None = first[words]
            if keeper is entry:
                others = [other for other in similar if other.id not in gone]
                keeper = _duplicate_of(entry, others, llm, distinct)
            if keeper and (
                dry_run or core.users.write(user_id, partial(_merge, keeper=keeper, other=entry))
            ):
                gone.add(entry.id)
        merged += len(gone)
    return merged


def _groups(memory: WorkingSet, now: int) -> list[list[Entry]]:
    """Group the records that no filter tells apart. Each group starts with the best to keep."""
    groups = defaultdict(list)
    for entry in memory.notes.values():
        exempt = entry.kept or entry.origin == "overview" or entry.expired(memory.policy, now)
        if entry.recallable and not exempt and entry.kind != "lesson":
            metadata = json.dumps(entry.metadata, sort_keys=True)
            ends = entry.expires_at, entry.valid_until
            labels = entry.kind, entry.memory_type, entry.name, frozenset(entry.tags), metadata
            groups[labels, ends].append(entry)
    return [
        sorted(
            group, key=lambda entry: (entry.pinned, is_by_hand(entry), entry.order), reverse=True
        )
        for group in groups.values()
        if len(group) > 1
    ]


def _mean(memory: WorkingSet, entry: Entry) -> Vectors:
    total = memory.vectors(entry.id).sum(axis=0)
    unit: Vectors = total / (np.linalg.norm(total) or 1)
    return unit


def _similar(
    entries: Sequence[Entry], vectors: Vectors, threshold: float
) -> Iterator[tuple[Entry, list[Entry]]]:
    """Yield each entry with those before it that are close, the closest first."""
    for start in range(0, len(entries), _BLOCK):
        cosines = vectors[start : start + _BLOCK] @ vectors[: start + _BLOCK].T
        for index, row in enumerate(cosines, start):
            close = np.flatnonzero(row[:index] >= threshold - 1e-5)
            yield entries[index], [entries[at] for at in close[np.argsort(-row[close])]]


def _duplicate_of(
    entry: Entry, similar: Sequence[Entry], llm: Complete | None, distinct: set[str]
) -> Entry | None:
    for other in similar[:_QUESTIONS_PER_RECORD]:
        may_ask = entry.learn and other.learn  # An import may have ruled out calls to the LLM.
        if llm and may_ask and (pair := digest(entry.content, other.content)) not in distinct:
            with suppress(OverCapError):  # The pair is asked about on another day.
                if duplicates.confirm(llm, entry.content, other.content):
                    return other
                distinct.add(pair)
    return None


def _merge(memory: WorkingSet, keeper: Entry, other: Entry) -> bool:
    if not unchanged(memory, [keeper, other]):
        return False
    keeper, other = memory.entries[keeper.id], memory.entries[other.id]
    if not (keeper.recallable and other.recallable) or other.edited_at is not None:
        return False
    keeper = replace(keeper, importance=max(keeper.importance, other.importance))
    if keeper.kind == "fact":  # A summary's sources are the turns that it alone covers.
        keeper = replace(
            keeper,
            sources=tuple(
                s for s in dict.fromkeys(other.sources + keeper.sources) if s != keeper.id
            ),
            grounds=tuple(dict.fromkeys(other.grounds + keeper.grounds)),
            quotations=tuple(dict.fromkeys(other.quotations + keeper.quotations)),
        )
    other = replace(other, superseded_by=keeper.id, merged=True)
    memory.change(Change([memory.with_vectors(keeper), memory.with_vectors(other)]))
    return True
