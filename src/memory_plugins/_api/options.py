"""The arguments that every adapter takes, checked when it is made."""

from dataclasses import dataclass, fields, replace
from typing import Self
from uuid import UUID

from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.settings import OnError, Placement, Settings
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import check_text

__all__ = ["OnError", "Options", "Placement"]


@dataclass(frozen=True)
class _Whose:
    store: MemoryStore
    user_id: str | None


@dataclass(frozen=True)
class Options(Settings, _Whose):
    """A conversation's settings, with the store and, if it is fixed, the user."""

    def __post_init__(self) -> None:
        if not isinstance(self.store, MemoryStore):
            raise InvalidInputError(
                f'store must be a MemoryStore, such as MemoryStore("./memory"), '
                f"not {type(self.store).__name__}."
            )
        if self.user_id is not None:
            check_text(self.user_id, "user_id")
        super().__post_init__()

    @classmethod
    def of(cls, adapter: object) -> Self:
        """Read them from an adapter that is a pydantic model, whose fields may have changed."""
        held = vars(adapter)
        return cls(**{field.name: held[field.name] for field in fields(cls) if field.name in held})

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
        return replace(
            self,
            user_id=self.user_id or named,
            session_id=self.session_id or _as_id(session_id, "session_id"),
        )


def _as_id(value: object, what: str) -> str | None:
    """Applications often hold these ids as database keys."""
    if value is None:
        return None
    is_key = isinstance(value, int | UUID) and not isinstance(value, bool)
    return check_text(str(value) if is_key else value, what)
