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

from memory_plugins._chat.attachments import attachments_in, described
from memory_plugins._chat.blocks import Additions
from memory_plugins._chat.messages import (
    Message,
    ToolCall,
    ToolResult,
    as_written,
    reasoning_in,
    with_block,
    without_lessons,
    without_signed,
)
from memory_plugins._models.responses import TEXT_PARTS, is_cut_off, is_paused, words, words_beside


def text_of(value: object) -> str:
    """Name pictures and files, and leave out reasoning and tool calls. Parsed answers are JSON."""
    match value:
        case None:
            return ""
        case str():
            return value
        case BaseMessage():
            return described(value.content)
        case [*_, BaseMessage() as newest]:
            return described(newest.content)
        case list() if any(map(_is_part, value)):
            return described(value)
    return to_json(value, fallback=str).decode()


def _is_part(part: object) -> bool:
    return (
        isinstance(part, dict)
        and "type" in part
        and (part["type"] in TEXT_PARTS or bool(attachments_in([part])))
    )


def read(message: BaseMessage) -> Message:
    role = message.role if isinstance(message, ChatMessage) else None
    # Middleware marks what it wrote, such as a summary.
    spoken = "lc_source" not in message.additional_kwargs
    text, name, id = words(message.content), message.name, message.id
    attached = attachments_in(message.content)
    if isinstance(message, HumanMessage) or role in ("user", "human"):
        text = words(as_written(message.content))
        return Message("user", text, name, id, spoken, attachments=attached)
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        return Message(
            "assistant",
            text or words_beside(message.additional_kwargs),
            name,
            id,
            spoken and not is_paused(message.response_metadata),
            cut_off=is_cut_off(message.response_metadata),
            calls={str(call["id"]): ToolCall(str(call["name"]), call["args"]) for call in calls},
            reasoning=reasoning_in(message.content),
            attachments=attached,
        )
    if isinstance(message, ToolMessage):
        # "success" is only the default. A shell of deepagents gives its exit code apart.
        exit_code = (
            message.artifact.get("exit_code") if isinstance(message.artifact, dict) else None
        )
        is_error = True if message.status == "error" or exit_code else None
        text = described(without_lessons(message.content))
        return Message("other", results=[ToolResult(message.tool_call_id, text, name, is_error)])
    if role == "assistant":
        return Message("assistant", text, name, id, spoken, attachments=attached)
    return Message("other")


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
        elif isinstance(message, ToolMessage):
            content = without_lessons(content)
            if lessons := additions.lessons.get(n):
                content = with_block(content, lessons, system=True)
        else:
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
