from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_plugins._recall.speakers import asked_about
from memory_plugins._text import passages
from memory_plugins._text.dates import periods
from memory_plugins._vocabulary.entry import Entry, to_datetime, to_micros

WEDNESDAY = to_micros(datetime(2026, 1, 14, 15, tzinfo=UTC))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("in march 2023", "2023-03-01 2023-04-01"),
        ("in december", "2025-12-01 2026-01-01"),
        ("on 7 july, 2023", "2023-07-07 2023-07-08"),
        ("on the 3rd of may", "2025-05-03 2025-05-04"),
        ("jan. 2nd", "2026-01-02 2026-01-03"),
        ("2024-02-29", "2024-02-29 2024-03-01"),
        ("25/12/2024", "2024-12-25 2024-12-26"),
        ("in 2021", "2021-01-01 2022-01-01"),
        ("last week before april 10, 2023", "2023-04-10 2023-04-11"),
        ("what did i say this morning", "2026-01-14 2026-01-15"),
        ("yesterday", "2026-01-13 2026-01-14"),
        ("the day before yesterday", "2026-01-12 2026-01-13"),
        ("last wednesday", "2026-01-07 2026-01-08"),
        ("last week", "2026-01-05 2026-01-12"),
        ("last weekend", "2026-01-10 2026-01-12"),
        ("last month", "2025-12-01 2026-01-01"),
        ("places visited this year", "2026-01-01 2027-01-01"),
        ("the past three days", "2026-01-11 2026-01-15"),
        ("2 weeks ago", "2025-12-27 2026-01-04"),
        ("may i ask june about order 2023?", ""),
        ("what do i need today?", ""),
        ("it takes two weeks", ""),
        ("31 february 2024", ""),
    ],
)
def test_periods(text, expected):
    days = [str(to_datetime(edge).date()) for period in periods(text, WEDNESDAY) for edge in period]
    assert days == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Did Ana Roy lend Bo her bike?", ("Ana Roy", "Did I lend you my bike?")),
        ("what is bo's job", ("Bo", "what is my job")),
        ("Will the boat and bananas come?", (None, "Will the boat and bananas come?")),
        ("Where is Will?", ("Will", "Where is I?")),
        ("小明住在哪里", ("小明", "I住在哪里")),
    ],
)
def test_the_speaker_in_a_query(text, expected):
    assert asked_about(text, {"Ana Roy", "Bo", "Will", "小明"}) == expected


def test_sentences_do_not_end_at_an_abbreviation_or_in_a_number():
    text = 'Dr. J. Roe paid $3.50 on Jan. 5. "Why?" No idea.\n- item\n好。行'
    expected = ["Dr. J. Roe paid $3.50 on Jan. 5.", '"Why?"', "No idea.", "- item", "好。", "行"]
    assert passages.sentences(text) == expected


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(["a", "ab ", "Hi. ", "\n", "字"]), st.integers(1, 900))))
def test_passages_are_short_and_lose_nothing(runs):
    content = "x" + "".join(piece * times for piece, times in runs)
    entry = Entry(id="a", kind="turn", at=0, content=content, cuts=passages.split(content))
    assert "".join(entry.passages()) == content
    assert all(0 < len(passage) <= 600 for passage in entry.passages())
    assert all(text.strip() for text in passages.texts_to_embed(entry))
