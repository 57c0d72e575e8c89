"""What is read from the value of a LangGraph item: its text, and whether it passes a filter."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, time
from functools import partial, reduce
from typing import Any
from uuid import UUID

from langgraph.store.base import get_text_at_path

from memory_plugins._text.encoded import without_files
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.items import leaves
from memory_plugins._types.limits import MAX_CONTENT_CHARS, check_choice, quoted

# These keys say only that text follows, so a prompt is clearer without them.
_PLAIN_KEYS = frozenset(["content", "text", "memory", "data", "fact", "note", "value"])
# What deepagents keeps beside a file's content.
_FILE_DETAILS = frozenset(["encoding", "created_at", "modified_at"])
_BASE64 = re.compile(r"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/]{200,}=*")
_NAME = re.compile(r"\[[^\]]*\]|\{[^}]*\}|([^.\[{*]+)")
_MOST_FIELD_VECTORS = 100


def as_text(value: object) -> str:
    """Write a time or a UUID as LangGraph's database stores do."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def indexed(value: Mapping[str, Any], fields: Sequence[str]) -> tuple[str, list[int]]:
    """Return the text by which an item is searched and shown, with a line for each field.

    Named fields are embedded one by one, so the list says where each starts and ends in the text.
    """
    text, bounds = "", list[int]()
    for keys, leaf in (found for field in fields for found in _fields(value, field)):
        if len(text) >= MAX_CONTENT_CHARS:
            break
        if (words := str(leaf)).strip() and not _BASE64.fullmatch(words):
            if text:  # A prompt joins the lines, so each needs an end of its own.
                text += "\n" if text.endswith(tuple(".!?;")) else ";\n"
            if label := " ".join(key for key in keys if key not in _PLAIN_KEYS):
                text += f"{label}: "
            start = len(text)
            text += without_files(words)
            bounds += start, len(text)
    is_whole = "$" in fields or len(bounds) > 2 * _MOST_FIELD_VECTORS
    return text[:MAX_CONTENT_CHARS], [] if is_whole else bounds


def _fields(value: Mapping[str, Any], field: str) -> Iterator[tuple[Sequence[str], object]]:
    if field != "$":
        keys = list(filter(None, _NAME.findall(field)))
        return ((keys, text) for text in get_text_at_path(value, field))
    if "content" in value:
        value = {
            key: inner
            for key, inner in value.items()
            if key not in _FILE_DETAILS and (key, inner) != ("kind", "Memory")  # LangMem's default.
        }
    return leaves(value)


_Test = Callable[[Any], object]
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def conditions_of(filter: Mapping[str, Any]) -> list[_Test]:
    """Return the tests that a value must pass. A missing field is tested as `None`."""
    return [_condition(field, wanted) for field, wanted in filter.items()]


def _condition(field: object, wanted: Any) -> _Test:
    if not isinstance(field, str) or field.startswith("$"):
        raise InvalidInputError(
            f"{quoted(field)} is not a field's name. A filter's keys are fields, all of which "
            "must match. For alternatives, search once for each."
        )
    test, path = _test(wanted), field.split(".")
    if len(path) == 1:
        return lambda value: test(value.get(field))
    return lambda value: test(value[field] if field in value else reduce(_inside, path, value))


def _inside(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _test(wanted: Any) -> _Test:
    if isinstance(wanted, Mapping):
        if not any(str(key).startswith("$") for key in wanted):
            inner = conditions_of(wanted)
            return lambda value: isinstance(value, dict) and all(test(value) for test in inner)
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        each = list(map(_test, wanted))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(each)
            and all(map(operator.call, each, value))
        )
    return _comparison("$eq", wanted)


def _comparison(name: object, operand: Any) -> _Test:
    name = check_choice(name, "filter operator", ("$eq", "$ne", *_ORDERINGS))
    if name == "$ne":
        is_equal = _comparison("$eq", operand)
        return lambda value: not is_equal(value)
    compare = _ORDERINGS.get(name, operator.eq)
    if isinstance(operand, date | time):  # As text, times in two zones would compare wrongly.
        return partial(_compared, compare, type(operand).fromisoformat, operand)
    if name == "$eq":
        return partial(operator.eq, as_text(operand) if isinstance(operand, UUID) else operand)
    try:
        return partial(_compared, compare, float, float(operand))
    except (TypeError, ValueError, OverflowError):
        if isinstance(operand, str):
            return lambda value: isinstance(value, str) and compare(value, operand)
        raise InvalidInputError(
            f"{name} takes a time, a number or a string, not {quoted(operand)}."
        ) from None


def _compared(
    compare: Callable[[Any, Any], object], parse: _Test, bound: object, value: Any
) -> object:
    """A value of another kind than the bound does not pass."""
    try:
        return value is not None and compare(parse(value), bound)
    except (TypeError, ValueError, OverflowError):
        return False
