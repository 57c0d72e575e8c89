from xml.etree import ElementTree

import pytest

from memory_plugins import Turn

MARKUP = '<script>alert("ferry")</script> & $5 or $6'


def rows(value):
    table = ElementTree.fromstring(value._repr_html_())
    head, *body = ([cell.text or "" for cell in row] for row in table.iter("tr"))
    return [dict(zip(head, row, strict=True)) for row in body]


@pytest.mark.parametrize(
    "read",
    [
        lambda store, jane: jane.records(),
        lambda store, jane: jane.records()[0],
        lambda store, jane: jane.recall("ferry"),
        lambda store, jane: jane.recall("ferry")[0],
        lambda store, jane: jane.context("alert ferry script"),
        lambda store, jane: store.search("ferry"),
    ],
)
def test_results_are_tables_in_which_text_stays_text(store, jane, read):
    jane.add_turn("user", MARKUP, name=MARKUP, session_id=MARKUP, tags=[MARKUP])
    (row,) = rows(read(store, jane))
    assert row["content"] == row["speaker"] == row["session"] == row["tags"] == MARKUP


def test_a_hit_shows_its_importance_after_decay(jane, clock):
    jane.add_turn("user", "Book the ferry")
    clock.advance(days=7)
    assert rows(jane.records())[0]["importance"] == "0.30"
    assert rows(jane.recall("ferry"))[0]["importance"] == "0.15"


def test_a_long_list_is_cut_and_says_so(jane):
    jane.add_turns(Turn(role="user", content=f"{n} " * 400) for n in range(120))
    shown = rows(jane.records())
    assert len(shown) == 100
    assert shown[0]["content"].endswith("…")
    assert "100 of 120" in jane.records()._repr_html_()


def test_an_empty_result_is_a_plain_list(jane):
    assert jane.records() == []
    assert jane.records()._repr_html_() is None
