import asyncio
import gc
import threading
import time
from datetime import timedelta

import psutil
import pytest

from memory_plugins import MemoryStore, Policy, StorageError, Turn
from memory_plugins._learning import retries, worker
from memory_plugins._models.failures import WaitError
from memory_plugins.testing import HashEmbedder, ScriptedLLM
from tests.support.waiting import eventually

AT_ONCE = Policy(extract_within=timedelta(0))
BEES = '{"facts": ["User keeps bees"]}'


class Hanging:
    """A step of a script that waits until it is released."""

    def __init__(self, reply):
        self.reply, self.entered, self.released = reply, threading.Event(), threading.Event()

    def __call__(self, prompt):
        self.entered.set()
        assert self.released.wait(60)
        return self.reply


def test_adding_recalling_and_closing_never_wait_for_the_llm(open_store):
    hanging = Hanging("Too late.")
    llm = ScriptedLLM(summary=hanging, facts=hanging)
    with open_store(llm=llm, background=True, policy=AT_ONCE) as store:
        jane = store.user("jane")
        for n in range(20):
            jane.add_turn("user", f"I paid invoice {n}", session_id="s")
            assert hanging.entered.wait(60)
            assert len(jane.recall("invoice", top_k=50)) == n + 1
        assert store.flush(timeout=0.05).pending
    hanging.released.set()
    store = open_store(llm=ScriptedLLM(summary="Paid."))
    assert store.flush().pending == 0
    assert [record.content for record in store.user("jane").records(kinds=["summary"])] == ["Paid."]


def test_the_summary_arrives_by_itself_once_the_llm_recovers(open_store):
    llm = ScriptedLLM(summary=[ConnectionError(), "Paid."])
    store = open_store(llm=llm, background=True)
    jane = store.user("jane")
    jane.add_turns([Turn(role="assistant", content=f"Invoice {n}") for n in range(15)])
    [summary] = eventually(lambda: jane.records(kinds=["summary"]))
    assert (summary.content, len(llm.calls), store.status().failed) == ("Paid.", 2, [])


def test_facts_do_not_wait_for_a_slow_summary(open_store):
    hanging = Hanging("Paid.")
    llm = ScriptedLLM(summary=hanging, facts=BEES)
    policy = Policy(summarize_every=1, extract_within=timedelta(0))
    jane = open_store(llm=llm, background=True, policy=policy).user("jane")
    jane.add_turn("assistant", "Hello")
    assert hanging.entered.wait(60)
    jane.add_turn("user", "I keep bees")
    eventually(lambda: jane.records(kinds=["fact"]))
    hanging.released.set()


def test_a_turn_that_always_fails_holds_up_no_other(open_store):
    def facts(prompt):
        return "" if "poison" in prompt.partition("New:")[2] else BEES

    store = open_store(llm=ScriptedLLM(facts=facts))
    jane = store.user("jane")
    jane.add_turns([Turn(role="user", content=text) for text in ("I sell poison", "I keep bees")])
    status = store.flush()
    assert (status.pending, [failure.task for failure in status.failed]) == (1, ["facts"])
    assert [record.content for record in jane.records(kinds=["fact"])] == ["User keeps bees"]


def test_an_outage_costs_few_calls_and_one_log_line(open_store, caplog):
    store = open_store(llm=ScriptedLLM(facts=ConnectionError("down")))
    for n in range(30):
        store.user(f"user-{n}").add_turn("user", "I keep bees")
    status = store.flush()
    assert status.pending == 30
    assert 3 <= status.llm_calls <= 7
    assert len([record for record in caplog.records if record.name == "memory_plugins"]) == 1


@pytest.mark.parametrize("sign", ["a message", "another call"])
def test_learning_resumes_for_everyone_as_soon_as_the_model_answers(open_store, monkeypatch, sign):
    def facts(_):
        if down:
            raise ConnectionError("down")
        return BEES

    down = True
    store = open_store(llm=ScriptedLLM(facts=facts), background=True, policy=AT_ONCE)
    jane, bob = store.user("jane"), store.user("bob")
    monkeypatch.setattr(retries, "MAX_ATTEMPTS", 1)  # As after a long outage, no retry is near.
    for user in (jane, bob):
        user.add_turn("user", "I keep bees", session_id="s")
    eventually(lambda: len(store.status().failed) == 2)
    store._engine.learner.retries.paused_until = float("inf")

    down = False
    if sign == "a message":
        jane.add_turn("assistant", "Lovely.", session_id="s")
    else:
        jane.end_session("s")
    eventually(lambda: jane.records(kinds=["fact"]) and bob.records(kinds=["fact"]))


def test_a_message_does_not_cut_short_the_wait_that_a_server_asked_for(open_store):
    store = open_store(llm=ScriptedLLM(facts=WaitError("Slow down.", 120)))
    store.user("jane").add_turn("user", "I keep bees")
    store.flush()
    store.user("jane").add_turn("user", "I row")
    assert store._engine.learner.retries.paused_until > time.monotonic() + 60


def test_the_worker_gives_up_on_a_job_until_it_is_flushed(open_store, monkeypatch):
    monkeypatch.setattr(retries, "MAX_ATTEMPTS", 2)
    llm = ScriptedLLM(facts=["", "", BEES])
    store = open_store(llm=llm, background=True, policy=AT_ONCE)
    store.user("jane").add_turn("user", "I keep bees")
    eventually(lambda: [failure.attempts for failure in store.status().failed] == [2])
    [job] = store._engine.learner.due("jane")
    assert store._engine.learner.retries.ready_at("jane", job) == float("inf")
    assert store.flush().pending == 0


def test_the_worker_runs_maintenance_on_the_policys_schedule(open_store, clock, monkeypatch):
    monkeypatch.setattr(worker, "_FIRST_MAINTENANCE_SECONDS", 0)
    monkeypatch.setattr(worker, "_CHORE_SECONDS", 0)
    with open_store() as store:
        store.maintain()
        store.user("jane").remember("In Oslo", ttl=timedelta(hours=1))
    store = open_store(background=True)
    clock.advance(hours=12)
    eventually(lambda: store.users() == [])


def test_each_store_on_a_folder_uses_only_its_own_llm(open_store):
    llm = ScriptedLLM(facts=BEES)
    with_llm, without = open_store(llm=llm), open_store()
    without.user("jane").add_turn("user", "I keep bees")
    without.flush()
    assert llm.calls == []
    with_llm.flush()
    with_llm.close()
    assert len(without.user("jane").records(kinds=["fact"])) == 1
    with pytest.raises(StorageError, match="closed"):
        with_llm.user("jane").records()


def test_threads_and_files_stay_flat(open_store):
    def cycle(number):
        with open_store(llm=ScriptedLLM(), background=True) as store:
            for user in range(3):
                store.user(f"{number}-{user}").add_turn("user", "I keep bees")
            store.flush()

    def usage():
        gc.collect()
        return psutil.Process().num_threads(), psutil.Process().num_fds()

    cycle(0)
    threads, files = usage()
    for number in range(1, 9):
        cycle(number)
    eventually(lambda: usage()[0] <= threads + 1 and usage()[1] <= files + 1)


def test_a_store_stays_open_while_a_handle_lives_and_then_closes_itself(folder):
    jane = MemoryStore(folder, embedder=HashEmbedder()).user("jane")
    users = jane._core.users
    gc.collect()
    jane.add_turn("user", "Still open")
    del jane
    gc.collect()
    eventually(lambda: users.closed)


async def test_sync_calls_work_in_a_loop_and_async_calls_leave_it_free(open_store):
    embedder, hanging = HashEmbedder(), Hanging(None)
    embed = embedder.embed
    embedder.embed = lambda texts: (texts[0] == "slow bees" and hanging(texts)) or embed(texts)
    async with open_store(embedder=embedder) as store:
        jane = store.user("jane")
        record = jane.add_turn("user", "I keep bees")
        recalling = asyncio.create_task(jane.arecall("slow bees"))
        while not hanging.entered.is_set():
            await asyncio.sleep(0.01)
        assert await jane.arecords() == [record]
        hanging.released.set()
        assert [hit.record for hit in await recalling] == [record]
