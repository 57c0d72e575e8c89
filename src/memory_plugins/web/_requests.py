"""What a request may hold."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Annotated, Any
from unicodedata import category

from fastapi import Query
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WrapValidator,
    create_model,
    model_validator,
)

from memory_plugins import Decay, Filters, Policy
from memory_plugins._types.filters import MAX_CHOICES, Tags
from memory_plugins._types.limits import MAX_POLICY_BYTES
from memory_plugins._types.policy import Fraction, Span
from memory_plugins._types.records import MemoryType

MAX_MESSAGE_CHARS = 20_000
MAX_ITEMS = 100_000
MAX_ROLES = MAX_POLICY_BYTES // 4  # No more can fit in a policy.
_MAX_FIELDS = 100
_UNSEEN = ("Cc", "Cf", "Mn", "Zl", "Zp", "Zs")
_BLANK_LETTERS = "\u115f\u1160\u2800\u3164\uffa0"
_CONVERSATION = "ticket-52"


def _at_most(limit: int) -> Any:
    """Refuse a longer list or mapping before any of its items is looked at."""

    def check(value: object) -> object:
        if isinstance(value, list | dict) and len(value) > limit:
            raise ValueError(f"has {len(value):,} items, and the limit is {limit:,}")
        return value

    return BeforeValidator(check)


def _listed(limit: int) -> tuple[Any, ...]:
    """Limit a list, state the limit in the OpenAPI document, and stop at the first bad item."""
    return Field(max_length=limit, fail_fast=True), _at_most(limit)


def _visible(text: str) -> str:
    if all(category(char) in _UNSEEN or char in _BLANK_LETTERS for char in text):
        raise ValueError("is empty, or has only characters that cannot be seen")
    return text


def _day_or_time(value: Any, read_time: Callable[[Any], datetime]) -> date:
    try:
        return date.fromisoformat(value)
    except (TypeError, ValueError):
        return read_time(value)


Limit = Annotated[int, Field(ge=1, le=1_000_000)]
Offset = Annotated[int, Field(ge=0)]
SessionParameter = Annotated[str, Query(examples=[_CONVERSATION])]
_Role = Annotated[str, Field(max_length=MAX_POLICY_BYTES)]
_Texts = Annotated[list[str], *_listed(MAX_ITEMS)]
_DayOrTime = Annotated[
    datetime,
    WrapValidator(_day_or_time, json_schema_input_type=datetime | date),
    Field(description="A time, or a day such as `2026-03-10`: all of it, in the user's zone."),
]


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [fields]})


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: object) -> object:
        """Each unknown field would otherwise become an error of its own."""
        if isinstance(given, dict) and len(given) > _MAX_FIELDS:
            raise ValueError(f"has {len(given):,} fields, and takes {len(cls.model_fields)}")
        return given


class _NewRecord(_Body):
    content: str
    session_id: str | None = None
    importance: Fraction | None = None
    tags: Tags | None = None
    metadata: dict[str, Any] | None = None
    at: datetime | None = None
    id: str | None = None


class NewTurn(_NewRecord):
    role: str
    name: str | None = None


class NewTurns(_Body):
    model_config = _example(
        turns=[{"role": "user", "content": "My order #123 is delayed", "session_id": _CONVERSATION}]
    )
    turns: Annotated[list[NewTurn], *_listed(MAX_ITEMS)]


class NewFact(_NewRecord):
    model_config = _example(content="User keeps bees", id="bees")
    memory_type: MemoryType = "semantic"
    ttl: timedelta | None = None
    pinned: bool = False
    valid_until: datetime | None = None


class Edit(_Body):
    model_config = _example(content="User keeps bees and hens")
    content: str | None = None
    importance: Fraction | None = None
    memory_type: MemoryType | None = None
    tags: Tags | None = None
    metadata: dict[str, Any] | None = None
    pinned: bool | None = None
    valid_until: datetime | None = Field(None, description="A fact's end. Null removes it.")
    was: str | None = Field(
        None,
        description="The content that you read. If the record has other content by now, or has "
        "been replaced, the edit is refused with 409.",
    )


_FILTERS: Any = {name: (hint, None) for name, hint in Filters.__annotations__.items()}


class _Filters(create_model("Filters", __base__=_Body, **_FILTERS)):  # type: ignore[misc]
    since: _DayOrTime | None = None
    until: _DayOrTime | None = None
    as_of: datetime | None = Field(None, description="Memory as it stood at this time.")


class _Question(_Filters):
    model_config = _example(query="Who keeps bees?")
    query: str
    history: _Texts = Field(default_factory=list)


class RecallQuestion(_Question):
    top_k: int = 5


class ContextQuestion(_Question):
    max_tokens: int = 1000
    top_k: int | None = None
    profile: bool = Field(True, description="False leaves the profile out.")


class ProfileQuestion(_Filters):
    model_config = _example(max_tokens=300, kinds=["fact"])
    max_tokens: int = 300


class RecordId(_Body):
    model_config = _example(id="bees")
    id: str


class NewContent(RecordId):
    model_config = _example(id="bees", content="User keeps bees and hens")
    content: str


class ProfileChoice(RecordId):
    model_config = _example(id="bees", shown=True)
    shown: bool
    passage: str | None = Field(None, description="For a turn, only these sentences of it.")


class Forgetting(_Body):
    """A record must match each selector that is given, and at least one must be."""

    model_config = _example(session_id=_CONVERSATION, dry_run=True)
    ids: _Texts = []
    session_id: str | None = None
    tags: Tags | None = None
    until: _DayOrTime | None = None
    replies: bool = Field(True, description="False leaves the replies that repeat it.")
    dry_run: bool = False


class SessionId(_Body):
    model_config = _example(session_id=_CONVERSATION)
    session_id: str


class NewMessage(SessionId):
    model_config = _example(session_id=_CONVERSATION, content="Where is my order?")
    content: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS), AfterValidator(_visible)]
    id: str | None = None
    replaces: str | None = Field(
        None,
        description="To edit a message, its id. To have another reply to the message with this "
        "`id`, the id of the reply that it has.",
    )


class MessageId(_Body):
    model_config = _example(id="message-1")
    id: str


def _fields_of(settings: type[BaseModel]) -> Any:
    """Copy a model's fields without its validators, which would fill in what was left out."""
    fields: Any = {name: (field.annotation, field) for name, field in settings.model_fields.items()}
    return create_model(settings.__name__, __base__=_Body, **fields)


class DecayChanges(_fields_of(Decay)):  # type: ignore[misc]
    """How one type of memory fades."""


class PolicyChanges(_fields_of(Policy)):  # type: ignore[misc]
    """Any of the fields of a `Policy`."""

    model_config = _example(decay={"episodic": {"half_life": "P7D"}})
    user_roles: Annotated[list[_Role], *_listed(MAX_ROLES)] = Field(default_factory=list)
    decay: Annotated[dict[MemoryType, DecayChanges], _at_most(MAX_CHOICES)] = Field(
        default_factory=dict
    )
    lifetime: Annotated[dict[MemoryType, Span], _at_most(MAX_CHOICES)] = Field(default_factory=dict)
