"""What counts as something that was said."""

import json

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from memory_plugins.langchain import LongTermMemoryMiddleware
from tests.faults.support import Model, calling, thread, turns


def test_a_model_failure_is_not_stored_as_the_reply(store, noor):
    model = Model(replies=[ConnectionError("upstream overloaded")])
    middleware = [LongTermMemoryMiddleware(store), ModelRetryMiddleware(max_retries=0)]
    agent = create_agent(model, middleware=middleware)
    agent.invoke({"messages": [("user", "Is the pool open on Sundays?")]}, thread("a"))

    assert turns(noor, "user") == ["Is the pool open on Sundays?"]
    assert turns(noor, "assistant") == []


def test_reasoning_in_think_tags_is_not_stored(store, noor):
    model = Model(replies=["<think>She is probably short of money.</think>\nTake the night bus."])
    agent = create_agent(model, middleware=[LongTermMemoryMiddleware(store)])
    agent.invoke({"messages": [("user", "How do I get to Porto?")]}, thread("a"))

    [reply] = turns(noor, "assistant")
    assert reply.strip() == "Take the night bus."


def test_a_subagents_prompt_is_not_stored_as_the_users_words(store, noor):
    memory = LongTermMemoryMiddleware(store)
    researcher = create_agent(Model(replies=["Two kennels have room."]), middleware=[memory])

    @tool
    def research(task: str) -> str:
        """Hand a task to the researcher."""
        return researcher.invoke({"messages": [("user", task)]})["messages"][-1].text

    model = Model(replies=[calling("research", task="I want a terse list of kennels."), "Two."])
    agent = create_agent(model, tools=[research], middleware=[memory])
    agent.invoke({"messages": [("user", "Who could mind my dog in June?")]}, thread("a"))

    assert turns(noor, "user") == ["Who could mind my dog in June?"]


def test_half_an_emoji_does_not_cost_the_turn(store, noor):
    agent = create_agent(Model(replies=["Lovely."]), middleware=[LongTermMemoryMiddleware(store)])
    cut_short = json.loads('"I passed my sailing exam \\ud83c"')
    agent.invoke({"messages": [("user", cut_short)]}, thread("a"))

    assert "sailing exam" in noor.context("Which exam did I pass?").text


def test_text_blocks_without_a_type_are_stored(store, noor):
    model = Model(replies=[AIMessage([{"text": "Plot 14 it is."}])])
    agent = create_agent(model, middleware=[LongTermMemoryMiddleware(store)])
    agent.invoke({"messages": [HumanMessage([{"text": "My allotment is plot 14."}])]}, thread("a"))

    assert turns(noor, "user") == ["My allotment is plot 14."]
    assert turns(noor, "assistant") == ["Plot 14 it is."]
