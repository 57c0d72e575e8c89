import gc
import json

import pytest
from llama_index.core.agent.workflow import FunctionAgent, ReActAgent
from llama_index.core.base.llms.types import ChatMessage, ImageBlock, TextBlock, ThinkingBlock
from llama_index.core.memory import BaseMemoryBlock, Memory, StaticMemoryBlock
from llama_index.core.tools import FunctionTool
from llama_index.core.utils import get_tokenizer
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from memory_plugins import InvalidInputError
from memory_plugins.llama_index import AgentMemory, LongTermMemoryBlock
from tests.adapters.scripted import TOOL_RESULT, Call, Script, llama_index_model, look_up, turns


def user(text):
    return ChatMessage(role="user", content=text)


def assistant(text):
    return ChatMessage(role="assistant", content=text)


def chat(count):
    return [m for n in range(count) for m in (user(f"Question {n}"), assistant(f"Answer {n}"))]


def text_of(messages):
    return "\n".join(message.content for message in messages)


@pytest.fixture
def memory(store):
    return AgentMemory(store, user_id="jane")


@pytest.fixture
def block(store):
    return LongTermMemoryBlock(store, user_id="jane")


def test_they_are_the_frameworks_own_types(memory, block):
    assert isinstance(memory, Memory)
    assert isinstance(block, BaseMemoryBlock)


def test_two_messages_reach_the_store_and_survive_reset(memory, jane):
    memory.put_messages(chat(1))
    memory.reset()
    assert memory.get_all() == []
    assert len(turns(jane, session_id=memory.session_id)) == 2


def test_overflow_does_not_store_turns_again(store, jane):
    memory = AgentMemory(store, user_id="jane", token_limit=30)
    for message in chat(8):
        memory.put(message)
    assert len(memory.get()) < 16
    assert [text for _, text in turns(jane)] == [message.content for message in chat(8)]


def test_the_callers_messages_are_not_changed(memory, jane):
    jane.remember("Jane keeps bees.")
    message = user("Hello")
    memory.put(message)
    assert "bees" in text_of(memory.get())
    assert [message] == memory.get_all() == [user("Hello")]


def test_the_prompt_is_the_one_that_a_stock_memory_writes(memory, block, jane):
    jane.remember("Jane keeps <bees>.")
    stock = Memory.from_defaults(memory_blocks=[block], insert_method="user")
    assert memory.get("Hello") == stock.get("Hello") != []


def test_only_words_and_the_marks_of_pictures_are_stored(memory, jane):
    picture = ImageBlock(url="data:image/png;base64,UElYRUxT")
    jane.remember("Jane is allergic to sesame.")
    memory.put(ChatMessage(role="system", content="Be brief."))
    memory.put(ChatMessage(role="user", blocks=[picture]))
    assert "sesame" in text_of(memory.get())
    memory.put(ChatMessage(role="user", blocks=[picture, TextBlock(text="Can I eat it?")]))
    blocks = [ThinkingBlock(content="Hmm"), TextBlock(text="No.")]
    memory.put(ChatMessage(role="assistant", blocks=blocks))
    assert turns(jane) == [
        ("user", "[image]"),
        ("user", "Can I eat it?\n[image]"),
        ("assistant", "No."),
    ]


def test_a_message_put_twice_is_stored_twice(memory, jane):
    memory.put(user("Hello?"))
    memory.put(user("Hello?"))
    assert len(turns(jane)) == 2


def test_memory_that_is_handed_back_as_history_is_not_stored(store, memory, jane):
    jane.remember("Jane keeps bees.")
    memory.put(user("Hello"))
    AgentMemory(store, user_id="jane", session_id="copy").set(memory.get())
    assert turns(jane, session_id="copy") == [("user", "Hello")]


async def test_a_question_given_only_in_chat_history_is_stored(memory, jane):
    agent = FunctionAgent(llm=llama_index_model(Script()))
    await agent.run(chat_history=[*chat(1), user("And then?")], memory=memory)
    assert turns(jane) == [("user", "And then?"), ("assistant", "Noted.")]


async def test_a_react_answer_is_kept_whole_and_an_answer_in_an_observation_is_not(memory, jane):
    def look_up(what: str) -> str:
        """Look something up."""
        return "Question: 2 + 2\nAnswer: RAW"

    script = Script(Call(), "Here is the quiz.\nQuestion: 2 + 2")
    agent = ReActAgent(llm=llama_index_model(script, "react"), tools=[look_up])
    await agent.run("Quiz me", memory=memory)
    assert turns(jane) == [("user", "Quiz me"), ("assistant", "Here is the quiz.\nQuestion: 2 + 2")]


@pytest.mark.parametrize(("make", "style"), [(FunctionAgent, "function"), (ReActAgent, "react")])
async def test_a_tool_that_returns_directly_gives_the_reply(memory, jane, make, style):
    direct = FunctionTool.from_defaults(look_up, return_direct=True)
    agent = make(llm=llama_index_model(Script(Call()), style), tools=[direct])
    await agent.run("Look", memory=memory)
    assert turns(jane) == [("user", "Look"), ("assistant", TOOL_RESULT)]


async def test_a_turn_that_waits_for_a_person_is_stored_once(memory, jane):
    async def look_up(ctx: Context, what: str) -> str:
        """Ask first."""
        await ctx.wait_for_event(HumanResponseEvent, waiter_event=InputRequiredEvent())
        return TOOL_RESULT

    agent = FunctionAgent(llm=llama_index_model(Script(Call(), "Done.")), tools=[look_up])
    handler = agent.run("Book it", memory=memory)
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            assert turns(jane) == [("user", "Book it")]
            handler.ctx.send_event(HumanResponseEvent())
    await handler
    assert turns(jane) == [("user", "Book it"), ("assistant", "Done.")]


async def test_a_context_that_is_used_again_keeps_the_memory(store, jane):
    script = Script()
    agent = FunctionAgent(llm=llama_index_model(script))
    context = Context(agent)
    await agent.run("One", ctx=context, memory=AgentMemory(store, user_id="jane"))
    for text in ("Two", "Three"):
        gc.collect()
        await agent.run(text, ctx=context)
    assert [text for _, text in script.prompts[-1]] == ["One", "Noted.", "Two", "Noted.", "Three"]
    assert len(turns(jane)) == 6


async def test_a_context_from_another_process_takes_the_memory_of_its_next_run(
    memory, jane, caplog
):
    agent = FunctionAgent(llm=llama_index_model(Script()))
    context = Context(agent)
    await agent.run("One", ctx=context, memory=memory)
    saved = json.dumps(context.to_dict()).replace(memory.to_dict()["handle"], "elsewhere")
    await agent.run("Two", ctx=Context.from_dict(agent, json.loads(saved)), memory=memory)
    assert len(turns(jane)) == 4
    assert "Pass memory=" in caplog.text


async def test_a_stock_memory_keeps_its_block_when_passed_to_each_run(block, jane):
    jane.remember("Jane keeps bees.")
    script, memory = Script(), Memory.from_defaults(memory_blocks=[block])
    agent = FunctionAgent(llm=llama_index_model(script))
    context = Context(agent)
    for text in ("One", "Two"):
        await agent.run(text, ctx=context, memory=memory)
    assert "bees" in script.prompt
    assert "One" in script.prompt


def test_from_defaults_takes_both_kinds_of_argument(store, jane, tmp_path):
    def reopened():
        return AgentMemory.from_defaults(
            store=store,
            user_id="jane",
            session_id="s1",
            placement="system",
            memory_blocks=[StaticMemoryBlock(name="house", static_content="No dogs on deck.")],
            async_database_uri=f"sqlite+aiosqlite:///{tmp_path / 'chat.db'}",
        )

    jane.remember("Jane keeps bees.")
    reopened().put_messages(chat(1))
    system, *rest = reopened().get()
    assert "bees" in system.content
    assert "No dogs" in system.content
    assert rest == chat(1)
    assert len(turns(jane, session_id="s1")) == 2


def test_a_misspelt_argument_is_refused(store):
    with pytest.raises(InvalidInputError, match="min_importence"):
        AgentMemory(store, user_id="jane", min_importence=0.8)


def test_one_block_writes_to_the_session_of_each_memory(block, jane):
    for session_id in ("a", "b"):
        memory = Memory.from_defaults(session_id, token_limit=20, memory_blocks=[block])
        memory.put_messages(chat(6))
    assert turns(jane, session_id="a") == turns(jane, session_id="b") != []


def test_resent_history_that_overflows_again_is_stored_once_and_stays_forgotten(block, jane):
    def request(count):
        memory = Memory.from_defaults("s1", token_limit=20, memory_blocks=[block])
        memory.set(chat(count))
        memory.put(user(f"Question {count}"))

    for count in range(1, 9):
        request(count)
    stored = [text for _, text in turns(jane)]
    assert len(stored) >= 10
    assert stored == [message.content for message in chat(8)][: len(stored)]
    jane.forget_all()
    request(8)
    assert turns(jane) == []


async def test_an_exchange_repeated_within_one_overflow_is_stored_each_time(block, jane):
    await block.aput([*chat(1), *chat(1)], from_short_term_memory=True, session_id="s1")
    assert len(turns(jane)) == 4


async def test_truncation_drops_the_least_useful_memories_whole(block, jane):
    jane.remember("Jane is allergic to sesame.", pinned=True)
    jane.add_turn("user", "My harbour locker code is 7731.", session_id="best")
    for n in range(12):
        jane.add_turn("user", f"The harbour locker hall shut on day {n}.", session_id=f"s{n}")
    whole = await block.aget([user("What is my harbour locker code?")])
    shorter = await block.atruncate(whole, 100)
    assert len(get_tokenizer()(shorter)) <= len(get_tokenizer()(whole)) - 100
    kept = {line for line in shorter.splitlines() if line.startswith("- ")}
    assert kept
    assert kept < set(whole.splitlines())
    assert "sesame" in shorter
    assert "7731" in shorter
    assert await block.atruncate(whole, 10_000) is None
    assert await block.atruncate([], 10) is None

    memory = Memory.from_defaults(token_limit=150, memory_blocks=[block])
    prompt = text_of(await memory.aget("What is my harbour locker code?"))
    assert "7731" in prompt
    assert len(get_tokenizer()(prompt)) <= 150
