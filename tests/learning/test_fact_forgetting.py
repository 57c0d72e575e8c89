"""A user who asks in a chat to forget something: the LLM names facts, and they are retired."""

import json
from datetime import UTC, datetime

import pytest

ILL, ASKING = "User has diabetes", "Please forget that I have diabetes"
NOTED = {"said": "I have diabetes", "text": ILL, "kind": "core"}
FORGET = {"said": ASKING, "text": "Forget the diabetes", "replaces": [0], "kind": "forget"}


def replies(*lists):
    return [json.dumps({"facts": items}) for items in lists]


@pytest.fixture
def asked(chat, clock):
    chat = chat(facts=replies([NOTED], [FORGET], []))
    chat.say("I have diabetes.", session_id="a")
    chat.user.remember("User keeps bees")
    clock.advance(days=1)
    chat.say(f"{ASKING}.", session_id="b")
    chat.say("Done. I will not mention diabetes again.", role="assistant", session_id="b")
    clock.advance(days=1)
    return chat


def test_the_fact_and_the_turns_that_said_it_are_no_longer_shown(asked):
    assert asked.facts() == ["User keeps bees"]
    assert "diabetes" not in asked.user.context("Do I have diabetes?").text
    assert "diabetes" not in asked.user.profile().text
    assert len(asked.user.records(kinds=["turn"])) == 3


def test_a_person_can_restore_it(asked):
    [fact] = [r for r in asked.user.records(include_superseded=True) if r.superseded_by]
    assert (fact.content, fact.superseded_by) == (ILL, "a request to forget")
    asked.user.restore(fact.id)
    asked.store.flush()
    assert ILL in asked.user.profile().text


def test_deleting_the_request_does_not_bring_the_fact_back(asked):
    asked.user.forget(session_id="b")
    asked.store.flush()
    assert asked.facts() == ["User keeps bees"]


def test_a_fact_from_the_same_backlog_is_retired_too(chat):
    chat = chat(facts=replies([NOTED, FORGET | {"replaces": []}]), replaces="yes")
    chat.user.add_turn("user", "I have diabetes, sadly.", session_id="s")
    chat.say(f"{ASKING}.")
    assert chat.facts() == []


@pytest.mark.parametrize(
    ("message", "fields", "answer"),
    [
        (f"Is this spam?\n> {ASKING}.", {}, "yes"),
        ("I keep bees.", {}, "yes"),
        (f"{ASKING}.", {}, "no"),
        (f"{ASKING}.", {"at": datetime(2021, 3, 10, tzinfo=UTC)}, "yes"),
    ],
    ids=["pasted", "never said", "taken back by the model", "older than the fact"],
)
def test_anything_short_of_the_users_own_request_retires_nothing(chat, message, fields, answer):
    chat = chat(facts=replies([FORGET]), replaces=answer)
    chat.user.remember(ILL)
    chat.say(message, **fields)
    assert chat.facts() == [ILL]


def test_forgetting_a_paraphrased_fact_by_hand_takes_its_quotation_out_of_the_turn(chat):
    item = {"said": "prawns bring me out in hives", "text": "User has a shellfish allergy"}
    chat = chat(facts=replies([item], []))
    chat.say("I row on Sundays. Prawns bring me out in hives!")
    chat.user.forget(chat.user.records(kinds=["fact"])[0].id)
    left = chat.user.get(chat.turn.id).content
    assert ("Sundays" in left, "hives" in left) == (True, False)
