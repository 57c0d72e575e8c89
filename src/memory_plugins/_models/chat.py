"""What learning asks of an LLM, and what it gets back."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from memory_plugins._types.errors import LLMError


def is_a(value: object, module: str, name: str) -> bool:
    """An instance can exist only if the module that defines its class is already loaded."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


Task = Literal["summary", "facts", "replaces", "supports", "analysis", "duplicates", "lesson"]


class LLM(Protocol):
    """A language model. Write one to use a model or a client of your own."""

    def complete(
        self, messages: list[dict[str, str]], *, max_tokens: int, schema: Mapping[str, Any] | None
    ) -> str:
        """Return the model's reply. The store calls this from its own threads, several at once.

        Args:
            messages: Each has a `role` ("system", "user" or "assistant") and its `content`.
            max_tokens: Enough for the reply, without any thinking.
            schema: The JSON Schema that the reply should follow, or `None` for prose. The
                messages describe it too, so a model that cannot enforce one may ignore it.
        """


@dataclass(frozen=True, kw_only=True)
class Request:
    """One call: instructions, and the data as plain text in one user message.

    Attributes:
        examples: Inputs and their replies. Small models copy from examples that are in the
            instructions, and follow those that come as earlier messages.
        schema: The JSON Schema that the reply should follow; `None` asks for prose.
        expected: For a question that checks an earlier reply, the answer that agrees with it.
            It is never sent to a model.
    """

    task: Task
    system: str
    user: str
    max_tokens: int
    examples: Sequence[tuple[str, str]] = ()
    schema: Mapping[str, Any] | None = None
    expected: str = ""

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


def field(holder: object, *names: str) -> Any:
    """Providers differ in what they call a field, and in whether it is a key or an attribute."""
    values = (
        holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
        for name in names
    )
    return next(filter(None, values), None)
