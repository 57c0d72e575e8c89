"""Kura's conversation dump and `summaries.jsonl`. Kura names no encoding, so we write ASCII."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from memory_plugins._transfer.chats import Conversation, Id, Items, Shape, Time, message, role_of
from memory_plugins._types.analysis import ConversationSummary
from memory_plugins._types.records import Record


class _Message(Shape):
    role: str
    content: str | None
    created_at: Time = None


class _Chat(Shape):
    chat_id: str
    messages: Items[_Message]
    created_at: Time = None
    metadata: dict[str, Any]


class _Owner(Shape):
    user_id: Id = None


def recognises(item: dict[str, Any]) -> bool:
    return item.keys() >= {"chat_id", "created_at", "messages", "metadata"}


def read(item: dict[str, Any]) -> Iterator[Conversation]:
    chat = _Chat.model_validate(item)
    user_id = _Owner.model_validate(chat.metadata).user_id
    yield Conversation(
        [message(sent.role, sent.content, at=sent.created_at) for sent in chat.messages],
        id=chat.chat_id.removeprefix(_chat_id(user_id, "")) if user_id else chat.chat_id,
        at=chat.created_at,
        user_id=user_id,
        metadata=chat.metadata,
    )


def conversations(turns: Iterable[Record], user_roles: tuple[str, ...]) -> Iterator[str]:
    """Yield each of one user's sessions as JSON. Kura knows only the roles user and assistant."""
    sessions: dict[tuple[str, str | None], list[dict[str, str]]] = defaultdict(list)
    for turn in turns:
        role = turn.role or ""
        if role_of(role) not in ("system", "tool"):
            role = "user" if role.casefold() in user_roles else "assistant"
            sent = {"created_at": turn.at.isoformat(), "role": role, "content": turn.content}
            sessions[turn.user_id, turn.session_id].append(sent)
    for (user_id, session_id), messages in sessions.items():
        yield json.dumps(
            {
                "chat_id": _chat_id(user_id, session_id),
                "created_at": messages[0]["created_at"],
                "messages": messages,
                "metadata": {"user_id": user_id, "session_id": session_id or ""},
            }
        )


def summary(analysis: ConversationSummary) -> str:
    """Return an analysis as JSON, with no embedding: Kura clusters with a model of its own."""
    changed = {
        "chat_id": _chat_id(analysis.metadata["user_id"], analysis.chat_id),
        "metadata": analysis.metadata | {"session_id": analysis.chat_id},
        "embedding": None,
    }
    return json.dumps(analysis.model_dump(mode="json") | changed)


def _chat_id(user_id: str, session_id: str | None) -> str:
    """Two users may have sessions of one name, and Kura's ids must differ."""
    return f"{quote(user_id, safe='@')}/{session_id}"
