"""How an adapter gets from its arguments to one user's thread."""

from collections.abc import Mapping
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import BeforeValidator, Field

from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.options import (
    ConversationOptions,
    Id,
    RetrieverOptions,
    ThreadOptions,
    check_names,
)
from memory_plugins._chat.thread import Thread
from memory_plugins._types.errors import InvalidInputError, checking_input
from memory_plugins._types.limits import check_text


def check_store(store: object) -> MemoryStore:
    if not isinstance(store, MemoryStore):
        raise InvalidInputError(
            f'store must be a MemoryStore, such as MemoryStore("./memory"), '
            f"not {type(store).__name__}."
        )
    return store


Store = Annotated[MemoryStore, BeforeValidator(check_store), Field(exclude=True)]


class AdapterOptions(ThreadOptions):
    """A conversation's options, with the store and, if it is known, the user."""

    store: Store
    user_id: Id | None = None

    @classmethod
    def checked(
        cls,
        store: MemoryStore,
        user_id: str | None,
        session_id: str | None,
        options: Mapping[str, Any],
        among: type[RetrieverOptions] = ConversationOptions,
    ) -> Self:
        """Take an adapter's arguments. `among` is the model of the options that it offers."""
        options = check_names(options, among)
        with checking_input():
            return cls(store=store, user_id=user_id, session_id=session_id, **options)

    @classmethod
    def of(cls, adapter: object, **changes: Any) -> Self:
        """Read them from a pydantic model, whose fields may have been set since it was checked."""
        given = {name: value for name, value in vars(adapter).items() if name in cls.model_fields}
        with checking_input():
            return cls(**given | changes)

    def but(self, **changes: Any) -> Self:
        """Return a checked copy in which some options are changed."""
        return self.of(self, **changes)

    def for_call(self, user_id: object, session_id: object, how_to_pass: str) -> Self:
        """Fill in the user and the session that one call names."""
        named = _as_id(user_id, "user_id")
        if named is None and self.user_id is None:
            raise InvalidInputError(f"There is no user. Set user_id=, or pass {how_to_pass}.")
        # Taking either one could show a user's memory to another.
        if named and self.user_id and named != self.user_id:
            raise InvalidInputError(
                f"This memory was made for user {self.user_id!r}, but the call is for {named!r}. "
                "To serve many users with one object, make it without user_id=."
            )
        return self.but(
            user_id=self.user_id or named,
            session_id=self.session_id or _as_id(session_id, "session_id"),
        )

    def thread(self) -> Thread:
        """Return the user's thread. By now the user must be known."""
        user_id = check_text(self.user_id, "user_id")
        user = self.store.user(user_id, timezone=self.timezone, shared=self.shared)
        return Thread(user._view, self)


def _as_id(value: object, what: str) -> str | None:
    """Applications often hold these ids as database keys."""
    if value is None:
        return None
    is_key = isinstance(value, int | UUID) and not isinstance(value, bool)
    return check_text(str(value) if is_key else value, what)
