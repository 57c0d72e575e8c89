"""The mistakes that a small model makes, scripted, and what code does about them."""

import json

import pytest

from memory_plugins._learning.words import is_foreign


def item(said, text, kind="other"):
    return json.dumps({"facts": [{"said": said, "text": text, "replaces": [], "kind": kind}]})


@pytest.fixture
def agreeable(chat, local_embedder):
    """Learn one fact from a model that names no old fact, and says yes to every question."""

    def agreeable(known, message, text):
        one = chat(store={"embedder": local_embedder}, facts=item(message, text), replaces="yes")
        for fact in known:
            one.user.remember(fact)
        one.say(message)
        return one

    return agreeable


@pytest.mark.parametrize(
    ("old", "message", "new"),
    [
        ("User takes warfarin daily", "I came off warfarin.", "User came off warfarin"),
        ("User works at Initech", "I started at Hooli.", "User started at Hooli this week"),
        ("User is 29", "I turned 30 yesterday.", "User turned 30 yesterday"),
        ("User is called Robert", "Call me Bob rather than Robert.", "User is called Bob"),
        ("User is a law student", "Exams done, I'm a lawyer now.", "User finished their exams"),
        ("User commutes by bus", "I walk there these days.", "User walks there these days"),
    ],
)
def test_news_leads_to_one_question_about_the_fact_that_it_could_end(agreeable, old, message, new):
    others = ["User dislikes fennel", "User's son plays the oboe"]
    chat = agreeable([old, *others], message, new)
    assert (chat.facts(), len(chat.calls("replaces"))) == ([*others, new], 1)


@pytest.mark.parametrize(
    ("old", "message", "new"),
    [
        ("User dislikes fennel", "I quit smoking for good.", "User quit smoking"),
        ("User has a dog called Rex", "We have a new dog, Pip.", "User has a new dog called Pip"),
        ("User's son lives in Hull", "I've moved to Derby.", "User has moved to Derby"),
    ],
)
def test_news_leads_to_no_question_about_another_matter(agreeable, old, message, new):
    assert agreeable([old], message, new).facts() == [old, new]


def test_a_correction_is_read_again_without_the_old_note_that_the_model_copied(chat):
    old, new = "User's flight is on May 4", "User's flight is on May 14"
    said = "my flight is on May 14"
    chat = chat(facts=lambda prompt: item(said, old if old in prompt else new), replaces="yes")
    chat.user.remember(old)
    chat.say(f"Sorry, {said}.")
    assert (chat.facts(), len(chat.calls("facts"))) == ([new], 2)


@pytest.mark.parametrize(
    ("message", "text", "kinds"),
    [
        ("Any tips for my night shifts?", "User wants tips for night shifts", []),
        ("Give me five names for a boat, I sail.", "User asks for five boat names", []),
        ("Could you be less formal with me?", "User wants less formality", ["procedural"]),
        ("Give me a recap after each of my calls.", "User wants a recap", ["procedural"]),
    ],
)
def test_a_task_for_one_reply_is_no_standing_request(chat, message, text, kinds):
    chat = chat(facts=item(message, text, "request"))
    chat.say(message)
    assert len(chat.calls("facts")) == 1
    assert [fact.memory_type for fact in chat.user.records(kinds=["fact"])] == kinds


@pytest.mark.parametrize(
    ("message", "text"),
    [
        ("That makes sense, let me try it.", "User tries it"),
        ("Give me five names for a boat, I sail.", "User asks for five boat names"),
        ("Which kite suits my height?", "Which kite suits the user's height?"),
    ],
)
def test_small_talk_and_questions_that_come_back_as_facts_are_dropped(chat, message, text):
    chat = chat(facts=item(message, text))
    assert any("Dropped" in warning for warning in chat.say(message).warnings)
    assert chat.facts() == []


def test_english_contractions_are_no_sign_of_another_language():
    assert not is_foreign("Hi, I'm Maya and I teach chemistry at a secondary school.")
    assert is_foreign("I miei figli sono due")


def test_two_sentences_that_the_model_joined_become_two_facts(chat):
    message = "My name is Noor and I'm 29."
    chat = chat(facts=item(message, "User's name is Noor and User is 29"))
    chat.say(message)
    assert chat.facts() == ["User's name is Noor", "User is 29"]


def test_what_the_user_asked_of_someone_else_is_a_fact_even_inside_a_question(chat):
    message, text = "I asked for a transfer, was that wise?", "User asked for a transfer"
    chat = chat(facts=item(message, text))
    chat.say(message)
    assert chat.facts() == [text]
