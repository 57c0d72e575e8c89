"""A record as it is kept inside: compact, with the bookkeeping that callers never see."""

import hashlib
import hmac
import json
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise
from operator import attrgetter
from sys import intern
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from memory_plugins._types.items import Item
from memory_plugins._types.owners import SHARED, name_in, name_of
from memory_plugins._types.policy import Policy, retained
from memory_plugins._types.records import KINDS, Kind, MemoryType, Record

Vectors = NDArray[np.float32]
"""Unit-length rows, one for each passage."""

NO_VECTORS: Vectors = np.empty((0, 0), dtype=np.float32)

DETAIL = "|detail:"
"""Separates an embedder's name from details that a store of format 1 did not record."""

EntryKind = Literal[Kind, "analysis", "mark", "item"]
"""A mark says that facts have been extracted from the turn that is its source.

An item is a LangGraph item with no text to recall. One that has text is a fact.
"""

Origin = Literal["given", "learned", "overview", "edit"]
"""An edit is the copy that keeps a record's content from before an `update`."""

Reason = Literal["forgotten", "dropped", "expired"]
"""Why an entry was deleted. A dropped one went with its source, and may be derived again."""

Cause = Literal["forget", "edit", "expiry", "retention", "branch", "race"]
"""What led to a deletion: a call, a record's age, a discarded branch, or writes that crossed."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LAST_MOMENT = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND


def to_micros(value: datetime | timedelta) -> int:
    return (value - _EPOCH if isinstance(value, datetime) else value) // _MICROSECOND


def to_datetime(micros: int) -> datetime:
    return _EPOCH + min(micros, _LAST_MOMENT) * _MICROSECOND


def digest(*parts: object) -> str:
    """Return a stable id for JSON-able parts. Stored ids depend on it, so it must not change."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def keyed(text: str, id_keys: str) -> list[str]:
    """Hash a text under each of a store's keys, so that no guess can be tested without them."""
    data = text.encode(errors="replace")
    return [hmac.digest(key.encode(), data, "sha256").hex()[:32] for key in id_keys.split()]


def fingerprints(text: str, id_keys: str) -> list[str]:
    """Return the hashes by which a text is recognised if it comes again. The first is stored."""
    return [each[:8] for each in keyed(text.strip(), id_keys)]


StatementKind = Literal["request", "health", "identity", "preference", "news", "play", "stop"]
"""What a sentence says of its writer. `play` starts a role-play, and `stop` ends one."""


class Statement(NamedTuple):
    """A sentence in which the reader found something, by its place in the entry's content."""

    start: int
    end: int
    kind: StatementKind
    confidence: float


class Choice(NamedTuple):
    """A sentence that a person put in the profile or took out. An `end` of 0 means all of it."""

    start: int
    end: int
    shown: bool


class Quotation(NamedTuple):
    """The place in a turn's content at which a fact was said."""

    turn: str
    start: int
    end: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One stored item. Times are microseconds since 1970.

    Attributes:
        seq: When it arrived, made strictly increasing. It orders entries with the same `at`.
        generation: How many entries with this id were deleted before it.
        cuts: Where in `content` the second and later passages start.
        statements: What the reader found in `content`, or `None` until it has been read.
        choices: What of it a person has put in the profile or taken out.
        grounds: The sources in which a fact was said; the others were only context.
        quotations: Where in its grounds a fact was said, as far as the LLM has quoted it.
        learn: False for a turn that is never learned from, or a record that no LLM is shown
            as a possible duplicate.
        paused: `learn` is False only because it came from an export, imported to be kept.
        kept: True once restored by hand, after which consolidation leaves it alone.
        strength: How often it has been reinforced.
        valid_until: When a fact stops being true of the present.
        end_by_hand: True once `update` has set `valid_until`, which then outlasts a new wording.
        edited_at: When a person last edited, pinned or restored it.
        utc_offset: In seconds, that of the time which came with a turn.
        shown: The ids of the memories that the model was shown with a user's turn.
        cut_off: True for a reply that stopped before its end.
        failed: True for a tool's turn whose call failed.
        symptom: The hashes of the words of a lesson's error.
        remedy: The hashes of what a lesson's working call had, and its failed call lacked.
        merged: True for a record that consolidation superseded as a duplicate.
        item: The LangGraph item that it stands for.
        follows: The turn that came before it in the client's history, where that is known.
        message_id: A digest of the id that the client gave the message, or of a tool's round.
        block: How to write the memories in `shown` again. It holds none of their text.
        removed: The length and fingerprint of each stretch that forgetting took out of a turn.
        former: The fingerprints of the whole turn before that, since a client may send it again.
    """

    id: str
    kind: EntryKind
    at: int
    seq: int = 0
    generation: int = 0
    content: str = ""
    cuts: tuple[int, ...] = ()
    statements: tuple[Statement, ...] | None = None
    choices: tuple[Choice, ...] = ()
    session_id: str | None = None
    role: str | None = None
    name: str | None = None
    memory_type: MemoryType = "episodic"
    importance: float = 0.0
    tags: tuple[str, ...] = ()
    metadata: Mapping[str, Any] | None = None
    sources: tuple[str, ...] = ()
    grounds: tuple[str, ...] = ()
    quotations: tuple[Quotation, ...] = ()
    superseded_by: str | None = None
    pinned: bool = False
    expires_at: int | None = None
    origin: Origin = "given"
    learn: bool = True
    paused: bool = False
    kept: bool = False
    reinforced_at: int | None = None
    strength: int = 0
    valid_until: int | None = None
    end_by_hand: bool = False
    edited_at: int | None = None
    utc_offset: int | None = None
    shown: tuple[str, ...] = ()
    cut_off: bool = False
    failed: bool = False
    symptom: tuple[int, ...] = ()
    remedy: tuple[int, ...] = ()
    merged: bool = False
    item: Item | None = None
    follows: str | None = None
    message_id: str | None = None
    block: str | None = None
    removed: tuple[tuple[int, str], ...] = ()
    former: tuple[str, ...] = ()

    def to_plain(self) -> dict[str, Any]:
        """Return the fields that differ from their defaults, ready for JSON."""
        pairs = zip(_DEFAULTS.items(), _VALUES(self), strict=True)
        return {name: value for (name, default), value in pairs if value != default}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        for name in _TUPLES & plain.keys():
            plain[name] = tuple(plain[name])
        if "statements" in plain:
            plain["statements"] = tuple(map(Statement._make, plain["statements"]))
        if "choices" in plain:
            plain["choices"] = tuple(map(Choice._make, plain["choices"]))
        if "quotations" in plain:
            plain["quotations"] = tuple(map(Quotation._make, plain["quotations"]))
        if "removed" in plain:
            plain["removed"] = tuple(map(tuple, plain["removed"]))
        for name in _REPEATED & plain.keys():
            plain[name] = intern(plain[name])
        return cls(**plain)

    @property
    def order(self) -> tuple[int, int, str]:
        return self.at, self.seq, self.id

    @property
    def is_record(self) -> bool:
        return self.kind in KINDS

    @property
    def recallable(self) -> bool:
        return self.is_record and self.superseded_by is None

    @property
    def awaits_wording(self) -> bool:
        """Whether it is a lesson that neither an LLM nor a person has put in words."""
        is_untouched = self.learn and self.edited_at is None
        return self.kind == "lesson" and self.recallable and is_untouched

    @property
    def fades_from(self) -> int:
        return max(self.at, self.reinforced_at or self.at)

    def buried_by(self, tombstones: Mapping[str, "Tombstone"]) -> bool:
        tombstone = tombstones.get(self.id)
        return tombstone is not None and tombstone.generation >= self.generation

    def passages(self) -> list[str]:
        return [self.content[a:b] for a, b in pairwise((0, *self.cuts, len(self.content)))]

    def expiry(self, policy: Policy) -> int | None:
        """Return when it expires, if ever.

        An entry with a `ttl` expires at its end. Any other expires after its type's lifetime,
        unless it is pinned. The policy's retention ends either kind sooner, pinned or not.
        """
        if not self.is_record:
            return self.expires_at
        end = self.expires_at
        if end is None and not self.pinned and (lifetime := policy.lifetime.get(self.memory_type)):
            end = self.at + to_micros(lifetime)
        if policy.retention is None:
            return end
        kept_until = self.at + to_micros(policy.retention)
        return kept_until if end is None else min(end, kept_until)

    def expired(self, policy: Policy, now: int) -> bool:
        expiry = self.expiry(policy)
        return expiry is not None and expiry <= now

    def importance_at(self, policy: Policy, now: int) -> float:
        if self.pinned:
            return self.importance
        decay = policy.decay[self.memory_type]
        share = retained(decay, np.array(self.fades_from), np.array(self.strength), now)
        return self.importance * float(share)

    def to_record(self, user_id: str, policy: Policy) -> Record:
        expiry = self.expiry(policy)
        return Record(
            id=self.id,
            user_id=name_of(user_id),
            shared=name_in(SHARED, user_id),
            session_id=self.session_id,
            kind=cast(Kind, self.kind),
            memory_type=self.memory_type,
            role=self.role,
            name=self.name,
            content=self.content,
            importance=self.importance,
            tags=list(self.tags),
            metadata=deepcopy(dict(self.metadata)) if self.metadata else {},
            at=to_datetime(self.at),
            sources=list(self.sources),
            superseded_by=self.superseded_by,
            pinned=self.pinned,
            expires_at=None if expiry is None else to_datetime(expiry),
            valid_until=None if self.valid_until is None else to_datetime(self.valid_until),
            shown=list(self.shown),
            cut_off=self.cut_off,
            failed=self.failed,
            grounds=list(self.grounds),
            replaced_at=to_datetime(self.seq) if self.origin == "edit" else None,
        )


_DEFAULTS = {field.name: field.default for field in fields(Entry)}
_VALUES = attrgetter(*_DEFAULTS)
_TUPLES = {name for name, default in _DEFAULTS.items() if default == ()}
_REPEATED = {"kind", "session_id", "role", "name", "memory_type", "origin"}


class Embedded(NamedTuple):
    """An entry with the vectors of its passages. A mark has no rows."""

    entry: Entry
    vectors: Vectors


@dataclass(frozen=True, slots=True, kw_only=True)
class Tombstone:
    """What is left of a deleted entry: ids, and no content.

    Attributes:
        generation: It buries entries with this id up to this generation, however late they land.
        sources: What the entry was derived from, so that it is not derived again.
        at: When an expired entry was said, since what was derived from it lives on.
    """

    id: str
    kind: EntryKind
    generation: int
    reason: Reason
    sources: tuple[str, ...] = ()
    at: int | None = None

    def to_plain(self) -> list[Any]:
        return [self.id, self.kind, self.generation, self.reason, self.sources, self.at]

    @classmethod
    def from_plain(cls, plain: Sequence[Any]) -> Self:
        id, kind, count, reason, sources, at = plain
        return cls(id=id, kind=kind, generation=count, reason=reason, sources=tuple(sources), at=at)


def latest_tombstones(tombstones: Iterable[Tombstone]) -> dict[str, Tombstone]:
    """Keep one for each id. Where two processes buried the same entry, forgetting wins."""
    ranked = sorted(tombstones, key=lambda t: (t.generation, t.reason == "forgotten", t.reason))
    return {tombstone.id: tombstone for tombstone in ranked}


@dataclass(frozen=True)
class Change:
    """Entries to add or replace, and tombstones for those to delete."""

    put: Sequence[Embedded] = ()
    buried: Sequence[Tombstone] = ()
    cause: Cause | None = None

    def __bool__(self) -> bool:
        return bool(self.put or self.buried)

    @property
    def erases(self) -> bool:
        """Whether it deletes text that must leave the files, and not only what was derived."""
        return bool(self.buried) and (
            self.cause == "forget" or any(gone.reason != "dropped" for gone in self.buried)
        )

    @classmethod
    def joined(cls, changes: Sequence["Change"]) -> "Change":
        """Return one change that does what these do in turn."""
        buried = [tombstone for change in changes for tombstone in change.buried]
        latest = latest_tombstones(buried)
        live = (
            item for change in changes for item in change.put if not item.entry.buried_by(latest)
        )
        cause = next((change.cause for change in changes if change.buried), None)
        return cls(list({item.entry.id: item for item in live}.values()), buried, cause)

    def to_plain(self) -> tuple[list[Any], Vectors]:
        """Return a value that is ready for JSON, and all the vectors as one array."""
        put = [(entry.to_plain(), len(vectors)) for entry, vectors in self.put]
        vectors = [vectors for _, vectors in self.put if len(vectors)]
        plain = [put, [tombstone.to_plain() for tombstone in self.buried]]
        return plain, np.concatenate(vectors) if vectors else NO_VECTORS

    @classmethod
    def from_plain(cls, plain: Sequence[Any], vectors: Vectors) -> Self:
        put, buried = plain
        spans = pairwise(accumulate((count for _, count in put), initial=0))
        return cls(
            [
                Embedded(Entry.from_plain(e), vectors[a:b])
                for (e, _), (a, b) in zip(put, spans, strict=True)
            ],
            list(map(Tombstone.from_plain, buried)),
        )
