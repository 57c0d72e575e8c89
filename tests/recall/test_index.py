from dataclasses import replace
from datetime import timedelta
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_plugins import Policy
from memory_plugins._memory.embedding import EntryEmbedder
from memory_plugins._models.embedders import as_embedder
from memory_plugins._recall import arrays, ranking
from memory_plugins._recall.arrays import Postings
from memory_plugins._recall.index import Index
from memory_plugins._recall.query import prepare
from memory_plugins._recall.selecting import admitted
from memory_plugins._text import passages
from memory_plugins._types.entry import Embedded, Entry
from memory_plugins._types.filters import Selection
from memory_plugins._types.policy import HOUR
from memory_plugins._types.records import KINDS, MEMORY_TYPES
from memory_plugins.testing import HashEmbedder

NOW = 1000 * HOUR
QUERIES = ["boat", "When did Ana sell the red boat?", "my tea yesterday", "订单", "zebra"]
embed = HashEmbedder(32).embed
models = EntryEmbedder(as_embedder(HashEmbedder(32)), None)
seeded = settings(max_examples=60, derandomize=True, deadline=None, database=None)

ids = st.sampled_from("abcdefghijkl")
moments = st.integers(0, 20).map(lambda step: step * 50 * HOUR)
tags = st.sampled_from([(), ("x",), ("y",), ("x", "y")])
values = st.sampled_from([1, 1.0, True, -1, -2, "1", None, [1, "a"], {"n": [2]}])
metadata = st.none() | st.dictionaries(st.sampled_from("pq"), values)
sessions = st.sampled_from([None, "s1", "s2"])
phrases = ["I sold the red boat.", "Tea?", "Ana rows", "订单号", "ok", "Rain fell all day. " * 35]
entries = st.builds(
    Entry,
    id=ids,
    kind=st.sampled_from(["turn", *KINDS]),
    at=moments,
    content=st.lists(st.sampled_from(phrases), min_size=1, max_size=3).map(" ".join),
    session_id=sessions,
    role=st.sampled_from(["user", "assistant"]),
    name=st.sampled_from([None, "Ana", "Bo"]),
    memory_type=st.sampled_from(MEMORY_TYPES),
    importance=st.sampled_from([0.1, 0.3, 0.9]),
    tags=tags,
    metadata=metadata,
    pinned=st.booleans(),
    expires_at=st.none() | moments.map(lambda moment: 2 * moment),
    reinforced_at=st.none() | moments,
    strength=st.integers(0, 2),
)
steps = st.one_of(
    st.tuples(st.just("put"), st.lists(entries, max_size=5)),
    st.tuples(st.just("amend"), st.lists(entries, max_size=3)),
    st.tuples(st.just("forget"), st.lists(ids, max_size=3)),
)
filters = st.fixed_dictionaries(
    {},
    optional={
        "policy": st.just(Policy(lifetime={"episodic": timedelta(hours=500)})),
        "min_importance": st.sampled_from([0.1, 0.3, 0.8]),
        "kinds": st.lists(st.sampled_from(KINDS)).map(tuple),
        "memory_types": st.lists(st.sampled_from(MEMORY_TYPES), min_size=2).map(tuple),
        "tags": tags,
        "metadata": metadata,
        "session_id": sessions,
        "since": moments,
        "until": moments,
    },
)


def embedded(entry):
    entry = replace(entry, cuts=passages.split(entry.content), seq=ord(entry.id))
    return Embedded(entry, embed(passages.texts_to_embed(entry)))


def index_of(entries):
    index = Index()
    index.put(map(embedded, entries))
    return index


def answers(index):
    found = {}
    for text in QUERIES if index.entries else []:
        query = prepare(text, list, index.names, NOW, models)
        for match in ranking.Search(index, query, Selection(policy=Policy(), now=NOW)).best(20):
            key = text, match.entry.id, match.passage
            found |= {(*key, name): match.why.get(name, 0) for name in ranking.WEIGHTS}
    return found


@seeded
@given(st.lists(steps, min_size=3, max_size=12))
def test_an_index_kept_up_to_date_equals_one_built_from_scratch(steps):
    index, held = Index(), {}
    with patch.object(arrays, "_MERGE_AT", 40):
        for action, items in steps:
            if action == "forget":
                index.remove(items)
                held = {id: entry for id, entry in held.items() if id not in items}
                continue
            if action == "amend":
                items = [
                    replace(held[new.id], at=new.at, importance=new.importance, pinned=new.pinned)
                    for new in items
                    if new.id in held
                ]
            index.put(map(embedded, items))
            held |= {entry.id: entry for entry in items}
            assert len(index.order) == len(held)

    fresh = index_of(sorted(held.values(), key=lambda entry: entry.id))
    assert answers(index) == pytest.approx(answers(fresh), abs=1e-4)
    assert index.names == fresh.names
    for id, entry in held.items():
        assert np.array_equal(index.vectors(id), embedded(entry).vectors)


@seeded
@given(st.lists(entries, min_size=4, max_size=12), st.lists(filters, min_size=5, max_size=5))
def test_filtering_all_rows_at_once_agrees_with_filtering_one_by_one(entries, some_filters):
    index = index_of(entries)
    for chosen in some_filters:
        for fields in [chosen, *({key: value} for key, value in chosen.items())]:
            selection = Selection(**{"policy": Policy(), "now": NOW} | fields)
            assert admitted(index, selection).tolist() == list(map(selection.admits, index.entries))


def test_forgetting_gives_memory_back():
    turns = [Entry(id=chr(n), kind="turn", at=n, content=f"turn {n}") for n in range(1, 1000)]
    index = index_of(turns)
    full = index.nbytes
    index.remove([turn.id for turn in turns[10:]])
    assert index.nbytes < full / 10


def test_dropping_rows_from_many_postings_equals_never_adding_them():
    chance = np.random.default_rng(0)
    rows, kept = chance.integers(0, 500, (4000, 25)).tolist(), chance.random(4000) < 0.7
    dropped, fresh = Postings(), Postings()
    dropped.add(0, rows[:3900])
    dropped.add(3900, rows[3900:])  # These are too few to be merged with the rest.
    dropped.keep(kept)
    fresh.add(0, [row for row, is_kept in zip(rows, kept, strict=True) if is_kept])
    assert np.array_equal(dropped.keys, fresh.keys)
