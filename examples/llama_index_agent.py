"""A LlamaIndex agent that remembers a customer from one conversation to the next."""

import asyncio

import models
from llama_index.core.agent.workflow import FunctionAgent

from memory_plugins import MemoryStore
from memory_plugins.llama_index import AgentMemory

CHATS = {
    "monday": ["My order #456, a tent, came with a broken pole.", "I am away from June 3."],
    "friday": ["What was broken in my order?"],
}


async def main():
    print(models.NOTICE)
    agent = FunctionAgent(
        llm=models.llama_index_model(),
        system_prompt="You are a shop's support agent. Answer in a sentence or two.",
    )
    async with MemoryStore("./example-memory", agent_id="support", llm=models.store_llm()) as store:
        await store.user("sam").aforget_all()  # so that each run starts afresh
        for day, messages in CHATS.items():
            memory = AgentMemory(store, user_id="sam", session_id=day)
            for message in messages:
                reply = await agent.run(message, memory=memory)
                print(f"\n[{day}] Sam: {message}\nAgent: {reply}")


asyncio.run(main())
