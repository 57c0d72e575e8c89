"""What a chat stores, supersedes and is shown."""

import json

import pytest
from llama_index.core.agent.workflow import FunctionAgent, ReActAgent
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.chat_engine import ContextChatEngine, SimpleChatEngine
from llama_index.core.llms import MockLLM
from llama_index.core.memory import Memory

from memory_plugins import InvalidInputError
from memory_plugins.langchain import LangGraphStore
from memory_plugins.llama_index import LongTermMemoryBlock
from memory_plugins.testing import ScriptedLLM
from tests.adapters.bots import Timetable
from tests.adapters.scripted import Script, llama_index_model
from tests.faults.talking import chat, contents, history

OPENING = ("Hi", "Hello! How can I help?")


def exchange(user, session_id, messages, reply, **options):
    conversation = user.conversation(session_id)
    request = conversation.prepare(messages, **options)
    conversation.record(reply)
    return request


def test_a_new_chat_with_the_same_opening_keeps_the_old_chat(noor, clock):
    """The second time, the application answers the greeting itself, from a cache."""
    opening = ("Hi", "Hello! How can I help?")
    chat(noor, None, *opening, "My ferry leaves from Ancona.", "Noted.")
    clock.advance(days=7)
    new = noor.conversation(None)
    new.prepare(history(*opening, "How long do I boil an egg?"))
    new.record("Seven minutes.")

    assert "Ancona" in noor.context("Where does my ferry leave from?").text


@pytest.mark.parametrize("minutes", [1, 10_000])
@pytest.mark.parametrize("numbered", [False, True])
def test_without_a_session_another_chat_supersedes_nothing(noor, clock, minutes, numbered):
    for said, reply in (("I sail from Ancona.", "Noted."), ("I boil eggs.", "Good.")):
        exchange(noor, None, [{**history(said)[0], **({"id": "1"} if numbered else {})}], reply)
        exchange(noor, None, history(*OPENING, said), reply)
        clock.advance(minutes=minutes)

    assert noor.records(include_superseded=True) == noor.records()
    assert {"I sail from Ancona.", "Noted.", "I boil eggs.", "Good."} <= set(contents(noor))


def test_without_a_session_a_second_answer_to_the_same_words_keeps_the_first(noor):
    chat(noor, None, *OPENING, "Name a port.", "Ancona.", "Book it.", "Booked.")
    exchange(noor, None, history(*OPENING, "Name a port."), "Bari.")

    assert contents(noor) == [*OPENING, "Name a port.", "Ancona.", "Book it.", "Booked.", "Bari."]


@pytest.mark.parametrize(("session_id", "opening"), [(None, OPENING), ("diary", ())])
def test_the_same_words_on_a_later_day_are_said_again(noor, clock, session_id, opening):
    chat(noor, session_id, *opening, "I had a migraine today.", "Rest well.")
    clock.advance(days=6)
    exchange(noor, session_id, history(*opening, "I had a migraine today."), "Again? Rest.")

    assert contents(noor).count("I had a migraine today.") == 2
    assert {"Rest well.", "Again? Rest."} <= set(contents(noor))


def test_without_a_session_an_id_or_replaces_still_supersedes(noor):
    def sent(text):
        return [*history(*OPENING), {"role": "user", "content": text, "id": "m2"}]

    chat(noor, None, *OPENING)
    exchange(noor, None, sent("From Ancona."), "Ancona it is.")
    exchange(noor, None, sent("From Bari."), "Bari it is.")
    exchange(noor, None, sent("From Bari."), "Bari, then.")
    assert contents(noor) == [*OPENING, "From Bari.", "Bari, then."]
    *_, question, reply = noor.records()
    chat(noor, None, "This is another chat.", "So it is.")
    exchange(noor, None, history(*OPENING, "From Bari."), "Fine.", replaces=reply.id)
    assert "Bari, then." not in contents(noor)
    exchange(noor, None, history(*OPENING, "From Oban."), "Good.", replaces=question.id)
    assert contents(noor) == [*OPENING, "This is another chat.", "So it is.", "From Oban.", "Good."]


def test_a_regenerated_reply_is_given_the_corrected_fact(open_store, clock):
    correction = {"facts": [{"text": "User lives in York", "replaces": [0]}]}
    llm = ScriptedLLM(
        facts=lambda prompt: json.dumps(correction if "York" in prompt else {"facts": []})
    )
    store = open_store(llm=llm)
    noor, question = store.user("noor"), "Which park is nearest to my home?"
    noor.remember("User lives in Leeds")
    chat(noor, "a", question, "Roundhay Park.")
    clock.advance(minutes=5)
    noor.add_turn("user", "I have moved, and I live in York now.", session_id="b")
    store.flush()

    assert contents(noor, "fact") == ["User lives in York"]
    assert "York" in str(noor.conversation("a").prepare(history(question)))


def test_a_regenerated_reply_is_given_new_memory_and_a_tool_round_is_not(noor):
    chat(noor, "a", *OPENING)
    asked = history(*OPENING, "What could I bake?")
    first = noor.conversation("a").prepare(asked)
    noor.remember("User is allergic to walnuts")
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "pantry"}}]}
    tool_round = [*asked, call, {"role": "tool", "tool_call_id": "1", "content": "Flour"}]

    assert exchange(noor, "a", tool_round, "Walnut cake.")[:3] == first
    again = exchange(noor, "a", asked, "Scones.")
    assert "allergic to walnuts" in again[-1]["content"]
    assert (
        noor.conversation("a").prepare([*asked, *history("", "Scones.", "Thanks")[1:]])[:3] == again
    )


def test_a_reply_that_is_kept_after_a_failed_regeneration_loses_its_signed_reasoning(noor):
    thinking = {"type": "thinking", "thinking": "Hmm", "signature": "one"}
    reply = {"role": "assistant", "content": [thinking, {"type": "text", "text": "Scones."}]}
    asked, thanks = history("What could I bake?"), history("Thanks")
    exchange(noor, "a", asked, reply)
    noor.conversation("a").prepare(asked)
    assert noor.conversation("a", read_only=True).prepare([*asked, reply, *thanks])[1] == reply
    noor.remember("User is allergic to walnuts")
    noor.conversation("a").prepare(asked)

    assert "signature" not in str(noor.conversation("a").prepare([*asked, reply, *thanks]))


def test_the_block_in_a_stock_memory_stores_a_short_chat(store, noor):
    block = LongTermMemoryBlock(store=store, user_id="noor")
    memory = Memory.from_defaults(memory_blocks=[block], insert_method="user")
    engine = SimpleChatEngine.from_defaults(llm=MockLLM(max_tokens=3), memory=memory)
    for message in ("My ferry leaves from Ancona.", "What should I pack?"):
        engine.chat(message)
    store.flush()

    assert "Ancona" in noor.context("Where does my ferry leave from?").text


@pytest.mark.parametrize("token_limit", [30_000, 40])
@pytest.mark.parametrize("way", ["simple", "context", "function", "react"])
async def test_the_block_stores_each_message_once_and_none_that_was_forgotten(
    store, noor, way, token_limit
):
    block = LongTermMemoryBlock(store=store, user_id="noor", priority=0)
    options = {"insert_method": "user", "token_limit": token_limit, "token_flush_size": 1}
    memory, script, said = Memory.from_defaults(memory_blocks=[block], **options), Script(), []
    llm = llama_index_model(script, "react" if way == "react" else "function")
    for n, text in enumerate(
        ["I see a lawyer.", "yes", "yes", "Book the ferry to Oban.", "yes", "Bye"]
    ):
        script.steps = [f"This is reply number {n}."]
        said += [text, *script.steps]
        if way == "simple":
            await SimpleChatEngine.from_defaults(llm=llm, memory=memory).achat(text)
        elif way == "context":
            await ContextChatEngine.from_defaults(Timetable(), llm=llm, memory=memory).achat(text)
        else:
            await (ReActAgent if way == "react" else FunctionAgent)(llm=llm).run(
                text, memory=memory
            )
        if n == 1:
            noor.forget(noor.records()[0].id, replies=False)

    # A chat engine shows its memory's blocks the last reply only with the next message.
    assert contents(noor) == (said[1:] if way in ("function", "react") else said[1:-1])


def test_the_block_knows_what_overflowed_into_a_store_of_format_2(store, noor):
    ids = ["f0d6f0ac7a4e4c9ab805d6efb69ef93b", "5ade4275f3c294911e019b0c65f0cedb"]
    messages = history("Question 0", "Answer 0")
    for id, message in zip(ids, messages, strict=True):
        noor.add_turn(**message, id=id, session_id="s1")
    block = LongTermMemoryBlock(store=store, user_id="noor")
    memory = Memory.from_defaults("s1", memory_blocks=[block], chat_history_token_ratio=1e-6)
    memory.put_messages([ChatMessage(**m) for m in history("Question 0", "Answer 0", "And?")])

    assert [record.id for record in noor.records()] == ids


def test_memory_for_the_responses_api_is_an_input_text_part(noor):
    noor.remember("User is allergic to walnuts")
    message = {"role": "user", "content": [{"type": "input_text", "text": "What could I bake?"}]}
    request = noor.conversation("a").prepare([message])

    parts = [part for m in request if isinstance(m["content"], list) for part in m["content"]]
    assert "walnuts" in str(request)
    assert {part["type"] for part in parts} <= {"input_text"}


@pytest.mark.parametrize(
    ("part", "kind"),
    [
        ({"type": "input_image", "image_url": "https://example.com/a.png"}, "input_text"),
        ({"type": "input_file", "file_id": "file-1"}, "input_text"),
        ({"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}, "text"),
        ({"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}, "text"),
    ],
)
def test_memory_is_a_part_of_the_api_that_the_message_is_for(noor, part, kind):
    noor.remember("User is allergic to walnuts")
    request = noor.conversation("a").prepare([{"role": "user", "content": [part]}])

    assert [each["type"] for each in request[0]["content"]] == [kind, part["type"]]
    assert noor.conversation("a").prepare(request) == request


def test_memory_in_a_system_prompt_for_the_responses_api_is_an_input_text_part(noor):
    noor.remember("User is allergic to walnuts")
    system = {"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]}
    request = noor.conversation("a", placement="system").prepare([system, *history("Hello")])

    assert [part["type"] for part in request[0]["content"]] == ["input_text"] * 2


@pytest.mark.parametrize(
    ("filter", "name"),
    [
        ({"$or": [{"colour": "red"}, {"colour": "blue"}]}, "$or"),
        ({"$and": [{"colour": "red"}]}, "$and"),
        ({"colour": {"$in": ["red"]}}, "$in"),
        ({"paint": {"colour": {"$regex": "r"}}}, "$regex"),
    ],
)
def test_an_unknown_operator_in_a_filter_is_refused(store, noor, filter, name):
    with pytest.raises(InvalidInputError, match=f"\\{name}"):
        LangGraphStore(store).search(("paints",), filter=filter)
    with pytest.raises(InvalidInputError, match=f"\\{name}"):
        noor.recall("paint", metadata=filter)


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_history_brings_back_no_words_that_went_with_a_fact(open_store, goes_on):
    found = json.dumps({"facts": [{"said": "I have diabetes", "text": "User has diabetes"}]})
    store = open_store(
        llm=ScriptedLLM(facts=lambda p: found if "diabetes" in p else '{"facts": []}')
    )
    noor, texts = store.user("noor"), [*OPENING, "I have diabetes. I keep bees.", "Noted."]
    chat(noor, "a", *texts)
    store.flush()
    noor.forget(*(fact.id for fact in noor.records(kinds=["fact"])))
    exchange(noor, "a", history(*texts, "Thanks") if goes_on else history(*texts[:3]), "Fine.")

    assert "diabetes" not in str(noor.records(include_superseded=True))
    assert sum("I keep bees." in text for text in contents(noor, "turn")) == 1
