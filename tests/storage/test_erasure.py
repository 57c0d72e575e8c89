import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import chromadb
import numpy as np
import pytest
from chromadb.api.models.Collection import Collection

from memory_plugins import NotFoundError, Policy, StorageError, StoreLockedError, Turn, compact
from memory_plugins._storage import compaction as compacting
from memory_plugins.langchain import LangGraphStore
from memory_plugins.testing import HashEmbedder


class Telltale(HashEmbedder):
    """Gives the secret a vector whose bytes can be searched for."""

    vector = np.tile(np.float32([1, 1, -1, 1, -1, -1, -1, 1]), 32) / 16

    def embed(self, texts):
        rows = super().embed(texts)
        rows[["Q7X" in text for text in texts]] = self.vector
        return rows


@pytest.mark.parametrize("by", ["compact", "maintain", "close"])
def test_erasure_leaves_no_trace_of_what_was_forgotten(open_store, folder, files_holding, by):
    with open_store(embedder=Telltale(), policy=Policy(summarize_every=7)) as store:
        jane, gone = store.user("jane"), store.user("user-Q7X")
        secret = jane.add_turn("user", "Code marker-Q7X", session_id="s", metadata={"a": "Q7X"})
        gone.add_turn("user", "Hello", session_id="session-Q7X", tags=["tag-Q7X"], name="Q7X")
        jane.add_turn("user", "Kept", session_id="s")
        jane.update(secret.id, "New code marker-Q7X")
        jane.end_session("s")
        jane.add_turns([Turn(role="user", content=f"Filler {n}") for n in range(1000)], learn=False)
        jane.forget(secret.id)
        gone.forget_all()
        kept = jane.records(kinds=["turn"])
        assert files_holding(b"marker-Q7X")
        assert files_holding(Telltale.vector.tobytes())
        if by == "compact":
            compact(folder)
        elif by == "maintain":
            assert store.maintain().failed == []
        else:
            store.close()
        assert files_holding(b"-Q7X") == []
    assert files_holding(b"-Q7X") == files_holding(b'"Q7X') == []
    assert files_holding(Telltale.vector.tobytes()) == []
    store = open_store()
    assert [r for r in store.user("jane").records() if r.kind == "turn"] == kept
    assert store.policy.summarize_every == 7
    assert store.user("jane").add_turn("user", "Again", id=secret.id) is None


def test_compact_keeps_other_agents_collections_and_databases(open_store, folder):
    def snapshot(database):
        with chromadb.PersistentClient(folder, database=database) as client:
            documents = client.get_collection("documents", embedding_function=None)
            rows = documents.get(include=["embeddings", "documents", "metadatas", "uris"])
            rows["embeddings"] = rows["embeddings"].tolist()
            nearest = documents.query([[1, 0]], n_results=1)["ids"]
            return documents.id, documents.metadata, documents.configuration_json, rows, nearest

    databases = ["default_database", "second"]
    with chromadb.PersistentClient(folder) as client:
        client._admin_client.create_database("second")
    for database in databases:
        with chromadb.PersistentClient(folder, database=database) as client:
            documents = client.create_collection(
                "documents", configuration={"hnsw": {"space": "ip"}}, metadata={"owner": "rag"}
            )
            documents.add(["a"], [[1, 2]], [{"n": 1, "list": ["x"]}], ["Text"], uris=["a.pdf"])
            documents.add(["b"], [[3, 4]])
    with open_store(agent_id="other") as store:
        record = store.user("bob").remember("Keeps bees")
    before = list(map(snapshot, databases))
    compact(folder)
    assert list(map(snapshot, databases)) == before
    assert open_store(agent_id="other").user("bob").records() == [record]


def test_compact_refuses_a_missing_folder_or_one_with_another_client(open_store, folder):
    with pytest.raises(NotFoundError):
        compact(folder)
    open_store().close()
    with chromadb.PersistentClient(folder), pytest.raises(StoreLockedError, match="Close"):
        compact(folder)


def forget_a_secret(store):
    jane = store.user("jane")
    jane.forget(jane.add_turn("user", "marker-Q7X").id)


def test_maintain_erases_an_overwritten_langgraph_value(store, files_holding):
    graph, namespaces = LangGraphStore(store), [("memories", "jane"), ("files",)]
    for namespace in namespaces:
        graph.put(namespace, "k", {"a": "marker-Q7X"}, index=False)
    assert files_holding(b"marker-Q7X")
    for namespace in namespaces:
        graph.put(namespace, "k", {"a": 1}, index=False)
    store.maintain()
    assert files_holding(b"marker-Q7X") == []


def test_a_store_that_forgot_nothing_is_not_rewritten(store, jane, folder):
    for _ in range(2):
        LangGraphStore(store).put(("files",), "k", {"a": "The same"})
    jane.update(jane.add_turn("user", "Kept").id, "Still kept")
    before = (folder / "chroma.sqlite3").stat().st_ino
    store.maintain()
    store.close()
    assert (folder / "chroma.sqlite3").stat().st_ino == before


def test_a_large_folder_is_left_to_maintain(open_store, files_holding):
    with open_store() as store:
        turns = [Turn(role="user", content="Filler", metadata={"a": "x" * 3000})] * 1500
        store.user("bob").add_turns(turns, learn=False)
        forget_a_secret(store)
    assert files_holding(b"marker-Q7X")
    open_store().maintain()
    assert files_holding(b"marker-Q7X") == []


def test_an_erasure_stays_due_after_a_kill(run_script, open_store, files_holding):
    script = """
        jane = open_store().user("jane")
        jane.forget(jane.add_turn("user", "marker-Q7X").id)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    run_script(script, status=-signal.SIGKILL)
    assert files_holding(b"marker-Q7X")
    open_store().close()
    assert files_holding(b"marker-Q7X") == []


def test_a_process_that_only_shares_the_folder_erases_too(other_process, open_store, files_holding):
    other_process("jane = open_store().user('jane'); jane.add_turn('user', 'Kept')")
    with open_store() as store:
        forget_a_secret(store)
    assert files_holding(b"marker-Q7X") == []
    assert other_process("print([r.content for r in jane.records()])") == "['Kept']"


@pytest.mark.parametrize("new_agent", [False, True])
def test_what_is_written_during_an_erasure_is_kept(
    open_store, folder, monkeypatch, files_holding, new_agent
):
    store = open_store()
    jane, copy, written = store.user("jane"), compacting.Rewrite.copy, []
    long, later = jane.remember("Lives in Leeds. " * 200), jane.add_turn("user", "later-Q7X")
    forget_a_secret(store)

    def write():
        jane.update(long.id, "Lives in York. " * 100, pinned=True)
        jane.add_turn("user", "Meanwhile")
        jane.forget(later.id)
        if new_agent:
            open_store(agent_id="new").user("bob").remember("Keeps bees")
        written.append(jane.records(include_superseded=True))

    def copy_and_write(*arguments):
        copy(*arguments)
        if not written:
            with ThreadPoolExecutor() as another_thread:
                another_thread.submit(write).result(timeout=60)

    monkeypatch.setattr(compacting.Rewrite, "copy", copy_and_write)
    assert store.maintain().failed == files_holding(b"marker-Q7X") == []
    assert store.maintain().failed == files_holding(b"later-Q7X") == []
    store.close()
    shutil.rmtree(folder / "snapshots")
    assert [open_store().user("jane").records(include_superseded=True)] == written
    assert open_store(agent_id="new").users() == (["bob"] if new_agent else [])


def test_closing_does_not_wait_for_an_erasure_to_end(open_store, monkeypatch, files_holding):
    store, copy, copying = open_store(), compacting.Rewrite.copy, threading.Event()
    forget_a_secret(store)

    def copy_for_ever(rewrite, database):
        copying.set()
        while True:
            copy(rewrite, database)

    with monkeypatch.context() as patch, ThreadPoolExecutor() as another_thread:
        patch.setattr(compacting.Rewrite, "copy", copy_for_ever)
        maintaining = another_thread.submit(store.maintain)
        assert copying.wait(60)
        store.close()
        assert isinstance(maintaining.exception(), StorageError)
    open_store().maintain()
    assert files_holding(b"marker-Q7X") == []


def test_maintain_says_when_it_cannot_erase(open_store, folder, files_holding):
    with chromadb.PersistentClient(folder) as client, open_store(client) as store:
        forget_a_secret(store)
        [failure] = store.maintain().failed
        assert (failure.task, "Chroma client" in failure.reason) == ("erasure", True)
    open_store().close()
    assert files_holding(b"marker-Q7X") == []


def test_erasure_survives_a_kill_at_any_step(open_store, folder, monkeypatch, files_holding):
    store = open_store()
    kept = store.user("jane").add_turn("user", "Kept")
    forget_a_secret(store)
    # A copy of the folder from just before a step is what a kill there would leave.
    copies, numbers = [], count()

    def copying_first(step):
        def copy_and_step(*args, **kwargs):
            copies.append(shutil.copytree(folder, folder.with_name(f"killed-{next(numbers)}")))
            return step(*args, **kwargs)

        return copy_and_step

    with monkeypatch.context() as patch:
        steps = [(compacting, "_copy_catalog"), (Collection, "upsert"), (shutil, "rmtree")]
        for owner, name in [*steps, (Path, "rename"), (Path, "replace")]:
            patch.setattr(owner, name, copying_first(getattr(owner, name)))
        store.close()
    assert len(copies) >= 6
    for copy in copies:
        shutil.rmtree(folder)
        copy.rename(folder)
        with open_store() as store:
            assert store.user("jane").records() == [kept]
        assert files_holding(b"marker-Q7X") == []
