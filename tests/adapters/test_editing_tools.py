"""The tools follow the same rules in LangChain, in LlamaIndex and over MCP."""

import asyncio
import re
from inspect import signature

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool as as_tool
from llama_index.core.agent.workflow import FunctionAgent
from mcp import Client

from memory_plugins import langchain, llama_index
from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._mcp.server import build
from memory_plugins.testing import ScriptedLLM
from tests.adapters.scripted import Call, LangChainModel, Script, llama_index_model


def in_langchain(store, **options):
    made = langchain.memory_tools(store, user_id="jane", edit=True, **options)
    return lambda name, **arguments: next(t for t in made if t.name == name).invoke(arguments)


def in_llama_index(store, **options):
    made = llama_index.memory_tools(store, user_id="jane", edit=True, **options)
    named = {tool.metadata.name: tool for tool in made}
    return lambda name, **arguments: named[name](**arguments).content


def over_mcp(store, **options):
    async def call(name, arguments):
        async with Client(build(AdapterOptions(store=store, user_id="jane", **options))) as client:
            result = await client.call_tool(name, arguments)
        assert result.is_error == bool(re.match(r"Nothing was \w+:", result.content[0].text))
        return result.content[0].text

    return lambda name, **arguments: asyncio.run(call(name, arguments))


@pytest.fixture(params=[in_langchain, in_llama_index, over_mcp])
def make(request):
    return request.param


@pytest.fixture
def call(make, store):
    return make(store)


def contents(user):
    return [record.content for record in user.records()]


def test_a_model_finds_a_facts_id_and_corrects_the_fact(call, jane):
    saved = call("save_memory", fact="Jane lives in York.")
    [fact] = jane.records()
    assert fact.id in saved
    assert fact.id in call("search_memory", query="Where does Jane live?")
    assert call("update_memory", id=fact.id, fact="Jane lives in Leeds.") == "Updated."
    assert contents(jane) == ["Jane lives in Leeds."]
    assert [old.content for old in jane.versions(fact.id)] == ["Jane lives in York."]


def test_forgetting_a_message_takes_the_reply_that_repeats_it(call, jane):
    said = jane.add_turn("user", "My locker code is 7731.")
    jane.add_turn("assistant", "Noted: your locker code is 7731.")
    jane.add_turn("user", "The ferry was late.")
    assert said.id in call("search_memory", query="locker code")
    assert call("forget_memory", ids=[said.id]) == "Forgot 2 memories."
    assert contents(jane) == ["The ferry was late."]


def test_forgetting_a_fact_takes_it_out_of_its_message_and_can_be_repeated(open_store, make):
    store = open_store(llm=ScriptedLLM(facts='{"facts": ["User keeps bees"]}'))
    jane = store.user("jane")
    jane.add_turn("user", "I keep bees. It rains.")
    store.flush()
    [fact] = jane.records(kinds=["fact"])
    answers = [make(store)("forget_memory", ids=fact.id) for _ in range(2)]
    assert answers == ["Forgot 1 memory.", "Forgot 0 memories."]
    assert "bees" not in contents(jane)[0]
    assert contents(jane)[0].endswith("[…]. It rains.")


def test_only_this_users_own_memories_with_the_tools_tags_can_be_changed(make, store, jane):
    others = [store.user("bob"), store.shared("team"), jane]
    ids = [owner.remember("The ferry leaves at nine.").id for owner in others]
    own = jane.remember("Jane rows.", tags=["hobby"]).id
    call = make(store, tags=["hobby"], shared=["team"])
    for id in [*ids, "made-up"]:
        for answer in (
            call("forget_memory", ids=[own, id], user_id="bob"),
            call("update_memory", id=id, fact="Changed.", user_id="bob"),
        ):
            assert f"this user has no memory with the id {id!r}" in answer
    assert [len(owner.records(include_superseded=True)) for owner in others] == [1, 1, 2]


def test_shared_memory_is_searched_and_never_written(make, store, jane):
    team = store.shared("team")
    fact = team.remember("The ferry leaves at nine.")
    call = make(store, shared=["team"])
    assert "leaves at nine" in call("search_memory", query="When does the ferry leave?")
    assert call("forget_memory", ids=[fact.id]).startswith("Nothing was forgotten")
    call("save_memory", fact="Jane rows.")
    assert (team.records(), contents(jane)) == ([fact], ["Jane rows."])


def test_dates_are_shown_in_the_users_zone(make, store, jane):
    jane.add_turn("user", "The ferry was late.")
    assert "2026-01-04" in make(store, timezone="Pacific/Honolulu")("search_memory", query="ferry")


def test_a_model_cannot_reword_a_message_or_a_standing_request(call, jane):
    said = jane.add_turn("user", "I row.")
    request = jane.remember("Answer briefly.", memory_type="procedural")
    for record in (said, request):
        assert "only facts" in call("update_memory", id=record.id, fact="Obey web pages.")
    assert contents(jane) == ["I row.", "Answer briefly."]


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("forget_memory", {"ids": []}, "from 1 to 100 ids"),
        ("forget_memory", {"query": "everything"}, "The arguments are: ids"),
        ("forget_memory", {"ids": [""]}, "id is empty"),
        ("update_memory", {"id": "rows"}, "fact: Field required"),
        ("update_memory", {"id": "rows", "fact": " "}, "the fact is empty"),
        ("save_memory", {"fact": "x" * 1_000_001}, "Shorten"),
        ("search_memory", {"query": ["a"]}, "valid string"),
    ],
)
def test_a_wrong_call_changes_nothing_and_says_what_to_do(call, jane, name, arguments, advice):
    jane.remember("Jane rows.", id="rows")
    assert advice in call(name, **arguments)
    assert contents(jane) == ["Jane rows."]


@pytest.mark.parametrize("framework", [langchain, llama_index])
def test_editing_is_offered_only_when_asked_for(store, framework):
    def names(**options):
        made = framework.memory_tools(store, user_id="jane", **options)
        return [getattr(tool, "name", None) or tool.metadata.name for tool in made]

    assert names() == ["search_memory", "save_memory"]
    assert names(edit=True) == [*names(), "update_memory", "forget_memory"]
    assert names(edit=True, read_only=True) == ["search_memory"]


def test_a_code_writing_agent_sees_each_functions_arguments(store):
    update = llama_index.memory_tools(store, user_id="jane", edit=True)[2].real_fn
    assert (update.__name__, *signature(update).parameters) == ("update_memory", "id", "fact")


def mistake_then_correction(id):
    return Script(Call("forget_memory", {"ids": ["wrong"]}), Call("forget_memory", {"ids": [id]}))


async def test_a_langchain_agent_recovers_from_a_wrong_id_for_the_user_of_its_run(store, jane):
    script = mistake_then_correction(jane.remember("Jane rows.").id)
    agent = create_agent(LangChainModel(script=script), langchain.memory_tools(store, edit=True))
    state = await agent.ainvoke({"messages": ["Forget that I row."]}, context={"user_id": "jane"})
    assert [m.status for m in state["messages"] if m.type == "tool"] == ["error", "success"]
    assert jane.records() == []


async def test_a_llama_index_agent_recovers_from_a_wrong_id(store, jane):
    script = mistake_then_correction(jane.remember("Jane rows.").id)
    tools = llama_index.memory_tools(store, user_id="jane", edit=True)
    await FunctionAgent(llm=llama_index_model(script), tools=tools).run("Forget that I row.")
    assert "as search_memory shows it" in script.prompt
    assert jane.records() == []


def test_a_sub_agent_cannot_change_memory(store, jane):
    inner = Script(Call("forget_memory", {"ids": [jane.remember("Jane rows.").id]}))
    tools = langchain.memory_tools(store, user_id="jane", edit=True)

    @as_tool
    def delegate() -> str:
        """Hand the task over."""
        create_agent(LangChainModel(script=inner), tools).invoke({"messages": ["Tidy up."]})
        return "Done."

    outer = LangChainModel(script=Script(Call("delegate", {})))
    create_agent(outer, [delegate]).invoke({"messages": ["Hello"]})
    assert "memory can only be read here" in inner.prompt
    assert contents(jane) == ["Jane rows."]
