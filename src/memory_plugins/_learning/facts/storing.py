"""Learning facts from turns: what the extractor is shown, and what its answer changes."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import islice
from typing import Any

import numpy as np

from memory_plugins._core.backlog import is_learnable, role_of, thread_of
from memory_plugins._core.core import Core
from memory_plugins._core.timeline import ORDER
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._learning.deriving import derived, shared_metadata, unchanged
from memory_plugins._learning.duplicates import fact_key
from memory_plugins._learning.facts import extractor
from memory_plugins._learning.facts.extractor import CheckedFact
from memory_plugins._models.chat import Complete
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Change, Embedded, Entry, digest

_TURNS_BEFORE = 2
_TURNS_SEARCHED = 30
_KNOWN_FACTS = 6


def learn(core: Core, user_id: str, llm: Complete, turns: Sequence[Entry]) -> list[str]:
    """Store the turns' facts and, in the same write, the marks that say so. Return warnings."""
    with core.users.read(user_id, fresh=False) as held:
        if not _still_unread(held, turns):
            return []
        policy, now = held.policy, core.hooks.now()
        exchange = _exchange(held, turns, now)
        known = _related(held, turns, now)
    extraction = extractor.extract(llm, turns, exchange, known, policy.fact_instructions)
    facts = []
    for found in extraction.facts:
        grounds = [turn for turn in exchange if turn.id in found.sources]
        text = core.hooks.redacted_text(found.text)
        fact = derived(digest("fact", grounds[0].id, fact_key(text)), "fact", text, grounds)
        seen = tuple(entry.id for entry in (*exchange, *_borrowed_from(known, text, exchange)))
        facts.append(
            replace(fact, grounds=fact.sources, sources=seen, importance=policy.fact_importance)
        )
    used = [old for old in known if any(old.id in fact.sources for fact in facts)]
    marks = [derived(digest("mark", t.id), "mark", "", [t], metadata=None, tags=()) for t in turns]

    def store(held: WorkingSet) -> list[str]:
        if not (_still_unread(held, turns) and unchanged(held, [*exchange, *used])):
            return []
        revision = _Revision(held, turns[0], held.now)
        for found, item in zip(extraction.facts, embedded, strict=False):
            revision.take(found, item)
        for mark in embedded[len(facts) :]:
            revision.add(mark)
        held.change(Change(list(revision.put.values())))
        return extraction.warnings

    with core.users.using():
        embedded = core.embed([*facts, *marks])
        return core.users.write(user_id, store)


def _borrowed_from(known: Sequence[Entry], text: str, exchange: Sequence[Entry]) -> list[Entry]:
    """Return the known facts that gave a new one words which were not in the conversation."""
    unsaid = set(terms(text)).difference(terms("user"), *(terms(t.content) for t in exchange))
    return [fact for fact in known if not unsaid.isdisjoint(terms(fact.content))]


def _still_unread(held: WorkingSet, turns: Sequence[Entry]) -> bool:
    unread = held.backlog.unread
    return unchanged(held, turns) and all(t.id in unread.get(role_of(t), ()) for t in turns)


def _exchange(held: WorkingSet, turns: Sequence[Entry], now: int) -> list[Entry]:
    """The turns, each with enough before it to make sense of "yes, that one"."""
    session = held.timeline.sessions[turns[0].session_id]
    shown = {turn.id: turn for turn in turns}
    for turn in turns:
        index = bisect_left(session, turn.order, key=ORDER)
        before = (
            other
            for other in reversed(session[max(index - _TURNS_SEARCHED, 0) : index])
            if is_learnable(other)
            and thread_of(other) == thread_of(turn)
            and not other.expired(held.policy, now)
        )
        shown |= {other.id: other for other in islice(before, _TURNS_BEFORE)}
    return sorted(shown.values(), key=ORDER)


def _live_facts(held: WorkingSet, like: Entry, now: int) -> list[Entry]:
    facts = (entry for entry in held.notes.values() if entry.kind == "fact" and entry.recallable)
    return [f for f in facts if set(f.tags) == set(like.tags) and not f.expired(held.policy, now)]


def _related(held: WorkingSet, turns: Sequence[Entry], now: int) -> list[Entry]:
    said = np.concatenate([held.vectors(turn.id) for turn in turns]).T
    facts = _live_facts(held, turns[0], now)
    nearest = nlargest(_KNOWN_FACTS, facts, key=lambda fact: (held.vectors(fact.id) @ said).max())
    return sorted(nearest, key=ORDER)


class _Revision:
    """The facts of one extraction, worked into those that are stored."""

    def __init__(self, held: WorkingSet, turn: Entry, now: int) -> None:
        self.put: dict[str, Embedded] = {}
        self._held = held
        self._live = {fact.id: fact for fact in _live_facts(held, turn, now)}
        self._taken: dict[str, str] = {}

    def add(self, item: Embedded) -> Entry:
        entry = self._held.stamped(item.entry)
        self.put[entry.id] = Embedded(entry, item.vectors)
        return entry

    def take(self, found: CheckedFact, item: Embedded) -> None:
        new, key = item.entry, fact_key(item.entry.content)
        same = self._live.get(found.repeats or "") or next(
            (fact for fact in self._live.values() if fact_key(fact.content) == key), None
        )
        reference = f"#{len(self._taken)}"
        self._taken[reference] = id = same.id if same else new.id
        if same:
            given = same.origin == "given"
            self._change(
                id,
                at=max(same.at, new.at),
                metadata=same.metadata if given else shared_metadata([same, new]) or None,
                sources=tuple(s for s in dict.fromkeys(same.sources + new.sources) if s != id),
                grounds=tuple(dict.fromkeys(same.grounds + new.grounds)),
            )
        elif id in self._held.entries or id in self.put or self._is_unwanted(new):
            return
        else:
            self._live[id] = self.add(item)
        for replaced in (self._taken.get(other, other) for other in found.replaces):
            if replaced != id and replaced in self._live and id in self._live:
                self._supersede(self._live[replaced], self._live[id])

    def _is_unwanted(self, fact: Entry) -> bool:
        """A turn that held a forgotten fact could yield it again in other words. So when it is
        read again, it gives back only the very facts that were dropped.
        """
        held = self._held
        guarded = not held.backlog.guarded.isdisjoint(fact.grounds)
        return held.is_forgotten(fact.id) or (guarded and fact.id not in held.tombstones)

    def _supersede(self, old: Entry, new: Entry) -> None:
        """The later statement wins, in whichever order the two were learned."""
        if old.at > new.at or (old.edited_at or 0) > max(
            self._held.entries[id].seq for id in new.grounds if id in self._held.entries
        ):
            old, new = new, old
        self._change(new.id, pinned=new.pinned or old.pinned)
        self._change(old.id, superseded_by=new.id)
        del self._live[old.id]

    def _change(self, id: str, **fields: Any) -> None:
        entry = self._live[id] = replace(self._live[id], **fields)
        vectors = self.put[id].vectors if id in self.put else self._held.vectors(id)
        self.put[id] = Embedded(entry, vectors)
