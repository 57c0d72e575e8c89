"""What the formats' readers yield, and the rules that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from memory_plugins._limits import check_text, check_time

TOOL_TRAFFIC = "tool call or result"
NO_TEXT = "message with no text"

_ROLES = {
    "user": ("user", "human"),
    "assistant": ("assistant", "ai", "gpt", "chatgpt", "bing", "bard", "bot", "chatbot", "model"),
    "system": ("system", "developer"),
    "tool": ("tool", "function", "function_call", "function_call_output", "observation"),
}
_ROLE_OF = {alias: role for role, aliases in _ROLES.items() for alias in aliases}
_TEXT_PARTS = ("text", "input_text", "output_text", "audio_transcription")

Content = str | list[str | dict[str, Any] | None] | None
Label = Annotated[str | None, AfterValidator(lambda text: (text or "").strip() or None)]
Id = Annotated[Label, AfterValidator(lambda text: text and check_text(text, "It"))]
Time = Annotated[
    datetime | None,
    BeforeValidator(lambda value: value or None),
    AfterValidator(lambda time: time and check_time(time, "A time")),
]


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

    @property
    def spoken(self) -> list[Message]:
        return [sent for sent in self.messages if isinstance(sent, Message)]


def keys_of(item: Mapping[str, object]) -> str:
    return ", ".join(repr(key[:30]) for key in list(item)[:6]) or "none"


def role_of(name: str) -> str:
    """Return user, assistant, system or tool for their usual names, and any other as it is."""
    return _ROLE_OF.get(name.strip().casefold(), name.strip())


def message(role: str, content: Content, **fields: Any) -> Message | Skipped:
    """Keep what people and the assistant said to each other."""
    role, text = role_of(role), text_of(content)
    if role == "system":
        return Skipped("system prompt")
    if role == "tool":
        return Skipped(TOOL_TRAFFIC)
    return Message(role, text, **fields) if text.strip() else Skipped(NO_TEXT)


def text_of(content: Content) -> str:
    """Join the text parts. Others hold images, reasoning, tool calls or injected prompts."""
    parts = content if isinstance(content, list) else [content]
    texts = (_part_text(part) if isinstance(part, dict) else part for part in parts)
    return "\n".join(text for text in texts if text and isinstance(text, str))


def _part_text(part: dict[str, Any]) -> object:
    kind = part.get("type") or part.get("block_type") or part.get("content_type") or "text"
    return part.get("text") if str(kind).strip().lower() in _TEXT_PARTS else None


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
