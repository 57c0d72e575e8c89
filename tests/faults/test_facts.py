"""Facts that must stay true."""

import json

import pytest

from memory_plugins.testing import ScriptedLLM
from tests.faults.support import extracted, facts


@pytest.mark.parametrize(
    ("known", "message", "new"),
    [
        (
            "User's phone number is 555 0142",
            "My new order number is 88231.",
            "User's order number is 88231",
        ),
        (
            "User's name is Noor",
            "We have a new puppy and her name is Biscuit.",
            "User's puppy's name is Biscuit",
        ),
    ],
    ids=["number", "name"],
)
def test_a_fact_that_the_model_did_not_name_stays_true(open_store, clock, known, message, new):
    store = open_store(llm=ScriptedLLM(facts=extracted(new, said=message)))
    noor = store.user("noor")
    noor.remember(known, pinned=True)
    clock.advance(days=1)
    noor.add_turn("user", message)
    store.flush()

    assert facts(noor) == [known, new]


def test_one_speakers_fact_does_not_retire_anothers(open_store, clock):
    llm = ScriptedLLM(facts=[extracted("User lives in Bremen"), extracted("User lives in Brno")])
    store = open_store(llm=llm)
    room = store.user("book-club")
    for name, message in (("Ilse", "I live in Bremen."), ("Tomas", "I moved to Brno.")):
        room.add_turn("user", message, name=name, session_id="a")
        store.flush()
        clock.advance(minutes=1)

    assert "Brno" in str(facts(room))
    assert "Bremen" in str(facts(room))


def test_an_indirect_statement_becomes_a_fact(open_store):
    message, fact = "When flying, aisle seat only please.", "User prefers an aisle seat when flying"
    store = open_store(llm=ScriptedLLM(facts=extracted(fact, said=message)))
    store.user("noor").add_turn("user", message)
    store.flush()

    assert facts(store.user("noor")) == [fact]


def test_forgetting_an_unrelated_turn_keeps_a_fact_corrected_by_hand(open_store):
    store = open_store(llm=ScriptedLLM(facts=extracted("User lives in Gent")))
    noor = store.user("noor")
    unrelated = noor.add_turn("user", "What is the tallest kind of tree?", session_id="a")
    noor.add_turn("user", "I live in Gent.", session_id="a")
    store.flush()
    [fact] = noor.records(kinds=["fact"])
    noor.update(fact.id, "User lives in Genk", pinned=True)

    noor.forget(unrelated.id)
    store.flush()

    kept = [(record.content, record.pinned) for record in noor.records(kinds=["fact"])]
    assert kept == [("User lives in Genk", True)]


def knowing(known):
    """An LLM that notes a fact whenever it is shown its words, and says that it ends no other."""

    def reply(prompt):
        found = [(said, text) for said, text in known.items() if said in prompt]
        return json.dumps({"facts": [{"said": s, "text": t, "replaces": []} for s, t in found]})

    return ScriptedLLM(facts=reply, replaces="no")


@pytest.mark.parametrize(
    ("old", "said", "rest", "new"),
    [
        (
            "User works at Siemens",
            "I now work at Oxfam",
            " on top of my day job.",
            "User works at Oxfam",
        ),
        ("User drinks coffee", "I stopped for coffee", " on the way.", "User stopped for coffee"),
        ("User lives in York", "We moved to Postgres", ".", "User moved to Postgres"),
        ("Trabaja en Siemens", "Ahora trabajo en Oxfam", " también.", "Trabaja en Oxfam"),
        ("用户住在北京", "我现在住在上海", "，周末回北京。", "用户住在上海"),
    ],
)
def test_reading_a_fact_stays_when_the_llm_says_that_nothing_is_replaced(
    open_store, clock, old, said, rest, new
):
    store = open_store(llm=knowing({said: new}))
    noor = store.user("noor")
    noor.remember(old)
    clock.advance(days=1)
    noor.add_turn("user", said + rest)
    store.flush()

    assert facts(noor) == [old, new]


@pytest.mark.parametrize(
    ("filler", "said", "fact"),
    [
        (
            "On day {} of the trip we walked along the coast until dusk. ",
            "I am allergic to penicillin. ",
            "User is allergic to penicillin",
        ),
        ("第{}天我们沿着海岸一直走到了黄昏。", "我对青霉素过敏。", "用户对青霉素过敏"),
        ("am Tag {} sind wir bis zum Abend gelaufen und ", "ich habe Asthma ", "Hat Asthma"),
    ],
    ids=["English", "Chinese", "German with no full stop"],
)
def test_reading_the_middle_of_a_long_turn_yields_its_fact(open_store, filler, said, fact):
    store = open_store(llm=knowing({said.strip(): fact}))
    noor = store.user("noor")
    days = [filler.format(number) for number in range(1, 161)]
    noor.add_turn("user", "".join([*days[:80], said, *days[80:]]))
    store.flush()

    assert facts(noor) == [fact]


def test_reading_a_colleagues_fact_is_not_stored_as_the_users(open_store):
    mistakes = {
        "My colleague Dana sits next to me and is allergic to nuts": "User is allergic to nuts",
        "I am cooking for my brother, who has diabetes": "User has diabetes",
        "My flatmate Omar is coeliac": "User has coeliac disease",
        "Mi hermana vive en Madrid": "El usuario vive en Madrid",
        "Meine Kollegin ist allergisch gegen Nüsse": "Der Nutzer ist allergisch gegen Nüsse",
        "Ma collègue est allergique aux noix": "L'utilisateur est allergique aux noix",
        "Моя сестра живёт в Казани": "Пользователь живёт в Казани",
        "我同事坐我旁边，对坚果过敏": "用户对坚果过敏",
        "姉は猫を飼っています": "ユーザーは猫を飼っている",
    }
    llm = knowing(mistakes)
    store = open_store(llm=llm)
    for number, message in enumerate(mistakes):
        store.user("noor").add_turn("user", f"{message}.", session_id=str(number))
    store.flush()

    assert facts(store.user("noor")) == []
    assert [call.task for call in llm.calls] == ["facts", *["supports"] * len(mistakes)]
