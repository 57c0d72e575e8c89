"""When waiting turns are worth a call. `maintain` runs what is due, as the worker does."""

import json
from datetime import timedelta

import pytest

from memory_plugins import Turn
from tests.support.waiting import eventually

NO_SUMMARIES = {"summarize_every": None}
NEWS, CHATTER = "I just bought a new bike.", "What is the capital of Mongolia?"


def calls_after(chat, *messages, **fields):
    chat.user.add_turns(Turn(role="user", content=text, **fields) for text in messages)
    chat.store.maintain()
    return len(chat.calls("facts"))


def test_a_days_statements_share_one_call_across_sessions(chat, clock, reply):
    chat = chat(NO_SUMMARIES, facts=reply("User bought a bike"))
    assert calls_after(chat, NEWS, session_id="morning") == 0
    clock.advance(hours=23)
    assert calls_after(chat, "I love jazz.", session_id="night") == 0
    for status in (chat.store.status(), chat.store.status("jane")):
        assert (status.pending, status.waiting) == (0, 2)

    clock.advance(hours=1)
    assert (chat.store.status().pending, chat.store.status().waiting) == (1, 0)
    assert calls_after(chat) == 1
    assert "jazz" in chat.calls("facts")[0].user
    [fact] = chat.user.records(kinds=["fact"])
    assert (fact.session_id, len(fact.sources)) == ("morning", 1)


def test_a_fact_goes_with_another_session_whose_words_it_borrowed(chat):
    fact = {"said": NEWS, "text": "User bought a bike at Vandermolen Cycles"}
    chat = chat(NO_SUMMARIES, facts=json.dumps({"facts": [fact]}))
    chat.user.add_turn("user", "Is Vandermolen Cycles open?", session_id="first")
    chat.say(NEWS, session_id="second")
    assert chat.facts() == [fact["text"]]
    chat.user.forget(session_id="first")
    assert chat.facts() == []


def test_chatter_causes_no_call_and_is_read_with_the_next(chat, clock):
    chat = chat(NO_SUMMARIES)
    calls_after(chat, *[CHATTER] * 25)
    clock.advance(days=30)
    assert (calls_after(chat), chat.store.status().waiting) == (0, 25)
    assert calls_after(chat, "I have diabetes.") == 2
    assert chat.store.status().waiting == 0


def test_a_full_batch_is_read_and_the_rest_waits(chat):
    chat = chat(NO_SUMMARIES)
    assert calls_after(chat, *[NEWS] * 20) == 0
    assert (calls_after(chat, NEWS), chat.store.status().waiting) == (1, 1)


def test_flush_reads_what_waits_and_later_turns_wait_again(chat):
    chat = chat(NO_SUMMARIES)
    status = chat.say(CHATTER)
    assert (status.llm_calls, status.pending, status.waiting) == (1, 0, 0)
    assert calls_after(chat, NEWS) == 1


def test_turns_with_old_dates_wait_from_their_arrival(chat, clock):
    assert calls_after(chat(NO_SUMMARIES), NEWS, at=clock.now - timedelta(90)) == 0


def test_a_standing_request_does_not_wait(chat):
    assert calls_after(chat(NO_SUMMARIES), "From now on, always answer in French.") == 1


@pytest.mark.parametrize(
    ("policy", "store", "hours"),
    [
        ({"extract_within": timedelta(0)}, {}, 0),
        ({"fact_instructions": "Note each country."}, {}, 24),
        ({}, {"reader": None}, 24),
    ],
)
def test_chatter_is_worth_a_call_where_the_reader_does_not_judge(chat, clock, policy, store, hours):
    chat = chat(NO_SUMMARIES | policy, store)
    assert calls_after(chat, CHATTER) == (hours == 0)
    clock.advance(hours=hours)
    assert calls_after(chat) == 1


def test_a_turn_is_read_before_it_expires(chat, clock):
    chat = chat(NO_SUMMARIES | {"lifetime": {"episodic": timedelta(hours=2)}})
    assert calls_after(chat, NEWS) == 0
    clock.advance(hours=1)
    assert calls_after(chat) == 1


def test_a_faded_turn_is_not_pruned_while_it_waits(chat, clock):
    chat = chat({"prune_below": 0.2})
    calls_after(chat, CHATTER)
    clock.advance(days=365)
    calls_after(chat)
    assert chat.store.flush().waiting == 0
    assert CHATTER in chat.calls("facts")[0].user


def test_the_worker_wakes_for_a_batch_that_an_earlier_process_left(chat, clock, reply):
    first = chat(NO_SUMMARIES)
    calls_after(first, NEWS)
    first.store.close()
    second = chat(store={"background": True}, facts=reply("User bought a bike"))
    eventually(lambda: second.store._engine.worker._seen)
    clock.advance(days=1)
    eventually(second.facts, seconds=50)  # After a minute, the worker's upkeep would find it too.


def test_a_waiting_correction_is_in_the_next_prompt_after_the_old_fact(chat, clock, reply):
    chat = chat(NO_SUMMARIES, facts=reply("User commutes by tram"))
    chat.say("I commute by tram.")
    clock.advance(days=3)
    assert calls_after(chat, NEWS, session_id="later") == 1
    text = chat.user.context("How long will it take me to get to the office?").text
    assert text.index("User commutes by tram") < text.index(NEWS)
