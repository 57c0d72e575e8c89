"""The options of a conversation. Each is declared here, and the adapters inherit it."""

from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, StrictBool, ValidationInfo

from memory_plugins._types.filters import Filters, check_timezone
from memory_plugins._types.limits import (
    check_choice,
    check_count,
    check_importance,
    check_list,
    check_tags,
    check_text,
)

_BLOCKS_IN_A_THREAD = 12
_MOST_NAMES = 1000


def _names(given: object, info: ValidationInfo) -> list[str]:
    names = check_list(given, str(info.field_name), _MOST_NAMES)
    return [check_text(name, "A name") for name in names]


def _zone(given: Any) -> Any:
    """Keep a zone's name as it was given, because an agent's state can hold only the name."""
    check_timezone(given)
    return given


def _checked_by(check: Callable[[object, str], object]) -> BeforeValidator:
    """Make a validator whose errors name the option."""
    return BeforeValidator(lambda given, info: check(given, info.field_name))


Id = Annotated[str, _checked_by(check_text)]
_Count = Annotated[int, _checked_by(check_count)]
_Importance = Annotated[float, _checked_by(check_importance)]
_Tags = Annotated[Sequence[str] | None, BeforeValidator(lambda tags: [*check_tags(tags)] or None)]
_Names = Annotated[Sequence[str], BeforeValidator(_names)]


class RetrieverOptions(BaseModel):
    """The options of everything that reads memory.

    Attributes:
        tags: Put on every turn, and required of all that is recalled.
        min_importance: Leaves out what has faded below it.
        timezone: The user's, as an IANA name or a `tzinfo`.
        shared: The names of the shared memories that are recalled as well.
        on_error: "warn" logs a failure of the store, and goes on without memory.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    tags: _Tags = None
    min_importance: _Importance | None = None
    timezone: Annotated[str | tzinfo | None, BeforeValidator(_zone)] = None
    shared: _Names | None = None
    on_error: Literal["raise", "warn"] = "raise"


class ToolOptions(RetrieverOptions):
    """The options of everything that writes memory into a prompt.

    Attributes:
        top_k: The most summaries and turns to recall for a message.
        max_tokens: The budget for what is recalled for one message.
        read_only: Recall, and store nothing.
    """

    top_k: _Count | None = None
    max_tokens: _Count = 1000
    read_only: StrictBool = False


class RecordingOptions(ToolOptions):
    """The options of everything that stores a chat.

    Attributes:
        record_tools: The names of the tools whose runs are stored and learned from, or "*" for all.
    """

    record_tools: _Names | None = None


class ConversationOptions(RecordingOptions):
    """The keywords of `UserMemory.conversation`, which the adapters take too.

    It also has `tags`, `min_importance`, `timezone`, `shared`, `on_error`, `top_k`, `max_tokens`,
    `read_only` and `record_tools`, which it inherits.

    Attributes:
        max_thread_tokens: The budget for all the memory in a request. Past it, the earlier
            blocks are dropped. By default twelve times `max_tokens`.
        placement: "user" puts memory in the user's messages, so that requests only grow.
            "system" puts it in the system prompt, which then changes with each message.
    """

    max_thread_tokens: _Count | None = None
    placement: Literal["user", "system"] = "user"


class ThreadOptions(ConversationOptions):
    """A conversation's options, with the session in which its turns are written."""

    session_id: Id | None = None

    @property
    def filters(self) -> Filters:
        return Filters(tags=self.tags, min_importance=self.min_importance)

    @property
    def thread_tokens(self) -> int:
        return self.max_thread_tokens or _BLOCKS_IN_A_THREAD * self.max_tokens


def check_names(options: Mapping[str, Any], among: type[RetrieverOptions]) -> Mapping[str, Any]:
    """Refuse a keyword that is not among these options, with an error that lists them."""
    for name in options:
        check_choice(name, "conversation option", tuple(among.model_fields))
    return options
