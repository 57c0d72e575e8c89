"""A hand-written LangGraph bot that remembers a customer from one thread to the next."""

import models
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from memory_plugins import MemoryStore
from memory_plugins.langchain import with_memory

SYSTEM = "You are a shop's support agent. Answer in a sentence or two."
CHAT = [
    ("monday", "My order #789, a green teapot, is delayed."),
    ("monday", "I prefer refunds over replacements."),
    ("friday", "Which order of mine was delayed?"),
]


def order_status(number: str) -> str:
    """Look up where an order is."""
    return f"Order {number} leaves the warehouse tomorrow."


print(models.NOTICE)
with MemoryStore("./example-memory", agent_id="graph", llm=models.store_llm()) as store:
    store.user("jane").forget_all()  # so that each run starts afresh
    model = with_memory(models.langchain_model(), store).bind_tools([order_status])

    def answer(state: MessagesState):
        return {"messages": [model.invoke([("system", SYSTEM), *state["messages"]])]}

    graph = StateGraph(MessagesState)
    graph.add_node("answer", answer)
    graph.add_node("tools", ToolNode([order_status]))
    graph.add_edge(START, "answer")
    graph.add_conditional_edges("answer", tools_condition)
    graph.add_edge("tools", "answer")
    bot = graph.compile(checkpointer=InMemorySaver())

    for day, message in CHAT:
        config = {"configurable": {"user_id": "jane", "thread_id": day}}
        result = bot.invoke({"messages": [("user", message)]}, config)
        print(f"\n[{day}] Jane: {message}\nAgent: {result['messages'][-1].text}")
