"""The visitors and the scripted model that the web tests share."""

import json

from tests.support.openai_server import by_task, task_of

ANN = "ann-0123456789abcdef"
BOB = "bob-0123456789abcdef"
TOKEN = "token-0123456789abcdef"

ORDER = "My order #123 is delayed"
ORDER_FACT = "User's order #123 is delayed"
REFUNDS = "I prefer refunds over replacements"
REFUNDS_FACT = "User prefers refunds over replacements"
REPLY = "A scripted reply."


def _facts(body):
    new = body["messages"][-1]["content"].rpartition("New:")[2]
    known = {ORDER: ORDER_FACT, REFUNDS: REFUNDS_FACT}
    return json.dumps({"facts": [fact for said, fact in known.items() if said in new]})


def _analysis(body):
    angry = "furious" in body["messages"][-1]["content"]
    summary = "The customer is angry." if angry else "The customer asks about an order."
    return json.dumps(
        {"summary": summary, "topic": "Orders", "user_frustration": 5 if angry else 2}
    )


def support_agent(**scripts):
    return by_task(**{"facts": _facts, "analysis": _analysis} | scripts)


def prompts(llm_server):
    """The messages of each request for a chat reply."""
    return [body["messages"] for body in llm_server.requests if task_of(body) == "chat"]
