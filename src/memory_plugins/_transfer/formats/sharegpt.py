"""ShareGPT datasets."""

from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, Field

from memory_plugins._transfer.chats import Content, Conversation, Items, Label, Shape, message


class _Message(Shape):
    role: str = Field(validation_alias=AliasChoices("from", "role"))
    content: Content = Field(validation_alias=AliasChoices("value", "content"))


class _Chat(Shape):
    conversations: Items[_Message]
    id: Label = None


def recognises(item: dict[str, Any]) -> bool:
    return "conversations" in item


def read(item: dict[str, Any]) -> Iterator[Conversation]:
    chat = _Chat.model_validate(item)
    yield Conversation([message(sent.role, sent.content) for sent in chat.conversations], chat.id)
