"""What a person puts in the profile or takes out of it."""

import json

import pytest

from memory_plugins import InvalidInputError, NotFoundError, export_history, import_history
from memory_plugins.testing import ScriptedLLM
from tests.support.chats import fact_with, knowing

ALLERGY, FRENCH = "I am allergic to peanuts.", "Always answer in French."


def lines(user):
    return sorted(hit.passage for hit in user.profile().hits)


@pytest.fixture
def turn(jane):
    turn = jane.add_turn("user", f"{ALLERGY} {FRENCH}")
    assert lines(jane) == [FRENCH, ALLERGY]
    return turn


def test_a_line_that_is_taken_out_is_recalled_only_as_data_and_can_be_put_back(jane, turn):
    jane.set_in_profile(turn.id, False, FRENCH)
    assert lines(jane) == [ALLERGY]
    assert "French" not in jane.context("What is the weather like?").text
    asked = jane.context("Did I ask you to answer in French?").text
    assert FRENCH in asked
    assert "Standing requests" not in asked
    jane.set_in_profile(turn.id, True, FRENCH)
    assert lines(jane) == [FRENCH, ALLERGY]
    assert "Standing requests" in jane.profile().text


def test_choices_outlast_an_edit_a_reopening_and_an_export(store, jane, turn, open_store, tmp_path):
    plain = jane.add_turn("user", "Good day. The gate sticks in winter.")
    fact = jane.remember("User drives a van")
    jane.set_in_profile(turn.id, False, FRENCH)
    jane.set_in_profile(plain.id, True, "gate")
    jane.set_in_profile(fact.id, False)
    jane.update(turn.id, f"Hello there. {FRENCH} {ALLERGY}")
    jane.update(fact.id, "User drives a bus")
    export_history(store, tmp_path / "all.jsonl")
    store.close()
    import_history(other := open_store(tmp_path / "other"), tmp_path / "all.jsonl")
    for each in (open_store(), other):
        assert lines(each.user("jane")) == [ALLERGY, "The gate sticks in winter."]


@pytest.mark.parametrize("said", [FRENCH, f"{ALLERGY} {FRENCH}"])
def test_a_fact_that_is_learned_later_from_that_line_stays_out(open_store, said):
    facts = [
        {"said": said, "text": "User wants every answer in French"},
        {"said": f"{ALLERGY} {FRENCH}", "text": "User is allergic to peanuts"},
    ]
    store = open_store(llm=ScriptedLLM(facts=json.dumps({"facts": facts})))
    jane = store.user("jane")
    jane.set_in_profile(jane.add_turn("user", f"{ALLERGY} {FRENCH}").id, False, FRENCH)
    store.flush()
    assert lines(jane) == ["User is allergic to peanuts"]
    jane.set_in_profile(fact_with(jane, "French").id, True)
    assert len(lines(jane)) == 2


def test_a_fact_stays_out_when_it_is_said_and_learned_again(open_store):
    store = open_store(llm=knowing({"I live in Oslo": "User lives in Oslo"}))
    jane = store.user("jane")
    turn = jane.add_turn("user", "I live in Oslo.")
    store.flush()
    jane.set_in_profile(fact_with(jane, "Oslo").id, False)
    jane.update(turn.id, "Hello. I live in Oslo.")
    assert lines(jane) == []
    jane.add_turn("user", "As I said, I live in Oslo.")
    store.maintain()
    assert lines(jane) == []
    assert "Oslo" not in jane.context("Tell me a joke").text
    assert "User lives in Oslo" in jane.context("Who lives in Oslo?").text


def test_other_lines_move_up_and_a_pin_is_undone(jane):
    facts = [jane.remember(f"User owns painting number {n}", pinned=n == 0) for n in range(40)]
    for _ in range(2):
        for hit in (shown := jane.profile().hits):
            assert not jane.set_in_profile(hit.record.id, False, hit.passage).pinned
        assert len(shown) > 5
    assert 0 < len(lines(jane)) < len(facts) - 10


def test_a_choice_goes_with_its_sentence(jane, turn):
    jane.set_in_profile(turn.id, True, FRENCH)
    jane.update(turn.id, f"{ALLERGY} The bus was late again.")
    assert lines(jane) == [ALLERGY]


def test_bad_input_is_refused(store, jane, turn):
    with pytest.raises(InvalidInputError, match="not in the record"):
        jane.set_in_profile(turn.id, False, "German")
    with pytest.raises(InvalidInputError, match="True or False"):
        jane.set_in_profile(turn.id, "no")
    with pytest.raises(NotFoundError):
        store.user("bob").set_in_profile(turn.id, False)
    assert lines(jane) == [FRENCH, ALLERGY]
