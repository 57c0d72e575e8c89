from datetime import UTC, datetime, timedelta, timezone

import pytest

from memory_plugins import InvalidInputError, Policy
from memory_plugins.testing import ScriptedLLM
from tests.faults.support import extracted

LATE = datetime(2026, 1, 4, 3, tzinfo=UTC)  # It is still 3 January in the Americas.


def contents(found):
    return [getattr(each, "record", each).content for each in found]


def test_the_handles_zone_wins_over_the_stores_and_that_over_the_turns(open_store):
    store = open_store(timezone="America/Lima")
    turn = store.user("jane").add_turn("user", "The gutter leaks.", at=LATE)
    assert turn.at == LATE
    assert turn.at.utcoffset() == timedelta(0)
    assert "[2026-01-03]" in store.user("jane").context("gutter").text
    assert "[2026-01-04]" in store.user("jane", timezone="Asia/Tokyo").context("gutter").text
    assert "[2026-01-04]" in store.user("jane", timezone=UTC).context("gutter").text


def test_with_no_zone_the_offset_of_the_users_latest_turn_applies(jane):
    jane.add_turn("user", "The gutter leaks.", at=LATE.astimezone(timezone(timedelta(hours=-5))))
    jane.add_turn("assistant", "Call a roofer.")
    assert "[2026-01-03] user" in jane.context("gutter").text


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "../etc", "Europe", 2])
def test_a_zone_that_does_not_exist_is_refused(store, zone):
    with pytest.raises(InvalidInputError, match="not a time zone"):
        store.user("jane", timezone=zone)


def test_a_question_that_names_a_time_finds_what_was_said_then(ana, say, small_talk):
    small_talk(ana)
    say(ana, "s", ("user", "The vet found a lump on Biscuit's leg."), days_ago=6)
    assert "lump" in ana.context("What was I worried about last week?").text
    assert "kettle" not in ana.context("What was I worried about last week?").text


def test_a_turn_is_found_by_the_day_that_it_tells_of(jane, say):
    say(jane, "a", ("user", "I bought a kite three weeks ago."), days_ago=0)
    say(jane, "b", ("user", "I bought a drum yesterday."), days_ago=0)
    assert "kite" in jane.recall("What did I buy on 15 December?")[0].passage


def test_an_ended_fact_is_history(jane, clock):
    jane.remember("Is taking antibiotics", valid_until=clock() + timedelta(days=3), pinned=True)
    assert "(until 2026-01-08)" in jane.profile().text
    clock.advance(days=4)
    assert jane.profile().text == jane.context("zebra").text == ""
    assert "fact (ended 2026-01-08)" in jane.context("When was I taking antibiotics?").text
    assert "antibiotics" in jane.profile(as_of=clock() - timedelta(days=2)).text


def test_as_of_gives_the_facts_that_stood_then(open_store, clock):
    script = [extracted("User lives in Leeds"), extracted("User lives in York", replaces=[0])]
    store = open_store(llm=ScriptedLLM(facts=script))
    jane, then = store.user("jane"), clock() + timedelta(days=1)
    for message in "I live in Leeds.", "I moved, and live in York.":
        jane.add_turn("user", message)
        store.flush()
        clock.advance(days=30)
    assert contents(jane.records(as_of=then, kinds=["fact"])) == ["User lives in Leeds"]
    assert contents(jane.profile(as_of=then).hits) == ["User lives in Leeds"]
    assert "York" not in str(contents(jane.recall("Where do I live?", as_of=then)))
    assert "York" not in jane.context("Where do I live?", as_of=then).text
    assert jane.records(as_of=clock()) == jane.records()
    assert jane.records(as_of=then - timedelta(days=2)) == []


def test_as_of_gives_a_record_in_the_words_that_it_had(jane, clock):
    fact, start = jane.remember("Locker 1"), clock()
    for words in "Locker 2", "Locker 3":
        clock.advance(days=2)
        jane.update(fact.id, words)
    stood = [contents(jane.records(as_of=start + timedelta(days=day))) for day in (1, 3, 5)]
    assert stood == [["Locker 1"], ["Locker 2"], ["Locker 3"]]


def test_as_of_reads_dates_from_that_time(jane, say, clock):
    say(jane, "a", ("user", "kayaks"), days_ago=11)
    say(jane, "b", ("user", "tulips"), days_ago=1)
    context = jane.context("What did we discuss yesterday?", as_of=clock() - timedelta(days=10))
    assert contents(context.hits) == ["kayaks"]


def test_as_of_brings_back_nothing_that_was_forgotten_or_has_expired(open_store, clock):
    jane = open_store(policy=Policy(retention=timedelta(days=20))).user("jane")
    jane.remember("Too old to keep", pinned=True)
    clock.advance(days=15)
    jane.remember("Expires", ttl=timedelta(days=2))
    jane.forget(jane.remember("Forgotten").id)
    then = clock()
    clock.advance(days=10)
    assert jane.records(as_of=then) == jane.profile(as_of=then).hits == []
