import json

import pytest
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnablePassthrough
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_tests import integration_tests, unit_tests
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.query_engine import RetrieverQueryEngine

from memory_plugins import EmbedderError, InvalidInputError, langchain, llama_index
from tests.adapters.scripted import Call, Script, llama_index_model

JANE = {"configurable": {"user_id": "jane"}}


@pytest.fixture
def filled(store, jane):
    for n in range(4):
        jane.add_turn("user", f"The ferry left at {n}.", session_id=f"s{n}", metadata={"n": n})
    jane.remember("The ferry is Jane's way to work.", tags=["travel"])
    store.user("bob").remember("Bob's ferry pass is 7731.")
    return store


class Filled:
    @pytest.fixture(autouse=True)
    def _fill(self, filled):
        self.store = filled


class TestStandardRetriever(Filled, integration_tests.RetrieversIntegrationTests):
    retriever_constructor = langchain.MemoryRetriever
    retriever_query_example = "ferry"

    @property
    def retriever_constructor_params(self):
        return {"store": self.store, "user_id": "jane"}


class Search(Filled):
    @property
    def tool_constructor(self):
        return langchain.memory_tools(self.store, user_id="jane")[0]

    @property
    def tool_invoke_params_example(self):
        return {"query": "ferry"}


class Save(Filled):
    @property
    def tool_constructor(self):
        return langchain.memory_tools(self.store, user_id="jane")[1]

    @property
    def tool_invoke_params_example(self):
        return {"fact": "Jane rows."}


class TestStandardSearchUnit(Search, unit_tests.ToolsUnitTests):
    pass


class TestStandardSearchIntegration(Search, integration_tests.ToolsIntegrationTests):
    pass


class TestStandardSaveUnit(Save, unit_tests.ToolsUnitTests):
    pass


class TestStandardSaveIntegration(Save, integration_tests.ToolsIntegrationTests):
    pass


async def test_the_retriever_takes_k_and_the_user_from_the_call(filled):
    retriever = langchain.MemoryRetriever(filled)
    assert len(await retriever.ainvoke("ferry", JANE, k=2)) == 2
    his = {"configurable": {"user_id": "bob"}}
    assert [len(found) for found in retriever.batch(["ferry"] * 2, [JANE, his])] == [5, 1]
    with pytest.raises(InvalidInputError, match="There is no user"):
        retriever.invoke("ferry")
    with pytest.raises(InvalidInputError, match="k must be"):
        retriever.invoke("ferry", JANE, k=0)


def test_the_retriever_works_in_lcel(filled):
    retriever = langchain.MemoryRetriever(store=filled)
    prompt = PromptTemplate.from_template("{memory} {question}")
    chain = {"memory": retriever, "question": RunnablePassthrough()} | prompt
    text = chain.invoke("ferry", JANE).text
    assert "way to work" in text
    assert "7731" not in text


def documents(store, query, **options):
    found = langchain.MemoryRetriever(store=store, user_id="jane", **options).invoke(query)
    return [(document.id, document.page_content, document.metadata) for document in found]


def nodes(store, query, **options):
    found = llama_index.MemoryNodeRetriever(store, user_id="jane", **options).retrieve(query)
    return [(node.node_id, node.text, node.metadata) for node in found]


@pytest.mark.parametrize("retrieve", [documents, nodes])
@pytest.mark.parametrize("filters", [{}, {"tags": ["travel"]}, {"min_importance": 0.8}])
def test_retrievers_return_the_hits_of_recall(filled, jane, retrieve, filters):
    found, hits = retrieve(filled, "ferry", **filters), jane.recall("ferry", **filters)
    assert len(found) == (1 if filters else 5)
    for (id, text, metadata), hit in zip(found, hits, strict=True):
        assert (id, text, metadata["score"]) == (hit.record.id, hit.record.content, hit.score)
        assert json.loads(json.dumps(metadata))["metadata"] == hit.record.metadata
    assert retrieve(filled, " ") == []


async def test_a_query_engine_shows_the_model_dates_and_not_bookkeeping(filled):
    script = Script()
    retriever = llama_index.MemoryNodeRetriever(filled, user_id="jane", top_k=2)
    engine = RetrieverQueryEngine.from_args(retriever, llm=llama_index_model(script))
    assert len((await engine.aquery("ferry")).source_nodes) == 2
    assert "at: 2026-01-05" in script.prompt
    assert "score" not in script.prompt


def langchain_tools(store, **options):
    search, save = langchain.memory_tools(store, user_id="jane", **options)
    return search.invoke, save.invoke


def llama_index_tools(store, **options):
    search, save = llama_index.memory_tools(store, user_id="jane", **options)
    return (lambda query: search(query).content), (lambda fact: save(fact).content)


both = pytest.mark.parametrize("make", [langchain_tools, llama_index_tools])


@both
def test_tools_save_a_fact_once_and_find_it(filled, jane, make):
    search, save = make(filled, tags=["hobby"], session_id="s9")
    assert search("rowing") == "Nothing was found in memory."
    assert save("Jane rows.") == save("jane rows. ") == "Saved."
    assert save(" ").startswith("Nothing was saved")
    (fact,) = jane.records(tags=["hobby"])
    assert (fact.kind, fact.content, fact.session_id) == ("fact", "Jane rows.", "s9")
    assert "Jane rows." in search("Who rows?")


@both
def test_a_tool_never_claims_to_have_saved_when_the_store_failed(store, embedder, make):
    def fail(texts):
        raise ConnectionError("unplugged")

    embedder.before = fail
    with pytest.raises(EmbedderError):
        make(store)[1]("Jane rows.")
    assert make(store, on_error="warn")[1]("Jane rows.").startswith("Nothing was saved")


def test_the_model_is_offered_no_way_to_name_a_user(store):
    schemas = [convert_to_openai_tool(tool) for tool in langchain.memory_tools(store)]
    schemas += [t.metadata.to_openai_tool() for t in llama_index.memory_tools(store, user_id="j")]
    offered = [list(schema["function"]["parameters"]["properties"]) for schema in schemas]
    assert offered == [["query"], ["fact"]] * 2


def test_a_user_that_the_model_names_anyway_is_ignored(filled):
    bob = {"user_id": "bob"}
    arguments = {
        "query": "ferry pass",
        "runtime": {"context": bob},
        "config": {"configurable": bob},
    }
    found = langchain.memory_tools(filled)[0].invoke(arguments | bob, JANE)
    assert "way to work" in found
    assert "7731" not in found


async def test_a_llama_index_agent_uses_the_tools(filled, jane):
    script = Script(
        Call("save_memory", {"fact": "Jane rows."}), Call("search_memory", {"query": "x"})
    )
    tools = llama_index.memory_tools(filled, user_id="jane")
    await FunctionAgent(llm=llama_index_model(script), tools=tools).run("I row")
    role, result = script.prompts[-1][-1]
    assert role == "tool"
    assert "Jane rows." in result


@pytest.mark.parametrize("make", [llama_index.MemoryNodeRetriever, llama_index.memory_tools])
def test_a_missing_user_is_an_error(store, make):
    with pytest.raises(InvalidInputError, match="user_id"):
        make(store, user_id=None)
