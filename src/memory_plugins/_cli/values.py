"""Times, spans and policy settings as people type them."""

import json
import re
from datetime import date, datetime, timedelta
from functools import reduce
from typing import Any

from typer import BadParameter

import memory_plugins as mp

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_SPAN = re.compile(r"(\d{1,8}(?:\.\d+)?) ?([dhms])")


def time(typed: str) -> datetime:
    try:
        return datetime.fromisoformat(typed)
    except ValueError:
        raise BadParameter("write a time as 2026-03-04 or 2026-03-04T09:30+01:00.") from None


def day_or_time(typed: str) -> date:
    try:
        return date.fromisoformat(typed)
    except ValueError:
        return time(typed)


def span(typed: str) -> timedelta:
    if not (found := _SPAN.fullmatch(typed)):
        raise BadParameter("write a span as a number and d, h, m or s, such as 7d.")
    return timedelta(seconds=float(found[1]) * _UNITS[found[2]])


def changes(current: dict[str, Any], settings: list[str]) -> dict[str, Any]:
    """Return the fields of a dumped policy that `KEY=VALUE` settings touch, as they become."""
    changed: dict[str, Any] = {}
    numbers: list[list[str]] = []
    for setting in settings:
        key, equals, typed = setting.partition("=")
        field, *inner = path = key.strip().split(".")
        if field not in current:
            raise BadParameter(
                f"{field!r} is no setting. See them: memory-plugins policy", param_hint="--set"
            )
        holder = changed
        holder.setdefault(field, current[field])
        for name in path[:-1]:
            holder = holder.setdefault(name, {})
            if not isinstance(holder, dict):
                raise BadParameter(f"{name!r} is not a group of settings.", param_hint="--set")
        if not equals:
            raise BadParameter("write KEY=VALUE, such as idle_after=2h.", param_hint="--set")
        value = _value(typed)
        if isinstance(value, int | float):
            numbers.append(path)
        holder[path[-1]] = value
        if inner and value is None:
            del holder[path[-1]]
    # A bare number would be read as seconds, and "retention=90" would delete every record.
    as_read = mp.Policy(**changed).model_dump()
    for path in numbers:
        if isinstance(reduce(lambda group, name: group.get(name, {}), path, as_read), timedelta):
            raise BadParameter(f"give {'.'.join(path)} a unit: d, h, m or s.", param_hint="--set")
    return changed


def _value(typed: str) -> object:
    if _SPAN.fullmatch(typed):
        return span(typed)
    try:
        return json.loads(typed)
    except ValueError:
        return None if typed.lower() == "none" else typed


def settings(fields: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Return a dumped policy as the keys and values that `changes` reads."""
    flat: dict[str, str] = {}
    for name, value in fields.items():
        if isinstance(value, dict) and value:
            flat |= settings(value, f"{prefix}{name}.")
        elif isinstance(value, timedelta):
            seconds = value.total_seconds()
            unit = next((unit for unit, size in _UNITS.items() if seconds % size == 0), "s")
            flat[prefix + name] = f"{seconds / _UNITS[unit]:.15g}{unit}"
        else:
            flat[prefix + name] = value if isinstance(value, str) else json.dumps(value)
    return flat
