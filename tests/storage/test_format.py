"""Each format_*/ was written by the release that brought it in, and is never regenerated."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import chromadb
import pytest

from benchmarks.chroma_server import ChromaServer
from memory_plugins import StorageError, compact
from memory_plugins.langchain import LangGraphStore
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
    assert open_old(llm=llm).maintain().learned == 3  # One summary, and two users to read.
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
    assert (metadata["format"], settings_after) == (3, index_settings)


def test_a_format_1_store_on_a_server_opens_whole(open_old, folder):
    with ChromaServer(folder) as server, open_old(location=server.url) as store:
        check_whole(store)
        assert store._core.repository.agent.current.metadata["format"] == 3


def test_a_newer_format_is_refused_untouched(open_old, folder):
    def rows():
        with chromadb.PersistentClient(folder) as client:
            [collection] = client.list_collections()
            return collection.id, collection.metadata, collection.get()

    with chromadb.PersistentClient(folder) as client:
        client.list_collections()[0].modify(metadata={"format": 4})
    before = rows()
    for attempt in (open_old, lambda: compact(folder)):
        with pytest.raises(StorageError, match=r"format 4.*Upgrade"):
            attempt()
    assert rows() == before


def test_a_format_2_store_opens_whole(open_store, folder, clock):
    fixture = FIXTURE.with_name("format_2")
    shutil.copytree(fixture / "store", folder)
    clock.now = datetime(2026, 1, 7, 9, tzinfo=UTC)
    llm = ScriptedLLM()
    store = open_store(agent_id="guide", embedder=HashEmbedder(16), llm=llm)
    jane = store.user("jane", shared=["team"])
    records = [*jane.records(include_superseded=True), *store.shared("team").records()]
    lines = (fixture / "records.jsonl").read_text("utf-8").splitlines()
    for record, line in zip(records, lines, strict=True):
        assert record.model_dump(mode="json").items() >= json.loads(line).items()
    assert (store.users(), store.policy.retention.days) == (["jane"], 3650)
    assert [old.content for old in jane.versions("home")] == ["Lives in Leeds"]
    assert jane.add_turn("user", "Forgotten", id="gone") is None
    assert "sesame" in jane.profile().text
    assert LangGraphStore(store).get(("files", "a"), "k").value == {"n": [1, None]}
    assert LangGraphStore(store).get(("memories", "jane"), "k").value == {"content": "Keeps bees"}
    assert (store.flush().pending, llm.calls) == (0, [])
    thread = json.loads((fixture / "thread.json").read_text("utf-8"))
    request = jane.conversation("chat").prepare(thread["messages"])
    assert request[:-1] == thread["request"][:-1]
    # The block that format 2 stored had no mark for a correction, so the newest one adds it.
    assert "fact (corrected by a person): Lives in Łódź" in request[-1]["content"]
    assert "sesame" not in request[-1]["content"]
