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
    assert jane.forget(id) == 0
    for call in (jane.restore, jane.versions, lambda id: jane.update(id, pinned=True)):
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
