"""What is read from the value of a LangGraph item: its text, and whether it passes a filter."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from langgraph.store.base import get_text_at_path

from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.items import leaves
from memory_plugins._types.limits import MAX_CONTENT_CHARS, check_choice, quoted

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
    # A prompt joins the lines, so each needs an end of its own.
    lines[:-1] = [line if line.endswith(tuple(".!?;")) else f"{line};" for line in lines[:-1]]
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


_Test = Callable[[Any], object]
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def conditions_of(filter: Mapping[str, Any]) -> list[tuple[str, _Test]]:
    """Return each field that a filter names, with the test that it must pass."""
    for field in filter:
        if not isinstance(field, str) or field.startswith("$"):
            raise InvalidInputError(
                f"{quoted(field)} is not a field's name. A filter's keys are fields, all of which "
                "must match. For alternatives, search once for each."
            )
    return [(field, _test(wanted)) for field, wanted in filter.items()]


def _test(wanted: Any) -> _Test:
    if isinstance(wanted, Mapping):
        if not any(str(key).startswith("$") for key in wanted):
            inner = conditions_of(wanted)
            return lambda value: isinstance(value, dict) and all(t(value.get(f)) for f, t in inner)
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return tests[0] if len(tests) == 1 else lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        each = list(map(_test, wanted))
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(each)
            and all(map(operator.call, each, value))
        )
    return partial(operator.eq, wanted)


def _comparison(name: object, operand: Any) -> _Test:
    name = check_choice(name, "filter operator", ("$eq", "$ne", *_ORDERINGS))
    if name not in _ORDERINGS:
        return partial(operator.eq if name == "$eq" else operator.ne, operand)
    compare = _ORDERINGS[name]
    try:
        bound = float(operand)
    except (TypeError, ValueError, OverflowError):
        if isinstance(operand, str):  # Such as a date.
            return lambda value: isinstance(value, str) and compare(value, operand)
        raise InvalidInputError(
            f"{name} takes a number or a string, not {quoted(operand)}."
        ) from None

    def test(value: Any) -> object:
        try:
            return value is not None and compare(float(value), bound)
        except (TypeError, ValueError, OverflowError):
            return False

    return test
