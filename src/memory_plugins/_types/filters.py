"""The filters that every reading call takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from functools import partial
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, TypeAdapter
from typing_extensions import TypedDict  # Before Python 3.12, pydantic cannot read typing's.

from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.errors import InvalidInputError, checking_input
from memory_plugins._types.limits import (
    MAX_TAGS,
    check_choice,
    check_importance,
    check_list,
    check_metadata,
    check_tags,
    check_text,
    check_time,
    quoted,
)
from memory_plugins._types.policy import Fraction, Policy
from memory_plugins._types.records import KINDS, MEMORY_TYPES, Kind, MemoryType

MAX_CHOICES = 100

Zone = Callable[[], tzinfo]
"""Finds the user's time zone. That can take a read of their turns, so it is done only for a day."""


def _named(check: Callable[[object, str], object]) -> BeforeValidator:
    """Run one of our checks on a field, so that its error names the field."""
    return BeforeValidator(lambda value, field: check(value, field.field_name))


def _check_choices(value: object, what: str, noun: str, choices: tuple[str, ...]) -> object:
    return tuple(check_choice(each, noun, choices) for each in check_list(value, what, MAX_CHOICES))


def _check_equalities(value: object) -> object:
    """Refuse Chroma's operators, which would match nothing here, and silently."""
    waiting = [metadata := check_metadata(value)]
    while waiting:
        for name, inner in waiting.pop().items():
            if name.startswith("$"):
                raise InvalidInputError(
                    f"The metadata filter tests equality only and has no operator {quoted(name)}.",
                    in_python="Pass plain values, such as metadata={'plan': 'pro'}.",
                )
            if isinstance(inner, dict):
                waiting.append(inner)
    return metadata


def _check_day_or_time(value: object, what: str) -> date:
    if not isinstance(value, date):
        raise InvalidInputError(f"{what} must be a datetime or a date, not {type(value).__name__}.")
    return check_time(value, what) if isinstance(value, datetime) else value


Tags = Annotated[Sequence[str], Field(max_length=MAX_TAGS), BeforeValidator(check_tags)]
_Label = Annotated[str, _named(check_text)]
_DayOrTime = Annotated[datetime | date, _named(_check_day_or_time)]
_Kinds = Annotated[
    Sequence[Kind],
    Field(max_length=MAX_CHOICES),
    _named(partial(_check_choices, noun="kind", choices=KINDS)),
]
_MemoryTypes = Annotated[
    Sequence[MemoryType],
    Field(max_length=MAX_CHOICES),
    _named(partial(_check_choices, noun="memory type", choices=MEMORY_TYPES)),
]


class Filters(TypedDict, total=False):
    """Keywords that narrow a reading call, before the top-k cut. `None` means no filter.

    Attributes:
        min_importance: Compared with the importance after decay.
        kinds: The record must be of one of these kinds.
        memory_types: The record must be of one of these types.
        tags: All must be on the record.
        metadata: Each value must equal the record's.
        session_id: The conversation that the record belongs to.
        name: The speaker, who goes by the record's `name`, or by its `role` if it has no name.
        since: The earliest time, included. A `date` means that day's start in the user's zone.
        until: The latest time, included. A `date` means that day's end in the user's zone.
    """

    # The HTTP API takes its fields from here. A new filter also needs its test in `Selection`,
    # the same test on the index in `_recall/selecting.py`, and a flag in `_cli/selecting.py`.
    min_importance: Annotated[Fraction, _named(check_importance)] | None
    kinds: _Kinds | None
    memory_types: _MemoryTypes | None
    tags: Tags | None
    metadata: Annotated[Mapping[str, Any], BeforeValidator(_check_equalities)] | None
    session_id: _Label | None
    name: _Label | None
    since: _DayOrTime | None
    until: _DayOrTime | None


_FILTERS = TypeAdapter(Filters)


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
    name: str | None = None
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
            and self.name in (None, entry.name or entry.role)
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
        stored = metadata or {}
        return all(
            key in stored and same_value(stored[key], value)
            for key, value in (self.metadata or {}).items()
        )


def same_value(one: object, other: object) -> bool:
    """Compare as JSON does, since Python takes True for 1."""
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def check_filters(filters: Filters, zone: Zone, as_of: object = None) -> dict[str, Any]:
    """Return the `Selection` fields for the filters that are set."""
    for key in filters:
        check_choice(key, "filter", tuple(Filters.__annotations__))
    with checking_input():
        given = _FILTERS.validate_python(filters)
    checked: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    for key, time_of_day in (("since", time.min), ("until", time.max)):
        if key in checked:
            checked[key] = to_micros(_on_day(checked[key], time_of_day, zone))
    if as_of is not None:
        checked["as_of"] = to_micros(check_time(as_of, "as_of"))
    return checked


def last_moment(until: date, zone: Zone) -> datetime:
    """Return the last moment that `until` includes."""
    return _on_day(_check_day_or_time(until, "until"), time.max, zone)


def _on_day(when: date, time_of_day: time, zone: Zone) -> datetime:
    if isinstance(when, datetime):
        return when
    # Where clocks go back at midnight, the day's last hour comes twice, and both belong to it.
    return datetime.combine(when, time_of_day.replace(fold=int(time_of_day == time.max)), zone())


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
