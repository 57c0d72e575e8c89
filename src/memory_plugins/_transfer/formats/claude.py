"""Claude's data export."""

from collections.abc import Iterator
from typing import Any

from memory_plugins._transfer import chats
from memory_plugins._transfer.chats import Content, Conversation, Label, Shape, Time
from memory_plugins._types.errors import InvalidInputError

_ROOT = "00000000-0000-4000-8000-000000000000"


class _Message(Shape):
    sender: str
    uuid: Label = None
    parent_message_uuid: Label = None
    content: Content = None
    text: str | None = None
    created_at: Time = None


class _Chat(Shape):
    chat_messages: chats.Items[_Message]
    uuid: Label = None
    name: Label = None
    created_at: Time = None


def recognises(item: dict[str, Any]) -> bool:
    return "chat_messages" in item or "data_files" in item


def read(item: dict[str, Any]) -> Iterator[Conversation]:
    if "data_files" in item:
        raise InvalidInputError(
            "this is the index of a Claude export, and holds no chats. "
            "Download the conversations archives that it links to, and import those."
        )
    chat = _Chat.model_validate(item)
    sent = {each.uuid or str(place): each for place, each in enumerate(chat.chat_messages)}
    parents: dict[str, str | None] = {}
    previous = None
    for id, each in sent.items():
        parent = each.parent_message_uuid  # Older exports have none, and are in order.
        parents[id] = parent if parent in sent or parent == _ROOT else previous
        previous = id
    leaf = chats.newest_leaf(parents, [each.created_at for each in sent.values()])
    # The flat text has reasoning and tool notices merged into it.
    messages = {
        id: chats.message(each.sender, each.content or each.text, at=each.created_at, id=each.uuid)
        for id, each in sent.items()
    }
    yield Conversation(
        chats.final_branch(messages, parents, leaf),
        id=chat.uuid,
        at=chat.created_at,
        metadata={"title": chat.name} if chat.name else {},
    )
