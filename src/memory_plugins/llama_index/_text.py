"""The words in LlamaIndex's messages."""

import re
from collections.abc import Sequence
from dataclasses import replace

from llama_index.core.base.llms.types import ChatMessage, TextBlock, ThinkingBlock, ToolCallBlock

from memory_plugins._chat.attachments import attachments_in
from memory_plugins._chat.messages import Message, ToolCall, ToolResult, mended, without_lessons
from memory_plugins._chat.sdks import tool_call
from memory_plugins._models.chat import field
from memory_plugins._models.responses import is_cut_off
from memory_plugins._types.entry import digest
from memory_plugins.llama_index._events import has_failed, was_cut_off

FAILED = "is_error"
"""The key that marks an error in the short-term history. No model is sent it."""

# An application may hand back, as history, what `Memory.get` gave it.
_INJECTED = re.compile(r"\s*<memory>\n.*?<recalled_memory>\n.*</memory>\s*", re.DOTALL)
# `CodeActAgent` writes its tool rounds as plain messages, and the results as the user's.
_CODE_RESULT = "Result of executing the code given:\n\n"


def read(messages: Sequence[ChatMessage]) -> list[Message]:
    found: list[Message] = []
    for message in messages:
        blocks = as_written(message).blocks
        # Claude gives each cited stretch of a sentence its own block.
        joint = "" if any(block.block_type == "citation" for block in blocks) else "\n"
        texts = (getattr(block, "cited_content", block) for block in blocks)
        text = joint.join(block.text for block in texts if isinstance(block, TextBlock))
        extras, attached = message.additional_kwargs, attachments_in(blocks)
        if text.startswith(_CODE_RESULT) and found and "<execute>" in found[-1].text:
            found[-1] = replace(found[-1], spoken=False)
            found.append(Message("other", results=[ToolResult(None, text)]))
        elif message.role == "user":
            found.append(Message("user", text, attachments=attached))
        elif message.role in ("assistant", "model", "chatbot"):
            signed = [b.additional_information for b in blocks if isinstance(b, ThinkingBlock)]
            signatures = list(filter(None, (each.get("signature") for each in signed)))
            found.append(
                Message(
                    "assistant",
                    _without_react_trace(Message("assistant", text).text),
                    cut_off=is_cut_off(extras) or was_cut_off(text),
                    calls=_calls(message),
                    reasoning=digest(repr(signatures))[:12] if signatures else None,
                    attachments=attached,
                )
            )
        elif message.role in ("tool", "function"):
            text = "\n".join(filter(None, [text, *attached]))
            id = extras.get("tool_call_id")
            is_error = extras.get(FAILED) or has_failed(id, text) or None
            result = ToolResult(id, text, extras.get("name"), is_error)
            found.append(Message("other", results=[result]))
        else:
            found.append(Message("other"))
    return found


def as_written(message: ChatMessage) -> ChatMessage:
    """Mend the text, and take out the memory that an earlier request was given."""
    blocks = [
        TextBlock(text=mended(block.text)) if isinstance(block, TextBlock) else block
        for block in message.blocks
        if not (isinstance(block, TextBlock) and _INJECTED.fullmatch(block.text))
    ]
    if message.role == "tool" and isinstance(last := next(reversed(blocks), None), TextBlock):
        blocks = blocks[:-1] if last.text and not without_lessons(last.text) else blocks
    return message if blocks == message.blocks else message.model_copy(update={"blocks": blocks})


def marked(message: ChatMessage) -> ChatMessage:
    """Keep with a tool's message that it is an error, which this process alone has seen."""
    extras = message.additional_kwargs
    if message.role != "tool" or not has_failed(extras.get("tool_call_id"), message.content or ""):
        return message
    return message.model_copy(update={"additional_kwargs": extras | {FAILED: True}})


def with_lessons(message: ChatMessage, lessons: str) -> ChatMessage:
    blocks = [*as_written(message).blocks, TextBlock(text=lessons)]
    return message.model_copy(update={"blocks": blocks})


def without_signed(message: ChatMessage) -> ChatMessage:
    blocks = [block for block in message.blocks if not isinstance(block, ThinkingBlock)]
    return message.model_copy(update={"blocks": blocks})


def _calls(message: ChatMessage) -> dict[str, ToolCall]:
    older = message.additional_kwargs.get("tool_calls") or ()
    calls = {str(field(c, "id")): tool_call(c) for c in older}
    blocks = (block for block in message.blocks if isinstance(block, ToolCallBlock))
    return calls | {str(b.tool_call_id): ToolCall(b.tool_name, b.tool_kwargs) for b in blocks}


def _without_react_trace(text: str) -> str:
    """Keep the answer of the last step. An observation before it may hold "Answer:" too."""
    if text.startswith(("Thought: ", "Observation: ")):
        for step in reversed(text.split("\nThought: ")):
            _, found, answer = step.partition("\nAnswer: ")
            if found:
                return answer
    return text
