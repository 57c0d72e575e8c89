"""A snapshot is only a cache: whatever becomes of it, the answers are those of Chroma."""

import os
import shutil

import pytest
from chromadb.api.models.Collection import Collection

from memory_plugins import Policy, Turn
from memory_plugins._storage import chroma_files, snapshots

QUERIES = ["parcel p3", "Where do I live?", "bees", "zq7xsecret"]


def fill(user):
    user.add_turns([Turn(role="user", content=f"Parcel p{n} came", id=str(n)) for n in range(40)])
    user.remember("Lives in Leeds", id="home", tags=["place"], metadata={"n": 1})
    user.forget(user.add_turn("user", "My code is zq7xsecret").id)
    user.update("home", "Lives in York")
    user.update("3", pinned=True)
    user.add_turn("assistant", "Long about bees. " * 300, name="Guide")


def answers(open_store):
    with open_store() as store:
        user = store.user("jane")
        hits = [[(h.record, round(h.score, 4)) for h in user.recall(q)] for q in QUERIES]
        return hits, user.context(QUERIES[0]).text, user.records(include_superseded=True)


@pytest.fixture(params=["read", "mapped"])
def expected(request, open_store, folder, monkeypatch):
    """The answers from Chroma alone. The folder keeps its snapshot and its journal."""
    if request.param == "mapped":
        monkeypatch.setattr(snapshots, "_MAPPED_BYTES", 0)
    with open_store() as store:
        store.set_policy(Policy(reinforce_on_recall=False))
        fill(store.user("jane"))
    bare = shutil.copytree(folder, folder.with_name("bare"))
    shutil.rmtree(bare / "snapshots")
    return answers(lambda: open_store(bare))


def test_a_snapshot_gives_the_same_answers_and_reads_no_rows(expected, open_store, monkeypatch):
    open_store().close()  # Erasure has rewritten the index, so the next opening checks it.
    monkeypatch.delattr(Collection, "get")
    assert answers(open_store) == expected


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("suffix", ["snapshot", "journal"])
@pytest.mark.parametrize("harm", [flip_a_byte, os.remove, lambda path: os.truncate(path, 9)])
def test_a_damaged_file_is_rebuilt_without_a_word(
    expected, open_store, folder, caplog, suffix, harm
):
    [file] = folder.glob(f"snapshots/*.{suffix}")
    harm(file)
    assert answers(open_store) == answers(open_store) == expected
    assert caplog.text == ""


def test_a_stale_or_foreign_snapshot_is_not_used(open_store, folder):
    def swap_in(files):
        shutil.rmtree(folder / "snapshots")
        shutil.copytree(files, folder / "snapshots")
        with open_store() as store:
            return [record.content for record in store.user("jane").records()]

    with open_store(folder.with_name("other")) as store:
        store.user("jane").remember("Another store's")
    with open_store() as store:
        store.user("jane").remember("Forgotten", id="a")
        stale = shutil.copytree(folder / "snapshots", folder.with_name("stale"))
        store.user("jane").forget("a")
        store.user("jane").remember("Ours")
    assert swap_in(stale) == swap_in(folder.with_name("other") / "snapshots") == ["Ours"]


def test_forgetting_reaches_the_snapshots_at_once(jane, files_holding):
    jane.add_turn("user", "Kept")
    secret = jane.add_turn("user", "zq7xsecret")
    assert any(name.startswith("mp-") for name in files_holding(b"zq7xsecret"))
    jane.forget(secret.id)
    assert not any(name.startswith("mp-") for name in files_holding(b"zq7xsecret"))


def test_the_snapshot_that_forgetting_erased_is_replaced_by_a_flush_or_a_close(open_store, folder):
    with open_store() as store:
        user = store.user("jane")
        _, first, second = (user.remember(text) for text in ("Kept", "One", "Two"))
        user.forget(first.id)
        store.flush()
        assert len([*folder.glob("snapshots/*.snapshot")]) == 1
        user.forget(second.id)
        assert [*folder.glob("snapshots/*.snapshot")] == []
    assert len([*folder.glob("snapshots/*.snapshot")]) == 1


def test_heads_read_from_the_files_are_those_that_chroma_gives(store, folder):
    fill(store.user("jane"))
    store.user("Łucja").remember("Keeps bees")
    collection = store._core.repository.agent.current
    rows = [row for page in collection.scan({"kind": "head"}, vectors=False) for row in page]
    from_files = chroma_files.read_rows(folder, collection.id, "head-", "head.")
    assert len(rows) == 2
    assert from_files == {row.id: {None: row.document, **row.metadata} for row in rows}
