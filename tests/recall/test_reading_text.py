import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_plugins._recall.speakers import asked_about
from memory_plugins._text import passages
from memory_plugins._types.entry import Entry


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
