"""What the model is sent."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock

from memory_plugins.langchain import LongTermMemoryMiddleware
from memory_plugins.llama_index import AgentMemory
from tests.faults.support import Model, calling, thread


def test_text_forgotten_during_a_run_leaves_the_next_request(store, noor):
    secret = noor.remember("User's gate code is 4417")

    @tool
    def forget_code() -> str:
        """Forget the gate code."""
        return f"{noor.forget(secret.id)} forgotten"

    model = Model(replies=[calling("forget_code"), "It is gone."])
    agent = create_agent(model, tools=[forget_code], middleware=[LongTermMemoryMiddleware(store)])
    agent.invoke({"messages": [("user", "Please forget my gate code.")]}, thread("a"))

    assert noor.get(secret.id) is None
    assert "4417" not in model.last_prompt


def test_the_middleware_leaves_earlier_messages_as_the_model_saw_them(store, noor):
    noor.remember("User is allergic to walnuts")
    model = Model(replies=["Try a lemon tart.", "About an hour."])
    memory = LongTermMemoryMiddleware(store)
    agent = create_agent(model, middleware=[memory], checkpointer=InMemorySaver())
    for message in ("What could I bake?", "How long does that take?"):
        agent.invoke({"messages": [("user", message)]}, thread("a"))

    first, second = ([(m.type, m.content) for m in request] for request in model.requests)
    assert "walnuts" in str(first)
    assert second[: len(first)] == first


def test_agent_memory_leaves_earlier_messages_as_the_model_saw_them(store, noor):
    noor.remember("User is allergic to walnuts")
    memory = AgentMemory(store, user_id="noor")
    requests = []
    for message in ("What could I bake?", "How long does that take?"):
        memory.put(ChatMessage(role="user", content=message))
        requests.append([(m.role.value, m.content) for m in memory.get()])
        memory.put(ChatMessage(role="assistant", content="A lemon tart, in an hour."))

    first, second = requests
    assert "walnuts" in str(first)
    assert second[: len(first)] == first


def test_tool_arguments_count_towards_the_token_limit(store):
    memory = AgentMemory(store, user_id="noor", token_limit=500)
    call = ToolCallBlock(tool_call_id="1", tool_name="save", tool_kwargs={"text": "moss " * 3000})
    for message in (
        ChatMessage(role="user", content="Save my notes."),
        ChatMessage(role="assistant", blocks=[call]),
        ChatMessage(role="tool", content="saved", additional_kwargs={"tool_call_id": "1"}),
        ChatMessage(role="assistant", content="They are saved."),
        ChatMessage(role="user", content="What is next?"),
        ChatMessage(role="assistant", content="Lunch."),
    ):
        memory.put(message)

    assert sum(str(message.blocks).count("moss") for message in memory.get()) < 500
