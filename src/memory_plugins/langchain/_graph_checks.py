"""Checks of the options and operations that a `LangGraphStore` is given."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from langgraph.store.base import (
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    SearchOp,
    validate_op_namespace,
)

from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import (
    MAX_QUERY_CHARS,
    check_choice,
    check_list,
    check_text,
    quoted,
)

Namespace = tuple[str, ...]

USER = "{user_id}"
_MAX_KEY_CHARS = 4096  # deepagents' keys are file paths.
_MAX_LABELS = 64
_MINUTE = 60_000_000
_ENDLESS = 2**40


class NamespaceError(InvalidNamespaceError, InvalidInputError):
    """Both LangGraph's callers and ours can catch it."""


def check_op(op: object) -> Op:
    """`batch` can be called directly, without the checks that `put` and the others make."""
    if isinstance(op, GetOp | PutOp):
        if not (namespace := _check_namespace(op.namespace)):
            raise NamespaceError("A namespace cannot be empty.")
        if not isinstance(op.key, str) or op.key.strip() or len(op.key) > _MAX_KEY_CHARS:
            check_text(op.key, "A key", _MAX_KEY_CHARS)
        return op._replace(namespace=namespace)
    if not isinstance(op, SearchOp | ListNamespacesOp):
        raise InvalidInputError(f"{type(op).__name__} is not one of LangGraph's store operations.")
    limit, offset = _check_size(op.limit, "limit"), _check_size(op.offset, "offset")
    if isinstance(op, ListNamespacesOp):
        conditions = tuple(
            MatchCondition(
                check_choice(kind, "match type", ("prefix", "suffix")), _check_namespace(path)
            )
            for kind, path in op.match_conditions or ()
        )
        depth = None if op.max_depth is None else _check_size(op.max_depth, "max_depth")
        return ListNamespacesOp(conditions, depth, limit, offset)
    if not isinstance(op.filter, Mapping | None):
        raise InvalidInputError(f"filter must be a mapping, not {type(op.filter).__name__}.")
    is_blank = op.query is None or (isinstance(op.query, str) and not op.query.strip())
    query = None if is_blank else check_text(op.query, "query", MAX_QUERY_CHARS)
    prefix = _check_namespace(op.namespace_prefix)
    return SearchOp(prefix, op.filter, limit, offset, query, op.refresh_ttl)


def _check_namespace(given: object) -> Namespace:
    try:
        labels = check_list(given, "labels of a namespace", _MAX_LABELS)
        validate_op_namespace(SearchOp(labels))
        # A label may become a user's id, so it is held to the same rules.
        return tuple(check_text(label, "A namespace's label") for label in labels)
    except ValueError as error:
        raise NamespaceError(str(error)) from None


def check_pattern(given: object) -> Namespace:
    pattern = _check_namespace(given)
    if [label for label in pattern if "{" in label] != [USER]:
        raise InvalidInputError(
            'user_namespace must hold "{user_id}" once, and no other placeholder, as in '
            f'("memories", "{{user_id}}"). It was {pattern!r}.'
        )
    return pattern


def check_config(given: object, what: str, keys: Sequence[str], why: str = "") -> Mapping[str, Any]:
    if given is not None and not (isinstance(given, Mapping) and given.keys() <= set(keys)):
        raise InvalidInputError(f"{what} must be a mapping with only: {', '.join(keys)}.{why}")
    return given or {}


def check_fields(given: object) -> list[str]:
    return [check_text(field, "A field") for field in check_list(given, "fields to index", 1000)]


def _check_size(given: object, what: str) -> int:
    if not isinstance(given, Integral) or int(given) < 0:
        raise InvalidInputError(f"{what} must be a whole number of 0 or more, not {quoted(given)}.")
    return min(int(given), _ENDLESS)


def check_ttl(minutes: object) -> int | None:
    if minutes is None:
        return None
    if isinstance(minutes, bool) or not isinstance(minutes, Real) or not float(minutes) > 0:
        raise InvalidInputError(
            f"A ttl must be a number of minutes above 0, not {quoted(minutes)}."
        )
    return math.ceil(min(float(minutes), 2**32) * _MINUTE)
