"""Facts that must stay true."""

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
