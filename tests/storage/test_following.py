"""Stores that are open while another one moves their agent to a new embedder."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from huggingface_hub import scan_cache_dir

from memory_plugins import EmbedderError, LocalEmbedder, OpenAIEmbedder, StorageError
from memory_plugins.langchain import LangGraphStore
from memory_plugins.testing import HashEmbedder
from tests.support.openai_server import OpenAIServer

MINILM = "Xenova/all-MiniLM-L6-v2"
CALLS = {
    "recall": lambda store: store.user("jane").recall("bees"),
    "context": lambda store: store.user("jane").context("bees"),
    "records": lambda store: store.user("jane").records(),
    "remember": lambda store: store.user("jane").remember("Rows on Sundays"),
    "update": lambda store: store.user("jane").update("bees", "Keeps forty bees"),
    "feedback": lambda store: store.user("jane").feedback("bees", True),
    "prepare": lambda store: (
        store.user("jane").conversation("s").prepare([{"role": "user", "content": "Bees?"}]).hits
    ),
    "search": lambda store: store.search("bees"),
    "users": lambda store: store.users(),
    "put": lambda store: LangGraphStore(store).put(("notes",), "key", {"text": "Hives"}) is None,
}


def test_the_first_call_after_a_move_succeeds_whatever_it_is(open_store, local_embedder):
    mover, workers = open_store(), {name: open_store() for name in CALLS}
    mover.user("jane").remember("Keeps bees", id="bees")
    for worker in workers.values():
        worker.user("jane").recall("bees")
    mover.reembed(local_embedder, progress=False)
    assert [name for name, call in CALLS.items() if not call(workers[name])] == []
    assert mover.search("Rows on Sundays")[0].score > 0.5


def test_no_old_vector_is_written_by_threads_that_run_through_a_move(open_store, local_embedder):
    # Both embedders have 384 dimensions, so only the vectors themselves would show a mix.
    mover, worker = (open_store(embedder=HashEmbedder(384)) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        moving = pool.submit(mover.reembed, local_embedder, progress=False)

        def write(user_id):
            while not moving.done():
                with suppress(StorageError):
                    worker.user(user_id).remember("Keeps bees")
            worker.user(user_id).remember("Keeps bees")

        list(pool.map(write, "abc"))
    moving.result()
    hits = mover.search("Keeps bees", top_k=1000)
    assert {hit.record.user_id for hit in hits} == {*"abc"}
    assert min(hit.score for hit in hits) > 0.5


def test_a_folders_model_is_followed_or_else_named_by_its_folder(open_store, tmp_path):
    LocalEmbedder(MINILM).embed(["download it"])
    (model := tmp_path / "tuned" / "onnx").mkdir(parents=True)
    [repository] = (each for each in scan_cache_dir().repos if each.repo_id == MINILM)
    for revision in repository.revisions:
        shutil.copytree(revision.snapshot_path, model.parent, dirs_exist_ok=True)
    with (model / "model_quantized.onnx").open("ab") as weights:
        weights.write(b"\x32\x05tuned")  # An ONNX doc string, which makes it an unknown model.
    mover, worker, late = open_store(), open_store(), open_store()
    mover.user("jane").remember("Keeps bees")
    mover.reembed(LocalEmbedder(model.parent), progress=False)
    for store in worker, open_store(embedder=None, reader=None):
        assert store.user("jane").recall("honey")[0].passage == "Keeps bees"
    shutil.rmtree(model.parent)
    with pytest.raises(EmbedderError, match="tuned"):
        late.user("jane").recall("honey")


def test_a_server_is_followed_only_by_those_who_were_given_it(open_store, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with OpenAIServer() as ours, OpenAIServer() as other:
        mover, worker, stranger = (
            open_store(embedder=OpenAIEmbedder("old", base_url=server.url), reader=None)
            for server in (ours, ours, other)
        )
        mover.user("jane").remember("Keeps bees")
        mover.reembed(OpenAIEmbedder("new", base_url=ours.url), progress=False)
        ours.requests.clear()
        with pytest.raises(EmbedderError, match=r"openai:new at 127\.0\.0\.1"):
            stranger.user("jane").recall("bees")
        assert ours.requests == []
        assert worker.user("jane").remember("Rows on Sundays")
        assert ours.requests[-1]["model"] == "new"
        monkeypatch.setenv("OPENAI_BASE_URL", ours.url)
        assert open_store(embedder=None, reader=None).user("jane").recall("bees")
