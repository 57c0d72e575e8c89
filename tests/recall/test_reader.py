"""The reader as a part of the store: its options, its outages, and a floor for what it finds."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from statistics import mean

import pytest

from memory_plugins import InvalidInputError, LocalEmbedder, Turn
from memory_plugins.testing import HashEmbedder
from tests.support.waiting import eventually

ALLERGY = "Can't do dairy, it wrecks me."
TESTS = Path(__file__).parents[1]


def test_without_a_reader_nothing_is_read_until_a_store_has_one(open_store):
    with open_store(embedder=None, reader=None) as store:
        store.user("ana").add_turn("user", ALLERGY)
        assert (store.user("ana").profile().text, store.status().pending) == ("", 0)
        assert "dairy" in store.user("ana").context("Can I have dairy?").text
    assert "dairy" in open_store(embedder=None).user("ana").profile().text


def test_a_write_succeeds_without_the_readers_model_and_is_read_later(
    open_store, tmp_path, encoder_folder
):
    (model := tmp_path / "model").mkdir()
    store = open_store(reader=LocalEmbedder(model))
    ana = store.user("ana")
    ana.add_turn("user", ALLERGY)

    for status in store.status(), store.flush():
        [failure] = status.failed
        assert (status.pending, failure.task) == (1, "reading")
        assert "has no model.safetensors" in failure.reason
    assert ana.recall("dairy")[0].passage == ALLERGY

    shutil.copytree(encoder_folder, model, symlinks=True, dirs_exist_ok=True)
    assert store.flush().pending == 0
    assert "dairy" in ana.profile().text


def test_a_long_backlog_is_read_in_the_background_and_only_once(open_store, folder):
    texts = ["I'm allergic to sesame.", *(f"Lap {n} is done." for n in range(300))]
    with open_store(reader=None) as store:
        store.user("ana").add_turns(Turn(role="user", content=text) for text in texts)
    with open_store(background=True) as store:
        eventually(lambda: "sesame" in store.user("ana").profile().text)
    shutil.rmtree(folder / "snapshots")
    assert "sesame" in open_store(reader=None).user("ana").profile().text


def test_an_edited_turn_is_read_again(open_store):
    ana = open_store(embedder=None).user("ana")
    turn = ana.add_turn("user", "Nice weather today. I'm allergic to sesame.")
    ana.update(turn.id, "I have asthma. Nice weather today.")
    assert [hit.passage for hit in ana.profile().hits] == ["I have asthma."]


def test_a_reader_of_another_kind_is_refused(open_store):
    with pytest.raises(InvalidInputError, match="reader must be"):
        open_store(reader=HashEmbedder())


def test_the_stand_in_embedder_reads_plain_statements_with_no_download(tmp_path):
    code = f"""
from memory_plugins import MemoryStore
from memory_plugins.testing import HashEmbedder
with MemoryStore({str(tmp_path / "m")!r}, embedder=HashEmbedder()) as store:
    store.user("ana").add_turn("user", "I'm allergic to peanuts.")
    print(store.user("ana").profile().hits[0].passage, store.flush().pending)
"""
    with socket.create_server(("127.0.0.1", 0)) as hub:
        address = f"http://127.0.0.1:{hub.getsockname()[1]}"
        env = os.environ | {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "cache")}
        result = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True)
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()
    assert result.stdout.decode().strip() == "I'm allergic to peanuts. 0"


@pytest.mark.parametrize("embedder", [None, LocalEmbedder()], ids=["no argument", "the default"])
def test_a_store_of_the_last_release_keeps_its_embedder_and_is_read(open_store, folder, embedder):
    fixture = TESTS / "storage" / "format_2_minilm"
    shutil.copytree(fixture / "store", folder)
    store = open_store(embedder=embedder)
    assert store.status().pending > 0
    assert store.flush().pending == 0

    records = [r for id in store.users() for r in store.user(id).records(kinds=["turn", "fact"])]
    lines = map(json.loads, (fixture / "records.jsonl").read_text("utf-8").splitlines())
    for record, line in zip(records, (e for e in lines if e["kind"] != "summary"), strict=True):
        assert record.model_dump(mode="json").items() >= line.items()
    ana = store.user("ana")
    assert [word in ana.profile().text for word in ("dairy", "Valencia", "penicillin")] == [
        True
    ] * 3
    assert "Varga" in ana.recall("Who looks after my teeth?")[0].passage

    store.reembed(LocalEmbedder(), progress=False)
    assert "Varga" in ana.recall("¿Quién es mi dentista?")[0].passage


@pytest.mark.parametrize("is_english", [True, False], ids=["English", "other languages"])
def test_the_reader_stays_above_its_floor(open_store, is_english):
    """The sample is never trained on. Only totals are checked, so that nobody tunes to a line."""
    lines = (TESTS.parent / "benchmarks/data/messages.tsv").read_text("utf-8").splitlines()
    rows = [
        row for row in (line.split("\t") for line in lines[::2]) if (row[0] == "en") == is_english
    ]
    ana = open_store(embedder=None).user("ana")
    turns = ana.add_turns(
        Turn(role="user", content=text, session_id=f"chat-{n}") for n, (*_, text) in enumerate(rows)
    )
    shown = {hit.record.id for hit in ana.profile(max_tokens=100_000).hits}
    results = [(row[1] != "none", turn.id in shown) for row, turn in zip(rows, turns, strict=True)]
    found = mean(reached for belongs, reached in results if belongs)
    junk = mean(reached for belongs, reached in results if not belongs)
    assert found > 0.82
    assert junk < 0.09
