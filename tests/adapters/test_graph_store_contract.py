"""LangGraphStore answers as LangGraph's own store does, and its users run on it unchanged."""

import asyncio
import json
from uuid import uuid4

from deepagents import create_deep_agent
from deepagents.backends import StoreBackend
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_search_memory_tool
from llama_index.core.agent.workflow import FunctionAgent

from memory_plugins import MemoryStore, llama_index
from memory_plugins.langchain import LangGraphStore
from memory_plugins.testing import HashEmbedder
from tests.adapters.scripted import Call, LangChainModel, Script, llama_index_model

NAMESPACES = [
    ("memories",),
    ("memories", "jane"),
    ("memories", "jane", "pets"),
    ("memories", "bob"),
    ("docs", "jane"),
    ("docs", "jane", "pets"),
]
namespaces = st.sampled_from(NAMESPACES)
prefixes = st.sampled_from([(), (), ("docs",), ("mem",), ("*",), *NAMESPACES])
keys = st.sampled_from(["a", "b", "/ç.md", ""])
numbers = st.sampled_from([0, 1, 1.0, 2.5, True, "2"])
plain = st.sampled_from([None, 1, True, "ferry", "red boat", " ", [], [1, "a"], {"x": 1}])
anything = plain | st.dictionaries(st.sampled_from("xy"), plain, max_size=2)
# InMemoryStore raises if it must order a field that is missing or is no number, so `n` is one.
values = st.fixed_dictionaries({"n": numbers}, optional={"text": anything, "other": anything})
filters = st.none() | st.fixed_dictionaries(
    {},
    optional={
        "n": st.dictionaries(st.sampled_from(["$gt", "$gte", "$lt", "$lte"]), numbers, max_size=2),
        "text": anything | st.dictionaries(st.sampled_from(["$eq", "$ne"]), anything, max_size=2),
    },
)
indexes = st.sampled_from([None, None, False, ["text"], ["other.x", "text[*]"]])
limits, offsets = st.sampled_from([0, 1, 3, 10, 10]), st.sampled_from([0, 0, 0, 1, 2])
paths = st.lists(st.sampled_from(["memories", "jane", "pets", "*", "*"]), max_size=3).map(tuple)
conditions = st.builds(MatchCondition, st.sampled_from(["prefix", "suffix"]), paths)
puts = st.builds(PutOp, namespaces, keys, values, indexes, st.none())
operations = st.one_of(
    puts,
    st.builds(PutOp, namespaces, keys, st.none(), st.none(), st.none()),
    st.builds(GetOp, namespaces, keys),
    st.builds(SearchOp, prefixes, filters, limits, offsets, st.none()),
    st.builds(SearchOp, prefixes, filters, st.just(100), st.just(0), st.just("red ferry")),
    st.builds(
        ListNamespacesOp,
        st.none() | st.lists(conditions, max_size=2).map(tuple),
        st.none() | st.integers(0, 3),
        limits,
        offsets,
    ),
)


def without_empty_namespaces(reference):
    """InMemoryStore lists a namespace that was emptied, or only read. No database does."""
    for namespace in [name for name, held in reference._data.items() if not held]:
        del reference._data[namespace]


def answers(reference, batch):
    """Run the reads one by one, so that the namespaces they leave behind do not show."""
    results = []
    for op in batch:
        results.append(None if isinstance(op, PutOp) else reference.batch([op])[0])
        without_empty_namespaces(reference)
    writes = {(op.namespace, op.key): op for op in batch if isinstance(op, PutOp)}
    reference.batch([op for op in writes.values() if op.value is not None])
    reference.batch([op for op in writes.values() if op.value is None])
    without_empty_namespaces(reference)
    return results


def comparable(op, result):
    if result is None or isinstance(op, ListNamespacesOp):
        return result
    found = [result] if isinstance(op, GetOp) else result
    listed = [(item.namespace, item.key, json.dumps(item.value)) for item in found]
    return sorted(listed) if getattr(op, "query", None) else listed  # Scores set that order.


@settings(
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    first=st.lists(puts, min_size=6, max_size=12),
    batches=st.lists(st.lists(operations, min_size=1, max_size=6), min_size=4, max_size=8),
    is_async=st.booleans(),
)
def test_random_operations_give_what_in_memory_store_gives(open_folder, first, batches, is_async):
    options = {"agent_id": uuid4().hex, "embedder": HashEmbedder(16), "background": False}
    with MemoryStore(open_folder, **options) as store:
        ours, reference = LangGraphStore(store), InMemoryStore()
        for batch in [first, *batches, [SearchOp((), limit=100), ListNamespacesOp()]]:
            got = asyncio.run(ours.abatch(batch)) if is_async else ours.batch(batch)
            for op, one, other in zip(batch, got, answers(reference, batch), strict=True):
                assert comparable(op, one) == comparable(op, other), op


MEMORIES = ("memories", "{langgraph_user_id}")
JANE = {"configurable": {"langgraph_user_id": "jane"}}
HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


async def test_what_langmem_saves_reaches_a_llama_index_prompt_until_it_is_forgotten(store, jane):
    async def llama_index_prompt():
        script = Script()
        memory = llama_index.AgentMemory(store, user_id="jane")
        await FunctionAgent(llm=llama_index_model(script)).run("Plan a dinner.", memory=memory)
        return script.prompt

    script = Script(
        Call("manage_memory", {"content": "Jane is allergic to sesame."}),
        Call("search_memory", {"query": "allergic"}),
    )
    tools = [create_manage_memory_tool(MEMORIES), create_search_memory_tool(MEMORIES)]
    items = LangGraphStore(store)
    await create_agent(LangChainModel(script=script), tools, store=items).ainvoke(HELLO, JANE)
    [found] = json.loads(script.prompts[-1][-1][1])
    assert found["value"] == {"content": "Jane is allergic to sesame."}
    assert "Jane is allergic to sesame." in await llama_index_prompt()
    jane.forget_all()
    assert "sesame" not in await llama_index_prompt()
    assert await items.asearch(("memories",)) == []


def test_langmem_updates_and_deletes_its_memories(store, jane):
    manage = create_manage_memory_tool(MEMORIES, store=LangGraphStore(store))
    id = manage.invoke({"content": "Jane lives in York."}, JANE).split()[-1]
    manage.invoke({"action": "update", "id": id, "content": "Jane lives in Leeds."}, JANE)
    held = jane.records(include_superseded=True)
    assert [record.content for record in held] == ["Jane lives in Leeds."]
    manage.invoke({"action": "delete", "id": id}, JANE)
    assert jane.records() == []


def test_a_deep_agent_keeps_its_files_in_the_store(store, jane):
    trip = {"file_path": "/notes/trip.md"}
    script = Script(
        Call("write_file", trip | {"content": "Ferry at nine.\nBring tea."}),
        Call("read_file", trip),
        Call("edit_file", trip | {"old_string": "nine", "new_string": "ten"}),
        Call("grep", {"pattern": "ten", "output_mode": "content"}),
    )
    backend = StoreBackend(namespace=lambda runtime: ("memories", "jane", "files"))
    model = LangChainModel(script=script)
    create_deep_agent(model, backend=backend, store=LangGraphStore(store)).invoke(HELLO)
    assert "Ferry at ten." in script.prompts[-1][-1][1]
    assert [hit.passage for hit in jane.recall("ferry")] == ["Ferry at ten.\nBring tea."]


def test_deepagents_pages_through_many_files_and_gets_binary_ones_back(store):
    backend = StoreBackend(store=LangGraphStore(store), namespace=lambda runtime: ("files",))
    picture = bytes(range(256)) * 400
    backend.upload_files([("/a.png", picture), *((f"/n/{n}.md", b"x") for n in range(105))])
    assert len(backend.ls("/n").entries) == 105
    assert backend.download_files(["/a.png"])[0].content == picture
