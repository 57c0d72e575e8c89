"""What the API answers with, beyond the library's own types."""

from typing import Literal, Self

from pydantic import (
    BaseModel,
    Field,
)

import memory_plugins as library
from memory_plugins import ConversationSummary, Failure, Record, Session
from memory_plugins._types.entry import StatementKind
from memory_plugins._types.records import Kind


class Problem(BaseModel):
    detail: str


class Count(BaseModel):
    count: int


class Forgotten(Count):
    """`records` are deleted. `changed` stay, and are given as they are afterwards."""

    records: list[Record]
    changed: list[Record]
    left: list[tuple[str, ...]] = Field(description="LangGraph namespaces that may be another's.")
    analyses: list[str] = Field(description="The sessions whose analysis is deleted.")

    @classmethod
    def of(cls, gone: library.Forgotten) -> Self:
        return cls(count=gone, **vars(gone))


class Consequences(BaseModel):
    """`records` go with an edit. `replies` repeat the earlier content, and go only on request."""

    records: list[Record]
    changed: list[Record]
    analyses: list[str] = Field(description="The sessions whose analysis is deleted.")
    replies: list[Record]


class Analysis(ConversationSummary):
    """A conversation's structured summary, with the fields that Kura reads."""

    problem: str | None = Field(None, description="Why part of it is missing, if any is.")
    outdated: bool = Field(description="Whether the conversation has changed since.")


class Server(BaseModel):
    """`fading` gives, for each kind, a new record's importance on each of the days to come."""

    agent_id: str
    model: str | None
    inspect: bool = Field(description="Whether the caller is an operator.")
    signed_in: str | None = Field(description="The user whom a host application has signed in.")
    shared: list[str]
    fading: dict[Kind, list[float]]


class Statement(BaseModel):
    """A sentence in which the reader found something."""

    text: str
    kind: StatementKind
    sure: bool = Field(description="Whether the reader is sure enough of it for the profile.")


class Weighed(BaseModel):
    """A record with its importance after decay and, in a search, the parts of its score."""

    record: Record
    importance: float
    why: dict[str, float] | None = None
    passage: str | None = Field(None, description="In a search, a long record's closest part.")
    statements: list[Statement] = Field(default_factory=list)


class Overview(BaseModel):
    """`counts` includes the records left out. `pending` and `failed` are this user's learning."""

    records: list[Weighed]
    counts: dict[Kind, int]
    matches: dict[Kind, int] = Field(description="How many pass the filters, on all pages.")
    shared: list[Weighed] = Field(description="From the shared memories that the user recalls.")
    shared_matches: int
    best: str | None = Field(description="In a search, the id of the best match of any kind.")
    sessions: list[Session]
    pending: int
    failed: list[Failure]


class History(BaseModel):
    """A record, where it was said, what else its author was shown, and what it replaced."""

    record: Record
    sources: list[Record]
    background: list[Record]
    versions: list[Record]
    successor: Record | None = Field(description="The live record that has taken its place.")
    statements: list[Statement] = Field(description="What the reader took from a message.")
    in_profile: list[str] = Field(description="The passages of it that the profile holds.")


class Used(BaseModel):
    """A memory that was recalled for a reply. `record` is null once it has been forgotten."""

    record: Record | None
    passage: str | None = Field(description="The part of it that the model was shown.")
    score: float
    why: dict[str, float]


class Element(BaseModel):
    """A part of rendered Markdown. It holds no script, image or style, and no raw HTML."""

    tag: str
    attributes: dict[str, str] = Field(default_factory=dict)
    children: list["Element | str"] = Field(default_factory=list)


class Message(BaseModel):
    """A turn. `used` is null unless it is a reply that this server wrote."""

    record: Record
    from_user: bool
    used: list[Used] | None
    answering: bool = Field(description="Whether a reply to it is being written.")
    rendered: list[Element | str] | None = Field(description="A reply's Markdown, on request.")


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


class Draft(BaseModel):
    """All of the reply so far, in place of `text` events if it was asked for `rendered`."""

    event: Literal["draft"] = "draft"
    reasoning: str = Field(description="What the model thought first. It is never stored.")
    text: str
    rendered: list[Element | str] | None


class Failed(BaseModel):
    """No reply was stored, and this is why."""

    event: Literal["failed"] = "failed"
    detail: str


Event = Stored | Recalled | Text | Draft | Failed
