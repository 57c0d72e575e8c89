"""The options that say whose records a command is about, and which."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from memory_plugins._cli import values
from memory_plugins._types.errors import NotFoundError
from memory_plugins._types.records import KINDS

if TYPE_CHECKING:
    from memory_plugins import MemoryStore, UserMemory

_filter = partial(Option, rich_help_panel="Filters")
User = Annotated[str | None, Option("--user", metavar="ID", help="Whose memory.")]
Shared = Annotated[
    str | None, Option("--shared", metavar="NAME", help="A shared memory, in place of --user.")
]
AlsoShared = Annotated[
    list[str] | None,
    Option("--shared", metavar="NAME", help="A shared memory to read too, or alone. Repeatable."),
]
Timezone = Annotated[
    str | None, Option("--timezone", metavar="NAME", help="The user's, such as Europe/Oslo.")
]
Session = Annotated[str | None, _filter("--session", metavar="ID", help="Only this session.")]
Tags = Annotated[
    list[str] | None, _filter("--tag", metavar="TAG", help="Only with this tag. Repeatable.")
]
Until = Annotated[
    date | None, _filter(parser=values.day_or_time, metavar="TIME", help="Up to this day or time.")
]


@dataclass(frozen=True)
class Filters:
    """The options that narrow a reading command. Each field is named as the library's keyword."""

    kinds: Annotated[
        list[str] | None,
        _filter("--kind", metavar="KIND", help=f"One of: {', '.join(KINDS)}. Repeatable."),
    ] = None
    tags: Tags = None
    session_id: Session = None
    name: Annotated[str | None, _filter("--name", metavar="NAME", help="Only this speaker.")] = None
    since: Annotated[
        date | None,
        _filter(parser=values.day_or_time, metavar="TIME", help="From this day or time on."),
    ] = None
    until: Until = None
    min_importance: Annotated[
        float | None, _filter(metavar="0..1", help="The least importance, after decay.")
    ] = None
    as_of: Annotated[
        datetime | None, _filter(parser=values.time, metavar="TIME", help="As it stood then.")
    ] = None


def open_memory(
    memory: "MemoryStore", user_id: str | None, shared: Sequence[str], timezone: str | None = None
) -> "UserMemory":
    """Return a user's handle, which also reads the shared memories, or else one of those."""
    if user_id is not None:
        return memory.user(user_id, timezone=timezone, shared=shared)
    if len(shared) != 1:
        raise BadParameter("give --user, or else one --shared.")
    return memory.shared(shared[0])._with(timezone=timezone)


def open_existing(
    memory: "MemoryStore", user_id: str | None, shared: Sequence[str], timezone: str | None = None
) -> "UserMemory":
    """Like `open_memory`, but a mistyped name must not read as someone with no records."""
    handle = open_memory(memory, user_id, shared, timezone)
    if user_id is not None and user_id not in memory.users():
        raise NotFoundError(f"There is no user {user_id!r}. See them all: memory-plugins users")
    if shared and (unknown := sorted({*shared} - {*memory.shared_names()})):
        raise NotFoundError(
            f"There is no shared memory {unknown[0]!r}. See them all: memory-plugins users --shared"
        )
    return handle


def in_place_of(user_id: str | None, shared: str | None) -> list[str]:
    if user_id is not None and shared is not None:
        raise BadParameter("give either --user or --shared.")
    return [] if shared is None else [shared]
