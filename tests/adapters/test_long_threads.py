"""A request reuses the work of the one before it, and must still see all that has changed."""

from datetime import timedelta

import pytest

from tests.adapters.scripted import turns

FACT = "Jane is allergic to sesame."


def say(user, history, text):
    history.append({"role": "user", "content": text})
    chat = user.conversation("today")
    request = chat.prepare(history)
    chat.record(reply := f"Reply {len(history)}.")
    history.append({"role": "assistant", "content": reply})
    return str(request)


def test_a_message_that_is_changed_in_place_is_read_again(jane):
    part = {"type": "text", "text": "Book the early ferry."}
    history = [{"role": "user", "content": [part]}]
    jane.conversation("today").prepare(history)
    part["text"] = "Book the late ferry."
    jane.conversation("today").prepare(history)
    assert turns(jane)[-1] == ("user", "Book the late ferry.")


@pytest.mark.parametrize("change", ["forget", "edit", "expire"])
def test_a_block_that_was_shown_many_times_goes_with_its_record(jane, clock, change):
    fact, history = jane.remember(FACT, pinned=True, ttl=timedelta(days=1)), []
    for n in range(3):
        assert FACT in say(jane, history, f"Question {n}?")
    if change == "forget":
        jane.forget(fact.id)
    elif change == "edit":
        jane.update(fact.id, "Jane is allergic to mustard.")
    else:
        clock.advance(days=2)
    assert FACT not in say(jane, history, "And now?")


def test_words_from_far_back_in_the_request_are_not_recalled_from_another_session(jane):
    locker = "My locker code at the harbour is 7731."
    jane.add_turn("user", locker, session_id="last week")
    said = [locker, *(f"Line {n}." for n in range(99))]
    history = [
        {"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)
    ]
    question = "What is my locker code at the harbour?"
    assert say(jane, history, question).count(locker) == 1
    assert locker in say(jane, [], question)
