"""What chains and agents pass around, translated to and from the conversation's messages."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from pydantic_core import to_json

from memory_plugins._chat.blocks import Additions
from memory_plugins._chat.messages import (
    Message,
    ToolResult,
    as_written,
    reasoning_in,
    with_block,
    without_signed,
)
from memory_plugins._models.responses import TEXT_PARTS, is_cut_off, words

_MEDIA = ("image", "image_url", "input_image", "audio", "input_audio", "video", "file", "document")


def text_of(value: object) -> str:
    """Leave out pictures, files, reasoning and tool calls. A parsed answer becomes JSON."""
    match value:
        case None:
            return ""
        case str():
            return value
        case BaseMessage():
            return words(value.content)
        case [*_, BaseMessage() as newest]:
            return words(newest.content)
        case list() if any(map(_is_part, value)):
            return words(value)
    return to_json(value, fallback=str).decode()


def _is_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") in TEXT_PARTS + _MEDIA


def read(message: BaseMessage) -> Message:
    role = message.role if isinstance(message, ChatMessage) else None
    # Middleware marks what it wrote, such as a summary.
    spoken = "lc_source" not in message.additional_kwargs
    text, name, id = words(message.content), message.name, message.id
    if isinstance(message, HumanMessage) or role in ("user", "human"):
        return Message("user", words(as_written(message.content)), name, id, spoken)
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        return Message(
            "assistant",
            text or words(message.additional_kwargs.get("refusal")),
            name,
            id,
            spoken,
            cut_off=is_cut_off(message.response_metadata),
            calls={str(call["id"]): str(call["name"]) for call in calls},
            reasoning=reasoning_in(message.content),
        )
    if isinstance(message, ToolMessage) and message.status == "success":
        return Message("other", results=[ToolResult(message.tool_call_id, text, name)])
    return Message("assistant", text, name, id, spoken) if role == "assistant" else Message("other")


def write(messages: Sequence[BaseMessage], additions: Additions) -> list[Any]:
    """Return the request. Memory joins the system message, as some providers refuse a second."""
    request = []
    for n, message in enumerate(messages):
        content = message.content
        if isinstance(message, AIMessage):
            if n in additions.unsigned:
                content = without_signed(content)
                if not (content or message.tool_calls):
                    continue
        elif not isinstance(message, ToolMessage):
            content = as_written(content, system=isinstance(message, SystemMessage))
        if block := additions.blocks.get(n):
            content = with_block(content, block)
        request.append(_changed(message, content))
    if additions.system:
        if not isinstance(request[0], SystemMessage):
            request.insert(0, SystemMessage(""))
        prompt = with_block(request[0].content, additions.system, system=True)
        request[0] = _changed(request[0], prompt)
    return request


def _changed(message: BaseMessage, content: str | list[Any]) -> BaseMessage:
    return (
        message if content == message.content else message.model_copy(update={"content": content})
    )
