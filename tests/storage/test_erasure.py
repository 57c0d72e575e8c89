import shutil
from itertools import count
from pathlib import Path

import chromadb
import numpy as np
import pytest
from chromadb.api.models.Collection import Collection

from memory_plugins import NotFoundError, Policy, StoreLockedError, Turn, compact
from memory_plugins._storage import compaction as compacting
from memory_plugins.testing import HashEmbedder


class Telltale(HashEmbedder):
    """Gives the secret a vector whose bytes can be searched for."""

    vector = np.tile(np.float32([1, 1, -1, 1, -1, -1, -1, 1]), 32) / 16

    def embed(self, texts):
        rows = super().embed(texts)
        rows[["Q7X" in text for text in texts]] = self.vector
        return rows


def test_compact_leaves_no_trace_of_what_was_forgotten(open_store, folder, files_holding):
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
        kept = jane.records()
    assert files_holding(b"marker-Q7X")
    assert files_holding(Telltale.vector.tobytes())
    compact(folder)
    assert files_holding(b"-Q7X") == files_holding(b'"Q7X') == []
    assert files_holding(Telltale.vector.tobytes()) == []
    store = open_store()
    assert store.user("jane").records() == kept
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


def test_compact_survives_a_kill_at_any_step(open_store, folder, monkeypatch, files_holding):
    with open_store() as store:
        kept = store.user("jane").add_turn("user", "Kept")
        store.user("jane").forget(store.user("jane").add_turn("user", "marker-Q7X").id)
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
        compact(folder)
    assert len(copies) >= 6
    for copy in copies:
        shutil.rmtree(folder)
        copy.rename(folder)
        with open_store() as store:
            assert store.user("jane").records() == [kept]
        compact(folder)
        assert files_holding(b"marker-Q7X") == []
