"""Whatever shape the reply has, a fact is either learned or its turn stays pending."""

import pytest

from memory_plugins import OpenAIChat
from tests.support.openai_server import OpenAIServer, Refusal

BEES = '{"facts":["Keeps bees"]}'


@pytest.mark.parametrize(
    "text",
    [
        f"Sure! {BEES} Anything else?",
        f"```json\n{BEES}\n```",
        f"<think>maybe {{x}}</think>{BEES}",
        f'<think>{{"facts": ["Keeps wasps"]}}</think>\n{BEES}',
        f"Thinking with no opening tag.</think>{BEES}",
        f'With none I would say {{"facts": []}}, but there is one: {BEES}',
        f"\ufeff{BEES}",
        '{"facts": [{"text": "Keeps bees", "replaces": null, "confidence": 1}]}',
        '{"facts": ["Keeps bees", "keeps bees."]}',
    ],
)
def test_the_fact_is_found_among_chatter_fences_and_thinking(chat, text):
    chat = chat(facts=text)
    status = chat.say("I keep bees.")
    assert (chat.facts(), status.pending, status.warnings) == (["Keeps bees"], 0, [])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No facts here.",
        f"<think>Still thinking about {BEES}",
        '{"facts": ["Keeps be',
        '{"facts": "Keeps bees"}',
        '{"facts": [{"claim": "Keeps bees"}]}',
        '{"memories": ["Keeps bees"]}',
        '{"facts":' + "[" * 5000,
    ],
    ids=lambda text: text[:30],
)
def test_an_unusable_reply_is_a_failure_to_retry_and_never_no_facts(chat, text):
    chat = chat(facts=[text, BEES])
    status = chat.say("I keep bees.")
    assert (chat.facts(), status.pending, len(status.failed)) == ([], 1, 1)

    status = chat.store.flush()
    assert (chat.facts(), status.pending, status.failed) == (["Keeps bees"], 0, [])


@pytest.mark.parametrize("quoted", ["```make dev```", "</think>", "{dev}"])
def test_markup_inside_a_fact_is_kept(chat, quoted):
    chat = chat(facts=f'{{"facts":["Starts the app with {quoted}"]}}')
    chat.say(f"I start the app with {quoted}")
    assert chat.facts() == [f"Starts the app with {quoted}"]


@pytest.mark.parametrize("ending", ['"Lives in Ta', '{"text": "Lives in Ta', "7]}"])
def test_a_reply_that_is_cut_off_keeps_its_whole_facts_and_is_reported(chat, ending):
    chat = chat(facts='{"facts":["Keeps bees","Rows on Sundays",' + ending)
    status = chat.say("I keep bees, row on Sundays and live in Tartu.")
    assert sorted(chat.facts()) == ["Keeps bees", "Rows on Sundays"]
    assert any("partial" in warning for warning in status.warnings)


def test_a_batch_that_is_cut_off_is_read_again_turn_by_turn(chat):
    chat = chat(facts=['{"facts": ["Keeps bees", "Ro', BEES, '{"facts": ["Rows on Sundays"]}'])
    chat.user.add_turn("user", "I keep bees.", session_id="s")
    chat.say("I row on Sundays.")
    assert chat.facts() == ["Keeps bees", "Rows on Sundays"]


def test_half_a_surrogate_pair_does_not_cost_the_fact(chat):
    chat = chat(facts=r'{"facts": ["Keeps bees \ud83d"]}')
    chat.say("I keep bees.")
    assert chat.facts() == ["Keeps bees ?"]


def test_a_rate_limit_is_shown_and_the_retry_yields_the_fact_once(open_store):
    with OpenAIServer([Refusal(429), '{"facts": ["User is allergic to sesame"]}']) as server:
        store = open_store(llm=OpenAIChat("m", base_url=server.url))
        jane = store.user("jane")
        turn = jane.add_turn("user", "I am allergic to sesame.")
        status = store.flush()
        assert (jane.records(), status.pending) == ([turn], 1)
        assert "429" in status.failed[0].reason

        store.flush()
        store.flush()
        assert len(jane.records(kinds=["fact"])) == 1
        assert len(server.requests) == 2


def test_a_bad_key_is_reported_once_however_much_is_waiting(open_store, caplog):
    with OpenAIServer(Refusal(401)) as server:
        store = open_store(llm=OpenAIChat("m", base_url=server.url))
        for number in range(8):
            store.user(str(number)).add_turn("user", "I keep bees.")
        assert store.flush().pending == 8
        assert caplog.text.count("refused the API key") == 1
        assert len(server.requests) < 8


def test_one_turn_that_always_fails_does_not_hold_up_the_others(chat):
    chat = chat(facts=lambda prompt: "?" if "wasps" in prompt.split("New:")[1] else BEES)
    for text in ("I fear wasps.", "I keep bees."):
        chat.user.add_turn("user", text, session_id="s")
    statuses = [chat.store.flush() for _ in range(4)]
    assert chat.facts() == ["Keeps bees"]
    assert statuses[-1].pending == len(statuses[-1].failed) == 1
