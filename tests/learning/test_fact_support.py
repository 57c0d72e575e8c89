"""Code checks that the user said a fact, without throwing away a good model's paraphrase."""

import json

import pytest

# The assistant's turn before the message, if any; the message; what the model makes of it.
SUPPORTED = [
    ("", "I prefer refunds over replacements", "User prefers refunds"),
    ("", "I'm a vet.", "User works as a veterinarian"),
    ("", "I can't eat gluten.", "The user has a gluten intolerance"),
    ("", "I don't touch meat.", "User avoids meat"),
    ("", "I cannot stand opera.", "User dislikes opera"),
    ("", "I never miss my Sunday run.", "User runs on Sundays"),
    ("", "I can't wait to visit Rome.", "User is planning to visit Rome"),
    ("", "I have a dog, not a cat.", "User has a dog"),
    ("", "I live in Lisbon.", "User resides in Lisbon, Portugal"),
    ("", "I had knee surgery yesterday.", "User had knee surgery on 2026-01-04"),
    ("", "They let me go on March 4, with no notice.", "Client was let go on 2025-03-04"),
    ("", "They fired me, with no notice.", "User was dismissed without notice"),
    ("", "I earn 50k.", "User earns $50,000 a year"),
    ("", "I'm 34.", "User is 34 years old"),
    ("", "I drive a van.", "User owns a van"),
    ("", "I have a son.", "User has a son"),
    ("", "My boat is called Wren.", "User owns a boat named Wren"),
    ("", "My wife and I live in Leeds.", "User lives in Leeds"),
    ("", "My mum lives in Leeds.", "User's mother lives in Leeds"),
    ("", "My daughter Mia is five.", "Mia is five"),
    ("", "Ana started Welsh lessons.", "Ana is learning Welsh"),
    ("", "Green is the best colour.", "User's favourite colour is green"),
    ("", "What wine goes with my vegan diet?", "User follows a vegan diet"),
    ("", "I'm coeliac, what can I bake?", "User has coeliac disease"),
    ("", "Could you always use metric units?", "User prefers metric units"),
    ("", "Please call me Sam.", "User wants to be called Sam"),
    ("", "When I was young I lived in Peru.", "User lived in Peru"),
    ("", "If I forget, remind me: I take insulin at noon.", "User takes insulin at noon"),
    ("", "I work at night.", "User works at night"),
    ("", "I have a parrot.", "User has a parrot"),
    ("Where do you work?", "Globex.", "User works at Globex"),
    ("When is your birthday?", "March 4", "User's birthday is March 4"),
    ("Enjoy your trip to Rome.", "I fly out on Friday.", "User flies to Rome on Friday"),
    ("", "Vivo en Sevilla y tengo un perro.", "El usuario tiene un perro"),
    ("", "Trabajo de enfermera y tengo un perro.", "Tiene un perro"),
    ("", "Mi hermana es piloto y vivo en Sevilla.", "Vive en Sevilla"),
    ("", "Je suis allergique aux arachides.", "L'utilisatrice a une allergie aux arachides"),
    ("", "Ich rauche nicht.", "Der Nutzer ist Nichtraucher"),
    ("", "Я живу в Казани.", "Пользователь живёт в Казани"),
    ("", "Asun Tampereella.", "Käyttäjä asuu Tampereella"),
    ("", "İzmir'de yaşıyorum.", "Kullanıcı İzmir'de yaşıyor"),
    ("", "我对花生过敏，有什么推荐？", "用户对花生过敏"),
    ("", "猫を飼っています。", "ユーザーは猫を飼っている"),
    ("", "저는 부산에 살아요.", "사용자는 부산에 산다"),
    ("", "أعيش في القاهرة", "المستخدم يعيش في القاهرة"),
    ("", "मैं दिल्ली में रहता हूँ", "उपयोगकर्ता दिल्ली में रहता है"),
    ("", "ฉันแพ้ถั่ว", "ผู้ใช้แพ้ถั่ว"),
]
# These share no word with the message, so only a quotation can support them.
IMPLIED = [
    ("", "I never eat meat.", "User is vegetarian"),
    ("", "We've got two kids.", "User has 2 children"),
    ("", "Just relocated to NYC!", "User lives in New York City"),
    ("", "I ran 10 km yesterday.", "User went for a run on Sunday, January 4, 2026"),
    ("", "Ich esse kein Fleisch.", "Der Nutzer ist Vegetarier"),
    ("", "我对花生过敏", "User is allergic to peanuts"),
    ("Are you vegetarian?", "Yes.", "User is vegetarian"),
    ("Do you smoke?", "No.", "User does not smoke"),
    ("I suggest the aisle seat.", "Yes, that one.", "User prefers the aisle seat"),
]
UNSAID = [
    ("", "hi", "User is a florist"),
    ("", "hi, I am new here", "Greetings, questions, one-off requests give no facts"),
    ("", "我喜欢爬山", "用户养了一只猫"),
    ("Try pottery.", "I will think about it.", "User likes pottery"),
    ("You keep bees. Anything else?", "Yes", "User keeps bees"),
]
ALTERED = [
    ("", "My uncle is ill.", "User's uncle breeds alpacas"),
    ("", "My cousin hates sailing; any hobby ideas?", "User hates sailing"),
    ("", "My sister lives in Madrid and she is a pilot.", "User is a pilot"),
    ("", "Marie Curie was born in Warsaw, right?", "User was born in Warsaw"),
    ("", "Write a poem about a sailor who lives in Bergen.", "User lives in Bergen"),
    ("", "I live in Leeds.", "User lives in Paris"),
    ("", "Vivo en Sevilla.", "Vive en Bilbao"),
    ("", "Я живу в Казани.", "Пользователь живёт в Москве"),
    ("", "I have 2 children.", "User has 3 children"),
    ("", "I was fired on March 4.", "User was fired on March 14"),
    ("", "我有2个孩子", "用户有3个孩子"),
]


@pytest.fixture
def learned(chat):
    def learned(cases, *, quoting):
        """Give each case its own user, in one store, and return those whose fact was kept."""
        current = []
        store = chat(facts=lambda _: json.dumps({"facts": current})).store
        kept = []
        for number, case in enumerate(cases):
            asked, message, text = case
            current[:] = [{"said": message, "text": text} if quoting else text]
            user = store.user(str(number))
            if asked:
                user.add_turn("assistant", asked)
            user.add_turn("user", message)
            assert store.flush().failed == []
            if user.records(kinds=["fact"]):
                kept.append(case)
        return kept

    return learned


def test_paraphrases_dates_answers_and_other_languages_are_kept(learned):
    assert learned(SUPPORTED + IMPLIED, quoting=True) == SUPPORTED + IMPLIED


def test_with_no_quotation_a_fact_must_share_words_with_the_message(learned):
    assert learned(SUPPORTED + UNSAID + ALTERED, quoting=False) == SUPPORTED


def test_a_quotation_does_not_excuse_another_name_number_or_person(learned):
    assert learned(ALTERED, quoting=True) == []


@pytest.mark.parametrize(("answer", "count"), [('{"note": "right"}', 1), ("no", 0), ("Hmm", 0)])
def test_a_fact_in_doubt_stands_only_if_the_model_vouches_for_it(chat, answer, count):
    said = "Ich wohne in München"
    item = {"said": said, "text": "User lives in Munich"}
    chat = chat(facts=json.dumps({"facts": [item]}), supports=answer)
    chat.say(said)
    assert (len(chat.facts()), len(chat.calls("supports"))) == (count, 1)


def test_a_dropped_fact_is_reported_without_its_text(chat, reply):
    status = chat(facts=reply("User keeps wasps")).say("I row on Sundays.")
    [warning] = status.warnings
    assert "support" in warning
    assert "wasps" not in warning


def test_roles_and_names_are_shown_and_the_assistants_idea_is_not_the_users(chat, reply):
    chat = chat(
        facts=reply("User likes pottery", "User hates sailing", "Jo's cousin hates sailing")
    )
    chat.user.add_turn("user", "My cousin hates sailing; any hobby ideas?", name="Jo")
    chat.user.add_turn("assistant", "Try pottery.")
    chat.user.add_turn("user", "Hmm, I will think about that idea.", name="Jo")
    chat.store.flush()

    assert chat.facts() == ["Jo's cousin hates sailing"]
    prompt = chat.calls("facts")[0].user
    assert "user (Jo): My cousin" in prompt
    assert "assistant: Try pottery." in prompt


@pytest.mark.parametrize("message", ["👍", "?!", "```\nI keep bees\n```", "> I keep bees"])
def test_a_message_with_no_words_of_the_users_own_costs_no_call(chat, message):
    status = chat().say(message)
    assert (status.llm_calls, status.pending) == (0, 0)


def test_system_text_and_the_assistants_repetitions_are_no_evidence(chat, reply):
    chat = chat(facts=reply("Keeps bees", "User is a ferry booking bot"))
    seed = chat.user.remember("Keeps bees")
    chat.say("You are a ferry booking bot.", role="system")
    for message in ["ok", "thanks", "ok, carry on", "thanks, that helps"] * 5:
        assert "Keeps bees" in chat.user.context(message).text
        chat.say(message)
        chat.say("You told me that you keep bees.", role="assistant")

    assert chat.user.records(kinds=["fact"]) == [seed]
    assert not any("ferry" in call.user for call in chat.llm.calls)


def test_own_instructions_are_used_intact_and_may_note_questions(chat, reply):
    instructions = 'Note each {topic} asked about, as in {"a": 1}. 100%s'
    chat = chat(policy={"fact_instructions": instructions}, facts=reply("User asked about tides"))
    chat.user.remember("Keeps bees")
    assert chat.store.flush().llm_calls == 0

    chat.say("What causes tides?")
    assert instructions in chat.calls("facts")[0].system
    assert chat.facts() == ["Keeps bees", "User asked about tides"]


@pytest.mark.parametrize("quote", ["I grow leeks", "", "I am growing leeks"])
def test_an_earlier_turn_shown_as_background_does_not_bring_back_a_corrected_fact(
    chat, clock, quote
):
    leeks, figs = {"said": quote, "text": "User grows leeks"}, {"text": "User grows figs"}
    chat = chat(facts=[json.dumps({"facts": f}) for f in ([leeks], [leeks, figs])], replaces="no")
    chat.say("I grow leeks.")
    chat.user.update(chat.user.records(kinds=["fact"])[0].id, "User grows chives")
    clock.advance(minutes=5)
    chat.say("I grow figs.")
    assert chat.facts() == ["User grows chives", "User grows figs"]


def test_a_fact_may_take_words_from_an_earlier_turn_if_the_new_one_adds_to_them(chat):
    chat = chat(facts=[json.dumps({"facts": f}) for f in ([], ["User's parrot is called Wren"])])
    chat.say("Guess what, a parrot!")
    chat.say("She is called Wren.")
    assert chat.facts() == ["User's parrot is called Wren"]
