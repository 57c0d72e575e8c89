"""Owners of records that are not users: shared memories, and LangGraph's other namespaces.

They are stored as users are, so they need ids that no user can have. Any text of up to
`MAX_LABEL_CHARS` may be a user's id, so theirs are padded with spaces to be longer than that. Every
stored row is keyed by a hash of the padded id, so another scheme would need a migration.
"""

import json

from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import MAX_LABEL_CHARS, check_text

SHARED, LANGGRAPH = "shared", "langgraph"


def hidden_owner(space: str, name: str) -> str:
    """Return the id under which a name is stored. Stored data depends on it staying the same."""
    return json.dumps([space, name]).ljust(MAX_LABEL_CHARS + 1)


def is_user(owner: str) -> bool:
    return len(owner) <= MAX_LABEL_CHARS


def name_of(owner: str) -> str:
    """Return a user's id, or the name that was given to `hidden_owner`."""
    return owner if is_user(owner) else json.loads(owner)[1]


def name_in(space: str, owner: str) -> str | None:
    """Return the owner's name if it is a hidden one of this space."""
    return None if is_user(owner) or json.loads(owner)[0] != space else name_of(owner)


def parts_of(owner: str) -> tuple[str, str] | None:
    """Return a hidden owner's space and name."""
    return None if is_user(owner) else tuple(json.loads(owner))


def chosen_owner(user_id: str | None, shared: str | None) -> str | None:
    """Return the id that a caller means by a user's id or a shared memory's name, if by either."""
    if shared is None:
        return None if user_id is None else check_text(user_id, "user_id")
    if user_id is not None:
        raise InvalidInputError("Name either a user or a shared memory, not both.")
    return hidden_owner(SHARED, check_text(shared, "A shared memory's name"))
