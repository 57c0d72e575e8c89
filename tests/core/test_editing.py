import json

import pytest

from memory_plugins import NotFoundError
from memory_plugins.testing import ScriptedLLM


def contents(records):
    return [record.content for record in records]


def test_an_edit_keeps_the_id_and_the_earlier_content(open_store):
    with open_store() as store:
        jane = store.user("jane")
        fact = jane.remember("Lives in Leeds " * 200, id="home")
        assert jane.update("home", "Lives in York", tags=["address"]).id == fact.id
    jane = open_store().user("jane")
    assert contents(jane.records()) == ["Lives in York"]
    assert jane.recall("York")[0].record.tags == ["address"]
    assert all("Leeds" not in hit.record.content for hit in jane.recall("Leeds"))
    [earlier] = jane.versions("home")
    assert (earlier.content, earlier.superseded_by) == (fact.content, "home")
    assert jane.remember(fact.content, id="home").content == "Lives in York"
    assert jane.restore(earlier.id).content == fact.content
    assert contents(jane.versions("home")) == [fact.content, "Lives in York"]
    assert jane.forget("home") == 3
    assert jane.records(include_superseded=True) == []


def test_editing_a_turn_replaces_its_summary(store, jane):
    turn = jane.add_turn("user", "My code is 7731.", session_id="s")
    [summary] = jane.end_session("s")
    jane.update(turn.id, importance=0.6)
    assert jane.records(kinds=["summary"]) == [summary]
    jane.update(turn.id, "My code is 9000.")
    [summary] = jane.end_session("s")
    assert "9000" in summary.content
    assert "7731" not in str(contents(jane.records()))


def test_feedback_moves_importance_within_its_range(jane):
    id = jane.remember("Keeps bees").id
    assert [jane.feedback(id, useful).importance for useful in (True, True, False)] == [
        0.95,
        1,
        0.9,
    ]


def test_another_users_id_is_not_found(store, jane):
    id = store.user("bob").remember("Locker code 7731").id
    assert jane.get(id) is None
    for call in (jane.forget, jane.restore, jane.versions, lambda id: jane.update(id, pinned=True)):
        with pytest.raises(NotFoundError):
            call(id)
    assert store.user("bob").get(id).pinned is False


def test_a_correction_by_hand_outlives_an_edit_of_its_source(open_store):
    store = open_store(llm=ScriptedLLM(facts='{"facts": ["User lives in Leeds"]}'))
    jane = store.user("jane")
    turn = jane.add_turn("user", "I live in Leeds")
    store.flush()
    corrected = jane.update(jane.records(kinds=["fact"])[0].id, "User lives in York")
    jane.update(turn.id, "I live in Leeds.")
    store.flush()
    assert jane.records(kinds=["fact"]) == [corrected]


@pytest.fixture
def homes(open_store):
    """A store whose model takes the last word of a message as the user's new home."""

    def home(prompt):
        fact = {"text": f"User lives in {prompt.split()[-1]}", "replaces": [0]}
        return json.dumps({"facts": [fact]})

    return open_store(llm=ScriptedLLM(facts=home))


def say(store, text, **fields):
    store.user("jane").add_turn("user", text, **fields)
    store.flush()
    return store.user("jane").records(kinds=["fact"])


@pytest.mark.parametrize("edit", [None, "User lives in Leeds city centre"])
def test_restoring_swaps_and_an_edit_of_the_restored_fact_stays(homes, edit):
    jane = homes.user("jane")
    [leeds] = say(homes, "I live in Leeds")
    if edit:
        jane.update(leeds.id, edit)
    [york] = say(homes, "I moved to York")
    [first] = [old for old in jane.versions(york.id) if old.content == leeds.content]

    assert jane.restore(first.id).content == leeds.content
    assert contents(jane.records(kinds=["fact"])) == [leeds.content]
    assert jane.get(york.id).superseded_by == leeds.id
    jane.update(leeds.id, "User lives in Otley")
    homes.flush()
    assert contents(jane.records(kinds=["fact"])) == ["User lives in Otley"]


def test_an_edit_gives_way_only_to_what_is_said_after_it(homes, clock):
    jane = homes.user("jane")
    [fact] = say(homes, "I live in Leeds")
    clock.advance(hours=1)
    before = clock.now
    jane.add_turn("user", "I moved to York")
    clock.advance(hours=1)
    jane.update(fact.id, "User lives in Otley")
    assert contents(say(homes, "I moved to Hull", at=before)) == ["User lives in Otley"]
    assert contents(say(homes, "I moved to Bath")) == ["User lives in Bath"]


def test_a_dry_run_of_an_edit_lists_what_would_be_derived_again(homes):
    jane = homes.user("jane")
    [fact] = say(homes, "I live in Leeds", id="turn")
    assert jane.update("turn", "I live in York", dry_run=True).records == [fact]
    assert contents(jane.records()) == ["I live in Leeds", fact.content]
