"""OpenAI-style messages: lists of them under `messages`, or a log of bare ones."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field

from memory_plugins._models.responses import is_commentary, words_beside
from memory_plugins._transfer import chats
from memory_plugins._transfer.chats import Conversation, Id, Label, Message, Shape, Skipped, Time
from memory_plugins._transfer.formats import langchain
from memory_plugins._types.errors import InvalidInputError

# The format has no times or ids, so logs add their own, under these names.
_TIME = AliasChoices("created_at", "timestamp", "at", "time", "created", "date")
_TEXT = ("content", "text", "parts", "blocks", "message")
_SESSION = ("session_id", "conversation_id", "thread_id", "chat_id")


class _Message(Shape):
    role: str
    content: chats.Content = Field(None, validation_alias=AliasChoices(*_TEXT))
    name: Label = None
    at: Time = Field(None, validation_alias=_TIME)


class _Line(Shape):
    id: Label = Field(None, validation_alias=AliasChoices(*_SESSION))
    user_id: Id = None


class _Chat(_Line):
    messages: chats.Items[dict[str, Any]]
    id: Label = Field(None, validation_alias=AliasChoices(*_SESSION, "id"))
    at: Time = Field(None, validation_alias=_TIME)


def recognises(item: dict[str, Any]) -> bool:
    is_item = str(item.get("type")).endswith(("_call", "_call_output", "reasoning"))
    return "messages" in item or "role" in item or is_item


def read(item: dict[str, Any]) -> Iterator[Conversation]:
    if "messages" in item:
        chat = _Chat.model_validate(item)
        yield Conversation(list(map(_message, chat.messages)), chat.id, chat.at, chat.user_id)
    else:
        line = _Line.model_validate(item)
        yield Conversation([_message(item)], line.id, user_id=line.user_id, partial=True)


def _message(item: dict[str, Any]) -> Message | Skipped:
    if langchain.recognises(item):  # A LangGraph state keeps its own under `messages` too.
        return langchain.message(item)
    if ("role" not in item and "type" in item) or item.get("type") == "additional_tools":
        return Skipped(chats.TOOL_TRAFFIC)
    if is_commentary(item):
        return chats.not_text("commentary")
    sent = _Message.model_validate(item)
    if not sent.content and (item.get("tool_calls") or item.get("function_call")):
        return Skipped(chats.TOOL_TRAFFIC)
    content = sent.content or words_beside(item)
    if not content and item.keys().isdisjoint(_TEXT):
        raise InvalidInputError(f"a message has no 'content' (its keys: {chats.keys_of(item)})")
    return chats.message(sent.role, content, at=sent.at, name=sent.name)
