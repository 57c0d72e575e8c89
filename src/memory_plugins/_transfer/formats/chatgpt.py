"""ChatGPT's data export."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import FailFast

from memory_plugins._transfer import chats
from memory_plugins._transfer.chats import Conversation, Label, Message, Shape, Skipped, Time

# Between private-use marks stand citations and widgets, and also names that the sentence needs.
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_LINK = re.compile(r"\ue200url\ue202([^\ue200-\ue202]*)(?:\ue202([^\ue200\ue201]*))?\ue201")
_CITATION = re.compile(r"\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]|【[\d:]+†[^【】]*】")
_HIDDEN = ("is_visually_hidden_from_conversation", "is_thinking_preamble_message")


class _Author(Shape):
    role: str


class _Content(Shape):
    content_type: str = "text"
    parts: chats.Content = None


class _Message(Shape):
    author: _Author
    content: _Content | None = None
    create_time: Time = None
    recipient: Label = None
    metadata: dict[str, Any] | None = None


class _Node(Shape):
    parent: Label = None
    message: _Message | None = None


class _Chat(Shape):
    mapping: Annotated[dict[str, _Node], FailFast()]
    current_node: Label = None
    conversation_id: Label = None
    id: Label = None
    title: Label = None
    create_time: Time = None
    is_do_not_remember: bool | None = None


def recognises(item: dict[str, Any]) -> bool:
    return "mapping" in item


def read(item: dict[str, Any]) -> Iterator[Conversation | Skipped]:
    chat = _Chat.model_validate(item)
    if chat.is_do_not_remember:
        yield Skipped("conversation with memory turned off")
        return
    nodes = chat.mapping
    parents = {id: node.parent for id, node in nodes.items()}
    leaf = chat.current_node
    if leaf not in nodes:
        times = [node.message.create_time if node.message else None for node in nodes.values()]
        leaf = chats.newest_leaf(parents, times)
    messages = {id: _message(id, node.message) for id, node in nodes.items() if node.message}
    yield Conversation(
        chats.final_branch(messages, parents, leaf),
        id=chat.conversation_id or chat.id,
        at=chat.create_time,
        metadata={"title": chat.title} if chat.title else {},
    )


def _message(id: str, sent: _Message) -> Message | Skipped:
    role, content = chats.role_of(sent.author.role), sent.content or _Content()
    if role == "tool" or sent.recipient not in (None, "all"):
        return Skipped(chats.TOOL_TRAFFIC)
    if any(map((sent.metadata or {}).get, _HIDDEN)):
        return Skipped("hidden message")
    if content.content_type not in ("text", "multimodal_text"):
        return chats.not_text(content.content_type)
    parts = content.parts
    if role == "assistant":
        parts = _CITATION.sub("", _ENTITY.sub(r"\1", _LINK.sub(_link, chats.text_of(parts))))
    return chats.message(role, parts, at=sent.create_time, id=id)


def _link(found: re.Match[str]) -> str:
    """The target is an address, or else a search result's number, which means nothing here."""
    text, target = found[1], (found[2] or "").partition("\ue202")[0]
    if not target.startswith(("http://", "https://")):
        return text
    return f"[{text}]({target})" if text and text != target else target
