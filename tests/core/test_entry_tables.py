"""The tables that are updated in place always equal those that are built from the same entries."""

import random

import pytest

from memory_plugins._memory.backlog import overview_id, thread_of
from memory_plugins._memory.entries import EntryTables
from memory_plugins._memory.lineage import tombstone
from memory_plugins._types.entry import NO_VECTORS, Embedded, Entry


def random_entry(dice, tables):
    session, number = dice.choice("ab"), dice.randrange(9)
    kind = dice.choice(["turn", "summary", "summary", "overview", "mark", "fact"])
    fields = {"id": f"{session}-{kind}-{number}", "kind": kind, "session_id": session, "at": number}
    source = "summary" if kind == "overview" else "turn"
    sources = tuple(f"{session}-{source}-{n}" for n in dice.sample(range(9), 3))
    if kind == "turn":
        fields |= {"role": "user", "shown": sources, "removed": dice.choice([(), (), ((1, "x"),)])}
        fields |= {"superseded_by": dice.choice([None, None, sources[0]])}
    else:
        fields |= {"sources": sources, "origin": "learned"}
    if kind == "overview":
        fields |= {"id": overview_id(thread_of(Entry(**fields))), "kind": "summary", "origin": kind}
    return None if is_forgotten(tables, fields["id"]) else Entry(**fields)


def is_forgotten(tables, id):
    return id in tables.tombstones and tables.tombstones[id].reason != "dropped"


def state(tables):
    backlog = tables.backlog
    names = ["summaries", "covered", "uncovered", "unfolded", "unread"]
    links = {
        (relation, id): set(tables.links.to(relation, id))
        for relation in ("source", "successor", "shown", "expired source")
        for id in (*tables.entries, *tables.tombstones)
    }
    return [getattr(backlog, name) for name in names], links, tables.nbytes


@pytest.mark.parametrize("seed", range(5))
def test_updating_gives_what_rebuilding_does(seed):
    dice, tables = random.Random(seed), EntryTables([], [], [])
    for _ in range(250):
        if tables.entries and dice.random() < 0.3:
            entry = dice.choice(list(tables.entries.values()))
            tables.bury([tombstone(entry, dice.choice(["dropped"] * 8 + ["forgotten", "expired"]))])
        elif entry := random_entry(dice, tables):
            tables.put([Embedded(entry, NO_VECTORS)])
        rebuilt = EntryTables(tables.entries.values(), [], list(tables.tombstones.values()))
        assert state(tables) == state(rebuilt)
