"""LlamaIndex's `SimpleChatStore`. Each of its keys is a conversation."""

from collections.abc import Iterator
from typing import Any

from memory_plugins._transfer.chats import Content, Conversation, Items, Shape, message


class _Message(Shape):
    role: str
    blocks: Content = None
    content: Content = None


class _Store(Shape):
    store: dict[str, Items[_Message]]


def recognises(item: dict[str, Any]) -> bool:
    return isinstance(item.get("store"), dict)  # An OpenAI request has a `store` that is a flag.


def read(item: dict[str, Any]) -> Iterator[Conversation]:
    for key, sent in _Store.model_validate(item).store.items():
        yield Conversation([message(each.role, each.blocks or each.content) for each in sent], key)
