"""What learning asks of an LLM, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from memory_plugins._errors import LLMError

Task = Literal["summary", "facts", "analysis", "duplicates"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """One call: instructions, and the data as plain text in one user message.

    Attributes:
        schema: The JSON Schema that the reply should follow; `None` asks for prose.
    """

    task: Task
    system: str
    user: str
    max_tokens: int
    schema: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    truncated: bool = False


Complete = Callable[[Request], Reply]
"""A blocking call to a model. It raises `LLMError`, whatever went wrong."""


class LLMUnavailableError(LLMError):
    """A failure that has nothing to do with the input, so other calls would fail too."""
