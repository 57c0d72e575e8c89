import json
import os
from datetime import timedelta

import pytest

from memory_plugins import (
    Decay,
    InvalidInputError,
    NotFoundError,
    Policy,
    StorageError,
    Turn,
    export_history,
    import_history,
)
from memory_plugins.testing import HashEmbedder, ScriptedLLM

POLICY = Policy(summarize_every=4, decay={"episodic": Decay(curve="linear")})


@pytest.fixture
def store(open_store, clock):
    """An agent with one of everything, and a turn that still waits to be summarised."""
    llm = ScriptedLLM(
        facts=lambda data: json.dumps({"facts": ["User keeps bees"] * ("bees" in data)})
    )
    store = open_store(llm=llm, policy=POLICY)
    jane = store.user("jane")
    for text in ("I keep bees.", "Zoë\u2028helps.", "My code is 7731.", "Long. " * 900, "Bye"):
        jane.add_turn("user", text, session_id="s1", tags=["a"], metadata={"n": [1]}, id=text[:2])
        clock.advance(seconds=1.000001)
    jane.forget("My")
    jane.add_turns([Turn(role="user", content="Held out.", session_id="s2")], learn=False)
    jane.remember("Allergic to nuts", id="allergy", pinned=True, importance=1)
    jane.update("allergy", "Allergic to sesame")
    jane.remember("In Oslo", ttl=timedelta(days=7), memory_type="working")
    store.user("bo").add_turn("user", "I row.", session_id="s1")
    store.user("gone").remember("Erase me")
    store.user("gone").forget_all()
    store.flush()
    jane.analyze("s1")
    return store


@pytest.fixture
def backup(store, tmp_path):
    export_history(store, tmp_path / "backup.jsonl")
    return tmp_path / "backup.jsonl"


@pytest.fixture
def llm():
    return ScriptedLLM()


@pytest.fixture
def other(open_store, tmp_path, llm):
    return open_store(tmp_path / "other", embedder=HashEmbedder(64), llm=llm)


def everything(store):
    return {id: store.user(id).records(include_superseded=True) for id in store.users()}


@pytest.mark.parametrize("learn", [False, True])
def test_export_import_export_is_the_same_under_another_embedder(
    store, backup, other, tmp_path, llm, learn
):
    report = import_history(other, backup, learn=learn)
    assert (report.skipped, report.warnings, llm.calls) == ({}, [], [])
    assert everything(other) == everything(store)
    assert other.policy.model_dump() == POLICY.model_dump()
    jane = other.user("jane")
    assert [old.content for old in jane.versions("allergy")] == ["Allergic to nuts"]
    assert jane.recall("sesame")[0].record.id == "allergy"
    assert [analysis.chat_id for analysis in other.analyses()] == ["s1"]
    assert export_history(other, tmp_path / "again.jsonl") == report.imported
    assert (tmp_path / "again.jsonl").read_bytes() == backup.read_bytes()


def test_many_records_imported_twice_are_there_once(store, other, tmp_path):
    store.user("ana").add_turns(Turn(role="user", content=f"Turn {n % 7}") for n in range(300))
    assert export_history(store, tmp_path / "ana.jsonl", user_id="ana") == 300
    reports = [import_history(other, tmp_path / "ana.jsonl") for _ in range(2)]
    assert [(r.imported, r.already_stored) for r in reports] == [(300, 0), (0, 300)]
    assert everything(other) == {"ana": store.user("ana").records()}


def test_unfinished_learning_waits_for_learn_and_finished_is_not_repeated(
    backup, other, clock, llm
):
    import_history(other, backup)
    clock.advance(days=1)
    other.maintain()
    assert llm.calls == []
    assert import_history(other, backup, learn=True, dry_run=True).llm_calls == 1
    import_history(other, backup, learn=True)
    assert [(call.task, "I row." in call.user) for call in llm.calls] == [("summary", True)]


def test_what_was_forgotten_stays_forgotten_in_the_new_store(backup, other):
    assert not any(text in backup.read_bytes() for text in (b"My code", b"Erase me", b'"gone"'))
    import_history(other, backup)
    assert other.user("jane").add_turn("user", "My code is 7731.", id="My") is None


def test_an_older_export_revives_nothing(store, backup):
    forgotten = store.user("jane").forget("I ", "allergy")
    before = everything(store)
    report = import_history(store, backup)
    assert (report.imported, everything(store)) == (0, before)
    assert report.skipped["forgotten or expired in this store"] == forgotten == 5


def test_nothing_derived_from_a_turn_forgotten_here_comes_in(backup, other):
    jane = other.user("jane")
    jane.forget(jane.add_turn("user", "I keep bees.", id="I ").id)
    import_history(other, backup)
    assert jane.get("By")
    assert jane.records(kinds=["summary"]) == []
    assert not any("bees" in record.content for record in jane.records(include_superseded=True))


def test_an_import_deletes_nothing_and_keeps_the_policy_of_an_agent_in_use(backup, other):
    other.user("jane").add_turn("user", "My own.", id="My")
    policy, deleted = import_history(other, backup).warnings
    assert "differs in: summarize_every, decay" in policy
    assert "forget them here too" in deleted
    assert (other.policy.summarize_every, other.user("jane").get("My").content) == (15, "My own.")


def test_a_dry_run_changes_nothing(backup, other):
    assert import_history(other, backup, dry_run=True).imported > 0
    assert (other.users(), other.policy.summarize_every) == ([], 15)
    assert other.user("jane").add_turn("user", "My own.", id="My")


def test_one_user_can_be_renamed_tagged_and_redacted(store, open_store, tmp_path):
    export_history(store, tmp_path / "bo.jsonl", user_id="bo")
    other = open_store(tmp_path / "other", redact=lambda text: text.replace("row", "***"))
    import_history(other, tmp_path / "bo.jsonl", user_id="robert", tags=["old"])
    assert other.users() == ["robert"]
    assert [(r.content, r.tags) for r in other.user("robert").records()] == [("I ***.", ["old"])]


def test_a_file_that_was_cut_short_is_pointed_out(backup, other, write):
    cut = write("".join(backup.read_text("utf-8").splitlines(keepends=True)[:-2]))
    assert "cut short" in import_history(other, cut).warnings[0]


@pytest.mark.parametrize(
    "damage",
    [
        {"importance": 2},
        {"content": ""},
        {"role": None},
        {"kind": "mark"},
        {"kind": "analysis", "metadata": {"user_frustration": 9}},
    ],
)
def test_a_damaged_line_is_reported_and_never_stored(other, write, damage):
    line = {"kind": "turn", "user_id": "jane", "role": "user", "session_id": "s1", "content": "Hi"}
    line |= {"at": "2025-03-01", "memory_type": "episodic", "importance": 0.3}
    report = import_history(other, write([line | {"id": "a"} | damage, line | {"id": "b"}]))
    assert report.skipped == {"unreadable": 1}
    assert [record.id for record in other.user("jane").records()] == ["b"]


def test_a_newer_version_is_refused(backup, other, write):
    newer = write(backup.read_text("utf-8").replace('"version":1', '"version":2'))
    with pytest.raises(InvalidInputError, match="Upgrade"):
        import_history(other, newer)
    assert other.users() == []


def test_version_1_stays_readable(samples, other, tmp_path):
    import_history(other, samples / "memory-plugins-1.jsonl")
    export_history(other, tmp_path / "again.jsonl")
    then, now = (
        [json.loads(line) for line in path.read_bytes().splitlines()[1:]]
        for path in (samples / "memory-plugins-1.jsonl", tmp_path / "again.jsonl")
    )
    assert all(old.items() <= new.items() for old, new in zip(then, now, strict=True))


def test_a_failed_export_leaves_the_old_file(store, backup, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = backup.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", disk_full)
        with pytest.raises(StorageError, match="No space"):
            export_history(store, backup, user_id="bo")
    assert backup.read_bytes() == before
    assert list(backup.parent.glob(".export-*")) == []


def test_an_export_replaces_no_link_or_folder(store, tmp_path, write):
    (tmp_path / "link").symlink_to(log := write("A log."))
    for path in (tmp_path / "link", tmp_path):
        with pytest.raises(InvalidInputError, match="not a plain file"):
            export_history(store, path)
    assert log.read_text() == "A log."


def test_an_unknown_user_is_an_error_and_not_an_empty_file(store, tmp_path):
    with pytest.raises(NotFoundError, match="jnae"):
        export_history(store, tmp_path / "out.jsonl", user_id="jnae")
    assert not (tmp_path / "out.jsonl").exists()
