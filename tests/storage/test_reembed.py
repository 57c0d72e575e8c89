import shutil
from itertools import count

import pytest
from chromadb.api.client import Client
from chromadb.api.models.Collection import Collection

from memory_plugins import EmbedderError, Policy, StorageError, Turn
from memory_plugins.testing import HashEmbedder, ScriptedLLM
from tests.support.cloud import client_with_quotas


def fill(store):
    store.set_policy(Policy(summarize_every=9))
    jane = store.user("jane")
    jane.add_turn("user", "Filler. " * 200 + "I keep bees.", session_id="s")
    jane.update(jane.remember("Lives in Leeds").id, "Lives in York")
    jane.forget(jane.add_turn("user", "Secret", id="secret").id)
    jane.end_session("s")
    return jane.records(include_superseded=True)


def assert_whole(store, records):
    jane = store.user("jane")
    assert jane.records(include_superseded=True) == records
    assert jane.recall("York")[0].record.content == "Lives in York"
    assert jane.add_turn("user", "Secret", id="secret") is None
    assert (store.users(), store.policy.summarize_every) == (["jane"], 9)
    assert len(store._core.repository.agent.catalog.database.names()) == 1
    jane.add_turn("user", "Still writable")


def test_reembed_keeps_everything_and_other_stores_fail_clearly(open_store):
    store, other = open_store(llm=ScriptedLLM()), open_store()
    records = fill(store)
    store.flush()
    calls = store.status().llm_calls
    store.reembed(HashEmbedder(64))
    assert store.flush().llm_calls == calls
    assert_whole(store, records)
    for call in (other.user("jane").recall, other.user("jane").remember, other.search):
        with pytest.raises(EmbedderError, match="hash-64"):
            call("bees")


def test_reembed_keeps_to_the_quotas(open_store):
    with client_with_quotas() as client:
        store = open_store(client)
        store.user("jane").add_turns([Turn(role="user", content=str(n)) for n in range(650)])
        records = fill(store)
        store.reembed(HashEmbedder(64))
        assert_whole(open_store(client, embedder=HashEmbedder(64)), records)


def test_a_failing_embedder_leaves_the_agent_as_it_was(store):
    records, broken = fill(store), HashEmbedder(64)
    broken.embed = lambda texts: HashEmbedder(64).embed(texts[:1])
    with pytest.raises(EmbedderError):
        store.reembed(broken)
    assert_whole(store, records)


def test_on_a_server_writes_are_refused_meanwhile_and_old_embedders_afterwards(connect):
    store, other = connect(), connect()
    records, embedder, refusals = fill(store), HashEmbedder(64), []

    def embed(texts):
        if len(texts) > 1:
            assert other.user("jane").recall("York")
            with pytest.raises(StorageError, match="another embedder") as raised:
                other.user("jane").add_turn("user", "Would be left behind")
            refusals.append(raised)
        return HashEmbedder(64).embed(texts)

    embedder.embed = embed
    store.reembed(embedder)
    assert refusals
    with pytest.raises(EmbedderError, match="hash-64"):
        other.user("jane").add_turn("user", "Old vectors")
    assert connect(embedder=embedder).user("jane").records(include_superseded=True) == records


def test_reembed_survives_a_kill_at_any_step(open_store, folder, monkeypatch):
    copies, numbers = [], count()

    def copying_first(step):
        def copy_and_step(*args, **kwargs):
            copies.append(shutil.copytree(folder, folder.with_name(f"killed-{next(numbers)}")))
            return step(*args, **kwargs)

        return copy_and_step

    with open_store() as store, monkeypatch.context() as patch:
        records = fill(store)
        steps = (Collection, "upsert"), (Collection, "modify"), (Client, "delete_collection")
        for owner, name in steps:
            patch.setattr(owner, name, copying_first(getattr(owner, name)))
        store.reembed(HashEmbedder(64))
    outcomes = []
    for copy in copies:
        try:
            store = open_store(copy)
        except EmbedderError:
            store = open_store(copy, embedder=HashEmbedder(64))
        assert_whole(store, records)
        outcomes.append(store._core.embedder.name)
        store.close()
    assert outcomes[-3:] == ["hash-64"] * 3
    assert set(outcomes[:-3]) == {"hash-256"}
