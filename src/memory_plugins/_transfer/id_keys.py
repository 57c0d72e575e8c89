"""An export carries the keys of its ids, so that a store which it is restored to knows its turns.

Without them, a chat that is sent or imported again would be stored twice, or would bring back
what was forgotten.
"""

from typing import Annotated

from pydantic import Field

from memory_plugins._transfer.formats import native
from memory_plugins._transfer.run import ImportRun

_MOST_KEYS = 64  # They are one value of a Chroma row, and each is tried for every new id.


class Header(native.Header):
    id_keys: list[Annotated[str, Field(pattern="^[0-9a-f]{32}$")]] = Field(default_factory=list)


def adopt(run: ImportRun, given: list[str]) -> None:
    """An agent that has never stored anything has no use for its own key."""
    is_used = bool(run.core.heads())
    own = run.core.settings.id_keys.split()
    keys = list(dict.fromkeys([*own, *given] if is_used else given or own))
    if len(keys) > _MOST_KEYS:
        run.warn(
            f"This agent holds the exports of {_MOST_KEYS} others. "
            "A chat from this one that is imported again may be stored twice."
        )
    elif keys != own and not run.dry_run:
        run.core.change_settings(id_keys=" ".join(keys))
