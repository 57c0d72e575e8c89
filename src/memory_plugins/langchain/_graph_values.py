"""What is read from the value of a LangGraph item: its text, and whether it passes a filter."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from langgraph.store.base import get_text_at_path

from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.items import leaves
from memory_plugins._vocabulary.limits import MAX_CONTENT_CHARS, check_choice

# These keys say only that text follows, so a prompt is clearer without them.
_PLAIN_KEYS = frozenset(["content", "text", "memory", "data", "fact", "note", "value"])
# What deepagents keeps beside a file's content.
_FILE_DETAILS = frozenset(["encoding", "created_at", "modified_at"])
_BASE64 = re.compile(r"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/]{200,}=*")
_NAME = re.compile(r"\[[^\]]*\]|\{[^}]*\}|([^.\[{*]+)")


def text_of(value: Mapping[str, Any], fields: Sequence[str]) -> str:
    """Return the text by which an item is searched, and which a prompt shows: a line a field."""
    lines = []
    room = MAX_CONTENT_CHARS
    for keys, leaf in (found for field in fields for found in _fields(value, field)):
        if room > 0 and (text := str(leaf)).strip() and not _BASE64.fullmatch(text):
            label = " ".join(key for key in keys if key not in _PLAIN_KEYS)
            lines.append(f"{label}: {text}" if label else text)
            room -= len(lines[-1])
    return "\n".join(lines)[:MAX_CONTENT_CHARS]


def _fields(value: Mapping[str, Any], field: str) -> Iterator[tuple[Sequence[str], object]]:
    if field not in ("$", ""):
        keys = list(filter(None, _NAME.findall(field)))
        return ((keys, text) for text in get_text_at_path(value, field))
    if "content" in value:
        value = {
            key: inner
            for key, inner in value.items()
            if key not in _FILE_DETAILS and (key, inner) != ("kind", "Memory")  # LangMem's default.
        }
    return leaves(value)


_Test = Callable[[Any], bool]
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def filter_test(filter: Mapping[str, Any]) -> _Test:
    """Return a function that says whether a value has all the fields that a filter asks for."""
    tests = [(key, _test(wanted)) for key, wanted in filter.items()]

    def passes(value: Any) -> bool:
        for key, test in tests:  # noqa: SIM110 (a generator would double the time of a search)
            if not test(value.get(key)):
                return False
        return True

    return passes


def _test(wanted: Any) -> _Test:
    if isinstance(wanted, Mapping):
        if not any(str(key).startswith("$") for key in wanted):
            inner = filter_test(wanted)
            return lambda value: isinstance(value, dict) and inner(value)
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        each = list(map(_test, wanted))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(each)
            and all(map(operator.call, each, value))
        )
    return lambda value: bool(value == wanted)


def _comparison(name: object, operand: Any) -> _Test:
    name = check_choice(name, "filter operator", ("$eq", "$ne", *_ORDERINGS))
    if name not in _ORDERINGS:
        return lambda value: bool(value == operand) == (name == "$eq")
    compare, bound = _ORDERINGS[name], _number(operand)
    if bound is not None:
        return lambda value: (number := _number(value)) is not None and compare(number, bound)
    if isinstance(operand, str):  # Such as a date.
        return lambda value: isinstance(value, str) and compare(value, operand)
    raise InvalidInputError(f"{name} takes a number or a string, not {type(operand).__name__}.")


def _number(value: Any) -> float | None:
    if isinstance(value, int | float):
        return value
    try:
        return float(value)
    except (TypeError, ValueError):
        return None
