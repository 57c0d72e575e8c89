"""The filters that every reading call takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any, TypedDict
from zoneinfo import ZoneInfo

from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import (
    check_choice,
    check_importance,
    check_list,
    check_metadata,
    check_tags,
    check_text,
    check_time,
    quoted,
)
from memory_plugins._types.policy import Policy
from memory_plugins._types.records import KINDS, MEMORY_TYPES, Kind, MemoryType

_MOST_CHOICES = 100


class Filters(TypedDict, total=False):
    """Keywords that narrow a reading call, before the top-k cut. `None` means no filter.

    Attributes:
        min_importance: Compared with the importance after decay.
        tags: All must be on the record.
        metadata: Each value must equal the record's.
        since: The earliest time, included.
        until: The latest time, included.
    """

    min_importance: float | None
    kinds: Sequence[Kind] | None
    memory_types: Sequence[MemoryType] | None
    tags: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    session_id: str | None
    since: datetime | None
    until: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Checked filters, with the policy and the moment that they are judged by.

    Attributes:
        as_of: An earlier moment to read memory at. What has expired by `now` stays gone.
    """

    policy: Policy
    now: int
    min_importance: float = 0.0
    kinds: tuple[Kind, ...] = KINDS
    memory_types: tuple[MemoryType, ...] = MEMORY_TYPES
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] | None = None
    session_id: str | None = None
    since: int | None = None
    until: int | None = None
    as_of: int | None = None

    @property
    def moment(self) -> int:
        """The time by which records fade, facts end and dates in a query are read."""
        return self.now if self.as_of is None else self.as_of

    def admits(self, entry: Entry) -> bool:
        return (
            entry.kind in self.kinds
            and entry.memory_type in self.memory_types
            and self.session_id in (None, entry.session_id)
            and (self.since is None or entry.at >= self.since)
            and (self.until is None or entry.at <= self.until)
            and (self.as_of is None or entry.at <= self.as_of)
            and all(tag in entry.tags for tag in self.tags)
            and self.admits_metadata(entry.metadata)
            and not entry.expired(self.policy, self.now)
            and (
                not self.min_importance
                or entry.importance_at(self.policy, self.moment) >= self.min_importance
            )
        )

    def admits_metadata(self, metadata: Mapping[str, Any] | None) -> bool:
        held = metadata or {}
        return all(
            key in held and same_value(held[key], value)
            for key, value in (self.metadata or {}).items()
        )


def same_value(one: object, other: object) -> bool:
    """Equality as JSON has it: Python's own takes True for 1."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def check_filters(filters: Filters) -> dict[str, Any]:
    """Return the `Selection` fields for the filters that are set."""
    checked: dict[str, Any] = {}
    for key, value in filters.items():
        check_choice(key, "filter", tuple(Filters.__annotations__))
        if value is not None:
            checked[key] = _check_filter(key, value)
    return checked


def check_as_of(as_of: object) -> dict[str, Any]:
    """Return the `Selection` field for `as_of`, if it is set."""
    return {} if as_of is None else {"as_of": to_micros(check_time(as_of, "as_of"))}


def check_timezone(timezone: object) -> tzinfo | None:
    if timezone is None or isinstance(timezone, tzinfo):
        return timezone
    try:
        return ZoneInfo(check_text(timezone, "timezone"))
    except (KeyError, ValueError, OSError, InvalidInputError):
        raise InvalidInputError(
            f"{quoted(timezone)} is not a time zone. "
            "Pass an IANA name such as 'Europe/Lisbon', or a tzinfo."
        ) from None


def _check_filter(key: str, value: object) -> object:
    match key:
        case "min_importance":
            return check_importance(value, key)
        case "kinds":
            return tuple(
                check_choice(kind, "kind", KINDS) for kind in check_list(value, key, _MOST_CHOICES)
            )
        case "memory_types":
            given = check_list(value, key, _MOST_CHOICES)
            return tuple(check_choice(name, "memory type", MEMORY_TYPES) for name in given)
        case "tags":
            return check_tags(value)
        case "metadata":
            return _check_no_operators(check_metadata(value))
        case "session_id":
            return check_text(value, key)
    return to_micros(check_time(value, key))


def _check_no_operators(value: Any) -> Any:
    """Chroma's operators would match nothing here, and silently."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if name.startswith("$"):
                raise InvalidInputError(
                    f"The metadata filter tests equality only and has no operator {quoted(name)}. "
                    "Pass plain values, such as metadata={'plan': 'pro'}."
                )
            _check_no_operators(inner)
    return value
