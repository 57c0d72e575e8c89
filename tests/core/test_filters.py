"""The filters by speaker and by day, and turns that are given as dicts."""

from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from memory_plugins import InvalidInputError, Turn

DAY = date(2025, 6, 14)
MICROSECOND = timedelta(microseconds=1)


def everywhere(user, query, **filters):
    """Return the contents that each reading call gives."""
    hits = (
        user.recall(query, top_k=50, **filters),
        user.browse(**filters).hits,
        user.browse(query, **filters).hits,
        user.context(query, **filters).hits,
    )
    found = [{hit.record.content for hit in each} for each in hits]
    return [*found, {record.content for record in user.records(**filters)}]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("Imre", "My canoe is green."),
        ("Wanda", "My canoe is red."),
        ("stock", "One canoe is left."),
        ("user", "Whose canoe is this? Mine is blue."),
    ],
)
def test_name_keeps_one_speakers_records(store, jane, name, said):
    jane.add_turns(
        [
            Turn(role="user", name="Imre", content="My canoe is green."),
            Turn(role="Wanda", content="My canoe is red."),
            Turn(role="tool", name="stock", content="One canoe is left."),
            Turn(role="tool", name="prices", content="A canoe costs 900."),
            Turn(role="user", content="Whose canoe is this? Mine is blue."),
        ]
    )
    assert everywhere(jane, "canoe", name=name) == [{said}] * 5
    assert [hit.record.content for hit in store.search("canoe", name=name)] == [said]


def test_name_applies_before_the_cut(jane):
    jane.add_turns(Turn(role="user", name="Imre", content=f"Canoe {n}") for n in range(300))
    quiet = jane.add_turn("user", "I would rather walk.", name="Wanda")
    assert [hit.record for hit in jane.recall("canoe", top_k=1, name="Wanda")] == [quiet]
    assert jane.recall("canoe", name="Nobody") == []


@pytest.mark.parametrize("hours", [0, 13, -8])
def test_a_date_is_that_whole_day_where_the_user_last_wrote(jane, hours):
    start = datetime(2025, 6, 14, tzinfo=timezone(timedelta(hours=hours)))
    end = start + timedelta(days=1)
    times = {"eve": start - MICROSECOND, "first": start, "last": end - MICROSECOND, "next": end}
    for word, at in times.items():
        jane.add_turn("user", f"Canoe trip {word}", at=at)
    that_day = {"Canoe trip first", "Canoe trip last"}
    assert everywhere(jane, "canoe trip", since=DAY, until=DAY) == [that_day] * 5


def test_a_day_on_which_the_clocks_go_back_keeps_its_extra_hour(store):
    user = store.user("ana", timezone="America/Santiago")  # 5 April 2025 had 23:30 twice there.
    for hour in (2, 3, 4):
        user.add_turn("user", f"Canoe {hour}", at=datetime(2025, 4, 6, hour, 30, tzinfo=UTC))
    hits = user.recall("canoe", until=date(2025, 4, 5))
    assert {hit.record.content for hit in hits} == {"Canoe 2", "Canoe 3"}


def test_the_first_and_last_dates_leave_nothing_out(store):
    user = store.user("ana", timezone="America/Santiago")
    user.add_turn("user", "Canoe")
    assert len(user.recall("canoe", since=date.min, until=date.max)) == 1


@pytest.mark.parametrize(
    ("filters", "cause"),
    [({"name": ""}, "name is empty"), ({"since": 2025}, "since must be a datetime or a date")],
)
def test_a_bad_filter_is_named(jane, filters, cause):
    with pytest.raises(InvalidInputError, match=cause):
        jane.records(**filters)


def test_add_turns_takes_plain_dicts(jane):
    jane.add_turns(
        [
            {"role": "user", "content": "I paddle.", "name": "Imre", "tags": ["sport"]},
            Turn(role="assistant", content="Where?"),
        ]
    )
    stored = [(record.role, record.name, record.content, record.tags) for record in jane.records()]
    assert stored == [("user", "Imre", "I paddle.", ["sport"]), ("assistant", None, "Where?", [])]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"role": "user", "content": "Hi", "sesion_id": "s"}, "'sesion_id' is not a field"),
        ({"role": "user"}, "no 'content'"),
        ({"role": "user", "content": None}, "content must be a string"),
        ("Hi", "must be a Turn"),
    ],
)
def test_one_bad_dict_stores_no_turn(jane, bad, cause):
    with pytest.raises(InvalidInputError, match=cause):
        jane.add_turns([{"role": "user", "content": "I paddle."}, bad])
    assert jane.records() == []


def test_a_context_is_true_only_if_it_holds_something(jane):
    assert not jane.context("What do I paddle?")
    jane.remember("User paddles a canoe")
    assert jane.context("What do I paddle?")


def test_every_call_reads_a_date_in_the_zone_that_was_given(open_store):
    store = open_store(timezone="Asia/Tokyo")
    for hour in (14, 15):  # Midnight in Tokyo is 15:00 in UTC.
        at = datetime(2025, 6, 14, hour, tzinfo=UTC)
        store.user("ana", timezone="UTC").add_turn("user", f"Canoe {hour}", at=at)
    user = store.user("ana")
    assert everywhere(user, "canoe", until=DAY) == [{"Canoe 14"}] * 5
    assert [hit.record.content for hit in store.search("canoe", until=DAY)] == ["Canoe 14"]
    assert [record.content for record in user.forget(until=DAY).records] == ["Canoe 14"]
