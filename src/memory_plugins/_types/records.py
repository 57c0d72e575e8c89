"""What callers hand in and get back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

from memory_plugins._types.errors import Problem, problem_of
from memory_plugins._types.limits import (
    MAX_CONTENT_CHARS,
    check_choice,
    check_importance,
    check_metadata,
    check_tags,
    check_text,
    check_zoned_time,
)
from memory_plugins._types.notebook import as_html

Kind = Literal["turn", "summary", "fact", "lesson"]
MemoryType = Literal["working", "episodic", "semantic", "procedural"]
KINDS: tuple[Kind, ...] = get_args(Kind)
MEMORY_TYPES: tuple[MemoryType, ...] = get_args(MemoryType)


def check_field(name: str, value: object) -> Any:
    """Return what a caller gave for a field of a turn, a fact or an edit, or refuse it."""
    match name:
        case "content":
            return check_text(value, name, MAX_CONTENT_CHARS)
        case "memory_type":
            return check_choice(value, "memory type", MEMORY_TYPES)
        case "tags":
            return check_tags(value)
        case "metadata":
            return check_metadata(value)
        case "pinned":
            return bool(value)
        case _ if value is None and name != "role":  # The other fields are optional.
            return None
        case "importance":
            return check_importance(value)
        case "at" | "valid_until":
            return check_zoned_time(value, name)
        case _:
            return check_text(value, name)


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One message to store. The fields are those of `UserMemory.add_turn`."""

    role: str
    content: str
    session_id: str | None = None
    name: str | None = None
    importance: float | None = None
    tags: Sequence[str] | None = None
    metadata: Mapping[str, Any] | None = None
    at: datetime | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        vars(self).update({name: check_field(name, value) for name, value in vars(self).items()})


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Record(Frozen):
    """A stored turn, summary, fact or lesson.

    Attributes:
        importance: As stored, before decay.
        at: When it was said, in UTC. A summary or fact is dated by its last source turn.
        sources: The ids of the records that it was derived from.
        grounds: The sources in which a fact was said. The others were only background.
        replaced_at: When an edit replaced this earlier version.
        superseded_by: The id of the record that replaced it, if one did.
        valid_until: When a fact stopped, or will stop, being true of the present.
        shown: The ids of the memories that the model was shown with a user's turn.
        cut_off: Whether it is a reply that stopped before its end.
        failed: Whether it is a tool's turn whose call failed.
        shared: The name of the shared memory that it belongs to, if it is not a user's.
    """

    id: str
    user_id: str
    session_id: str | None
    kind: Kind
    memory_type: MemoryType
    role: str | None
    name: str | None
    content: str
    importance: float
    tags: list[str]
    metadata: dict[str, Any]
    at: datetime
    sources: list[str]
    superseded_by: str | None
    pinned: bool
    expires_at: datetime | None
    valid_until: datetime | None = None
    shown: list[str] = Field(default_factory=list)
    cut_off: bool = False
    failed: bool = False
    shared: str | None = None
    grounds: list[str] = Field(default_factory=list)
    replaced_at: datetime | None = None

    def _cells(self) -> dict[str, str]:
        return {
            "importance": f"{self.importance:.2f}",
            "kind": self.kind,
            "at": f"{self.at:%Y-%m-%d %H:%M}",
            "session": self.session_id or "",
            "speaker": self.name or self.role or "",
            "content": self.content,
            "tags": ", ".join(self.tags),
        }

    def _repr_html_(self) -> str | None:
        return as_html([self])


class Hit(Frozen):
    """A recalled record.

    Attributes:
        score: From 0 to 1; higher is better. The scale may change between releases.
        importance: The record's importance now, after decay.
        why: Each signal's part in the score. The keys may change between releases.
        passage: The part of a long record that matched, or all of a short one.
    """

    record: Record
    score: float
    importance: float
    why: dict[str, float]
    passage: str

    def _cells(self) -> dict[str, str]:
        now = {"importance": f"{self.importance:.2f}", "content": self.passage}
        return {"score": f"{self.score:.2f}"} | self.record._cells() | now

    def _repr_html_(self) -> str | None:
        return as_html([self])


class Context(Frozen):
    """Memory written out for a prompt, and the hits in it. `text` is empty when there are none.

    Attributes:
        omitted: How many related records did not fit. The text says so too.
    """

    text: str
    hits: list[Hit]
    omitted: int = 0

    def __str__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return bool(self.text)

    def _repr_html_(self) -> str | None:
        return as_html(self.hits)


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


class Forgotten(int):
    """How many records a call deleted or, in a dry run, would delete.

    Attributes:
        records: Those records, oldest first.
        changed: The records that stay but change, as they are afterwards.
        left: The LangGraph namespaces that `forget_all` left, as they may be another user's.
        analyses: The sessions whose stored analysis goes too.
    """

    records: list[Record]
    changed: list[Record]
    left: list[tuple[str, ...]]
    analyses: list[str]

    def __new__(
        cls,
        records: Sequence[Record],
        changed: Sequence[Record] = (),
        left: Sequence[tuple[str, ...]] = (),
        analyses: Sequence[str] = (),
    ) -> Self:
        count = super().__new__(cls, len(records))
        count.records, count.changed, count.left = list(records), list(changed), list(left)
        count.analyses = list(analyses)
        return count

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.records,)


class Failure(Frozen):
    """A piece of learning that went wrong, and why."""

    user_id: str
    task: str
    reason: str
    attempts: int
    _problem: Problem = Problem("store")

    @classmethod
    def _of(cls, user_id: str, task: str, error: Exception, attempts: int = 1) -> Self:
        reason = str(error) or repr(error)
        failure = cls(user_id=user_id, task=task, reason=reason, attempts=attempts)
        failure._problem = problem_of(error)
        return failure


class Usage(Frozen):
    """The LLM calls that learning has made for one user in all processes, and their tokens.

    Attributes:
        llm_calls_today: Those since midnight UTC, which `Policy.llm_calls_per_day` caps.
    """

    llm_calls: int = 0
    llm_calls_today: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Status(Frozen):
    """The state of this store's learning.

    Attributes:
        pending: Pieces of work that are due, with those that failed or are over the daily cap.
        waiting: Turns that are not yet due to be read for facts, as their batch is still filling.
        failed: Work that failed at its last attempt. It stays pending.
        warnings: Recent work that was done in part, such as a reply that was cut off.
        llm_calls: Calls that all processes have made, and below, the tokens that they used.
        usage: The counts for each user id.
    """

    pending: int
    waiting: int = 0
    failed: list[Failure]
    warnings: list[str]
    llm_calls: int
    prompt_tokens: int
    completion_tokens: int
    usage: dict[str, Usage] = Field(default_factory=dict)


class Maintenance(Frozen):
    """What `maintain` did or, in a dry run, would do.

    Attributes:
        learned: Pieces of overdue learning.
        merged: Duplicates superseded.
        expired: Records deleted because their lifetime ended.
        pruned: Faded turns deleted.
    """

    users: int
    learned: int
    merged: int
    expired: int
    pruned: int
    failed: list[Failure]
