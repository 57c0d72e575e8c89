from datetime import timedelta

import pytest

from memory_plugins import LLMError, Policy, Turn
from memory_plugins.testing import ScriptedLLM
from tests.support.waiting import eventually


def say(user, count, **fields):
    fields = {"role": "user", "session_id": "s"} | fields
    return user.add_turns([Turn(content=f"I paid {n} pounds.", **fields) for n in range(count)])


def summaries(user):
    return user.records(kinds=["summary"])


def ids(records):
    return [record.id for record in records]


def test_each_turn_is_covered_once_across_restarts(open_store, clock):
    turns = []
    for count in (10, 10, 14):
        with open_store() as store:
            clock.advance(minutes=1)
            turns += say(store.user("jane"), count)
            assert store.flush().pending == 0
    jane = open_store().user("jane")
    assert [summary.sources for summary in summaries(jane)] == [ids(turns[:15]), ids(turns[15:30])]
    [tail] = jane.end_session("s")
    assert (tail.sources, tail.at, tail.importance) == (ids(turns[30:]), turns[-1].at, 0.92)
    assert jane.end_session("s") == jane.end_session("unknown") == []
    assert {hit.record.kind for hit in jane.recall("paid", min_importance=0.8)} == {"summary"}


def test_a_session_can_go_on_after_it_was_ended(store, jane):
    say(jane, 2)
    jane.end_session("s")
    say(jane, 2)
    store.flush()
    assert len(summaries(jane)) == 1


def test_cases_and_sessions_never_mix(jane):
    jane.add_turn("client", "Case A.", session_id="s", tags=["a"], metadata={"x": 1, "y": 1})
    jane.add_turn("client", "Case B.", session_id="s", tags=["b"])
    jane.add_turn("client", "Case A again.", session_id="s", tags=["a"], metadata={"x": 1, "y": 2})
    jane.add_turn("client", "Another day.", session_id="t", tags=["a"])
    found = {(s.tags[0], len(s.sources), str(s.metadata)) for s in jane.end_session("s")}
    assert found == {("a", 2, "{'x': 1}"), ("b", 1, "{}")}


def test_system_and_tool_turns_are_never_summarised(jane):
    say(jane, 2, role="System")
    say(jane, 2, role="tool")
    assert jane.end_session("s") == []


def test_turns_added_without_learning_wait_until_added_with_it(open_store):
    store = open_store(llm=ScriptedLLM())
    jane = store.user("jane")
    turns = [Turn(role="user", content="I keep bees", session_id="s", id="m1")]
    jane.add_turns(turns, learn=False)
    assert jane.end_session("s") == []
    assert store.flush().llm_calls == 0
    jane.add_turns(turns)
    assert len(jane.end_session("s")) == 1


def test_the_worker_summarises_full_segments_and_then_a_quiet_tail(open_store, clock):
    jane = open_store(background=True).user("jane")
    say(jane, 17)
    eventually(lambda: len(summaries(jane)) == 1)
    clock.advance(minutes=30)
    eventually(lambda: len(summaries(jane)) == 2)


def test_the_worker_takes_up_what_an_earlier_process_left(open_store, clock):
    with open_store() as store:
        say(store.user("jane"), 3)
    clock.advance(hours=1)
    store = open_store(background=True)
    eventually(lambda: store.search("paid", kinds=["summary"]))


def test_automatic_summaries_can_be_turned_off(open_store, clock):
    store = open_store(policy=Policy(summarize_every=None))
    jane = store.user("jane")
    say(jane, 40)
    clock.advance(days=1)
    assert store.maintain().learned == 0
    assert [len(summary.sources) for summary in jane.end_session("s")] == [40]


@pytest.mark.parametrize("llm", [None, ScriptedLLM()])
def test_a_long_session_keeps_one_running_overview(open_store, llm):
    store = open_store(llm=llm, policy=Policy(summarize_every=2, extract_facts=False))
    jane = store.user("jane")
    turns = set(ids(say(jane, 8)))
    store.flush()
    assert len(summaries(jane)) == 4
    for segments in (5, 6):
        turns |= set(ids(say(jane, 2)))
        store.flush()
        [overview] = [s for s in summaries(jane) if turns.isdisjoint(s.sources)]
        assert len(overview.sources) == segments
    assert jane.forget(overview.id) == 1
    say(jane, 2)
    store.flush()
    assert len(summaries(jane)) == 7


def test_work_waits_for_the_llm_that_the_agent_has_learned_with(open_store, clock):
    with open_store(llm=ScriptedLLM()) as store:
        say(store.user("jane"), 15)
        store.flush()
    store = open_store()
    jane = store.user("jane")
    say(jane, 15, role="assistant")
    assert (store.flush().pending, len(summaries(jane))) == (1, 1)
    with pytest.raises(LLMError, match="extractive"):
        jane.end_session("s")
    store.set_policy(Policy(summarizer="extractive"))
    assert (store.flush().pending, len(summaries(jane))) == (0, 2)


def test_a_failed_end_of_session_stays_pending(open_store):
    store = open_store(llm=ScriptedLLM(summary=[TimeoutError(), "Paid."]))
    jane = store.user("jane")
    say(jane, 2, role="assistant")
    with pytest.raises(LLMError):
        jane.end_session("s")
    assert [failure.task for failure in store.status().failed] == ["summary"]
    assert store.flush().failed == []
    assert [summary.content for summary in summaries(jane)] == ["Paid."]


def test_the_policy_can_analyse_each_session_as_it_ends(open_store, clock):
    policy = Policy(analyze_sessions=True, extract_facts=False, lifetime={"episodic": timedelta(1)})
    store = open_store(llm=ScriptedLLM(), policy=policy)
    jane = store.user("jane")
    for session in ("ended", "quiet"):
        say(jane, 2, session_id=session)
    say(jane, 2, session_id="expired", at=clock.now - timedelta(2))
    jane.end_session("ended")
    store.flush()
    assert [analysis.chat_id for analysis in store.analyses()] == ["ended"]
    clock.advance(hours=1)
    assert store.flush().pending == 0
    assert sorted(analysis.chat_id for analysis in store.analyses()) == ["ended", "quiet"]
    assert store.flush().llm_calls == 4
