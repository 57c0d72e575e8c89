"""A bot on the OpenAI SDK alone that remembers a customer from one conversation to the next."""

import models

from memory_plugins import MemoryStore

SYSTEM = "You are a shop's support agent. Answer in a sentence or two."
CHATS = {
    "monday": ["My order #321, a red toaster, is delayed.", "I prefer refunds over replacements."],
    "friday": ["Which order of mine was delayed?"],
}

print(models.NOTICE)
client = models.openai_client()
with MemoryStore("./example-memory", agent_id="sdk", llm=models.store_llm()) as store:
    jane = store.user("jane")
    jane.forget_all()  # so that each run starts afresh
    for day, questions in CHATS.items():
        chat = jane.conversation(day)
        messages = [{"role": "system", "content": SYSTEM}]
        for question in questions:
            messages.append({"role": "user", "content": question})
            request = chat.prepare(messages)
            response = client.chat.completions.create(model=models.NAME, messages=request)
            chat.record(response)
            reply = response.choices[0].message
            messages.append(reply)
            print(f"\n[{day}] Jane: {question}\nAgent: {reply.content}")
