import shutil
import socket

import chromadb
import pytest

from memory_plugins import EmbedderError, InvalidInputError, NotFoundError, StorageError
from memory_plugins.testing import HashEmbedder


def test_importing_loads_no_framework_and_writes_nothing(run_script, folder):
    done = run_script(
        "print([m for m in sys.modules if m.startswith(('langchain', 'llama_index'))])"
    )
    assert done.stdout == "[]\n"
    assert not folder.exists()


def test_every_spelling_of_a_folder_opens_the_same_store(open_store, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    first = open_store()
    folder.with_name("link").symlink_to(folder)
    for spelling in ("memory", "./memory/../memory/", "link"):
        first.user("jane").records()
        open_store(spelling).user("jane").add_turn("user", spelling)
    assert len(first.user("jane").records()) == 3


def test_a_notebook_can_delete_the_folder_and_start_again(open_store, folder):
    old = open_store()
    old.user("jane").add_turn("user", "First run")
    shutil.rmtree(folder)
    with open_store() as new:
        new.user("jane").add_turn("user", "Second run")
        with pytest.raises(StorageError, match="deleted"):
            old.users()
    old.close()
    assert [record.content for record in open_store().user("jane").records()] == ["Second run"]


def test_a_passed_client_is_shared_and_left_open(open_store, folder, run_script):
    with chromadb.PersistentClient(folder) as client:
        with pytest.raises(StorageError, match="Pass it as the location"):
            open_store()
        with open_store(client) as store:
            store.user("jane").add_turn("user", "Hello")
            assert run_script("print(open_store().users())").stdout == "['jane']\n"
        assert client.count_collections() == 1
    assert open_store().users() == ["jane"]


def test_agents_and_users_with_similar_ids_share_nothing(open_store):
    ids = ["a", "A", "a ", "a/b", "a_b", "é", "e\u0301", "null", "\x00"]
    store = open_store()
    for id in ids:
        store.user(id).add_turn("user", repr(id), id="same")
        open_store(agent_id=id).user("jane").add_turn("user", repr(id), id="same")
    assert store.users() == sorted(ids)
    for id in ids:
        for user in (store.user(id), open_store(agent_id=id).user("jane")):
            assert [record.content for record in user.records()] == [repr(id)]


def test_without_create_a_missing_folder_or_agent_is_an_error(open_store, folder):
    with pytest.raises(NotFoundError, match="no memory store"):
        open_store(create=False)
    assert not folder.exists()
    open_store().close()
    with pytest.raises(NotFoundError, match="no agent 'typo'"):
        open_store(agent_id="typo", create=False)


@pytest.mark.parametrize("bad", ["", None, "redis://127.0.0.1", "127.0.0.1:8000", __file__])
def test_a_bad_location_is_refused(open_store, bad):
    with pytest.raises(InvalidInputError):
        open_store(bad)


def test_a_server_that_is_down_is_named_without_its_password(open_store):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(StorageError, match=f"{address} could not be reached") as raised:
            open_store(f"http://admin:hunter2@{address}")
    assert "hunter2" not in str(raised.value)


def test_another_embedder_is_refused_and_the_folder_is_released(open_store, run_script):
    open_store().close()
    with pytest.raises(EmbedderError, match=r"hash-256.*reembed"):
        open_store(embedder=HashEmbedder(64))
    run_script("open_store()")
    impostor = HashEmbedder(64)
    impostor.name = "hash-256"
    with pytest.raises(EmbedderError, match="64 dimensions"):
        open_store(embedder=impostor).user("jane").add_turn("user", "Hello")


def test_a_script_that_never_closes_exits_and_loses_nothing(run_script, open_store):
    done = run_script("""
        import threading
        from datetime import timedelta
        called = threading.Event()
        hang = lambda prompt: called.set() or threading.Event().wait()
        store = open_store(llm=ScriptedLLM(facts=hang), policy=Policy(extract_within=timedelta(0)))
        store.user("jane").add_turn("user", "I'm allergic to bees")
        assert called.wait(60)
    """)
    assert done.stderr == ""
    [record] = open_store().user("jane").records()
    assert record.content == "I'm allergic to bees"
