"""Carrying out a forgetting or an edit. A dry run works out the same change, and only lists it."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from memory_plugins._memory import trimming
from memory_plugins._memory.core import Core
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._types.entry import Change, Choice, Embedded, Entry
from memory_plugins._types.errors import again_after_a_move
from memory_plugins._types.records import Forgotten

Plan = Callable[[WorkingSet], Change]
"""Works out a change, in which a reworded entry still has its old vectors."""


@again_after_a_move
def carry_out(core: Core, user_id: str, plan: Plan, dry_run: bool) -> Forgotten:
    """Make the change as one commit. No user is locked while new content is embedded."""
    ready: dict[tuple[str, str], Embedded] = {}
    waiting: list[Entry] = []

    def step(memory: WorkingSet) -> Forgotten | None:
        change = plan(memory)
        reworded = {
            e.id: e for e, _ in change.put if memory.entries.get(e.id, e).content != e.content
        }
        waiting[:] = (e for e in reworded.values() if (e.id, e.content) not in ready)
        if waiting:
            return None
        new = {id: _with_text(e, ready[id, e.content]) for id, e in reworded.items()}
        put = [new.get(item.entry.id, item) for item in change.put]
        return apply(memory, replace(change, put=put), dry_run=False)

    if dry_run:
        with core.users.read(user_id) as memory:
            return apply(memory, plan(memory), dry_run=True)
    with core.users.using():
        while (done := core.users.write(user_id, step)) is None:
            embedded = zip(waiting, core.embed(waiting), strict=True)
            ready.update(((entry.id, entry.content), item) for entry, item in embedded)
    return done


def _with_text(entry: Entry, text: Embedded) -> Embedded:
    """Give an entry all that follows from its content, from one that has the same."""
    cuts, statements = text.entry.cuts, text.entry.statements
    return Embedded(replace(entry, cuts=cuts, statements=statements), text.vectors)


def apply(memory: WorkingSet, change: Change, dry_run: bool) -> Forgotten:
    going = sorted((memory.entries[tombstone.id] for tombstone in change.buried), key=ORDER)
    staying = sorted(
        (e for e, _ in change.put if e.id in memory.entries and e.is_record), key=ORDER
    )
    done = Forgotten(
        [memory.record(entry) for entry in going if entry.is_record],
        [new for e in staying if (new := memory.record(e)) != memory.record(memory.entries[e.id])],
        analyses=[str(entry.session_id) for entry in going if entry.kind == "analysis"],
    )
    if not dry_run:
        memory.change(change)
    return done


def amended(memory: WorkingSet, change: Change, entries: Iterable[Entry]) -> Change:
    """Add new states of stored entries to a change, and keep what it does to their links."""
    gone = {tombstone.id for tombstone in change.buried}
    put = {entry.id: entry for entry, _ in change.put}
    for new in (entry for entry in entries if entry.id not in gone):
        linked = put.get(new.id, new)
        links = ("sources", "grounds", "quotations", "superseded_by")
        new = replace(new, choices=_moved_choices(memory.entries[new.id], new))
        put[new.id] = replace(new, **{name: getattr(linked, name) for name in links})
        facts = [put.get(e.id, e) for e in memory.citing(new.id) if e.id not in gone]
        put |= {fact.id: fact for fact in trimming.requoted(facts, memory.entries[new.id], new)}
    return replace(change, put=list(map(memory.with_vectors, put.values())))


def _moved_choices(old: Entry, new: Entry) -> tuple[Choice, ...]:
    """A choice for the profile follows its sentence, and goes if the sentence does."""
    if new.content == old.content:
        return new.choices
    found = ((new.content.find(old.content[each.start : each.end]), each) for each in new.choices)
    return tuple(
        Choice(at, at + end - start, shown) for at, (start, end, shown) in found if at >= 0
    )
