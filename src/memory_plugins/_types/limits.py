"""The stated limits, and the checks that hold every argument to them."""

import json
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from itertools import islice
from numbers import Integral, Real
from typing import Any, TypeVar

from memory_plugins._types.errors import InvalidInputError

MAX_CONTENT_CHARS = 1_000_000
MAX_QUERY_CHARS = MAX_CONTENT_CHARS  # Adapters query with the message that they store.
MAX_MESSAGE_CHARS = 20_000_000  # With its encoded files, which are not stored.
MAX_LABEL_CHARS = 512
MAX_TAGS = 64
MAX_METADATA_BYTES = 65_536
MAX_METADATA_DEPTH = 32
MAX_POLICY_BYTES = 16_000
MAX_RECORDS_PER_USER = 1_000_000

_QUOTED_CHARS = 60
_ENDLESS = 2**40  # More than there can be of anything, and small enough for NumPy and slices.

Choice = TypeVar("Choice", bound=str)


def quoted(value: object) -> str:
    """Show a bad value in an error, briefly however large or deep it is."""
    if isinstance(value, str | bytes):
        return repr(value[:_QUOTED_CHARS]) + "..." * (len(value) > _QUOTED_CHARS)
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 1e30):
        return repr(value)
    return f"a value of type {type(value).__name__}"


def check_text(value: object, what: str, limit: int = MAX_LABEL_CHARS) -> str:
    if not isinstance(value, str):
        raise InvalidInputError(f"{what} must be a string, not {type(value).__name__}.")
    if len(value) > limit:
        raise InvalidInputError(
            f"{what} has {len(value):,} characters and the limit is {limit:,}. Shorten or split it."
        )
    if not value.strip():
        raise InvalidInputError(f"{what} is empty. Pass some text.")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(
            f"{what} has half of a surrogate pair at position {error.start}, so it is not valid "
            "Unicode.",
            in_python="Mend it with text.encode(errors='replace').decode().",
        ) from None
    return str.__str__(value)  # The plain value of a subclass, such as a str enum.


def check_list(value: object, what: str, most: int = MAX_RECORDS_PER_USER) -> tuple[Any, ...]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise InvalidInputError(
            f"{what} must be a list, not a {type(value).__name__}. For one item, write [item]."
        )
    items = tuple(islice(value, most + 1))
    if len(items) > most:
        raise InvalidInputError(f"There are too many {what}: the limit is {most:,}.")
    return items


def check_tags(value: object) -> tuple[str, ...]:
    given = () if value is None else check_list(value, "tags", MAX_TAGS)
    return tuple(dict.fromkeys(check_text(tag, "A tag") for tag in given))


def check_choice(value: object, what: str, choices: tuple[Choice, ...]) -> Choice:
    for choice in choices:
        if choice == value:
            return choice
    raise InvalidInputError(f"{quoted(value)} is not a {what}. Choose from: {', '.join(choices)}.")


def check_importance(value: object, what: str = "importance") -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or value < 0 or not value <= 1:
        raise InvalidInputError(f"{what} must be a number from 0 to 1, not {quoted(value)}.")
    return float(value)


def check_count(value: object, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InvalidInputError(f"{what} must be a whole number of 1 or more, not {quoted(value)}.")
    return min(int(value), _ENDLESS)


def check_time(value: object, what: str) -> datetime:
    if not isinstance(value, datetime) or value != value:  # pandas' NaT passes for a datetime.
        raise InvalidInputError(f"{what} must be a datetime, not {type(value).__name__}.")
    try:
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    except OverflowError:
        raise InvalidInputError(f"{what} must be between the years 1 and 9999 in UTC.") from None


def check_zoned_time(value: object, what: str) -> datetime:
    """Like `check_time`, but a time keeps its own zone, which may be the user's."""
    utc = check_time(value, what)
    return value if isinstance(value, datetime) and value.tzinfo else utc


def check_metadata(value: object) -> dict[str, Any]:
    advice = "Put long text in the content."
    return {} if value is None else check_json(value, "metadata", MAX_METADATA_BYTES, advice)


def check_json(
    value: object, what: str, limit: int, advice: str, default: Callable[[Any], str] | None = None
) -> dict[str, Any]:
    """Return a private copy of a mapping, as it will come back from storage.

    `default` writes what JSON has no type for, as in `json.dumps`.
    """
    if not isinstance(value, Mapping):
        raise InvalidInputError(f"{what} must be a mapping, not {type(value).__name__}.")
    if not _may_fit(value, limit):
        raise InvalidInputError(f"{what} takes too many bytes: the limit is {limit:,}. {advice}")
    try:
        plain = _plain(value, 1)
        encoded = json.dumps(plain, allow_nan=False, ensure_ascii=False, default=default).encode()
    except (TypeError, ValueError) as error:
        raise InvalidInputError(
            f"{what} must be JSON: {error}. "
            "Use strings, finite numbers, booleans, None, lists, and mappings with string keys."
        ) from None
    if len(encoded) > limit:
        raise InvalidInputError(
            f"{what} takes {len(encoded):,} bytes and the limit is {limit:,}. {advice}"
        )
    copy: dict[str, Any] = json.loads(encoded)
    return copy


def _may_fit(value: object, room: int) -> bool:
    """Rule out a huge value by its lengths, without reading more of it than the limit."""
    waiting = [(value, 1)]
    while waiting and room >= 0:
        item, depth = waiting.pop()
        if depth > MAX_METADATA_DEPTH:
            break  # That has an error of its own.
        if isinstance(item, str | Mapping | list | tuple):
            room -= len(item)
        if room >= 0 and isinstance(item, Mapping | list | tuple):
            inside = [*item, *item.values()] if isinstance(item, Mapping) else item
            waiting += ((each, depth + 1) for each in inside)
    return room >= 0


def _plain(value: object, depth: int) -> object:
    if depth > MAX_METADATA_DEPTH:
        raise ValueError(f"it is nested more than {MAX_METADATA_DEPTH} levels deep")
    if isinstance(value, Mapping):
        # json.dumps would quietly turn 1 into "1", and the key would not come back as given.
        if not all(isinstance(key, str) for key in value):
            raise TypeError("a key is not a string")
        return {key: _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    return value
