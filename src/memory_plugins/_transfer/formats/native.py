"""Our own export: JSON lines. It is public, so a field never changes its name or its meaning."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

from memory_plugins._types import limits
from memory_plugins._types.analysis import GeneratedSummary
from memory_plugins._types.entry import (
    Choice,
    Entry,
    EntryKind,
    Origin,
    Quotation,
    Reason,
    Tombstone,
    to_datetime,
    to_micros,
)
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.items import Item
from memory_plugins._types.owners import hidden_owner, is_user, parts_of
from memory_plugins._types.policy import Fraction, Policy
from memory_plugins._types.records import MemoryType

FORMAT = "memory-plugins"
VERSION = 1

_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}

_Label = Annotated[str, AfterValidator(partial(limits.check_text, what="It"))]
_Time = Annotated[datetime, AfterValidator(partial(limits.check_time, what="It"))]
_Count = Annotated[int, Field(ge=0, lt=2**31)]

# Each of a line's times, and the field of `Entry` that holds it. Other fields share their names.
_TIMES = {
    "at": "at",
    "stored_at": "seq",
    "expires_at": "expires_at",
    "reinforced_at": "reinforced_at",
    "valid_until": "valid_until",
    "edited_at": "edited_at",
}


class Header(BaseModel):
    """The first line.

    Attributes:
        id_keys: The keys of the agent's ids. Without them, a chat that is sent or imported again
            after a restore would be stored twice, or would bring back what was forgotten.
    """

    format: Literal["memory-plugins"] = "memory-plugins"
    version: int = VERSION
    agent_id: str | None = None
    policy: Policy = Field(default_factory=Policy)
    id_keys: list[Annotated[str, Field(pattern="^[0-9a-f]{32}$")]] = Field(default_factory=list)


class End(BaseModel):
    """The last line, by which a file that was cut short is known."""

    end: Literal["memory-plugins"] = "memory-plugins"


class _Analysis(GeneratedSummary, extra="forbid"):
    metadata: dict[str, Any] = Field(default_factory=dict)


class Owned(BaseModel):
    """A line names a user, or else an `owner` such as `["shared", "team"]`."""

    user_id: _Label | None = None
    owner: tuple[_Label, str] | None = None

    @model_validator(mode="after")
    def _check_owner(self) -> Self:
        if (self.user_id is None) == (self.owner is None):
            raise ValueError("it needs either a user_id or an owner")
        return self

    @property
    def stored_under(self) -> str | None:
        return hidden_owner(*self.owner) if self.owner else self.user_id


def _whose(owner: str) -> dict[str, Any]:
    return {"user_id": owner} if is_user(owner) else {"owner": parts_of(owner)}


class Line(Owned):
    """A record, an analysis, or a mark that a turn has been searched for facts."""

    kind: EntryKind
    id: _Label
    session_id: _Label | None = None
    role: _Label | None = None
    name: _Label | None = None
    content: str = ""
    at: _Time
    stored_at: _Time | None = None
    memory_type: MemoryType
    importance: Fraction
    tags: Annotated[tuple[str, ...], AfterValidator(limits.check_tags)] = ()
    metadata: Annotated[dict[str, Any], AfterValidator(limits.check_metadata)] = {}
    sources: tuple[_Label, ...] = ()
    grounds: tuple[_Label, ...] = ()
    quotations: tuple[Quotation, ...] = ()
    choices: tuple[Choice, ...] = ()
    superseded_by: _Label | None = None
    pinned: bool = False
    expires_at: _Time | None = None
    origin: Origin = "given"
    learn: bool = True
    kept: bool = False
    reinforced_at: _Time | None = None
    strength: _Count = 0
    generation: _Count = 0
    valid_until: _Time | None = None
    end_by_hand: bool = False
    edited_at: _Time | None = None
    utc_offset: Annotated[int, Field(gt=-86_400, lt=86_400)] | None = None
    shown: tuple[_Label, ...] = ()
    cut_off: bool = False
    failed: bool = False
    symptom: tuple[int, ...] = ()
    remedy: tuple[int, ...] = ()
    merged: bool = False
    item: Item | None = None
    follows: _Label | None = None
    message_id: _Label | None = None
    removed: tuple[tuple[_Count, _Label], ...] = ()
    former: tuple[_Label, ...] = ()

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.kind not in ("mark", "item"):
            limits.check_text(self.content, "content", limits.MAX_CONTENT_CHARS)
        if self.kind == "turn" and not (self.role and self.session_id):
            raise ValueError("a turn needs a role and a session_id")
        if self.kind == "mark" and not self.sources:
            raise ValueError("a mark needs a source")
        if self.kind == "analysis":
            _Analysis.model_validate({"summary": self.content, **self.metadata})
        return self

    @classmethod
    def of(cls, user_id: str, entry: Entry) -> Self:
        """Nothing is checked, since whatever is stored must be able to leave."""
        fields = {name: getattr(entry, name) for name in _SHARED}
        for name, inner in _TIMES.items():
            if (time := getattr(entry, inner)) is not None:
                fields[name] = to_datetime(time)
        fields.update(metadata=entry.metadata or {}, learn=entry.learn or entry.paused)
        return cls.model_construct(**_whose(user_id), **fields)

    def entry(self) -> Entry:
        fields = {name: getattr(self, name) for name in _SHARED}
        for name, inner in _TIMES.items():
            if (time := getattr(self, name)) is not None:
                fields[inner] = to_micros(time)
        fields.update(metadata=self.metadata or None, seq=fields.get("seq", fields["at"]))
        return Entry(**fields)


_SHARED = Line.model_fields.keys() - _TIMES.keys() - Owned.model_fields.keys()


class Deleted(Owned):
    """A tombstone."""

    kind: EntryKind
    id: _Label
    deleted: Reason
    sources: tuple[_Label, ...] = ()
    generation: _Count = 0
    at: _Time | None = None

    @classmethod
    def of(cls, user_id: str, stone: Tombstone) -> Self:
        fields = asdict(stone)
        fields["at"] = None if stone.at is None else to_datetime(stone.at)
        return cls(**_whose(user_id), deleted=stone.reason, **fields)

    def tombstone(self) -> Tombstone:
        fields = self.model_dump(exclude={*Owned.model_fields, "deleted", "at"})
        return Tombstone(reason=self.deleted, at=to_micros(self.at) if self.at else None, **fields)


def dump(line: BaseModel) -> str:
    """U+2028 and its kin are escaped, because many programs break lines at them."""
    unused = {"user_id" if getattr(line, "owner", None) else "owner"}
    return line.model_dump_json(exclude=unused).translate(_LINE_BREAKS) + "\n"


class NewerFormatError(InvalidInputError):
    """Stops the import, since the lines that follow may mean something else."""


def recognises(item: dict[str, Any]) -> bool:
    return FORMAT in (item.get("format"), item.get("end")) or (
        item.keys() >= {"kind", "id"}
        and bool(item.keys() & Owned.model_fields.keys())
        and ("memory_type" in item or "deleted" in item)
    )


def read(item: dict[str, Any]) -> Iterator[Header | Line | Deleted | End]:
    if str(item.get("version", VERSION)) != str(VERSION):
        raise NewerFormatError(
            f"This export is not of version {VERSION}, which is the one that this release reads. "
            "Upgrade memory-plugins."
        )
    if "format" in item:
        yield Header.model_validate(item)
    elif "deleted" in item:
        yield Deleted.model_validate(item)
    else:
        yield (End if "end" in item else Line).model_validate(item)
