"""Working new facts into the stored ones, as additions, repeats and replacements."""

from dataclasses import replace
from typing import Any

from memory_plugins._learning.deriving import shared_metadata
from memory_plugins._learning.duplicates import fact_key, same_words
from memory_plugins._learning.facts.extractor import CheckedFact, Forgetting
from memory_plugins._memory import lineage
from memory_plugins._memory.echoes import telling_words
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text.wording import without_subject
from memory_plugins._types.entry import Embedded, Entry

RETIRED = "a request to forget"
"""What supersedes a fact that the user asked to have forgotten. No record stands in its place."""

_CLOCK_SLACK = 1_000_000  # Two clocks may differ by a second.


def live_facts(memory: WorkingSet, turn: Entry, now: int) -> list[Entry]:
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
    """Return who said a fact. Format 1 kept the name only with the turn."""
    said_in = memory.entries.get(fact.grounds[0]) if fact.grounds else None
    return fact.name or (said_in.name if said_in else None)


class Revision:
    """The changes that one extraction makes to the stored facts.

    Attributes:
        put: The new and the changed entries, by id. The caller stores them.
    """

    def __init__(self, memory: WorkingSet, turn: Entry, now: int) -> None:
        self.put: dict[str, Embedded] = {}
        self._memory = memory
        self._live = {fact.id: fact for fact in live_facts(memory, turn, now)}
        # The extraction calls its own facts #0, #1 and so on. These are their ids.
        self._stored_as: dict[str, str] = {}

    def add(self, item: Embedded) -> Entry:
        entry = self._memory.stamped(item.entry)
        self.put[entry.id] = Embedded(entry, item.vectors)
        return entry

    def take(self, found: CheckedFact, item: Embedded) -> None:
        """Add a fact, or join it to the one that it repeats, and supersede what it replaces."""
        new, key = item.entry, fact_key(item.entry.content)
        turn = self._memory.entries[new.grounds[-1]]
        same = self._live.get(
            self._stored_as.get(found.repeats or "", found.repeats or "")
        ) or next((fact for fact in self._live.values() if fact_key(fact.content) == key), None)
        reference = f"#{len(self._stored_as)}"
        self._stored_as[reference] = id = same.id if same else new.id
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
        for replaced in (self._stored_as.get(other, other) for other in found.replaces):
            if replaced != id and replaced in self._live and id in self._live:
                self._supersede(self._live[replaced], self._live[id], turn)

    def retire(self, request: Forgetting) -> None:
        """Retire the facts that the user asked to have forgotten.

        The request repeats the fact, so it is added to the fact's grounds and is hidden with them.
        """
        turn = self._memory.entries[request.turn]
        for id in (self._stored_as.get(key, key) for key in request.facts):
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
        """Let the fact that was said later supersede the other, whichever was learned first."""
        if not _outranks(old, new, turn):
            self._change(new.id, pinned=new.pinned or old.pinned)
            self._change(old.id, superseded_by=new.id)
        elif not _changed_by_hand_since(new, turn):
            # The new fact is the earlier one. It is put in its place in the line of versions, so
            # that forgetting the live fact brings back only one of them.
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
    """Whether a person changed the fact after the turn arrived or, for an import, was said."""
    if fact.kind != "fact" or fact.edited_at is None:
        return False
    return turn.seq < fact.edited_at or turn.at < fact.edited_at - _CLOCK_SLACK
