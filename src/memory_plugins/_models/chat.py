"""What learning asks of an LLM, and what it gets back."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from memory_plugins._vocabulary.errors import LLMError


def is_a(value: object, module: str, name: str) -> bool:
    """An instance can exist only if the module that defines its class is already loaded."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


Task = Literal["summary", "facts", "analysis", "duplicates"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """One call: instructions, and the data as plain text in one user message.

    Attributes:
        examples: Inputs and their replies. Small models copy from examples that are in the
            instructions, and follow those that come as earlier messages.
        schema: The JSON Schema that the reply should follow; `None` asks for prose.
    """

    task: Task
    system: str
    user: str
    max_tokens: int
    examples: Sequence[tuple[str, str]] = ()
    schema: Mapping[str, Any] | None = None

    def messages(self) -> list[tuple[str, str]]:
        """Return each message's role and text."""
        shown = [m for pair in self.examples for m in zip(("user", "assistant"), pair, strict=True)]
        return [("system", self.system), *shown, ("user", self.user)]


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
