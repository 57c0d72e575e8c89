import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import httpx
import pytest
from chromadb.api.models.Collection import Collection
from chromadb.errors import RateLimitError

from benchmarks import workers
from memory_plugins import Policy, StorageError, Turn
from memory_plugins._storage import connection, server_repository
from memory_plugins._storage.database import Database
from memory_plugins._storage.server_repository import ServerRepository
from memory_plugins.testing import ScriptedLLM


def contents(user, **filters):
    return [record.content for record in user.records(**filters)]


def before_next_upsert(monkeypatch, action):
    """Run `action` after a store has looked at the server, and before its write lands."""
    write = Database.write

    def late(*values, **columns):
        monkeypatch.setattr(Database, "write", write)
        action()
        write(*values, **columns)

    monkeypatch.setattr(Database, "write", late)


def test_workers_see_each_others_changes_on_their_next_call(connect):
    one, two = connect(), connect()
    here, there = one.user("jane"), two.user("jane")
    assert there.recall("bees") == []
    record = here.add_turn("user", "I keep bees. " * 100)
    assert there.recall("bees")[0].record == record
    there.update(record.id, "I keep wasps")
    assert contents(here) == ["I keep wasps"]
    one.set_policy(Policy(turn_importance=0.5))
    assert there.add_turn("user", "Hello").importance == 0.5
    here.forget_all()
    assert there.recall("wasps") == two.users() == []


def test_the_later_of_two_writers_still_sees_the_earlier(connect, monkeypatch):
    here, there = connect().user("jane"), connect().user("jane")
    before_next_upsert(monkeypatch, lambda: there.add_turn("user", "Earlier"))
    here.add_turn("user", "Later")
    assert sorted(contents(here)) == sorted(contents(there)) == ["Earlier", "Later"]


def test_an_id_that_another_worker_forgot_can_be_revived(connect):
    here, there = connect().user("jane"), connect().user("jane")
    there.forget(here.remember("Old", id="x").id)
    assert here.remember("New", id="x", revive=True).content == "New"


def test_a_long_line_of_writers_does_not_lose_a_reader(connect):
    reader, writer = connect().user("jane"), connect(cache_bytes=1)
    for number in range(45):
        writer.user("jane").add_turn("user", str(number))
        writer.user("bob").records()  # Evicts Jane, so that each turn has a new writer.
        assert len(reader.records()) == number + 1


@pytest.mark.parametrize("write", ["update", "summary"])
def test_a_write_that_races_with_forgetting_does_not_undo_it(connect, monkeypatch, write):
    store = connect()
    here, there = store.user("jane"), connect().user("jane")
    secret = here.add_turn("user", "Code 7731", session_id="s")
    before_next_upsert(monkeypatch, lambda: there.forget(secret.id))
    if write == "update":
        here.update(secret.id, "Code 7731, edited")
    else:
        here.end_session("s")
    for user in (here, there, connect().user("jane")):
        assert user.records(include_superseded=True) == []
    assert "Code 7731" not in str(
        list(store._core.repository.agent.current.scan(None, vectors=False))
    )


def test_overlapping_summaries_are_settled_the_same_way_everywhere(connect, monkeypatch):
    here, there = connect().user("jane"), connect().user("jane")
    here.add_turn("user", "One", session_id="s")

    def go_further():
        there.add_turn("user", "Two", session_id="s")
        there.end_session("s")

    before_next_upsert(monkeypatch, go_further)
    here.end_session("s")
    for user in (here, there):
        assert [len(summary.sources) for summary in user.records(kinds=["summary"])] == [2]


def test_two_workers_pay_for_a_job_once(connect):
    llm = ScriptedLLM(facts='{"facts": ["User plays the oboe"]}')
    stores = [connect(llm=llm) for _ in range(4)]
    stores[0].user("jane").add_turn("user", "I play the oboe")
    with ThreadPoolExecutor() as threads:
        assert [status.pending for status in threads.map(lambda s: s.flush(), stores)] == [0] * 4
    assert len(llm.calls) == 1


def test_a_job_done_twice_yields_one_fact(connect, monkeypatch):
    barrier = threading.Barrier(2, timeout=60)
    llm = ScriptedLLM(facts=lambda _: [barrier.wait(), '{"facts": ["User plays the oboe"]}'][1])
    monkeypatch.setattr(ServerRepository, "lease", lambda *work, costly: nullcontext(True))
    stores = [connect(llm=llm) for _ in range(2)]
    stores[0].user("jane").add_turn("user", "I play the oboe")
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda store: store.flush(), stores))
    assert len(llm.calls) == 2
    assert contents(connect().user("jane"), kinds=["fact"]) == ["User plays the oboe"]


def test_the_lease_of_a_dead_worker_runs_out(connect, monkeypatch):
    one, two = (connect()._core.repository for _ in range(2))
    with one.lease("work", costly=True) as first:
        with two.lease("work", costly=True) as second:
            assert (first, second) == (True, False)
        monkeypatch.setattr(server_repository, "time", SimpleNamespace(time=lambda: 2**40))
        with two.lease("work", costly=True) as third:
            assert third


@pytest.mark.parametrize("pin_lands", ["first", "last"])
def test_a_pin_and_an_edit_that_cross_both_stay(connect, monkeypatch, pin_lands):
    here, there = connect().user("jane"), connect().user("jane")
    id = here.remember("Rents in Linz").id
    steps = [lambda: here.update(id, pinned=True), lambda: there.update(id, "Rents in Graz")]
    early, late = steps if pin_lands == "first" else steps[::-1]
    before_next_upsert(monkeypatch, early)
    late()
    for user in (here, there, connect().user("jane")):
        assert (user.get(id).content, user.get(id).pinned) == ("Rents in Graz", True)


def test_a_rate_limit_is_waited_out(connect, monkeypatch):
    jane, upsert = connect().user("jane"), Collection.upsert
    refusals = [RateLimitError("Too many requests")] * 3

    def limited(collection, **rows):
        if refusals:
            raise refusals.pop()
        upsert(collection, **rows)

    monkeypatch.setattr(Collection, "upsert", limited)
    jane.add_turn("user", "Hello")
    assert (refusals, contents(connect().user("jane"))) == ([], ["Hello"])


def test_a_write_whose_answer_was_lost_can_be_repeated(connect, monkeypatch):
    jane, upsert = connect().user("jane"), Collection.upsert

    def landing_unanswered(collection, **rows):
        upsert(collection, **rows)
        raise httpx.ReadTimeout("timed out")

    with monkeypatch.context() as patch:
        patch.setattr(Collection, "upsert", landing_unanswered)
        with pytest.raises(StorageError, match="safe to repeat"):
            jane.add_turn("user", "Hello")
        patch.setattr(Collection, "get", lambda *args, **kwargs: 1 / 0)
        with pytest.raises(StorageError):
            jane.add_turn("user", "Hello")
    jane.add_turn("user", "Hello")
    assert contents(jane) == ["Hello"]
    jane.add_turn("user", "Hello")
    assert contents(jane) == ["Hello", "Hello"]


def test_requests_to_a_frozen_server_time_out(connect, server, monkeypatch):
    store = connect()
    session = store._core.repository.agent.catalog.database._client._server._session
    assert session.timeout == connection.TIMEOUT
    server.process.send_signal(signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(session, "timeout", httpx.Timeout(0.2))
            patch.setattr(connection, "TIMEOUT", httpx.Timeout(0.2))
            for call in (store.user("jane").records, connect):
                with pytest.raises(StorageError, match="did not answer in time"):
                    call()
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert store.user("jane").records() == []


def test_loading_misses_nothing_while_another_worker_deletes(connect, monkeypatch):
    monkeypatch.setattr(connection, "_OWN_PAGE", 10)
    there = connect().user("jane")
    records = there.add_turns([Turn(role="user", content=str(n)) for n in range(35)])
    here, get = connect().user("jane"), Collection.get

    def deleting_between_pages(collection, **query):
        if query.get("offset"):
            monkeypatch.setattr(Collection, "get", get)
            there.forget(*(record.id for record in records[:5]))
        return get(collection, **query)

    monkeypatch.setattr(Collection, "get", deleting_between_pages)
    assert here.records() == records[5:]


def test_many_processes_and_a_restart_lose_and_double_nothing(tmp_path):
    faults, report = workers.run(tmp_path, turns=240)
    assert faults.total() == 0, report
