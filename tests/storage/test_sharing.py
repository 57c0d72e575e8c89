"""Several processes on one folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from memory_plugins import StoreLockedError, compact
from memory_plugins._storage import sharing
from memory_plugins._storage.folder_database import FolderDatabase
from memory_plugins.testing import ScriptedLLM


def contents(user, **filters):
    return [record.content for record in user.records(**filters)]


def test_each_process_sees_the_others_changes_at_its_next_call(other_process, open_store):
    other_process("jane = open_store().user('jane'); jane.add_turn('user', 'Bees', id='a')")
    jane = open_store().user("jane")
    assert jane.recall("Bees")[0].record.id == "a"
    other_process("jane.update('a', 'Wasps')")
    assert [hit.record.content for hit in jane.recall("Wasps")] == ["Wasps"]
    jane.forget("a")
    jane.remember("Ants")
    assert other_process("print([r.content for r in jane.records()])") == "['Ants']"


@pytest.mark.parametrize("end", ["store.close()", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_a_guest_takes_over_when_the_holder_goes(other_process, open_store, folder, end):
    other_process("store = open_store(clock=FakeClock()); store.user('jane').remember('Before')")
    jane = open_store().user("jane")
    assert contents(jane) == ["Before"]
    other_process(end)
    jane.remember("After")
    assert contents(jane) == ["Before", "After"]
    assert json.loads((folder / "memory-plugins.holder").read_text())["pid"] == os.getpid()


def test_only_the_owner_can_reach_the_holder(store, folder):
    address = folder / "memory-plugins.holder"
    socket = Path(json.loads(address.read_text())["address"])
    assert address.stat().st_mode & 0o077 == socket.parent.stat().st_mode & 0o077 == 0


def test_a_commit_that_is_sent_twice_lands_once(jane, monkeypatch):
    swap = FolderDatabase.swap
    monkeypatch.setattr(FolderDatabase, "swap", lambda *a, **k: swap(*a, **k) and swap(*a, **k))
    id = jane.remember("Keeps bees", importance=0.5).id
    assert jane.feedback(id, useful=True).importance == pytest.approx(0.6)
    assert contents(jane) == ["Keeps bees"]


def test_learning_is_done_once_however_many_processes_flush(other_process, open_store):
    llm = ScriptedLLM()
    store = open_store(llm=llm)
    other_process("llm = ScriptedLLM(); store = open_store(llm=llm)")
    for n in range(5):
        store.user(f"user-{n}").add_turn("user", "I keep bees")
    other_process("import threading; (flush := threading.Thread(target=store.flush)).start()")
    store.flush()
    theirs = other_process("flush.join(); print(sum(c.task == 'facts' for c in llm.calls))")
    assert int(theirs) + sum(call.task == "facts" for call in llm.calls) == 5


def test_a_guest_can_compact_while_others_go_on(other_process, open_store, folder, files_holding):
    other_process("jane = open_store().user('jane'); jane.remember('Kept')")
    jane = open_store().user("jane")
    jane.forget(jane.add_turn("user", "zq7xsecret").id)
    compact(folder)
    assert files_holding(b"zq7xsecret") == []
    other_process("jane.remember('Later')")
    assert contents(jane) == ["Kept", "Later"]


@pytest.mark.parametrize("closing", [False, True], ids=["left open", "closed"])
def test_workers_forked_after_a_store_was_opened_can_use_the_folder(run_script, closing):
    run_script(f"""
        store = open_store()
        store.user("jane").remember("Parent")
        if closing := {closing}:
            store.close()
        for n in range(2):
            if not os.fork():
                with open_store() if closing else store as own:
                    own.user("jane").remember("Child")
                os._exit(0)
        assert [os.wait()[1], os.wait()[1]] == [0, 0]
        assert len(open_store().user("jane").records()) == 3
    """)


def test_a_folder_held_by_an_older_release_is_a_clear_error(open_store, folder, monkeypatch):
    monkeypatch.setattr(sharing, "_PATIENCE_SECONDS", 0)
    folder.mkdir()
    with FileLock(folder / "memory-plugins.lock"), pytest.raises(StoreLockedError, match="older"):
        open_store()


def test_another_release_or_os_user_gets_a_clear_error(
    other_process, open_store, folder, monkeypatch
):
    monkeypatch.setattr(sharing, "_PATIENCE_SECONDS", 0)
    other_process("store = open_store()")
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
        with pytest.raises(StoreLockedError, match="another OS user"):
            open_store()
    address = folder / "memory-plugins.holder"
    address.write_text(json.dumps(json.loads(address.read_text()) | {"protocol": 99}))
    with pytest.raises(StoreLockedError, match="another release"):
        open_store()


def test_killing_the_holder_again_and_again_loses_nothing():
    command = [sys.executable, "-m", "benchmarks.sharing", "--kills", "10"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "'lost': 0" in done.stdout
