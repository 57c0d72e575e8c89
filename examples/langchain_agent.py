"""A LangChain agent that remembers a customer from one conversation to the next."""

import models
from langchain.agents import create_agent

from memory_plugins import MemoryStore
from memory_plugins.langchain import LongTermMemoryMiddleware

CHAT = [
    ("monday", "My order #123, a blue kettle, is delayed."),
    ("monday", "I prefer refunds over replacements."),
    ("friday", "Which order of mine was delayed?"),
]

print(models.NOTICE)
with MemoryStore("./example-memory", agent_id="support", llm=models.store_llm()) as store:
    store.user("jane").forget_all()  # so that each run starts afresh
    agent = create_agent(
        models.langchain_model(),
        system_prompt="You are a shop's support agent. Answer in a sentence or two.",
        middleware=[LongTermMemoryMiddleware(store)],
    )
    for day, message in CHAT:
        config = {"configurable": {"user_id": "jane", "thread_id": day}}
        result = agent.invoke({"messages": [("user", message)]}, config)
        print(f"\n[{day}] Jane: {message}\nAgent: {result['messages'][-1].text}")
