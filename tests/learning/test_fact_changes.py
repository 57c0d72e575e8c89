"""Corrections retire the old fact, reversibly, and nothing else does."""

import json
from datetime import UTC, datetime

import pytest

from memory_plugins.testing import ScriptedLLM

TRAM, CYCLES = "User commutes by tram", "User cycles to work"

# The old fact, the message, and the new fact.
TRUSTED = [
    ("User is a teacher", "I'm a nurse now.", "User works as a nurse"),
    ("User is single", "I got married in June.", "User is married"),
    ("User's phone is an iPhone", "My phone is a Pixel.", "User's phone is a Pixel"),
    ("User has two children", "We have three kids.", "User has three children"),
    ("User lives in Derby", "I live in York.", "User lives in York"),
    ("User likes tea", "I switched from tea to coffee.", "User likes coffee"),
    ("User's sister lives in Rome", "My sister moved to Pisa.", "User's sister lives in Pisa"),
    ("User is learning Welsh", "I'm fluent in Welsh now.", "User is fluent in Welsh"),
    ("User owns an iPhone", "I switched to a Pixel.", "User owns a Pixel"),
    ("Vive en Madrid", "Vivo en Sevilla.", "Vive en Sevilla"),
    ("Nutzer wohnt in Graz", "Ich wohne jetzt in Linz.", "Nutzer wohnt in Linz"),
    ("用户住在北京", "我现在住在上海", "用户住在上海"),
]
CONTRADICTED = [
    ("User is vegetarian", "I'm not vegetarian anymore.", "User is no longer vegetarian"),
    ("User does not smoke", "I smoke.", "User smokes"),
    ("User drives a Volvo", "I sold the Volvo and bought a Kia.", "User bought a Kia"),
    ("User lives in Lisbon", "I moved to Porto.", "User lives in Porto"),
    ("User has 2 cats", "I have 3 cats, not 2.", "User has 3 cats"),
    ("User is 41 years old", "Actually I'm 42.", "User is 42 years old"),
]
UNTOUCHED = [
    ("Ana owns a kayak", "Ana started Welsh lessons.", "Ana started Welsh lessons"),
    ("Ana owns a kayak", "Ana takes Welsh lessons now.", "Ana takes Welsh lessons"),
    ("User plays chess", "I also play tennis now.", "User plays tennis"),
    ("User lives in Derby", "I teach in Derby.", "User teaches in Derby"),
    ("User has a cat", "I moved to Leeds with my cat.", "User moved to Leeds with their cat"),
    ("User has a cat", "I row, and my cat watches.", "User rows"),
    ("User lives in Derby", "I changed careers.", "User changed careers"),
    ("User plays chess", "I play tennis.", "User plays tennis"),
    ("User likes Thai food", "I love Indian food.", "User loves Indian food"),
    ("User is a teacher", "I moved to Porto.", "User lives in Porto"),
    ("User lives in Derby", "My sister moved to Madrid.", "User's sister lives in Madrid"),
    ("User's sister lives in Rome", "I moved to Porto.", "User lives in Porto"),
    ("User drives a van", "I don't drink alcohol now.", "User does not drink alcohol"),
]


@pytest.fixture
def retired(chat):
    def retired(cases, replaces, answer=None):
        """Give each case its own user, and return those whose old fact was retired."""
        facts = []
        store = chat(facts=lambda _: json.dumps({"facts": facts}), replaces=answer).store
        gone = []
        for number, (old, message, new) in enumerate(cases):
            facts[:] = [{"text": new, "replaces": replaces}]
            user = store.user(str(number))
            user.remember(old)
            user.add_turn("user", message)
            store.flush()
            live = [fact.content for fact in user.records(kinds=["fact"])]
            assert new in live
            if old not in live:
                gone.append((old, message, new))
        return gone

    return retired


def test_the_model_is_believed_about_a_fact_on_the_same_topic(retired):
    assert retired(TRUSTED, [0]) == TRUSTED


def test_code_retires_nothing_by_itself_however_plain_the_contradiction(retired):
    assert retired(CONTRADICTED + TRUSTED, []) == []


def test_a_change_that_the_model_missed_is_put_to_it_as_a_question(retired):
    cases = [CONTRADICTED[0], CONTRADICTED[2], TRUSTED[6], TRUSTED[10]]
    assert retired(cases, [], "yes") == cases


def test_the_question_is_put_though_a_strangers_facts_are_on_the_same_subject(
    open_store, local_embedder
):
    facts = json.dumps({"facts": [{"text": "User lives in Lisbon", "replaces": []}]})
    store = open_store(llm=ScriptedLLM(facts=facts, replaces="yes"), embedder=local_embedder)
    jane = store.user("jane")
    jane.remember("User lives in Oslo")
    jane.add_turn("user", "I live in Lisbon now.")
    store.flush()
    assert [fact.content for fact in jane.records(kinds=["fact"])] == ["User lives in Lisbon"]


@pytest.mark.parametrize("answer", ['{"replaces": false}', "No.", "It depends"])
def test_a_doubtful_replacement_needs_the_models_yes(retired, answer):
    assert retired(UNTOUCHED, [0], answer) == []


@pytest.mark.parametrize("batched", [False, True])
def test_after_a_correction_only_the_new_fact_is_recalled(chat, reply, batched):
    script = reply(TRAM, CYCLES) if batched else [reply(TRAM), reply(CYCLES, replacing=[TRAM])]
    chat = chat(facts=script, replaces="yes")
    chat.user.add_turn("user", "I commute by tram.", session_id="s")
    if not batched:
        chat.store.flush()
    chat.say("I gave up the tram and cycle now.")

    [hit] = chat.user.recall("How do I commute to work?", kinds=["fact"])
    assert hit.record.content == CYCLES
    [old] = chat.user.versions(hit.record.id)
    assert (old.content, old.superseded_by) == (TRAM, hit.record.id)
    assert TRAM not in chat.user.context("How do I commute?").text


def test_a_retired_fact_can_be_restored(chat, reply):
    liked, disliked = "User enjoys opera", "User cannot stand opera"
    chat = chat(facts=[reply(liked), reply(disliked, replacing=[liked])])
    chat.say("I enjoy opera.")
    chat.say("I cannot stand opera now.")
    [new] = chat.user.records(kinds=["fact"])
    assert new.content == disliked

    chat.user.restore(chat.user.versions(new.id)[0].id)
    assert liked in chat.facts()


def test_a_user_can_change_back(chat, reply):
    cities = ["Lisbon", "Porto", "Lisbon"]
    homes = [f"User lives in {city}" for city in cities]
    chat = chat(facts=[reply(home, replacing=homes) for home in homes])
    for city in cities:
        chat.say(f"I moved to {city}.")
        assert chat.facts() == [f"User lives in {city}"]


def test_an_id_that_was_not_offered_changes_nothing_and_is_reported(chat):
    chat = chat(facts='{"facts": [{"text": "Drives a van", "replaces": [41, -1, "x"]}]}')
    for fact in ("Drives a bus", "Drives a taxi"):
        chat.user.remember(fact)
    status = chat.say("I drive a van.")

    assert chat.facts() == ["Drives a bus", "Drives a taxi", "Drives a van"]
    assert any("not offered" in warning for warning in status.warnings)


def test_a_fact_that_names_more_than_two_is_asked_about_each(chat, reply):
    cars = [f"User drives a {make}" for make in ("Volvo", "Fiat", "Saab", "Seat")]
    chat = chat(
        facts=reply("User drives a Kia", replacing=cars),
        replaces=lambda asked: "yes" if "Saab" in asked else "no",
    )
    for car in cars:
        chat.user.remember(car)
    chat.say("I drive a Kia now.")
    assert chat.facts() == [cars[0], cars[1], cars[3], "User drives a Kia"]
    assert len(chat.calls("replaces")) == 4


@pytest.mark.parametrize(
    "second",
    [
        '{"facts": [{"text": "The user\'s boat is called Wren.", "replaces": [0]}]}',
        '{"facts": [{"text": "User\'s boat is called Wren", "event": "DELETE"}], "delete": [0]}',
    ],
)
def test_a_repeat_adds_a_source_and_not_a_fact(chat, reply, second):
    chat = chat(facts=[reply("User's boat is called Wren"), second])
    turns = []
    for _ in range(2):
        chat.say("My boat is called Wren.")
        turns.append(chat.turn.id)

    [fact] = chat.user.records(kinds=["fact"], include_superseded=True)
    assert (fact.superseded_by, set(fact.sources)) == (None, set(turns))
    assert chat.calls("duplicates") == []


def test_an_older_import_never_supersedes_a_newer_fact(chat, reply):
    new, old = "User lives in Porto", "User lives in Lisbon"
    chat = chat(facts=[reply(new), reply(old, replacing=[new])])
    chat.say("I live in Porto.")
    chat.say("I moved to Lisbon.", session_id="old", at=datetime(2021, 3, 10, tzinfo=UTC))
    assert new in chat.facts()


def test_a_correction_leaves_another_cases_fact_alone(chat, reply):
    old, new = "User lives in Lisbon", "User lives in Porto"
    chat = chat(facts=reply(new, replacing=[old]))
    chat.user.remember(old, tags=["case-1"])
    chat.say("I moved to Porto.", tags=["case-2"])
    assert chat.facts() == [old, new]
