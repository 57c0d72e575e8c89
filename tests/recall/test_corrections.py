import pytest

from memory_plugins.testing import ScriptedLLM
from tests.faults.support import extracted

CORRECTED = [
    ("The vet fears it is cancer.", "The lump was benign.", "What did the vet say?"),
    (
        "Took Biscuit in today. The vet found a lump on his leg and fears it is cancer. I can't "
        "stop crying, and I have no idea how to tell the children when they get home from school.",
        "Sorry for the silence, it has been a mad week at work. We heard this morning that the "
        "lump was benign! Can you suggest a treat that I could bake for him to celebrate?",
        "Does my dog have cancer?",
    ),
    ("I might lose my job in the restructuring.", "My position is safe, they said.", "my job"),
    ("My flight is on Tuesday at 9.", "They moved it to Thursday.", "When is my flight?"),
    ("My locker is 212.", "My locker is 340.", "Is 212 my locker?"),
    ("We are getting married in June.", "The wedding is called off.", "What happens in June?"),
    ("I'm vegan.", "I've started eating meat again.", "hi"),
    ("I'm allergic to peanuts.", "Turns out it was never peanuts, it's sesame.", "hi"),
    ("I love running in the park.", "I gave up running, my knees hurt.", "Suggest a park for me"),
]


@pytest.mark.parametrize(("said", "correction", "query"), CORRECTED)
def test_a_corrected_statement_is_never_shown_alone(ana, say, small_talk, said, correction, query):
    small_talk(ana)
    [first] = say(ana, "before", ("user", said), days_ago=9)
    [second] = say(ana, "after", ("user", correction), days_ago=2)
    for session in "before", "after":
        ana.end_session(session)
    for options in {}, {"top_k": 1}, {"max_tokens": 70}, {"max_tokens": 110}:
        ids = [hit.record.id for hit in ana.context(query, **options).hits]
        assert first.id not in ids or second.id in ids
        assert options or second.id in ids


def test_a_reply_that_repeats_a_fear_comes_with_its_outcome(ana, say):
    lines = ("user", "The vet fears the lump is cancer."), ("assistant", "Chemotherapy can help.")
    say(ana, "before", *lines, days_ago=9)
    say(ana, "after", ("user", "The lump was benign."), days_ago=2)
    assert "benign" in ana.context("chemotherapy").text


def test_a_later_turn_on_something_else_is_no_correction(ana, say):
    say(ana, "before", ("user", "The vet fears it is cancer."), days_ago=9)
    say(ana, "after", ("user", "Actually, the train was cancelled."), days_ago=2)
    assert "train" not in ana.context("What did the vet say?").text


def test_a_correction_under_another_tag_does_not_leak(ana, say):
    say(ana, "before", ("user", "The vet fears the lump is cancer."), days_ago=9, tags=["a"])
    say(ana, "after", ("user", "The lump was benign."), days_ago=2, tags=["b"])
    assert "benign" not in ana.context("the lump", tags=["a"]).text


@pytest.fixture
def moved(open_store, clock):
    """A user whose second turn has no word or cue that ties it to the first. The LLM does."""
    script = [extracted("User lives in Leeds"), extracted("User lives in York", replaces=[0])]
    store = open_store(llm=ScriptedLLM(facts=script))
    for message in "I live in Leeds.", "York is where we live these days.":
        store.user("jane").add_turn("user", message)
        store.user("jane").add_turn("assistant", f"Noted: {message}")
        store.flush()
        clock.advance(days=1)
    return store.user("jane")


def test_a_live_fact_outranks_the_turn_that_it_corrected(moved):
    [best, *_] = moved.recall("I live in Leeds")
    assert best.record.content == "User lives in York"
    assert best.score == pytest.approx(sum(best.why.values()))


@pytest.mark.parametrize("options", [{}, {"profile": False}, {"kinds": ["turn"]}])
def test_a_turn_comes_with_the_fact_that_corrected_it(moved, options):
    assert "York" in moved.context("Leeds", **options).text


def test_the_profile_has_only_the_live_fact(moved):
    assert [hit.passage for hit in moved.profile().hits] == ["User lives in York"]


def test_an_edited_fact_keeps_the_turns_words_out_of_the_profile(moved):
    [fact] = moved.records(kinds=["fact"])
    moved.update(fact.id, "User lives in Hull")
    assert [hit.passage for hit in moved.profile().hits] == ["User lives in Hull"]
