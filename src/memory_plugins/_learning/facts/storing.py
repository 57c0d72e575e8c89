"""Learning facts from turns: what the extractor is shown, and what its answer changes."""

from bisect import bisect_left
from collections import ChainMap, Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np

from memory_plugins._learning.deriving import derived, shared_metadata, unchanged
from memory_plugins._learning.duplicates import fact_key, same_words
from memory_plugins._learning.facts import extractor
from memory_plugins._learning.facts.changes import YARDSTICKS
from memory_plugins._learning.facts.extractor import CheckedFact, Forgetting
from memory_plugins._memory import lineage
from memory_plugins._memory.backlog import is_learnable, role_of, thread_of
from memory_plugins._memory.core import Core
from memory_plugins._memory.echoes import telling_words
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._models.chat import Complete
from memory_plugins._text.wording import without_subject
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Change, Embedded, Entry, Vectors, digest

RETIRED = "a request to forget"
"""What supersedes a fact that the user asked to have forgotten. No record stands in its place."""

_TURNS_BEFORE = 2
_TURNS_SEARCHED = 30
_MOST_COMPARED = 200
_CLOCK_SLACK = 1_000_000


def learn(
    core: Core, user_id: str, llm: Complete, turns: Sequence[Entry], fixed: dict[str, Vectors]
) -> list[str]:
    """Store the turns' facts and, in the same write, the marks that say so. Return warnings.

    `fixed` keeps, from call to call, the vectors of the texts that are the same for every user.
    """
    with core.users.read(user_id, fresh=False) as memory:
        if not _still_unread(memory, turns):
            return []
        policy, now = memory.policy, core.hooks.now()
        exchange = _exchange(memory, turns, now)
        known = _by_relevance(memory, turns, exchange, now)
        vectors = {fact.content: memory.vectors(fact.id)[0] for fact in known}
    likeness = partial(_likeness, core, fixed, vectors)
    extraction = extractor.extract(llm, likeness, turns, exchange, known, policy.fact_instructions)
    facts = []
    for found in extraction.facts:
        grounds = [turn for turn in exchange if turn.id in found.sources]
        text = core.hooks.redacted_text(found.text)
        with core.users.read(user_id, fresh=False) as memory:
            id = core.id_from_text(memory, digest("fact", grounds[0].id, fact_key(text)))
        fact = derived(
            id,
            "fact",
            text,
            grounds,
            name=turns[0].name,
            grounds=found.sources,
            quotations=found.quotations,
            sources=tuple(e.id for e in (*exchange, *_borrowed_from(known, text, exchange))),
            importance=policy.core_importance if found.kind == "core" else policy.fact_importance,
            memory_type="procedural" if found.kind == "request" else "semantic",
            valid_until=found.valid_until,
            utc_offset=grounds[-1].utc_offset,
        )
        facts.append(fact)
    used = [old for old in known if any(old.id in fact.sources for fact in facts)]
    marks = [derived(digest("mark", t.id), "mark", "", [t], metadata=None, tags=()) for t in turns]

    def store(memory: WorkingSet) -> list[str]:
        if not (_still_unread(memory, turns) and unchanged(memory, [*exchange, *used])):
            return []
        revision = _Revision(memory, turns[0], memory.now)
        for found, item in zip(extraction.facts, embedded, strict=False):
            revision.take(found, item)
        for request in extraction.forgettings:
            revision.retire(request)
        for mark in embedded[len(facts) :]:
            revision.add(mark)
        memory.change(Change(list(revision.put.values())))
        return extraction.warnings

    with core.users.using():
        embedded = core.embed([*facts, *marks])
        return core.users.write(user_id, store)


def _likeness(
    core: Core, fixed: dict[str, Vectors], own: dict[str, Vectors], text: str, others: Sequence[str]
) -> dict[str, float]:
    """Nearly every fact starts with "User", so what that word adds to a vector is taken out."""
    if not fixed:
        texts = ["User", *YARDSTICKS]
        fixed.update(dict(zip(texts, core.embed_texts(texts), strict=True)))
    vectors = ChainMap(own, fixed)
    if missing := [each for each in (text, *others) if each not in vectors]:
        embedded = core.embed_texts(list(map(core.hooks.redacted_text, missing)))
        own.update(zip(missing, embedded, strict=True))
    rows = np.array([vectors[each] for each in (text, *others)])
    rows -= np.outer(rows @ fixed["User"], fixed["User"])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    return dict(zip(others, (rows[1:] @ rows[0]).tolist(), strict=True))


def _borrowed_from(known: Sequence[Entry], text: str, exchange: Sequence[Entry]) -> list[Entry]:
    """Return the known facts that gave a new one words which were not in the conversation."""
    unsaid = telling_words(text).difference(*(terms(turn.content) for turn in exchange))
    lenders = (
        next((f for f in known if word in terms(f.content)), None) for word in sorted(unsaid)
    )
    return list({fact.id: fact for fact in lenders if fact}.values())


def _still_unread(memory: WorkingSet, turns: Sequence[Entry]) -> bool:
    unread = memory.backlog.unread
    return unchanged(memory, turns) and all(t.id in unread.get(role_of(t), ()) for t in turns)


def _exchange(memory: WorkingSet, turns: Sequence[Entry], now: int) -> list[Entry]:
    """The turns, each with enough before it to make sense of "yes, that one"."""
    session = memory.timeline.sessions[turns[0].session_id]
    shown = {turn.id: turn for turn in turns}
    for turn in turns:
        index = bisect_left(session, turn.order, key=ORDER)
        before = (
            other
            for other in reversed(session[max(index - _TURNS_SEARCHED, 0) : index])
            if is_learnable(other)
            and thread_of(other) == thread_of(turn)
            and not other.expired(memory.policy, now)
        )
        shown |= {other.id: other for other in islice(before, _TURNS_BEFORE)}
    return sorted(shown.values(), key=ORDER)


def _live_facts(memory: WorkingSet, turn: Entry, now: int) -> list[Entry]:
    """Return the facts that a turn could repeat or change: those of its tags and its speaker."""
    facts = [
        fact
        for fact in memory.facts.values()
        if fact.recallable
        and set(fact.tags) == set(turn.tags)
        and not fact.expired(memory.policy, now)
        and (fact.valid_until is None or fact.valid_until > turn.at)
        and not (fact.item and "\n" in fact.content)  # One changed field must not retire the rest.
    ]
    names = {fact.id: _speaker(memory, fact) for fact in facts}
    # A name is not given with every turn, so with only one name about, all of it is one person's.
    if len({turn.name, *names.values()} - {None}) <= 1:
        return facts
    return [fact for fact in facts if names[fact.id] == turn.name]


def _speaker(memory: WorkingSet, fact: Entry) -> str | None:
    """Facts from a store of format 1 have no name of their own."""
    said_in = memory.entries.get(fact.grounds[0]) if fact.grounds else None
    return fact.name or (said_in.name if said_in else None)


def _by_relevance(
    memory: WorkingSet, turns: Sequence[Entry], exchange: Sequence[Entry], now: int
) -> list[Entry]:
    """Order the live facts by meaning, by shared words, and by the turns that they came from."""
    facts = _live_facts(memory, turns[0], now)
    said = np.concatenate([memory.vectors(turn.id) for turn in turns]).T
    heard = telling_words(" ".join(turn.content for turn in exchange))
    common = {fact.id: heard.intersection(terms(fact.content)) for fact in facts}
    uses = Counter(word for words in common.values() for word in words)
    at_hand = {id for turn in exchange for id in (turn.id, *turn.shown)}
    newest = max(facts, key=ORDER, default=None)

    def meaning(fact: Entry) -> float:
        said_in = [id for id in fact.grounds[-2:] if id in memory.entries]
        return max(float((memory.vectors(id) @ said).max()) for id in (fact.id, *said_in))

    # The three orders take turns, so that no number of near misses crowds out a name.
    close = sorted(facts, key=meaning, reverse=True)
    rarity = {id: min(uses[word] for word in words) for id, words in common.items() if words}
    named = sorted((f for f in close if f.id in rarity), key=lambda fact: rarity[fact.id])
    recent = [f for f in close if f is newest or not at_hand.isdisjoint((f.id, *f.grounds))]
    in_turn = filter(None, chain.from_iterable(zip_longest(close, named, recent)))
    return list({fact.id: fact for fact in in_turn}.values())[:_MOST_COMPARED]


class _Revision:
    """The facts of one extraction, worked into those that are stored."""

    def __init__(self, memory: WorkingSet, turn: Entry, now: int) -> None:
        self.put: dict[str, Embedded] = {}
        self._memory = memory
        self._live = {fact.id: fact for fact in _live_facts(memory, turn, now)}
        self._taken: dict[str, str] = {}

    def add(self, item: Embedded) -> Entry:
        entry = self._memory.stamped(item.entry)
        self.put[entry.id] = Embedded(entry, item.vectors)
        return entry

    def take(self, found: CheckedFact, item: Embedded) -> None:
        new, key = item.entry, fact_key(item.entry.content)
        turn = self._memory.entries[new.grounds[-1]]
        same = self._live.get(self._taken.get(found.repeats or "", found.repeats or "")) or next(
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
                quotations=tuple(dict.fromkeys(same.quotations + new.quotations)),
                valid_until=same.valid_until and max(same.valid_until, new.valid_until or 0),
            )
        elif id in self._memory.entries or id in self.put or self._is_unwanted(new, turn):
            return
        else:
            self._live[id] = self.add(item)
        for replaced in (self._taken.get(other, other) for other in found.replaces):
            if replaced != id and replaced in self._live and id in self._live:
                self._supersede(self._live[replaced], self._live[id], turn)

    def retire(self, request: Forgetting) -> None:
        """The request joins the fact's grounds, since it repeats the fact and must not show."""
        turn = self._memory.entries[request.turn]
        for id in (self._taken.get(key, key) for key in request.facts):
            fact = self._live.get(id)
            if fact and fact.at <= turn.at and not _changed_by_hand_since(fact, turn):
                self._change(
                    id,
                    superseded_by=RETIRED,
                    sources=tuple(dict.fromkeys((*fact.sources, turn.id))),
                    grounds=tuple(dict.fromkeys((*fact.grounds, turn.id))),
                )

    def _is_unwanted(self, fact: Entry, turn: Entry) -> bool:
        """Whether it would bring back what a person forgot, or edited away since the turn."""
        memory = self._memory
        # A turn that held a forgotten fact could yield it again in other words. So when it is
        # read again, it gives back only the very facts that were dropped.
        retired = (e.grounds for e in memory.facts.values() if e.superseded_by == RETIRED)
        guarded = not memory.backlog.guarded.union(*retired).isdisjoint(fact.grounds)
        if memory.is_forgotten(fact.id) or (guarded and fact.id not in memory.tombstones):
            return True
        for edited in (e for e in memory.facts.values() if _changed_by_hand_since(e, turn)):
            for copy in lineage.edit_copies(memory, edited):
                old = without_subject(copy.content, turn.content)
                removed = telling_words(old) - telling_words(edited.content)
                reworded = turn.id in edited.grounds and removed & telling_words(fact.content)
                if reworded or same_words(copy.content, fact.content):
                    return True
        return False

    def _supersede(self, old: Entry, new: Entry, turn: Entry) -> None:
        """The later word wins, in whichever order the two were learned."""
        if not _outranks(old, new, turn):
            self._change(new.id, pinned=new.pinned or old.pinned)
            self._change(old.id, superseded_by=new.id)
        elif not _changed_by_hand_since(new, turn):
            # It takes its place in the history, so that only one version can ever come back.
            facts = self._memory.facts | {id: item.entry for id, item in self.put.items()}
            while len(before := lineage.replaced_by(facts.values(), old.id)) == 1:
                if not _outranks(before[0], new, turn):
                    self._change(before[0].id, superseded_by=new.id)
                    break
                old = before[0]
            self._change(new.id, superseded_by=old.id)

    def _change(self, id: str, **fields: Any) -> None:
        item = self.put.get(id) or self._memory.with_vectors(self._memory.entries[id])
        entry = self._live[id] = replace(item.entry, **fields)
        self.put[id] = Embedded(entry, item.vectors)
        if not entry.recallable:
            del self._live[id]


def _outranks(old: Entry, new: Entry, turn: Entry) -> bool:
    return old.at > new.at or _changed_by_hand_since(old, turn)


def _changed_by_hand_since(fact: Entry, turn: Entry) -> bool:
    """A turn that arrives later can still have been said earlier, as in an import."""
    if fact.kind != "fact" or fact.edited_at is None:
        return False
    return turn.seq < fact.edited_at or turn.at < fact.edited_at - _CLOCK_SLACK
