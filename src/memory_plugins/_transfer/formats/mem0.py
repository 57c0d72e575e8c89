"""What mem0's `get_all` returns: facts, not turns."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from memory_plugins._transfer.chats import Id, Label, Notice, Shape, Time, Unreadable
from memory_plugins._types.errors import InvalidInputError, checking_input
from memory_plugins._types.limits import MAX_CONTENT_CHARS, check_metadata, check_text

_PAGE_SIZES = (20, 100)


class Memory(Shape):
    """It is valid through the day of its `expiration_date`."""

    memory: Annotated[str, AfterValidator(partial(check_text, what="It", limit=MAX_CONTENT_CHARS))]
    id: Label = None
    user_id: Id = None
    run_id: Id = None
    metadata: dict[str, Any] | None = None
    categories: list[str] | None = None
    created_at: Time = None
    updated_at: Time = None
    expiration_date: Time = None

    @model_validator(mode="after")
    def _keep_categories(self) -> Self:
        categories = {"categories": self.categories} if self.categories else {}
        self.metadata = check_metadata(categories | (self.metadata or {}))
        return self


class _Page(Shape):
    results: list[Any]
    next: str | None = None


def recognises(item: dict[str, Any]) -> bool:
    return isinstance(item.get("memory"), str) or isinstance(item.get("results"), list)


def read(item: dict[str, Any]) -> Iterator[Memory | Notice | Unreadable]:
    page = _Page.model_validate(item if "results" in item else {"results": [item]})
    for place, fields in enumerate(page.results, 1):
        try:
            with checking_input():
                memory = Memory.model_validate(fields)
        except InvalidInputError as error:
            yield Unreadable(f"memory {place} is not valid in the mem0 format: {error}")
        else:
            yield memory
    if page.next:
        yield Notice(
            f"these {len(page.results)} memories are only mem0's first page, or a later one. Call "
            "get_all with page=1, 2 and so on until `next` is null, and import every page."
        )
    elif "next" not in item and len(page.results) in _PAGE_SIZES:
        yield Notice(
            f"these {len(page.results)} memories may be only mem0's first page. "
            "Call get_all with a higher top_k, and import again."
        )
