"""The words in LlamaIndex's messages."""

import re
from collections.abc import Sequence

from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock

from memory_plugins._conversation.deduplication import Utterance

# An application may hand back, as history, what `Memory.get` gave it.
_INJECTED = re.compile(r"\s*<memory>\n.*?<recalled_memory>\n.*</memory>\s*", re.DOTALL)
# `CodeActAgent` writes its tool rounds as plain messages, and the results as the user's.
_CODE_RESULT = "Result of executing the code given:\n\n"


def spoken(messages: Sequence[ChatMessage]) -> list[Utterance]:
    """Return what the user and the assistant said to each other, without tool rounds."""
    found: list[Utterance] = []
    for message in messages:
        text = _text(message)
        if text.startswith(_CODE_RESULT) and found and "<execute>" in found[-1].text:
            found.pop()
        elif message.role == "user":
            found.append(Utterance("user", text))
        elif message.role in ("assistant", "model", "chatbot") and not _calls_tool(message):
            found.append(Utterance("assistant", _without_react_trace(text)))
    return found


def _text(message: ChatMessage) -> str:
    texts = (block.text for block in message.blocks if isinstance(block, TextBlock))
    return "\n".join(text for text in texts if not _INJECTED.fullmatch(text))


def _calls_tool(message: ChatMessage) -> bool:
    in_blocks = any(isinstance(block, ToolCallBlock) for block in message.blocks)
    return in_blocks or bool(message.additional_kwargs.get("tool_calls"))


def _without_react_trace(text: str) -> str:
    """Keep the answer of the last step. An observation before it may hold "Answer:" too."""
    if text.startswith(("Thought: ", "Observation: ")):
        for step in reversed(text.split("\nThought: ")):
            _, found, answer = step.partition("\nAnswer: ")
            if found:
                return answer
    return text
