"""The row that holds what belongs to the agent as a whole."""

import time
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Self

from memory_plugins._storage.collection import Row
from memory_plugins._types.policy import Policy

ID = "header"


@dataclass(frozen=True)
class Settings:
    """The agent's policy and state.

    Attributes:
        used_llm: Whether an LLM has ever learned for this agent.
        maintained_at: When `maintain` last ran, by the store's clock.
        fenced_until: Until this Unix time, `reembed` is copying and writes would be left behind.
        moved: The copy is complete, and is to take this collection's place.
        id_keys: The secrets with which ids are made from text, in hex and parted by spaces. The
            first makes new ids. The others came with imports, and only recognise old ones.
        redactor: The name of the last `redact` function that a process was given.
    """

    policy: Policy
    used_llm: bool = False
    maintained_at: int = 0
    fenced_until: int = 0
    moved: bool = False
    id_keys: str = field(default="", repr=False)
    redactor: str = ""

    @classmethod
    def from_row(cls, row: Row | None) -> Self:
        if row is None:
            return cls(_policy("{}"))
        state = {name: value for name, value in row.metadata.items() if name in _STATE}
        return cls(_policy(row.document or "{}"), **state)

    @property
    def fenced(self) -> bool:
        return self.moved or time.time() < self.fenced_until


_STATE = Settings.__dataclass_fields__.keys() - {"policy"}


@lru_cache(maxsize=64)
def _policy(document: str) -> Policy:
    return Policy.model_validate_json(document)


def changes(policy: Policy | None = None, **state: Any) -> Row:
    """Return a row that changes only what is given, so that it undoes no other process's work."""
    document = None if policy is None else policy.model_dump_json(exclude_unset=True)
    return Row(ID, document, {"kind": ID, **state})
