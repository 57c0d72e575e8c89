"""The words in what chains and agents pass around."""

from typing import Any

from langchain_core.messages import BaseMessage
from pydantic_core import to_json

_TEXT = ("text", "input_text", "output_text")
_MEDIA = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "document")


def text_of(value: object) -> str:
    """Leave out pictures, files, reasoning and tool calls. A parsed answer becomes JSON."""
    match value:
        case None:
            return ""
        case str():
            return value
        case BaseMessage():
            return _words(value.content)
        case [*_, BaseMessage() as newest]:
            return _words(newest.content)
        case list() if any(_kind(part) in _TEXT + _MEDIA for part in value):
            return _words(value)
    return to_json(value, fallback=str).decode()


def _words(content: str | list[Any]) -> str:
    if isinstance(content, str):
        return content
    parts = (part.get("text") if _kind(part) in _TEXT else part for part in content)
    return "\n".join(part for part in parts if part and isinstance(part, str))


def _kind(part: object) -> object:
    return part.get("type") if isinstance(part, dict) else None
