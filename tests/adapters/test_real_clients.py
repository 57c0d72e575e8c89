"""Long threads through the providers' own clients, against a stand-in that checks as they do."""

import asyncio
from itertools import pairwise

import anthropic
import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.anthropic import Anthropic
from llama_index.llms.openai_like import OpenAILike

from memory_plugins.langchain import LongTermMemoryMiddleware
from memory_plugins.llama_index import AgentMemory
from tests.adapters.scripted import during_a_look_up, look_up, turns
from tests.support.providers import REPLY, StrictProvider, parts_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

CLAUDE = "claude-sonnet-4-5"


@pytest.fixture
def provider(monkeypatch):
    # llama-index-llms-anthropic 0.12 predates anthropic 2, in which MessageParam is a union and
    # there is no temperature.
    monkeypatch.setattr(Anthropic, "_model_kwargs", {"model": CLAUDE, "max_tokens": 99})
    monkeypatch.setattr("llama_index.llms.anthropic.utils.MessageParam", dict)
    with StrictProvider() as provider:
        yield provider


def langchain(model, store, **options):
    memory = LongTermMemoryMiddleware(store, user_id="jane", **options)
    agent = create_agent(model, [look_up], middleware=[memory], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "t"}}
    return lambda text: agent.invoke({"messages": [("user", text)]}, thread)


def llama_index(llm, store, **options):
    memory = AgentMemory(store, user_id="jane", session_id="t", **options)
    agent = FunctionAgent(llm=llm, tools=[look_up], streaming=False)

    async def run(text):
        await agent.run(text, memory=memory)

    return lambda text: asyncio.run(run(text))


def langchain_anthropic(url, store, **options):
    return langchain(ChatAnthropic(model=CLAUDE, base_url=url, api_key="k"), store, **options)


def langchain_openai(url, store):
    return langchain(ChatOpenAI(model="m", base_url=f"{url}/v1", api_key="k"), store)


def llama_index_anthropic(url, store, **options):
    return llama_index(Anthropic(model=CLAUDE, base_url=url, api_key="k"), store, **options)


def llama_index_openai(url, store):
    kinds = {"is_chat_model": True, "is_function_calling_model": True}
    return llama_index(OpenAILike(model="m", api_base=f"{url}/v1", api_key="k", **kinds), store)


def anthropic_sdk(url, store, **options):
    client, messages = anthropic.Anthropic(base_url=url, api_key="k"), []
    tools = [{"name": "look_up", "input_schema": {"type": "object"}}]

    def say(text):
        messages.append({"role": "user", "content": text})
        while messages[-1]["role"] == "user":
            chat = store.user("jane").conversation("t", **options)
            request = chat.prepare(messages)
            reply = client.messages.create(
                model=CLAUDE, max_tokens=99, tools=tools, messages=request
            )
            chat.record(reply)
            messages.append({"role": "assistant", "content": reply.content})
            if reply.stop_reason == "tool_use":
                result = {"tool_use_id": reply.content[-1].id, "content": look_up("")}
                messages.append({"role": "user", "content": [{"type": "tool_result", **result}]})

    return say


def rewrites(provider):
    """Return the numbers of the requests that do not start with the one before."""
    requests = pairwise(map(parts_of, provider.requests))
    return [n for n, (old, new) in enumerate(requests, 1) if new[: len(old)] != old]


@pytest.mark.parametrize(
    "client",
    [
        langchain_anthropic,
        langchain_openai,
        llama_index_anthropic,
        llama_index_openai,
        anthropic_sdk,
    ],
)
def test_thirty_turns_are_rewritten_only_for_a_forgotten_and_an_edited_memory(
    store, jane, provider, client
):
    secret, home = jane.remember("Jane's gate code is 4417."), jane.remember("Jane rents in Linz.")
    say = client(provider.url, store)
    for n in range(1, 31):
        jane.add_turn("user", f"Locker L{n}x holds parcel P{n}y.", session_id=f"day {n}")
        if n == 10:
            jane.forget(secret.id)
        if n == 20:
            jane.update(home.id, "Jane rents in Graz.")
        say(f"What is in locker L{n}x?")
        sent = str(provider.requests[-1])
        assert f"P{n}y" in sent
        assert ("4417" in sent, "Linz" in sent, "Graz" in sent) == (n < 10, n < 20, n >= 20)

    assert provider.refused == []
    assert rewrites(provider) == [18, 38]
    assert [text for _, text in turns(jane, session_id="t")][1::2] == [REPLY] * 30
    if "anthropic" in client.__name__:
        assert sent.count("signature") == 21  # All the reasoning since the last rewrite.


@pytest.mark.parametrize("client", [langchain_anthropic, anthropic_sdk])
def test_forgetting_between_tool_rounds_is_not_refused(store, jane, provider, client):
    secret, say = jane.remember("Jane's gate code is 4417."), client(provider.url, store)
    say("Hello")
    during_a_look_up.append(lambda: jane.forget(secret.id))
    say("Forget my gate code.")
    say("Thanks")
    jane.forget_all()
    say("Goodbye")
    say("Really")
    assert (provider.refused, rewrites(provider)) == ([], [3, 6])


@pytest.mark.parametrize(
    ("client", "options"),
    [
        (anthropic_sdk, {"max_thread_tokens": 120}),
        (langchain_anthropic, {"placement": "system"}),
        (langchain_anthropic, {"read_only": True, "max_thread_tokens": 120}),
        (llama_index_anthropic, {"token_limit": 300}),
    ],
)
def test_other_rewrites_are_not_refused(store, jane, provider, client, options):
    say = client(provider.url, store, **options)
    for n in range(6):
        jane.remember(f"Jane has hive {n}.")
        say(f"Question {n}")
    assert provider.refused == []
    assert rewrites(provider)


def test_the_stand_in_refuses_a_changed_prefix_and_a_first_message_from_the_assistant(provider):
    def send(*messages):
        client = anthropic.Anthropic(base_url=provider.url, api_key="k")
        said = [{"role": role, "content": content} for role, content in messages]
        return client.messages.create(model=CLAUDE, max_tokens=99, messages=said).content

    reply = "assistant", send(("user", "Hello"))
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        send(("user", "Hello!"), reply, ("user", "More"))
    with pytest.raises(anthropic.BadRequestError, match="start with a user"):
        send(("assistant", "Hi"), ("user", "More"))
