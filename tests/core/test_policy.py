from datetime import timedelta

import pytest

from memory_plugins import Decay, InvalidInputError, Policy, Turn
from memory_plugins.testing import ScriptedLLM

WEEK = timedelta(days=7)


def importance(user, query="bees"):
    return user.recall(query)[0].importance


@pytest.mark.parametrize(
    ("curve", "after_three_half_lives"),
    [
        ("exponential", 0.125),
        ("power_law", 10**-0.5),
        ("logarithmic", 1 / 3),
        ("linear", 0),
        ("step", 0.125),
    ],
)
def test_each_curve_halves_at_its_half_life(open_store, clock, curve, after_three_half_lives):
    jane = open_store(policy=Policy(decay={"episodic": Decay(curve=curve)})).user("jane")
    record = jane.add_turn("user", "I keep bees", importance=1)
    clock.advance(minutes=59)
    assert importance(jane) == 1
    clock.now = record.at + WEEK
    assert importance(jane) == pytest.approx(0.5)
    clock.advance(2 * WEEK)
    assert importance(jane) == pytest.approx(after_three_half_lives)
    assert jane.get(record.id) == record


def test_turns_fade_while_facts_and_pinned_turns_last(jane, clock):
    jane.add_turn("user", "bees once", importance=0.9)
    jane.remember("bees as a fact")
    jane.remember("bees at work", memory_type="working")
    jane.update(jane.add_turn("user", "bees pinned", importance=0.9).id, pinned=True)
    clock.advance(days=365)
    expected = {"bees as a fact", "bees pinned"}
    assert {hit.record.content for hit in jane.recall("bees", min_importance=0.8)} == expected
    assert {record.content for record in jane.records(min_importance=0.8)} == expected


def test_the_policy_is_stored_and_changed_field_by_field(open_store):
    open_store(policy=Policy(summarize_every=4, summary_instructions="Be {brief}")).close()
    with open_store(policy=Policy(turn_importance=0.2)) as store:
        assert store.set_policy(Policy(summarize_every=None)).turn_importance == 0.2
        store.maintain()
    assert (
        open_store().policy.model_dump()
        == Policy(
            summarize_every=None, turn_importance=0.2, summary_instructions="Be {brief}"
        ).model_dump()
    )
    assert open_store(agent_id="other").policy == Policy()


@pytest.mark.parametrize("fields", [{"summarise_every": 3}, {"turn_importance": 2}, {"self": 1}])
def test_a_bad_policy_names_its_field(fields):
    with pytest.raises(InvalidInputError, match=next(iter(fields))):
        Policy(**fields)


def test_an_oversized_policy_leaves_the_stored_one(store):
    with pytest.raises(InvalidInputError, match="limit"):
        store.set_policy(Policy(fact_instructions="語" * 6000))
    assert store.policy == Policy()


def test_filters_apply_before_the_cut(store, jane, clock):
    jane.add_turns([Turn(role="user", content="bees") for _ in range(30)])
    start = clock.now
    clock.advance(minutes=1)
    options = {"tags": ["a", "b"], "metadata": {"plan": "pro", "n": 1}, "session_id": "s"}
    wanted = jane.remember("wasps, not bees", importance=0.5, memory_type="procedural", **options)
    store.user("bob").remember("bees", importance=0.5, memory_type="procedural", **options)
    for filters in [
        {"min_importance": 0.4},
        {"kinds": ["fact"]},
        {"memory_types": ["procedural"]},
        {"tags": ["b", "a"]},
        {"metadata": {"plan": "pro"}},
        {"session_id": "s"},
        {"since": clock.now},
    ]:
        assert [hit.record for hit in jane.recall("bees", top_k=1, **filters)] == [wanted]
        assert jane.records(**filters) == [wanted]
    assert len(jane.records(until=start)) == 30
    assert len(jane.records(tags=[], metadata={}, session_id=None)) == 31
    assert jane.records(tags=["a", "c"]) == jane.records(metadata={"n": True}) == []


@pytest.mark.parametrize(
    "filters", [{"min_importanse": 1}, {"metadata": {"n": {"$gte": 1}}}, {"kinds": ["facts"]}]
)
def test_a_misspelt_filter_is_an_error(jane, filters):
    with pytest.raises(InvalidInputError):
        jane.recall("bees", **filters)


def test_an_expired_record_is_hidden_at_once_and_deleted_by_maintain(store, jane, clock):
    record = jane.remember("In Oslo this week", ttl=WEEK, id="oslo")
    jane.remember("Was born near Oslo")
    clock.advance(days=8)
    assert [hit.record.content for hit in jane.recall("In Oslo this week", top_k=1)] == [
        "Was born near Oslo"
    ]
    assert jane.get(record.id) is None
    assert store.maintain(dry_run=True).expired == store.maintain().expired == 1
    clock.now = record.at
    assert jane.get(record.id) is None


@pytest.mark.parametrize("maintained", [False, True])
def test_an_expired_id_takes_a_new_fact_but_no_replayed_turn(open_store, clock, maintained):
    store = open_store(policy=Policy(lifetime={"episodic": WEEK}, summarize_every=None))
    jane = store.user("jane")
    jane.remember("In Oslo", ttl=WEEK, id="where")
    jane.add_turn("user", "Hello", id="m1")
    clock.advance(WEEK)
    if maintained:
        store.maintain()
    assert jane.add_turn("user", "Hello", id="m1") is None
    assert [jane.remember("In Rome", id="where")] == jane.records()


def test_a_turn_is_not_pruned_before_its_facts_are_learned(open_store, clock):
    llm = ScriptedLLM(facts=["", '{"facts": ["User is allergic to sesame"]}'])
    store = open_store(llm=llm, policy=Policy(prune_below=0.2))
    store.user("jane").add_turn("user", "I am allergic to sesame")
    clock.advance(days=60)
    assert [store.maintain().pruned for _ in range(2)] == [0, 1]
    assert len(store.user("jane").records(kinds=["fact"])) == 1


def test_a_lifetime_removes_turns_and_leaves_their_summary(open_store, clock):
    store = open_store(policy=Policy(lifetime={"episodic": WEEK}))
    jane = store.user("jane")
    jane.add_turn("user", "I keep 3 hives.", session_id="s")
    summaries = jane.end_session("s")
    clock.advance(WEEK)
    assert store.maintain().expired == 1
    assert jane.records() == summaries
    assert jane.forget(session_id="s") == 1


def test_pruning_takes_only_faded_turns_that_a_summary_covers(open_store, clock):
    store = open_store(policy=Policy(prune_below=0.1, summarize_every=None))
    jane = store.user("jane")
    jane.add_turn("user", "Faded and covered", session_id="s")
    jane.add_turn("user", "Important", session_id="s", importance=1)
    jane.update(jane.add_turn("user", "Pinned", session_id="s", importance=0).id, pinned=True)
    jane.end_session("s")
    jane.add_turn("user", "Not covered", session_id="t")
    clock.advance(days=60)
    assert store.maintain(dry_run=True).pruned == 1
    assert len(jane.records()) == 5
    assert store.maintain().pruned == 1
    kept = [record.content for record in jane.records(kinds=["turn"])]
    assert kept == ["Important", "Pinned", "Not covered"]
    assert len(jane.records(kinds=["summary"])) == 1


def test_by_default_reading_changes_nothing_and_nothing_is_deleted(store, jane, clock):
    jane.add_turn("user", "I keep bees", session_id="s")
    jane.end_session("s")
    clock.advance(days=3650)
    before = jane.records(), jane.recall("bees")
    store.flush()
    store.maintain()
    assert (jane.records(), jane.recall("bees")) == before


def test_spaced_recall_slows_fading_and_cramming_does_not(open_store, clock):
    with open_store(policy=Policy(reinforce_on_recall=True, summarize_every=None)) as store:
        for name in ("spaced", "crammed", "unused"):
            store.user(name).add_turn("user", "I keep bees")
        for _ in range(3):
            clock.advance(days=1)
            store.user("spaced").recall("bees")
            store.flush()
        for _ in range(3):
            store.user("crammed").recall("bees")
            store.flush()
    clock.advance(days=30)
    store = open_store()
    spaced, crammed, unused = (importance(store.user(n)) for n in ("spaced", "crammed", "unused"))
    assert spaced > crammed > unused


def test_of_two_equal_facts_the_one_in_use_ranks_higher(open_store, clock):
    policy = Policy(reinforce_on_recall=True, decay={"semantic": Decay(curve="exponential")})
    store = open_store(policy=policy)
    jane = store.user("jane")
    used = jane.remember("Likes tea", tags=["used"])
    jane.remember("Likes tea", tags=["unused"])
    allergy = jane.remember("Allergic to sesame", pinned=True)
    clock.advance(days=365)
    jane.recall("tea", tags=["used"])
    store.flush()
    assert jane.recall("tea")[0].record == used
    assert importance(jane, "sesame") == allergy.importance
