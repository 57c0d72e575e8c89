"""Each user's LLM calls are counted and capped in the store. Two stores stand for two processes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_plugins import InvalidInputError, LLMError, Policy
from memory_plugins.testing import ScriptedLLM
from tests.support.waiting import eventually


def capped(calls, **more):
    return Policy(llm_calls_per_day=calls, **more)


def test_what_is_over_the_cap_waits_for_the_next_day_in_every_process(open_store, clock):
    llm = ScriptedLLM()
    one, two = open_store(llm=llm, policy=capped(2, summarize_every=None)), open_store(llm=llm)
    for store in (one, two, one):
        store.user("jane").add_turn("user", "I keep bees")
        store.flush()
    two.user("bob").add_turn("user", "I row")
    status = two.flush()
    assert (len(llm.calls), status.pending, status.failed) == (3, 1, [])
    assert {user: used.llm_calls for user, used in status.usage.items()} == {"jane": 2, "bob": 1}
    assert open_store().status().prompt_tokens == status.prompt_tokens > 0

    clock.advance(hours=15)
    assert one.flush().pending == 0
    used = two.status("jane").usage["jane"]
    assert (used.llm_calls, used.llm_calls_today) == (3, 1)


def test_calls_at_the_same_moment_do_not_pass_the_cap(open_store):
    def analyze(store):
        try:
            return bool(store.user("jane").analyze("s"))
        except LLMError as error:
            return "llm_calls_per_day" not in str(error)

    llm = ScriptedLLM()
    stores = [open_store(llm=llm, policy=capped(3)) for _ in range(2)]
    stores[0].user("jane").add_turn("user", "I keep bees", session_id="s")
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(analyze, stores * 3)) == len(llm.calls) == 3


def test_a_correction_of_more_calls_than_the_cap_lands_in_the_end(open_store, clock):
    llm = ScriptedLLM(facts='{"facts": [{"text": "User keeps wasps", "replaces": [0]}]}')
    store = open_store(llm=llm, policy=capped(1, summarize_every=None))
    jane = store.user("jane")
    jane.remember("User keeps bees")
    jane.add_turn("user", "I keep wasps now")
    assert store.flush().pending == 1
    clock.advance(days=1)
    assert store.flush().pending == 0
    assert [call.task for call in llm.calls] == ["facts", "replaces"]
    assert [fact.content for fact in jane.records(kinds=["fact"])] == ["User keeps wasps"]


def test_the_worker_summarises_an_ended_session_when_the_day_is_over(open_store, clock):
    policy = capped(1, summarize_every=None, extract_facts=False)
    jane = open_store(llm=ScriptedLLM(), policy=policy, background=True).user("jane")
    for session in ("first", "second"):
        jane.add_turn("user", "I keep bees", session_id=session)
    assert (len(jane.end_session("first")), jane.end_session("second")) == (1, [])
    clock.advance(days=1)
    eventually(lambda: len(jane.records(kinds=["summary"])) == 2)


def test_forgetting_a_user_hides_their_id_and_gives_no_new_calls(open_store):
    store = open_store(llm=ScriptedLLM(), policy=capped(1))
    store.user("jane").add_turn("user", "I keep bees")
    store.flush()
    store.user("jane").forget_all()
    assert (store.status().usage, store.status().llm_calls) == ({}, 1)
    store.user("jane").add_turn("user", "I row")
    assert (store.flush().llm_calls, store.status().pending) == (1, 1)


def test_a_negative_cap_is_refused():
    with pytest.raises(InvalidInputError, match="llm_calls_per_day"):
        capped(-1)
