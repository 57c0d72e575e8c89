"""A message as the rules see it, apart from its SDK or framework."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from memory_plugins._models.chat import field
from memory_plugins._models.responses import split_reasoning, text_of_part
from memory_plugins._recall.lines import CLOSE, LESSONS, OPEN
from memory_plugins._text.encoded import without_files
from memory_plugins._text.runs import reads_as_an_error
from memory_plugins._types.entry import digest
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import MAX_MESSAGE_CHARS

Content = str | list[Any]

# The Responses API refuses a part of the type "text" beside these.
_RESPONSES_PARTS = ("input_text", "input_image", "input_file")
_BLOCK = r"<recalled_memory>\n(?:(?!</?recalled_memory>).)*\n</recalled_memory>"
_WHOLE_BLOCK = re.compile(_BLOCK, re.DOTALL)
_JOINED_BLOCK = re.compile(rf"\A{_BLOCK}\n\n(?=.)", re.DOTALL)
_SYSTEM_BLOCK = re.compile(rf"(?:\A|\n\n){_BLOCK}\Z", re.DOTALL)


class ToolCall(NamedTuple):
    name: str
    arguments: object = None


class ToolResult(NamedTuple):
    """What a tool returned. `is_error` is `None` where the framework or the client does not say."""

    call_id: str | None
    text: str
    name: str | None = None
    is_error: bool | None = None

    @property
    def failed(self) -> bool:
        return reads_as_an_error(self.text) if self.is_error is None else bool(self.is_error)


@dataclass(frozen=True)
class Message:
    """One message of a request.

    Attributes:
        role: "other" is a system message, or one that holds only tool results.
        text: Its words, with half an emoji mended, a reply's inline reasoning dropped, and marks
            in the place of encoded files.
        with_files: The same without those marks, which is how earlier releases stored it.
        spoken: False for a summary or a notice that a framework wrote, and for a tool call.
        calls: The calls that it makes to tools, by their ids.
        reasoning: A digest of its signed reasoning, if it has any.
        attachments: A mark with the kind and name of each picture or file that came with it.
    """

    role: Literal["user", "assistant", "other"]
    text: str = ""
    name: str | None = None
    id: str | None = None
    spoken: bool = True
    cut_off: bool = False
    calls: Mapping[str, ToolCall] | None = None
    results: Sequence[ToolResult] = ()
    reasoning: str | None = None
    with_files: str = ""
    attachments: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.text) > MAX_MESSAGE_CHARS:
            vars(self)["with_files"] = self.text
            return  # Storing it will be refused, and that need not wait.
        text = mended(self.text)
        text = split_reasoning(text)[1] if self.role == "assistant" else text
        vars(self)["text"] = without_files(text)
        vars(self)["with_files"] = self.with_files or text
        vars(self)["name"] = mended(self.name or "").strip() or None

    @cached_property
    def is_said(self) -> bool:
        has_content = bool(self.attachments or self.text.strip())
        return self.role != "other" and self.spoken and not self.calls and has_content


def mended(text: str) -> str:
    """Join the halves of a surrogate pair, and put U+FFFD for a half that stands alone."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def is_signed(part: object) -> bool:
    """Whether a content part is reasoning that Claude accepts only after an unchanged prefix."""
    kind = field(part, "type")
    return (
        kind in ("thinking", "redacted_thinking", "reasoning_content")
        or (kind == "reasoning" and bool(field(field(part, "extras"), "signature")))
        or (kind == "non_standard" and is_signed(field(part, "value")))
        or (kind is None and bool(field(part, "reasoningContent")))
    )


def reasoning_in(content: object) -> str | None:
    parts = filter(is_signed, content) if isinstance(content, list) else ()
    marks = [
        field(part, "signature") or field(part, "data") or field(part, "extras") or part
        for part in parts
    ]
    try:
        return digest(repr(marks))[:12] if marks else None
    except RecursionError:
        raise InvalidInputError("A message's reasoning is nested too deeply to be read.") from None


def without_signed(content: Content) -> Content:
    return content if isinstance(content, str) else [p for p in content if not is_signed(p)]


def as_written(content: Content, *, system: bool = False) -> Content:
    """Mend a message's text, and take out the memory that an earlier request was given.

    An application that keeps that request as its history hands the memory back.
    """
    if isinstance(content, str):
        return (_SYSTEM_BLOCK if system else _JOINED_BLOCK).sub("", mended(content))
    parts = []
    for part in content:
        text = text_of_part(part)
        if text and len(content) > 1 and _WHOLE_BLOCK.fullmatch(text):
            continue
        if text and isinstance(part, str | dict):
            whole = as_written(text, system=system)
            if whole != text:
                part = whole if isinstance(part, str) else part | {"text": whole}
        parts.append(part)
    return parts


def without_lessons(content: Any) -> Any:
    """Take out the lessons that an earlier request was given after a tool's result."""
    if isinstance(content, list) and content:
        is_ours = (text_of_part(content[-1]) or "").startswith(f"{OPEN}\n{LESSONS}")
        return content[:-1] if is_ours else content
    if isinstance(content, str) and content.endswith(CLOSE):
        result, start, _ = content.rpartition(f"{OPEN}\n{LESSONS}")
        if start and (not result or result.endswith("\n\n")):
            return result[:-2]
    return content


def with_block(content: Content, block: str, *, system: bool = False) -> Content:
    """Put memory before the user's words, or after the system prompt."""
    if isinstance(content, str):
        return "\n\n".join(filter(None, (content, block) if system else (block, content)))
    is_typed = not content or any(isinstance(p, str) or field(p, "type") for p in content)
    kind = "input_text" if any(field(p, "type") in _RESPONSES_PARTS for p in content) else "text"
    part = {"type": kind, "text": block} if is_typed else {"text": block}
    # Claude wants a message's tool results to come first.
    results = (n + 1 for n, each in enumerate(content) if field(each, "type") == "tool_result")
    place = len(content) if system else max(results, default=0)
    return [*content[:place], part, *content[place:]]
