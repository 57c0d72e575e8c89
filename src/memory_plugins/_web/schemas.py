"""The API's request and response bodies, beyond the library's own types."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from memory_plugins._vocabulary.policy import Fraction
from memory_plugins._vocabulary.records import Failure, Kind, MemoryType, Record

MAX_MESSAGE_CHARS = 20_000


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _NewRecord(_Body):
    content: str
    session_id: str | None = None
    importance: Fraction | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    at: datetime | None = None
    id: str | None = None


class NewTurn(_NewRecord):
    role: str
    name: str | None = None


class NewTurns(_Body):
    turns: list[NewTurn]


class NewFact(_NewRecord):
    memory_type: MemoryType = "semantic"
    ttl: timedelta | None = None
    pinned: bool = False


class Edit(_Body):
    content: str | None = None
    importance: Fraction | None = None
    memory_type: MemoryType | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    pinned: bool | None = None


class _Question(_Body):
    query: str
    history: list[str] = []
    min_importance: Fraction | None = None
    kinds: list[Kind] | None = None
    memory_types: list[MemoryType] | None = None
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = None
    session_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None


class RecallQuestion(_Question):
    top_k: int = 5


class ContextQuestion(_Question):
    max_tokens: int = 1000
    top_k: int | None = None


class RecordId(_Body):
    id: str


class SessionId(_Body):
    session_id: str


class NewMessage(SessionId):
    content: Annotated[str, Field(max_length=MAX_MESSAGE_CHARS)]
    id: str | None = None


class Problem(BaseModel):
    detail: str


class Count(BaseModel):
    count: int


class Server(BaseModel):
    """`fading` gives, for each kind, a new record's importance on each of the days to come."""

    agent_id: str
    model: str | None
    inspect: bool
    fading: dict[Kind, list[float]]


class Weighed(BaseModel):
    """A record with its importance after decay and, in a search, the parts of its score."""

    record: Record
    importance: float
    why: dict[str, float] | None = None


class Session(BaseModel):
    """A conversation, dated by its last turn and shown by the start of its first."""

    session_id: str
    at: datetime
    turns: int
    opening: str


class Overview(BaseModel):
    """`counts` includes the records left out. `pending` and `failed` are this user's learning."""

    records: list[Weighed]
    counts: dict[Kind, int]
    sessions: list[Session]
    pending: int
    failed: list[Failure]


class History(BaseModel):
    """A record, where it was said, what else its author was shown, and what it replaced."""

    record: Record
    sources: list[Record]
    background: list[Record]
    versions: list[Record]


class Used(BaseModel):
    """A memory that was recalled for a reply. `record` is null once it has been forgotten."""

    record: Record | None
    score: float
    why: dict[str, float]


class Message(BaseModel):
    """A turn. `used` is null unless it is a reply that this server wrote."""

    record: Record
    from_user: bool
    used: list[Used] | None


class Stored(BaseModel):
    """The message, and later the whole reply, is on disk."""

    event: Literal["stored"] = "stored"
    record: Record


class Recalled(BaseModel):
    """The memories that the model is given, or would be if there were one."""

    event: Literal["recalled"] = "recalled"
    used: list[Used]


class Text(BaseModel):
    """The next piece of the reply."""

    event: Literal["text"] = "text"
    text: str


class Failed(BaseModel):
    """No reply was stored, and this is why."""

    event: Literal["failed"] = "failed"
    detail: str


Event = Stored | Recalled | Text | Failed
