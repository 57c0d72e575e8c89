"""Lessons through each framework and SDK, with their own clients, against a strict provider."""

import asyncio
import json
import re
from itertools import pairwise

import anthropic
import openai
import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool, ToolException
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai_like import OpenAILike

from memory_plugins.langchain import LongTermMemoryMiddleware
from memory_plugins.llama_index import AgentMemory
from tests.lessons.provider import ScriptedProvider
from tests.support.providers import parts_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

OPTIONS = {"record_tools": ["*"]}
HEADING = "Lessons from earlier tool calls"


def book(room: str, day: str) -> str:
    """Book a meeting room."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", day):
        raise ToolException(f"cannot read the day {day}")
    return f"Booked {room}."


def run(arguments):
    try:
        return book(**arguments), False
    except ToolException as error:
        return str(error), True


def langchain(make, model, store, session, stream):
    memory = LongTermMemoryMiddleware(store, user_id="jane", **OPTIONS)
    tool = StructuredTool.from_function(book, handle_tool_error=True)
    agent = make(model, [tool], middleware=[memory], checkpointer=InMemorySaver())
    config, mode = {"configurable": {"thread_id": session}}, "messages" if stream else "values"
    return lambda text: list(agent.stream({"messages": [("user", text)]}, config, stream_mode=mode))


def langchain_agent(url, *rest):
    model = ChatAnthropic(model="claude-sonnet-4-5", base_url=url, api_key="k")
    return langchain(create_agent, model, *rest)


def deep_agent(url, *rest):
    model = ChatOpenAI(model="m", base_url=f"{url}/v1", api_key="k")
    return langchain(create_deep_agent, model, *rest)


def function_agent(url, store, session, stream):
    memory = AgentMemory(store, user_id="jane", session_id=session, **OPTIONS)
    kinds = {"is_chat_model": True, "is_function_calling_model": True, "reuse_client": False}
    llm = OpenAILike(model="m", api_base=f"{url}/v1", api_key="k", **kinds)
    agent = FunctionAgent(llm=llm, tools=[book], streaming=stream)

    async def say(text):
        await agent.run(text, memory=memory)

    return lambda text: asyncio.run(say(text))


def anthropic_sdk(url, store, session, stream):
    client, messages = anthropic.Anthropic(base_url=url, api_key="k").messages, []

    def ask(**request):
        if not stream:
            return client.create(**request)
        with client.stream(**request) as events:
            return events.get_final_message()

    def say(content):
        while content:
            messages.append({"role": "user", "content": content})
            chat = store.user("jane").conversation(session, **OPTIONS)
            reply = ask(model="m", max_tokens=99, messages=chat.prepare(messages))
            chat.record(reply)
            messages.append({"role": "assistant", "content": reply.content})
            results = [(b.id, *run(b.input)) for b in reply.content if b.type == "tool_use"]
            content = [
                {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed}
                for id, text, failed in results
            ]

    return say


def openai_sdk(url, store, session, stream):
    client, messages = openai.OpenAI(base_url=f"{url}/v1", api_key="k").chat.completions, []
    chat = store.user("jane").conversation(session, **OPTIONS)

    def ask(**request):
        if not stream:
            return client.create(**request)
        with client.stream(**request) as events:
            return events.get_final_completion()

    def say(text):
        new = [{"role": "user", "content": text}]
        while new:
            # This application keeps each request as its history, and so hands the memory back.
            messages[:] = chat.prepare([*messages, *new])
            chat.record(response := ask(model="m", messages=messages))
            messages.append(reply := response.choices[0].message)
            results = [
                (call.id, *run(json.loads(call.function.arguments)))
                for call in reply.tool_calls or ()
            ]
            new = [
                {"role": "tool", "tool_call_id": id, "content": text, "is_error": failed}
                for id, text, failed in results
            ]

    return say


@pytest.fixture
def provider():
    with ScriptedProvider() as provider:
        yield provider


def text_of(request):
    return "\n".join(text for _, text in parts_of(request))


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
@pytest.mark.parametrize(
    "make", [langchain_agent, deep_agent, function_agent, anthropic_sdk, openai_sdk]
)
def test_a_fix_is_learned_and_shown_before_the_task_and_after_the_error(
    store, jane, provider, make, stream
):
    provider.rounds = [
        [{"room": "Oak", "day": "3/4/2026"}, {"room": "Elm", "day": "2026-04-09"}],
        [{"room": "Oak", "day": "2026-04-03"}],
    ]
    make(provider.url, store, "monday", stream)("Book the meeting rooms Oak and Elm.")
    runs = [turn for turn in jane.records() if turn.role == "tool"]
    assert sorted(turn.failed for turn in runs) == [False, False, True]
    [lesson] = jane.records(kinds=["lesson"])
    assert lesson.content == (
        'Tried: book({"room": "Oak", "day": "3/4/2026"})\n'
        "Failed: cannot read the day 3/4/2026\n"
        'Worked: book({"room": "Oak", "day": "2026-04-03"})'
    )

    start, say = len(provider.requests), make(provider.url, store, "tuesday", stream)
    provider.rounds = [
        [{"room": "Fir", "day": "12/5/2026"}, {"room": "Ash", "day": "2026-05-01"}],
        [{"room": "Fir", "day": "2026-05-12"}],
    ]
    say("Book the meeting rooms Fir and Ash.")
    say("Thanks.")
    requests = provider.requests[start:]
    assert [text_of(request).count(HEADING) for request in requests] == [1, 2, 2, 2]
    assert HEADING in text_of(requests[1]).partition("cannot read the day 12/5/2026")[2]
    for before, after in pairwise(map(parts_of, requests)):
        assert after[: len(before)] == before
    assert jane.records(kinds=["lesson"]) == [lesson]
    assert sum(turn.role == "tool" for turn in jane.records()) == 6

    jane.forget(lesson.id)
    say("Goodbye.")
    assert HEADING not in text_of(provider.requests[-1])
