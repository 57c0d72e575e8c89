"""A scripted chat model, and short ways to read a user's memory."""

import json

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field


class Model(BaseChatModel):
    """Plays its replies in order, repeats the last, and keeps the requests that it got."""

    replies: list
    requests: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(list(messages))
        if isinstance(reply, Exception):
            raise reply
        message = AIMessage(reply) if isinstance(reply, str) else reply.model_copy()
        return ChatResult(generations=[ChatGeneration(message=message)])

    @property
    def last_prompt(self):
        return "\n".join(message.text for message in self.requests[-1])


def calling(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call-{name}"}])


def extracted(text, said="", replaces=()):
    return json.dumps({"facts": [{"said": said, "text": text, "replaces": list(replaces)}]})


def turns(user, role):
    return [record.content for record in user.records(kinds=["turn"]) if record.role == role]


def facts(user):
    return [record.content for record in user.records(kinds=["fact"])]


def thread(name):
    return {"configurable": {"user_id": "noor", "thread_id": name}}
