import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from chromadb.api.models.Collection import Collection

from memory_plugins import MemoryStore, StorageError, Turn, compact
from memory_plugins._storage.folder_database import FolderDatabase
from memory_plugins.testing import HashEmbedder

TURNS = 1100  # Enough for Chroma to have written its index files.


@pytest.fixture(scope="module")
def flushed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flushed")
    with MemoryStore(folder, embedder=HashEmbedder(), background=False) as store:
        turns = [Turn(role="user", content=f"Parcel p{n} arrived", id=str(n)) for n in range(TURNS)]
        store.user("jane").add_turns(turns, learn=False)
        store.user("jane").forget("7")
    return folder


@pytest.mark.parametrize(
    ("name", "share_left"),
    [
        ("index_metadata.pickle", 0.5),
        ("header.bin", 0.5),
        ("data_level0.bin", 0.5),
        ("length.bin", 0),
        ("link_lists.bin", 0),
    ],
)
def test_a_broken_index_is_rebuilt_and_set_aside(
    flushed, folder, open_store, caplog, name, share_left
):
    shutil.copytree(flushed, folder)
    [file] = folder.glob(f"*/{name}")
    os.truncate(file, int(file.stat().st_size * share_left))
    with pytest.raises(StorageError, match="damaged"):
        compact(folder)
    with open_store() as store:
        jane = store.user("jane")
        assert len(jane.records()) == TURNS - 1
        assert jane.recall("p3")[0].record.id == "3"
        assert jane.add_turn("user", "Parcel p7 arrived", id="7") is None
        jane.add_turn("user", "Still writable")
        assert store.search("Still writable")[0].record.content == "Still writable"
    open_store().close()
    assert caplog.text.count("rebuilt from the stored text") == 1
    assert len(list(folder.glob(f"damaged-*/{name}"))) == 1
    compact(folder)
    assert not list(folder.glob("damaged-*"))


def test_a_sound_index_is_left_alone_after_a_kill(flushed, folder, open_store, run_script):
    shutil.copytree(flushed, folder)
    run_script("store = open_store(); os.kill(os.getpid(), signal.SIGKILL)", status=-9)
    assert len(open_store().user("jane").records()) == TURNS - 1
    assert not list(folder.glob("damaged-*"))


def test_killed_writers_lose_no_acknowledged_turn():
    command = [sys.executable, "-m", "benchmarks.crashes", "--kills", "4"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "'lost': 0" in done.stdout


def test_a_full_disk_is_a_clear_error_and_the_store_recovers(run_script, open_store):
    done = run_script("""
        import resource
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        jane = open_store(background=False).user("jane")
        jane.add_turn("user", "Before")
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, unlimited[1]))
        try:
            jane.add_turn("user", "During")
        except StorageError as error:
            print(error)
        assert jane.recall("Before")[0].record.content == "Before"
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        jane.add_turn("user", "During")
    """)
    assert "not full" in done.stdout
    assert [record.content for record in open_store().user("jane").records()] == [
        "Before",
        "During",
    ]


@pytest.mark.parametrize("is_new", [True, False])
def test_a_store_opens_again_after_an_open_on_a_full_disk(run_script, open_store, is_new):
    if not is_new:
        open_store().close()
    run_script("""
        import resource
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, unlimited[1]))
        try:
            open_store()
            sys.exit("It opened.")
        except StorageError as error:
            assert "not full" in str(error), error
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        with open_store() as store:
            store.user("jane").add_turn("user", "After")
        compact(folder)
    """)
    assert [record.content for record in open_store().user("jane").records()] == ["After"]


def fail_after(monkeypatch, kind, calls):
    """Let one kind of write work so many times, as if the process then died."""
    original, left = FolderDatabase.write, iter(range(calls))

    def failing(database, id, how, **columns):
        if how == kind and next(left, None) is None:
            raise StorageError("Cut short.")
        original(database, id, how, **columns)

    monkeypatch.setattr(FolderDatabase, "write", failing)


def test_a_long_record_is_whole_or_absent(open_store, monkeypatch):
    with open_store() as store:
        record = store.user("jane").add_turn("user", "old " * 60_000)
        rows = store._core.repository.agent.current.count()
        with monkeypatch.context() as patch:
            fail_after(patch, "upsert", 1)
            patch.setattr(store._core.repository.agent.current, "batch", 300)
            with pytest.raises(StorageError):
                store.user("jane").update(record.id, tags=["new"])
    store = open_store()
    assert store.user("jane").records() == [record]
    assert store._core.repository.agent.current.count() == rows


@pytest.mark.parametrize("next_step", ["open", "compact"])
def test_forgetting_that_was_cut_short_is_finished(
    open_store, folder, monkeypatch, files_holding, next_step
):
    with open_store() as store, monkeypatch.context() as patch:
        store.user("jane").add_turn("user", "Kept")
        secret = store.user("jane").add_turn("user", "marker-Q7X")
        fail_after(patch, "delete", 0)
        with pytest.raises(StorageError):
            store.user("jane").forget(secret.id)
        assert [hit.record.content for hit in store.search("marker-Q7X")] == ["Kept"]
    if next_step == "compact":
        compact(folder)
        assert files_holding(b"marker-Q7X") == []
    store = open_store()
    assert [record.content for record in store.user("jane").records()] == ["Kept"]
    assert [name for name in files_holding(b"marker-Q7X") if name.startswith("mp-")] == []


def test_under_a_small_size_limit_every_write_returns_and_nothing_is_lost(run_script, open_store):
    done = run_script("""
        import resource
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        jane = open_store(background=False).user("jane")
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
        for n in range(80):
            try:
                print(jane.add_turn("user", f"Parcel {n} " * 200).id)
            except StorageError as error:
                assert "not full" in str(error), error
    """)
    acknowledged = done.stdout.split()
    assert 0 < len(acknowledged) < 60
    assert {record.id for record in open_store().user("jane").records()} >= set(acknowledged)


def test_a_passing_failure_is_not_taken_for_damage(flushed, folder, open_store, monkeypatch):
    def out_of_files(*args, **kwargs):
        raise OSError(24, "Too many open files")

    shutil.copytree(flushed, folder, copy_function=shutil.copy)
    with monkeypatch.context() as patch:
        patch.setattr(Collection, "count", out_of_files)
        with pytest.raises(StorageError, match="Too many open files"):
            open_store()
    assert len(open_store().user("jane").records()) == TURNS - 1
    assert not list(folder.glob("damaged-*"))
