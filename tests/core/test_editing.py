from datetime import timedelta

import pytest

from memory_plugins import InvalidInputError, NotFoundError, Policy, Turn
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


@pytest.mark.parametrize(
    "selector", [{}, {"tags": []}, {"session_id": ""}, {"tags": [], "session_id": "s"}]
)
def test_forgetting_needs_a_real_selector(jane, selector):
    jane.add_turn("user", "Hello", session_id="s")
    with pytest.raises(InvalidInputError):
        jane.forget(**selector)
    assert len(jane.records()) == 1


def test_a_record_is_forgotten_only_if_it_matches_every_selector(jane, clock):
    for session, tag in ["sa", "sb", "ta"]:
        jane.add_turn("user", session + tag, session_id=session, tags=[tag])
    until = clock.now
    clock.advance(seconds=1)
    jane.add_turn("user", "later", session_id="s", tags=["a"])
    assert jane.forget(session_id="s", tags=["a"], until=until, dry_run=True) == 1
    assert len(jane.records()) == 4
    assert jane.forget(session_id="s", tags=["a"], until=until) == 1
    assert contents(jane.records()) == ["sb", "ta", "later"]


def test_forgetting_a_turn_takes_all_that_came_from_it_and_the_rest_is_learned_again(open_store):
    def facts(prompt):
        said = [name for name in ("Wren", "Zed") if name in prompt.partition("New:")[2]]
        return str({"facts": [f"User has a boat called {name}" for name in said]}).replace("'", '"')

    store = open_store(llm=ScriptedLLM(summary=str, facts=facts), policy=Policy(summarize_every=2))
    jane = store.user("jane")
    secret = jane.add_turn("user", "I have a boat called Zed", session_id="s")
    jane.add_turn("user", "I also have a boat called Wren", session_id="s")
    jane.add_turns([Turn(role="assistant", content=f"Line {n}", session_id="s") for n in range(10)])
    store.flush()
    jane.analyze("s")
    assert sum("Zed" in text for text in contents(jane.records())) == 4

    assert jane.forget(secret.id) == 5  # With its summary, the overview and both facts.
    assert store.analyses() == []
    jane.end_session("s")
    store.flush()
    assert "Zed" not in str(jane.records(include_superseded=True))
    assert contents(jane.records(kinds=["fact"])) == ["User has a boat called Wren"]
    assert sum("Wren" in text for text in contents(jane.records(kinds=["summary"]))) == 2


def test_a_forgotten_fact_or_summary_is_not_derived_again(open_store, clock):
    llm = ScriptedLLM(facts='{"facts": ["User keeps bees"]}')
    with open_store(llm=llm) as store:
        jane = store.user("jane")
        jane.add_turn("user", "I keep bees", session_id="s")
        jane.end_session("s")
        store.flush()
        assert jane.forget(*(r.id for r in jane.records(kinds=["fact", "summary"]))) == 2
    clock.advance(days=1)
    store = open_store(llm=llm)
    assert store.maintain().learned == store.flush().llm_calls == 0
    assert contents(store.user("jane").records()) == ["I keep bees"]


def test_a_replay_does_not_bring_back_what_was_forgotten(open_store):
    with open_store() as store:
        store.user("jane").add_turn("user", "Secret", id="m1")
        assert store.user("jane").forget_all() == 1
        assert store.users() == []
    with open_store() as store:
        jane = store.user("jane")
        assert jane.add_turn("user", "Secret", id="m1") is None
        assert jane.records() == []
        revived = jane.add_turn("user", "Secret", id="m1", revive=True)
    assert open_store().user("jane").records() == [revived]


@pytest.mark.parametrize("task", ["summary", "facts"])
def test_work_in_flight_does_not_bring_back_what_was_forgotten(open_store, clock, task):
    def forget_meanwhile(prompt):
        store.user("jane").forget_all()
        return '{"facts": ["User keeps bees"]}'

    store = open_store(llm=ScriptedLLM(**{task: forget_meanwhile}))
    store.user("jane").add_turn("user", "I keep bees", at=clock.now - timedelta(days=1))
    assert store.flush().pending == 0
    assert store.user("jane").records(include_superseded=True) == []


def test_a_given_fact_outlives_a_turn_that_repeated_it(open_store):
    store = open_store(llm=ScriptedLLM(facts='{"facts": ["User keeps bees"]}'))
    jane = store.user("jane")
    fact = jane.remember("User keeps bees")
    turn = jane.add_turn("user", "I keep bees")
    store.flush()
    assert jane.get(fact.id).sources == [turn.id]
    assert jane.forget(turn.id) == 1
    assert jane.records() == [fact]
