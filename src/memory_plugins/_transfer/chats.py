"""What the formats' readers yield, and the rules that they share."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, WrapValidator

from memory_plugins._models.responses import split_reasoning, words
from memory_plugins._text import roles
from memory_plugins._types.limits import check_text, check_time

TOOL_TRAFFIC = "tool call or result"

_ROLES = {
    "user": ("user", "human"),
    "assistant": roles.ASSISTANT,
    "system": roles.SYSTEM,
    "tool": ("tool", "function", "function_call", "function_call_output", "observation"),
}
_ROLE_OF = {alias: role for role, aliases in _ROLES.items() for alias in aliases}
_TEXT_PARTS = ("text", "input_text", "output_text", "audio_transcription", "voice_note")

T = TypeVar("T")
Items = Annotated[list[T], Field(fail_fast=True)]
"""Checking stops at the first bad item, since a finding for each could fill the memory."""

Content = str | Items[str | dict[str, Any] | None] | None
Label = Annotated[str | None, AfterValidator(lambda text: (text or "").strip() or None)]
Id = Annotated[Label, AfterValidator(lambda text: text and check_text(text, "It"))]


def _time(value: object, parse: Callable[[object], datetime]) -> datetime | None:
    """Only ISO and epoch times are taken, since 01/02/2025 would have to be guessed."""
    try:
        return check_time(parse(value), "A time") if value else None
    except ValidationError:
        raise ValueError(
            f"write {str(value)[:40]!r} as an ISO time, like 2025-03-31T08:00Z"
        ) from None


Time = Annotated[datetime | None, WrapValidator(_time)]


class Shape(BaseModel):
    """The fields that we read from a piece of someone else's format."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class Skipped(NamedTuple):
    """Something that is left out on purpose."""

    reason: str


class Unreadable(NamedTuple):
    """Something that is left out because of a fault in it."""

    reason: str


class Notice(NamedTuple):
    """Something about a file that its owner should know."""

    text: str


@dataclass(frozen=True)
class Message:
    """`id` is the source's own, given only where it is the same in every export."""

    role: str
    text: str
    at: datetime | None = None
    id: str | None = None
    name: str | None = None


@dataclass
class Conversation:
    """`partial` marks a line of a log, which joins the other lines with its `id` and `user_id`."""

    messages: list[Message | Skipped]
    id: str | None = None
    at: datetime | None = None
    user_id: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    partial: bool = False


def keys_of(item: Mapping[str, object]) -> str:
    return ", ".join(repr(key[:30]) for key in list(item)[:6]) or "none"


def _keyword(typed: object) -> str:
    return unicodedata.normalize("NFKC", str(typed)).casefold().strip(" \t.:")


def role_of(name: str) -> str:
    """Return user, assistant, system or tool for their usual names, and any other as it is."""
    return _ROLE_OF.get(_keyword(name), name.strip())


def message(role: str, content: Content, **fields: Any) -> Message | Skipped:
    """Keep what people and the assistant said to each other."""
    role, text = role_of(role), text_of(content)
    if role == "system":
        return Skipped("system prompt")
    if role == "tool":
        return Skipped(TOOL_TRAFFIC)
    if role == "assistant":
        text = split_reasoning(text)[1]
    if text.strip():
        return Message(role, text, **fields)
    parts = content if isinstance(content, list) else ()
    kinds = (_kind(part) for part in parts if isinstance(part, dict))
    other = next((kind for kind in kinds if kind not in _TEXT_PARTS), None)
    return not_text(other) if other else Skipped("message with no text")


def not_text(kind: str) -> Skipped:
    return Skipped(f"content of type {kind[:40]!r}")


def text_of(content: Content) -> str:
    """Join the text parts. Others hold images, reasoning, tool calls or injected prompts."""
    parts = content if isinstance(content, list) else [content]
    return words([_as_sdk_part(part) if isinstance(part, dict) else part for part in parts])


def _as_sdk_part(part: dict[str, Any]) -> dict[str, Any]:
    """Exports have more names for a text part than the SDKs do."""
    return part | {"type": "text" if _kind(part) in _TEXT_PARTS else _kind(part)}


def _kind(part: dict[str, Any]) -> str:
    if part.get("thought"):  # Gemini marks its reasoning so.
        return "thought"
    named = part.get("type") or part.get("block_type") or part.get("content_type")
    return _keyword(named or "text")


def final_branch(
    messages: Mapping[str, Message | Skipped], parents: Mapping[str, str | None], leaf: str | None
) -> list[Message | Skipped]:
    """Return the messages that lead to `leaf`. The rest of the tree was edited or retried."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf], leaf = None, parents[leaf]
    abandoned = [Skipped("message on an abandoned branch")] * len(messages.keys() - path)
    return [messages[id] for id in reversed(path) if id in messages] + abandoned


def newest_leaf(parents: Mapping[str, str | None], times: Sequence[datetime | None]) -> str | None:
    """`times` are in the order of `parents`, which also settles a tie."""
    inner = set(parents.values())
    ranked = (
        (id not in inner, time.timestamp() if time else 0, place, id)
        for place, (id, time) in enumerate(zip(parents, times, strict=True))
    )
    return max(ranked)[-1] if parents else None
