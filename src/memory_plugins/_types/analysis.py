"""Structured accounts of conversations, with the fields that Kura reads."""

import re
from collections.abc import Mapping
from copy import deepcopy
from html import escape
from typing import Any

from pydantic import BaseModel, Field

from memory_plugins._types.entry import Embedded

_SHOWN = ("summary", "topic", "request", "task", "languages", "assistant_errors")
_SCALAR = str | int | float | bool


class GeneratedSummary(BaseModel):
    """What an LLM says about one conversation. Subclass it to ask for more fields.

    Each field's description is the instruction that the LLM gets for it.
    """

    summary: str = Field(
        description="What happened, in one or two sentences. No proper nouns, no personal data, "
        'and no opening such as "Based on the conversation".'
    )
    request: str | None = Field(default=None, description="What the user wanted overall.")
    topic: str | None = Field(default=None, description="The broad subject, in a few words.")
    languages: list[str] | None = Field(
        default=None, description="The human and programming languages used, in lower case."
    )
    task: str | None = Field(default=None, description="The job that the assistant was given.")
    concerning_score: int | None = Field(
        default=None, ge=1, le=5, description="Safety concern, from 1 (none) to 5 (severe)."
    )
    user_frustration: int | None = Field(
        default=None, ge=1, le=5, description="The user's mood, from 1 (content) to 5 (furious)."
    )
    assistant_errors: list[str] | None = Field(
        default=None, description="Mistakes that the assistant made, if any."
    )


class ConversationSummary(GeneratedSummary):
    """A session's analysis. `str` and `repr` give one escaped XML tag on each line.

    Attributes:
        chat_id: The session's id.
        metadata: What else is known, the extra fields of a `GeneratedSummary` subclass included.
        embedding: The vector by which analyses are searched.
        sources: The ids of the turns that it describes. Like `problem`, it is not in a dump.
        problem: Why some fields are missing, if the LLM's answer was partly unreadable.
    """

    chat_id: str
    metadata: dict[str, Any]
    embedding: list[float] | None = None
    sources: list[str] = Field(default_factory=list, exclude=True)
    problem: str | None = Field(default=None, exclude=True)

    def __repr__(self) -> str:
        items = [(name, getattr(self, name)) for name in _SHOWN]
        items += [(key, value) for key, value in self.metadata.items() if _is_simple(value)]
        return "\n".join(_tag(key, value) for key, value in items)

    __str__ = __repr__

    def __eq__(self, other: object) -> bool:
        """One that was written out and read again is still equal."""
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()


def _is_simple(value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    return all(isinstance(item, _SCALAR) for item in items)


def _tag(key: str, value: object) -> str:
    name = re.sub(r"[^\w.-]|^(?![^\W\d])", "_", key)
    text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", escape(str(value), quote=False))
    text = re.sub(r"[\n\r\x85\u2028\u2029]", lambda found: f"&#{ord(found[0])};", text)
    return f"<{name}>{text}</{name}>"


def to_metadata(generated: GeneratedSummary, shared: Mapping[str, Any]) -> dict[str, Any]:
    """The summary itself is the entry's content. A subclass's fields join the turns' metadata."""
    extra = generated.model_dump(mode="json", exclude={"summary"})
    fields = {name: extra.pop(name) for name in GeneratedSummary.model_fields if name in extra}
    return fields | {"metadata": {**shared, **extra}}


def to_summary(analysis: Embedded, user_id: str) -> ConversationSummary:
    entry = analysis.entry
    fields = deepcopy(dict(entry.metadata or {}))
    fields["metadata"] = fields.get("metadata", {}) | {"user_id": user_id}
    return ConversationSummary(
        summary=entry.content,
        chat_id=entry.session_id or "",
        embedding=analysis.vectors[0].tolist(),
        sources=list(entry.sources),
        **fields,
    )
