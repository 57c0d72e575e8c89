"""A key-value item, as an entry holds it beside the text by which it is recalled."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NotRequired

from pydantic import Field
from typing_extensions import TypedDict  # Before Python 3.12, pydantic cannot check typing's.

from memory_plugins._types.errors import InvalidInputError

MAX_VALUE_BYTES = 1_000_000


class Item(TypedDict):
    """Times are in microseconds. docs/format.md describes it, since exports hold it as it is.

    Attributes:
        namespace: With `None` in the place of the user's id, so that an import can change the user.
        order: When its namespace and its key were first used, by the machine's own clock.
        ttl: How long it lives after it was last used.
        bounds: Where each field that is embedded on its own starts and ends in the entry's content.
    """

    namespace: Annotated[list[str | None], Field(min_length=1)]
    key: str
    value: dict[str, Any]
    created_at: int
    order: Annotated[list[int], Field(min_length=2, max_length=2)]
    ttl: int | None
    bounds: NotRequired[list[int]]


def leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each string, number and boolean in a value, with the keys that lead to it."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(inner, (*path, key))
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, path)
    elif value is not None:
        yield path, value


def edited(item: Item | None, old: str, new: str) -> Item | None:
    """Return the item as it is once its record's content has been edited from `old` to `new`."""
    if item is None or old == new:
        return item
    if all(leaf != old for _, leaf in leaves(item["value"])):
        raise InvalidInputError(
            "This record stands for the fields of a LangGraph item, so its text cannot be edited. "
            "Put the item again, or forget the record and save what is true."
        )
    return {**item, "value": _replaced(item["value"], old, new)}


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(inner, old, new) for key, inner in value.items()}
    if isinstance(value, list):
        return [_replaced(inner, old, new) for inner in value]
    return new if value == old else value
