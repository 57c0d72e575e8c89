"""`user.conversation`: the SDKs' messages, what is unclear, and the blocks of a long thread."""

import copy
import random

import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from memory_plugins import InvalidInputError, Policy
from memory_plugins._chat.layout import fill_in, lay_out
from memory_plugins.testing import ScriptedLLM
from tests.adapters.scripted import turns


def messages(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def talk(chat, *texts):
    """Send all but the last text, and record that as the reply."""
    request = chat.prepare(messages(*texts[:-1]))
    chat.record(texts[-1])
    return request


def said(user):
    return [text for _, text in turns(user)]


@pytest.fixture
def chat(jane):
    return jane.conversation("ticket")


def test_the_request_gets_the_memory_and_the_argument_is_unchanged(jane, chat):
    fact = jane.remember("Jane keeps bees.")
    given = [{"role": "user", "content": [{"type": "text", "text": "Hello"}], "name": "Jane"}]
    before = copy.deepcopy(given)
    request = chat.prepare(given)
    assert given == before
    block, words = request[0]["content"]
    assert "keeps bees" in block["text"]
    assert words == {"type": "text", "text": "Hello"}
    [turn] = jane.records(kinds=["turn"])
    assert (turn.shown, turn.name) == ([fact.id], "Jane")
    assert [hit.record for hit in request.hits] == [fact]


@pytest.mark.parametrize(
    "bad",
    [
        "Hello",
        None,
        {"content": "Hello"},
        {"role": "speaker", "content": "Hello"},
        {"role": "user"},
        {"role": "user", "content": 7},
        {"role": "user", "content": [7]},
        {"role": "user", "content": [{"type": "text"}]},
        {"role": "user", "content": "Hello", "name": 7},
        {"role": "user", "content": "Hello", "name": "n" * 600},
        {"role": "user", "content": "x" * 1_000_001},
        {"role": "assistant", "tool_calls": "look_up"},
    ],
    ids=lambda bad: str(bad)[:60],
)
def test_a_malformed_message_is_named_and_nothing_is_stored(jane, chat, bad):
    with pytest.raises(InvalidInputError, match=r"messages\[1\]"):
        chat.prepare([*messages("Fine"), bad, *messages("Also fine")])
    assert jane.records() == []


@pytest.mark.parametrize("bad", ["Hello", {"role": "user", "content": "Hello"}, [], None])
def test_what_is_no_list_of_messages_is_refused(chat, bad):
    with pytest.raises(InvalidInputError, match="messages"):
        chat.prepare(bad)


@pytest.mark.parametrize("bad", [None, 7, {"role": "user", "content": "Hello"}])
def test_what_is_no_reply_is_refused(chat, bad):
    with pytest.raises(InvalidInputError, match="reply"):
        chat.record(bad)


@pytest.mark.parametrize(
    "option",
    [{"read_only": "yes"}, {"record_tools": "look"}, {"timezone": "Mars"}, {"max_token": 5}],
    ids=str,
)
def test_a_bad_option_is_named(jane, option):
    with pytest.raises(InvalidInputError, match=f"{next(iter(option))}|Mars"):
        jane.conversation("s", **option)


CUT = {"message": {"role": "assistant", "content": "In July"}, "finish_reason": "length"}
OUTPUT = {"type": "message", "role": "assistant"} | {
    "content": [{"type": "output_text", "text": "In July"}]
}
CITED = [{"type": "text", "text": "In "}, {"type": "text", "text": "July", "citations": [{}]}]


@pytest.mark.parametrize(
    ("reply", "cut_off"),
    [
        (ChatCompletion.construct(choices=[CUT]), True),
        (ChatCompletion.construct(choices=[CUT]).choices[0].message, False),
        (Response.construct(output=[{"type": "reasoning"}, OUTPUT], status="incomplete"), True),
        ({"role": "assistant", "content": CITED, "stop_reason": "max_tokens"}, True),
        ({"role": "assistant", "content": [{"text": "In July"}]}, False),
        ({"role": "assistant", "content": None, "refusal": "In July"}, False),
    ],
)
def test_a_reply_is_read_in_each_shape(chat, reply, cut_off):
    chat.prepare(messages("When?"))
    record = chat.record(reply)
    assert (record.content, record.cut_off) == ("In July", cut_off)


def test_the_responses_apis_items_pass_through(jane):
    items = [
        *messages("Rain?"),
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "1", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "dry"},
    ]
    assert jane.conversation("s", record_tools=["weather"]).prepare(items) == items
    assert turns(jane) == [("user", "Rain?"), ("tool", "weather({})\nResult: dry")]


def test_a_request_that_is_kept_as_the_history_holds_each_block_once(jane, chat):
    secret = jane.remember("Jane's gate code is 4417.")
    first = talk(chat, "Hello", "Hi.")
    second = chat.prepare([*first, *messages("Hello", "Hi.", "More")[1:]])
    assert second[0] == first[0]
    assert said(jane) == ["Hello", "Hi.", "More"]
    jane.forget(secret.id)
    assert "4417" not in str(chat.prepare(second))


def test_a_reply_recorded_by_another_object_or_twice_is_stored_once(jane):
    jane.conversation("s").prepare(messages("Hello"))
    other = jane.conversation("s")
    assert other.record("Hi.") == other.record("Hi.")
    assert said(jane) == ["Hello", "Hi."]


def test_a_first_message_is_resent_if_it_is_long_or_has_its_id_and_else_said_again(jane):
    for name, first in {"long": "Name my bakery.", "short": "yes"}.items():
        for reply in ("One.", "Two."):
            talk(jane.conversation(name), first, reply)
    for text in ("yes", "yes", "no"):
        chat = jane.conversation("id")
        assert "id" not in chat.prepare([{"role": "user", "content": text, "id": "m1"}])[0]
        chat.record("Fine.")
    assert said(jane) == ["Name my bakery.", "Two.", "yes", "One.", "yes", "Two.", "no", "Fine."]


def test_a_turn_that_is_named_is_replaced_even_at_the_start(jane, chat):
    talk(chat, "Ancona", "Fine.")
    question, reply = jane.records()
    chat.prepare(messages("Ancona"), replaces=reply.id)
    assert said(jane) == ["Ancona", "Fine."]
    chat.record("Good.")
    assert said(jane) == ["Ancona", "Good."]
    chat.prepare(messages("Bari"), replaces=question.id)
    assert said(jane) == ["Bari"]
    assert len(jane.versions(jane.records()[0].id)) == 3


def test_two_chats_in_one_automatic_session_supersede_nothing(jane):
    talk(jane.conversation(), "Hello", "Hi.")
    talk(jane.conversation(), "Hello", "Hi.")
    talk(jane.conversation(), "Hello", "Hi.", "Ferries?", "Hourly.")
    talk(jane.conversation(), "Hello", "Hi.", "Trains?", "Daily.")
    assert len(said(jane)) == len(jane.records(include_superseded=True)) == 8


def test_a_chat_goes_on_growing_when_its_automatic_session_has_lapsed(jane, clock):
    jane.remember("Jane keeps bees.")
    first = talk(jane.conversation(), "Hello", "Hi.")
    clock.advance(days=2)
    assert talk(jane.conversation(), "Hello", "Hi.", "More", "No.")[0] == first[0]


def test_a_turn_that_was_forgotten_or_edited_does_not_look_like_a_branch(jane, chat):
    texts = ["One", "A.", "Two", "B.", "Three", "C.", "Four", "D."]
    for n in (2, 4, 6):
        talk(chat, *texts[:n])
    _, _, two, _, three, _ = jane.records()
    jane.forget(two.id)
    jane.update(three.id, "Drei")
    talk(chat, *texts)
    assert said(jane) == ["One", "A.", "B.", "Drei", "C.", "Four", "D."]


def test_a_tool_result_is_discarded_with_its_reply(jane):
    chat = jane.conversation("s", record_tools=["weather"])
    for result in ("dry", "wet"):
        call = {
            "role": "assistant",
            "tool_calls": [{"id": result, "function": {"name": "weather"}}],
        }
        chat.prepare(messages("Will it rain?"))
        tool = {"role": "tool", "tool_call_id": result, "content": result}
        chat.prepare([*messages("Will it rain?"), call, tool])
        chat.record(f"It is {result}.")
    assert said(jane) == ["Will it rain?", "weather({})\nResult: wet", "It is wet."]


def test_a_fact_that_is_replaced_elsewhere_is_not_left_without_its_correction(open_store):
    moved = '{"facts": [{"text": "User lives in Graz", "replaces": [0]}]}'
    store = open_store(llm=ScriptedLLM(facts=moved), policy=Policy(summarize_every=None))
    jane = store.user("jane")
    jane.remember("User lives in Linz")
    first = talk(jane.conversation("a"), "Hello", "Hi.")
    jane.add_turn("user", "I have moved, and I live in Graz.", session_id="b")
    store.flush()
    second = talk(jane.conversation("a"), "Hello", "Hi.", "Any tips?", "No.")
    assert second[0] == first[0]
    assert "lives in Graz" in second[-1]["content"]


def test_the_blocks_of_a_thread_stay_within_their_budget(open_store):
    jane = open_store(count_tokens=lambda text: len(text.split())).user("jane")
    texts = []
    for n in range(8):
        jane.add_turn("user", f"Locker L{n}x holds parcel P{n}y.", session_id=f"day {n}")
        texts += [f"L{n}x?", "Noted."]
        request = talk(jane.conversation("s", max_thread_tokens=60), *texts)
        assert f"P{n}y" in str(request)
        assert sum(len(message["content"].split()) for message in request) - len(request) <= 60


def test_a_forgotten_memory_leaves_no_copy_in_the_turn_that_it_was_shown_with(store, jane, chat):
    secret = jane.remember("Jane's gate code is marker-Q7X & 4417.")
    talk(chat, "Hello", "Hi.")
    jane.forget(secret.id)
    with store._core.users.read("jane") as held:
        [block] = filter(None, (entry.block for entry in held.entries.values()))
    assert not any(word in block for word in ("gate", "marker", "Q7X"))


def test_any_text_is_written_again_from_its_layout():
    rng = random.Random(0)
    for _ in range(300):
        text, source = ("".join(rng.choices("ab \n", k=rng.randrange(40))) for _ in range(2))
        assert fill_in(lay_out(text, source), source) == text


def test_whatever_the_client_does_the_live_turns_are_its_present_history(jane):
    rng, chat = random.Random(1), jane.conversation("s")
    talk(chat, "Hello", "Hi.")
    histories = [["Hello", "Hi."]]
    for n in range(25):
        history = rng.choice(histories)
        is_regenerated = len(history) > 2 and rng.random() < 0.3
        history = [*history[:-1], f"A{n}"] if is_regenerated else [*history, f"Q{n}", "Noted."]
        talk(chat, *history)
        histories.append(history)
        assert said(jane) == history
