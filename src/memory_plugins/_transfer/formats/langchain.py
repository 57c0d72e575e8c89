"""LangChain's messages, from `messages_to_dict`, `dumpd` or `model_dump`, read as plain JSON."""

from collections.abc import Iterator
from typing import Any

from memory_plugins._transfer import chats
from memory_plugins._transfer.chats import Content, Conversation, Label, Message, Shape, Skipped


class _Message(Shape):
    type: str
    content: Content
    role: Label = None
    name: Label = None
    tool_calls: list[Any] | None = None


def recognises(item: dict[str, Any]) -> bool:
    keys = item.keys()
    return (
        keys >= {"type", "data"}
        or keys >= {"lc", "kwargs"}
        or keys >= {"type", "additional_kwargs"}
    )


def read(item: dict[str, Any]) -> Iterator[Conversation]:
    yield Conversation([message(item)], partial=True)


def message(item: dict[str, Any]) -> Message | Skipped:
    """Its id is left out, because a history that is built again gets new ones."""
    match item:
        case {"type": kind, "data": dict(fields)} | {"id": [*_, kind], "kwargs": dict(fields)}:
            item = {"type": kind} | fields
    sent = _Message.model_validate(item)
    if sent.tool_calls and not chats.text_of(sent.content):
        return Skipped(chats.TOOL_TRAFFIC)
    role = sent.role or sent.type.removesuffix("Chunk").removesuffix("Message")
    return chats.message(role, sent.content, name=sent.name)
