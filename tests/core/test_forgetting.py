import json
from datetime import timedelta

import pytest

from memory_plugins import InvalidInputError, Policy, Turn
from memory_plugins.testing import ScriptedLLM


def contents(records):
    return [record.content for record in records]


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

    assert jane.forget(secret.id) == 4  # With its summary, the overview and its fact.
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
    llm.calls.clear()
    store = open_store(llm=llm)
    assert (store.maintain().learned, store.flush().pending, llm.calls) == (0, 0, [])
    assert [record.kind for record in store.user("jane").records()] == ["turn"]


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


def replies(*facts):
    return ScriptedLLM(facts=[json.dumps({"facts": some}) for some in facts])


def test_a_fact_goes_with_an_earlier_one_whose_words_it_took(open_store):
    stopped = {"text": "User no longer takes insulin for diabetes", "replaces": [0]}
    store = open_store(llm=replies(["User takes insulin for diabetes"], [stopped]))
    jane = store.user("jane")
    for session, text in [("a", "I take insulin for diabetes"), ("b", "I no longer take insulin")]:
        jane.add_turn("user", text, session_id=session)
        store.flush()
    assert contents(jane.records(kinds=["fact"])) == [stopped["text"]]
    jane.forget(session_id="a")
    assert "diabetes" not in str(jane.records(include_superseded=True))


def test_a_turn_that_is_read_again_gives_back_only_the_facts_that_were_not_forgotten(open_store):
    allergy = "User is allergic to sesame"
    store = open_store(llm=replies(["User keeps bees", allergy], ["User does keep bees", allergy]))
    jane = store.user("jane")
    greeting = jane.add_turn("assistant", "Hello")
    jane.add_turn("user", "I keep bees. I am allergic to sesame.")
    store.flush()
    jane.forget(jane.recall("bees", kinds=["fact"])[0].record.id)
    jane.forget(greeting.id)
    store.flush()
    assert contents(jane.records(kinds=["fact"])) == [allergy]


def test_a_corrected_fact_goes_with_the_question_that_gave_its_words(open_store):
    tram, bike = ["User commutes by tram"], [{"text": "User cycles to work", "replaces": [0]}]
    store = open_store(llm=replies(tram, bike, tram))
    jane = store.user("jane")
    question = jane.add_turn("assistant", "Do you commute by tram?", session_id="a")
    for session, text in [
        ("a", "Yes, every day"),
        ("b", "I gave up the tram and cycle to work now"),
    ]:
        jane.add_turn("user", text, session_id=session)
        store.flush()
    jane.forget(question.id)
    store.flush()
    assert contents(jane.records(kinds=["fact"], include_superseded=True)) == [
        "User cycles to work"
    ]


@pytest.mark.parametrize("by", ["id", "time"])
def test_forgetting_a_pruned_turn_takes_its_summary(open_store, clock, by):
    store = open_store(policy=Policy(prune_below=0.2))
    jane = store.user("jane")
    turn = jane.add_turn("user", "My locker code is 7731.")
    clock.advance(minutes=1)
    jane.add_turn("assistant", "Noted.")
    clock.advance(days=60)
    assert store.maintain().pruned == 2
    assert (jane.forget(turn.id) if by == "id" else jane.forget(until=turn.at)) == 1
    assert jane.records() == []


def test_forgetting_reaches_an_overview_through_an_expired_summary(open_store, clock):
    policy = Policy(
        summarize_every=1, lifetime={"semantic": timedelta(days=6)}, extract_facts=False
    )
    store = open_store(llm=ScriptedLLM(summary=str), policy=policy)
    jane = store.user("jane")
    for text in ("Code 7731", "Two", "Three", "Four", "Five"):
        jane.add_turn("user", text, session_id="s", id=text)
        clock.advance(days=1)
    store.flush()
    clock.advance(days=1)
    assert store.maintain().expired == 1
    assert jane.forget("Code 7731") == 2
    assert "7731" not in str(contents(jane.records()))


def test_forgetting_a_session_spares_a_duplicate_from_another(jane):
    for session in "st":
        jane.remember("Keeps bees", session_id=session)
    jane.consolidate()
    assert jane.forget(session_id="t") == 1
    assert [record.session_id for record in jane.records()] == ["s"]


@pytest.fixture
def secret(jane, clock):
    """A secret, with replies that repeat it and replies that do not."""
    turns = [
        ("a", "assistant", "Lupus is one cause of joint pain."),
        ("a", "user", "I was diagnosed with lupus last week. My patient number is 88231."),
        ("a", "tool", '{"patient": 88231}'),
        ("a", "assistant", "I am sorry to hear about the lupus."),
        ("a", "assistant", "Let me know if you need anything."),
        ("a", "user", "What do I tell the clinic?"),
        ("a", "assistant", "Give them 88231. Be patient with them."),
        ("c", "user", "Who was diagnosed with lupus in that series?"),
        ("c", "assistant", "Nobody is ever diagnosed with lupus in it."),
    ]
    return [jane.add_turn(role, text, session_id=session) for session, role, text in turns]


def test_a_turn_takes_its_own_answers_along_and_leaves_the_later_ones_without_it(jane, secret):
    alone = jane.forget(secret[1].id, replies=False, dry_run=True)
    assert (alone.records, alone.changed) == ([secret[1]], [])
    listed = jane.forget(secret[1].id, dry_run=True)
    assert listed.records == secret[1:4]
    assert contents(listed.changed) == ["Give them […]. Be patient with them."]
    assert jane.records() == secret
    assert jane.forget(secret[1].id) == 3
    assert jane.records() == [secret[0], *secret[4:6], *listed.changed, *secret[7:]]


def test_a_secret_does_not_come_back_in_a_summary_by_way_of_a_reply(store, jane, secret, clock):
    clock.advance(days=1)
    store.flush()
    jane.forget(secret[1].id)
    store.flush()
    assert jane.records(kinds=["summary"], session_id="a")
    assert "88231" not in str(contents(jane.records())) + jane.context("my patient number").text


@pytest.mark.parametrize(("replies", "left"), [(True, "Type […]."), (False, "Type 7731.")])
def test_a_forgotten_fact_leaves_the_replies_that_repeat_it(open_store, replies, left):
    with open_store() as store:
        jane = store.user("jane")
        fact = jane.remember("The door code is 7731")
        jane.add_turn("user", "How do I get in?")
        jane.add_turn("assistant", "Type 7731.", id="reply")
        assert jane.forget(fact.id, replies=replies) == 1
    jane = open_store().user("jane")
    assert jane.add_turn("assistant", "Type 7731.", id="reply").content == left
    assert contents(jane.records()) == ["How do I get in?", left]


def test_retention_forgets_old_turns_with_all_that_came_from_them(open_store, clock):
    llm = ScriptedLLM(facts=['{"facts": ["User has locker 7731"]}', '{"facts": []}'])
    policy = Policy(retention=timedelta(days=30), summarizer="extractive")
    store = open_store(llm=llm, policy=policy)
    jane = store.user("jane")
    jane.remember("Locker 7731 is on the left", pinned=True)
    jane.add_turn("user", "I have locker 7731.", session_id="s", id="old")
    store.flush()
    clock.advance(days=20)
    jane.add_turn("user", "I swim on Fridays.", session_id="s")
    assert "7731" in jane.end_session("s")[0].content
    clock.advance(days=11)

    assert store.maintain(dry_run=True).expired == store.maintain().expired == 4
    store.flush()
    assert "7731" not in str(contents(jane.records(include_superseded=True)))
    assert [record.kind for record in jane.records()] == ["turn", "summary"]
    assert jane.add_turn("user", "I have locker 7731.", id="old") is None
