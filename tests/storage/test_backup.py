from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from memory_plugins import InvalidInputError, Policy, Turn


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "backups" / "monday"


def test_a_backup_has_every_agent_and_no_forgotten_text(store, jane, open_store, copy):
    store.set_policy(Policy(summarize_every=7))
    jane.update(jane.remember("Lives in Leeds").id, "Lives in York")
    jane.forget(jane.add_turn("user", "zq7xsecret", id="gone").id)
    team = store.shared("team").remember("Opens at nine")
    other = open_store(agent_id="other").user("bob").remember("Keeps bees")
    store.backup(copy)
    assert not [f for f in copy.rglob("*") if f.is_file() and b"zq7xsecret" in f.read_bytes()]
    restored = open_store(copy)
    everything = {"include_superseded": True}
    assert restored.user("jane").records(**everything) == jane.records(**everything)
    assert restored.user("jane").add_turn("user", "Again", id="gone") is None
    assert restored.shared("team").records() == [team]
    assert restored.policy.summarize_every == 7
    assert open_store(copy, agent_id="other").user("bob").records() == [other]


def test_a_backup_made_during_writes_holds_only_whole_commits(store, jane, open_store, copy):
    started, done = Event(), Event()

    def write_pairs():
        while not done.is_set():
            jane.add_turns([Turn(role=role, content="Hello") for role in ("user", "assistant")])
            started.set()

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write_pairs)
        started.wait()
        try:
            store.backup(copy)
        finally:
            done.set()
    writing.result()
    copied = open_store(copy).user("jane").records()
    assert copied
    assert len(copied) % 2 == 0
    assert copied == jane.records()[: len(copied)]


def test_a_server_is_backed_up_to_a_folder(connect, open_store, copy):
    store = connect()
    record = store.user("jane").remember("Keeps bees")
    store.backup(copy)
    assert open_store(copy, agent_id=store.agent_id).user("jane").records() == [record]


def test_a_backup_overwrites_nothing(store, folder, tmp_path):
    (tmp_path / "notes.txt").write_text("Mine")
    for bad in (tmp_path, tmp_path / "notes.txt", folder / "inside", None):
        with pytest.raises(InvalidInputError):
            store.backup(bad)
    assert (tmp_path / "notes.txt").read_text() == "Mine"
