"""format_1/ was written by the first release. It must never be regenerated."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import chromadb
import pytest

from benchmarks.chroma_server import ChromaServer
from memory_plugins import StorageError, compact
from memory_plugins.testing import HashEmbedder, ScriptedLLM

FIXTURE = Path(__file__).parent / "format_1"


@pytest.fixture
def open_old(open_store, folder, clock):
    shutil.copytree(FIXTURE / "store", folder)
    clock.now = datetime(2026, 1, 7, 9, 2, tzinfo=UTC)
    return lambda **options: open_store(agent_id="guide", embedder=HashEmbedder(16), **options)


def check_whole(store):
    records = [r for id in store.users() for r in store.user(id).records(include_superseded=True)]
    lines = (FIXTURE / "records.jsonl").read_text().splitlines()
    assert len(records) == len(lines)
    for record, line in zip(records, lines, strict=True):
        assert record.model_dump(mode="json").items() >= json.loads(line).items()
    jane = store.user("jane")
    assert store.policy.decay["episodic"].curve == "linear"
    assert [old.content for old in jane.versions("home")] == ["Lives in Leeds"]
    assert "Łódź" in jane.recall("It ends in Łódź")[0].passage
    assert jane.recall("Stop 3", kinds=["turn"])[0].importance == 0.3  # It was just reinforced.
    assert jane.add_turn("user", "Forgotten", id="gone") is None
    assert [analysis.user_frustration for analysis in store.analyses()] == [2]


def test_a_format_1_store_opens_whole(open_old):
    check_whole(open_old())


def test_learning_in_a_format_1_store_goes_on_where_it_stopped(open_old, clock):
    clock.advance(hours=1)
    llm = ScriptedLLM()
    assert open_old(llm=llm).maintain().learned == 1
    [call] = llm.calls
    assert "Not summarised yet." in call.user


def collection_in(location):
    with chromadb.PersistentClient(location) as client:
        [collection] = client.list_collections()
        return collection.metadata, collection.configuration_json["hnsw"]


@pytest.mark.parametrize("step", ["write", "modify"])
def test_a_migration_that_was_killed_is_done_again(open_old, run_script, folder, step):
    _, index_settings = collection_in(folder)
    run_script(
        f"""
        from memory_plugins._storage.folder_database import FolderDatabase
        FolderDatabase.{step} = lambda *args, **kwargs: os.kill(os.getpid(), signal.SIGKILL)
        open_store(agent_id="guide", embedder=HashEmbedder(16))
        """,
        status=-9,
    )
    assert collection_in(folder)[0]["format"] == 1
    with open_old() as store:
        check_whole(store)
    metadata, settings_after = collection_in(folder)
    assert (metadata["format"], settings_after) == (2, index_settings)


def test_a_format_1_store_on_a_server_opens_whole(open_old, folder):
    with ChromaServer(folder) as server, open_old(location=server.url) as store:
        check_whole(store)
        assert store._core.repository.agent.current.metadata["format"] == 2


def test_a_newer_format_is_refused_untouched(open_old, folder):
    def rows():
        with chromadb.PersistentClient(folder) as client:
            [collection] = client.list_collections()
            return collection.id, collection.metadata, collection.get()

    with chromadb.PersistentClient(folder) as client:
        client.list_collections()[0].modify(metadata={"format": 3})
    before = rows()
    for attempt in (open_old, lambda: compact(folder)):
        with pytest.raises(StorageError, match=r"format 3.*Upgrade"):
            attempt()
    assert rows() == before
