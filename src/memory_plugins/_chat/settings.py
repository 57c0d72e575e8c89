"""The options of a conversation, checked when it is made."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import Literal, TypedDict, get_args

from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.filters import check_timezone
from memory_plugins._types.limits import (
    check_choice,
    check_count,
    check_importance,
    check_list,
    check_tags,
    check_text,
    quoted,
)

OnError = Literal["raise", "warn"]
Placement = Literal["user", "system"]

_BLOCKS_IN_A_THREAD = 12
_MOST_NAMES = 1000


class ConversationOptions(TypedDict, total=False):
    """The keywords of `UserMemory.conversation`, which the adapters take too.

    Attributes:
        tags: Put on every turn, and required of all that is recalled.
        min_importance: Leaves out what has faded below it.
        top_k: The most summaries and turns to recall for a message.
        max_tokens: The budget for what is recalled for one message. By default 1,000.
        max_thread_tokens: The budget for all the memory in a request. Past it, the earlier
            blocks are dropped. By default twelve times `max_tokens`.
        placement: "user" puts memory in the user's messages, so that requests only grow.
            "system" puts it in the system prompt, which then changes with each message.
        on_error: "warn" logs a failure of the store, and goes on without memory.
        read_only: Recall, and store nothing.
        record_tools: The names of the tools whose results are stored, as tool turns.
        timezone: The user's, as an IANA name or a `tzinfo`.
        shared: The names of the shared memories that are recalled as well.
    """

    tags: Sequence[str] | None
    min_importance: float | None
    top_k: int | None
    max_tokens: int
    max_thread_tokens: int | None
    placement: Placement
    on_error: OnError
    read_only: bool
    record_tools: Sequence[str] | None
    timezone: str | tzinfo | None
    shared: Sequence[str] | None


@dataclass(frozen=True)
class Settings:
    session_id: str | None = None
    tags: Sequence[str] | None = None
    min_importance: float | None = None
    top_k: int | None = None
    max_tokens: int = 1000
    on_error: OnError = "raise"
    max_thread_tokens: int | None = None
    placement: Placement = "user"
    read_only: bool = False
    record_tools: Sequence[str] | None = None
    timezone: str | tzinfo | None = None
    shared: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.session_id is not None:
            check_text(self.session_id, "session_id")
        if self.min_importance is not None:
            check_importance(self.min_importance, "min_importance")
        for name in ("top_k", "max_thread_tokens"):
            if (count := getattr(self, name)) is not None:
                check_count(count, name)
        check_count(self.max_tokens, "max_tokens")
        check_choice(self.on_error, "value for on_error", get_args(OnError))
        check_choice(self.placement, "placement", get_args(Placement))
        if not isinstance(self.read_only, bool):
            raise InvalidInputError(
                f"read_only must be True or False, not {quoted(self.read_only)}."
            )
        check_timezone(self.timezone)
        vars(self)["tags"] = check_tags(self.tags) or None
        for name in ("record_tools", "shared"):
            if (given := getattr(self, name)) is not None:
                names = check_list(given, name, _MOST_NAMES)
                vars(self)[name] = tuple(check_text(each, f"A name in {name}") for each in names)

    @property
    def thread_tokens(self) -> int:
        return self.max_thread_tokens or _BLOCKS_IN_A_THREAD * self.max_tokens


def check_options(options: ConversationOptions) -> ConversationOptions:
    for name in options:
        check_choice(name, "conversation option", tuple(ConversationOptions.__annotations__))
    return options
