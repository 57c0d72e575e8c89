"""What a person sees when they look through a memory."""

from datetime import datetime

from memory_plugins._types.records import Frozen, Hit, Kind


class Page(Frozen):
    """One page of `UserMemory.browse`.

    Attributes:
        hits: The page's records. `score` and `why` are set only for those related to a query.
        counts: How many records of each kind there are on all the pages.
    """

    hits: list[Hit]
    counts: dict[Kind, int]


class Session(Frozen):
    """A conversation, dated by its last turn and shown by the start of its first."""

    session_id: str
    at: datetime
    turns: int
    opening: str
