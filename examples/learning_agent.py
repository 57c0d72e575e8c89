"""An agent that trips over a tool's date format on Monday, and gets it right at once on Friday."""

import json
import re
from types import SimpleNamespace

import models
from openai.types.chat import ChatCompletionMessage

from memory_plugins import MemoryStore

TASKS = {
    "monday": "Book the meeting room Oak for 2026-04-03.",
    "friday": "Please reserve a meeting room, Elm, on 2026-05-12.",
}
FIELDS = {"room": {"type": "string"}, "day": {"type": "string"}}
TOOL = {"name": "book_room", "parameters": {"type": "object", "properties": FIELDS}}


def book_room(room, day):
    if not re.fullmatch(r"\d\d\.\d\d\.\d{4}", day):
        return f"Error: cannot read {day}. Use DD.MM.YYYY."
    return f"Booked {room} for {day}."


def scripted(messages, **_):
    """Stand in for a model, which knows the format only if its request says so."""
    message = {"role": "assistant", "content": messages[-1]["content"]}
    if not message["content"].startswith("Booked"):
        task = messages[0]["content"].splitlines()[-1]
        room, year, month, day = re.search(r"(Oak|Elm).*(\d{4})-(\d\d)-(\d\d)", task).groups()
        day = f"{day}.{month}.{year}" if "DD.MM.YYYY" in str(messages) else f"{year}-{month}-{day}"
        function = {"name": "book_room", "arguments": json.dumps({"room": room, "day": day})}
        call = {"id": f"call-{len(messages)}", "type": "function", "function": function}
        message = {"role": "assistant", "tool_calls": [call]}
    return SimpleNamespace(choices=[SimpleNamespace(message=ChatCompletionMessage(**message))])


print(models.NOTICE if models.REAL else "No model is configured, so the agent is scripted.")
create = models.openai_client().chat.completions.create if models.REAL else scripted
with MemoryStore("./example-memory", agent_id="learning") as store:
    jane = store.user("jane")
    jane.forget_all()  # so that each run starts afresh
    for weekday, task in TASKS.items():
        print(f"\n[{weekday}] Jane: {task}")
        chat = jane.conversation(weekday, record_tools=["*"])
        messages = [{"role": "user", "content": task}]
        for _ in range(5):
            tools = [{"type": "function", "function": TOOL}]
            response = create(model=models.NAME, messages=chat.prepare(messages), tools=tools)
            messages.append(reply := response.choices[0].message)
            chat.record(reply)
            if not reply.tool_calls:
                break
            for call in reply.tool_calls:
                result = book_room(**json.loads(call.function.arguments))
                print(f"book_room({call.function.arguments}) -> {result}")
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    for lesson in jane.records(kinds=["lesson"]):
        print(f"\n[lesson]\n{lesson.content}")
