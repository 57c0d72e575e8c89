"""Conversations that do not run straight."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from memory_plugins.langchain import LongTermMemoryMiddleware
from tests.faults.support import Model, calling, thread


def test_a_regenerated_reply_replaces_the_discarded_one(store, noor):
    model = Model(replies=["Gladly.", "Call the bakery Crumb Tower.", "Call the bakery Rye Lane."])
    agent = create_agent(model, middleware=[LongTermMemoryMiddleware(store)])
    opening = agent.invoke({"messages": [("user", "I need a hand with my shop.")]}, thread("a"))
    asked = {"messages": [*opening["messages"], HumanMessage("Name my bakery.", id="question")]}
    agent.invoke(asked, thread("a"))
    agent.invoke(asked, thread("a"))

    recalled = noor.context("Which name did you suggest for the bakery?").text
    assert "Rye Lane" in recalled
    assert "Crumb Tower" not in recalled


def test_an_edited_message_replaces_its_old_wording(store, noor):
    memory = LongTermMemoryMiddleware(store)
    agent = create_agent(Model(replies=["Noted."]), middleware=[memory])
    opening = agent.invoke({"messages": [("user", "Help me plan a trip.")]}, thread("a"))
    for wording in ("My ferry leaves from Ancona.", "My ferry leaves from Bari."):
        message = HumanMessage(wording, id="same-message")
        agent.invoke({"messages": [*opening["messages"], message]}, thread("a"))

    recalled = noor.context("Where does my ferry leave from?").text
    assert "Bari" in recalled
    assert "Ancona" not in recalled


def test_a_turn_resumed_after_approval_stays_in_its_session(store, noor):
    @tool
    def cancel_booking() -> str:
        """Cancel the booking."""
        return "done"

    agent = create_agent(
        Model(replies=[calling("cancel_booking"), "Your cabin is cancelled."]),
        tools=[cancel_booking],
        middleware=[
            LongTermMemoryMiddleware(store),
            HumanInTheLoopMiddleware({"cancel_booking": True}),
        ],
        checkpointer=InMemorySaver(),
    )
    config = {"configurable": {"thread_id": "thread-1"}}
    context = {"user_id": "noor", "session_id": "ticket-52"}
    agent.invoke({"messages": [("user", "Cancel my cabin.")]}, config, context=context)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)

    stored = [(record.role, record.session_id) for record in noor.records(kinds=["turn"])]
    assert stored == [("user", "ticket-52"), ("assistant", "ticket-52")]
