"""The mistakes that a small model makes, scripted, and what code does about them."""

import json

import pytest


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
        ("User is 29", "I turned 30 yesterday.", "User turned 30 yesterday"),
        ("User is called Robert", "Call me Bob rather than Robert.", "User is called Bob"),
        ("User is a law student", "Exams done, I'm a lawyer now.", "User finished their exams"),
        ("Vive en Valencia", "Me he mudado a Bilbao.", "Vive en Bilbao"),
    ],
)
def test_news_leads_to_one_question_about_the_fact_that_it_could_end(agreeable, old, message, new):
    others = ["User dislikes fennel", "User's son plays the oboe"]
    chat = agreeable([old, *others], message, new)
    assert (chat.facts(), len(chat.calls("replaces"))) == ([*others, new], 1)


def test_news_leads_to_no_question_about_another_matter(agreeable):
    old, new = "User dislikes fennel", "User has moved to Derby"
    assert agreeable([old], "I've moved to Derby.", new).facts() == [old, new]


def test_a_correction_is_read_again_without_the_old_note_that_the_model_copied(chat):
    old, new = "User's flight is on May 4", "User's flight is on May 14"
    said = "my flight is on May 14"
    chat = chat(facts=lambda prompt: item(said, old if old in prompt else new), replaces="yes")
    chat.user.remember(old)
    chat.say(f"Sorry, {said}.")
    assert (chat.facts(), len(chat.calls("facts"))) == ([new], 2)


@pytest.mark.parametrize("question", ["Which kite suits my height?", "哪种风筝适合我？"])
def test_a_question_that_comes_back_as_a_fact_is_dropped(chat, question):
    chat = chat(facts=item(question, question))
    assert any("Dropped" in warning for warning in chat.say(question).warnings)
    assert chat.facts() == []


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
