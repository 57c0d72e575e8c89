"""Adding turns and facts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, tzinfo
from typing import Any, NamedTuple

from memory_plugins._memory import lineage, timeline
from memory_plugins._memory.core import Core
from memory_plugins._memory.tracing import traced
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text.encoded import without_files
from memory_plugins._text.redaction import redact_secrets
from memory_plugins._types.entry import Change, Embedded, Entry, fingerprints, to_micros
from memory_plugins._types.errors import ConflictError, InvalidInputError, again_after_a_move
from memory_plugins._types.limits import MAX_RECORDS_PER_USER, check_choice, check_list
from memory_plugins._types.records import MemoryType, Record, Turn, check_field

_BY_POLICY = -1.0
_FULL = (
    "A user can have {:,} records, and this would pass that. "
    "Forget old ones, or set a lifetime in the policy and run maintain."
)


@dataclass(frozen=True, kw_only=True)
class Fact:
    """The arguments of `UserMemory.remember`."""

    content: str
    importance: float | None = None
    memory_type: MemoryType = "semantic"
    tags: Sequence[str] | None = None
    metadata: Mapping[str, Any] | None = None
    ttl: timedelta | None = None
    pinned: bool = False
    session_id: str | None = None
    at: datetime | None = None
    id: str | None = None
    valid_until: datetime | None = None


class Added(NamedTuple):
    """The records, whether new or stored before; and how many were new or had forgotten ids."""

    records: list[Record]
    new: int
    forgotten: int


def add_turns(
    core: Core,
    user_id: str,
    turns: Iterable[Turn | Mapping[str, Any]],
    *,
    learn: bool,
    revive: bool,
    zone: tzinfo | None = None,
    then: Callable[[WorkingSet], None] | None = None,
) -> Added:
    """Store turns, and in the same commit whatever `then` changes after them.

    `zone` is the user's time zone. Without one, each turn keeps the offset of its own time.
    """
    now, hooks = core.hooks.moment(), core.hooks
    listed = check_list(turns, "turns")
    _check_room(core, user_id, listed)
    given, entries = list(map(_as_turn, listed)), []
    for turn in given:
        entry = hooks.redacted(_entry(turn, now, zone))
        importance = turn.importance
        if importance is None and hooks.scorer:
            importance = hooks.score(replace(turn, content=entry.content, metadata=entry.metadata))
        importance = _BY_POLICY if importance is None else importance
        entries.append(replace(entry, importance=importance, learn=bool(learn)))
    with core.unconfirmed.ids(user_id, given) as ids:
        return _add(core, user_id, entries, ids, revive, then)


def add_facts(
    core: Core, user_id: str, facts: Sequence[Fact], *, revive: bool, learn: bool = True
) -> Added:
    now = core.hooks.moment()
    entries = [replace(core.hooks.redacted(_fact(fact, now)), learn=learn) for fact in facts]
    with core.unconfirmed.ids(user_id, facts) as ids:
        return _add(core, user_id, entries, ids, revive)


def save_fact(core: Core, user_id: str, fact: Fact) -> Record:
    """Store a fact so that it lasts. Models readily save again what they have just been shown."""
    wanted = core.hooks.redacted_text(fact.content).casefold()

    def keep(memory: WorkingSet) -> Record | None:
        for old in memory.notes.values():
            ends = old.expiry(memory.policy) or old.valid_until or old.item
            is_live = old.kind == "fact" and old.recallable and not ends
            lasts = is_live and old.memory_type in ("semantic", "procedural")
            if lasts and old.content.casefold() == wanted and {*old.tags} >= {*(fact.tags or ())}:
                # A learned fact would otherwise go when its turn is edited or regenerated.
                if old.origin == "learned" and not old.kept:
                    memory.change(Change([memory.with_vectors(replace(old, kept=True))]))
                return memory.record(old)
        return None

    known = core.users.write(user_id, keep)
    return known or add_facts(core, user_id, [fact], revive=False).records[0]


def _as_turn(given: object) -> Turn:
    if isinstance(given, Turn):
        return given
    if not isinstance(given, Mapping):
        raise InvalidInputError(
            "Each turn must be a Turn(role=..., content=...) or a dict with those keys, "
            f"not {type(given).__name__}."
        )
    for key in given:
        check_choice(key, "field of a turn", tuple(Turn.__dataclass_fields__))
    if missing := [key for key in ("role", "content") if key not in given]:
        raise InvalidInputError(f"A turn has no {missing[0]!r}. Each needs 'role' and 'content'.")
    return Turn(**given)


def _check_room(core: Core, user_id: str, turns: Sequence[object]) -> None:
    """Refuse a batch that cannot fit before any work is spent on it."""
    with core.users.read(user_id, fresh=False) as memory:
        if (room := MAX_RECORDS_PER_USER - memory.record_count) >= len(turns):
            return
        ids = [t.get("id") if isinstance(t, Mapping) else getattr(t, "id", None) for t in turns]
        named = {id for id in ids if isinstance(id, str)}
        new = ids.count(None) + len(named - memory.entries.keys() - memory.tombstones.keys())
    if new > room:
        raise InvalidInputError(_FULL.format(MAX_RECORDS_PER_USER))


def _entry(turn: Turn, now: datetime, zone: tzinfo | None = None) -> Entry:
    at = turn.at or now
    with suppress(OverflowError):  # The calendar's first and last days do not fit every zone.
        at = at.astimezone(zone) if zone else at
    return Entry(
        id=turn.id or "",
        kind="turn",
        at=to_micros(at),
        utc_offset=int((at.utcoffset() or timedelta()).total_seconds()) or None,
        content=turn.content,
        session_id=turn.session_id,
        role=turn.role,
        name=turn.name,
        importance=_BY_POLICY if turn.importance is None else turn.importance,
        tags=tuple(turn.tags or ()),
        metadata=turn.metadata or None,
    )


def _fact(fact: Fact, now: datetime) -> Entry:
    shared = {key: value for key, value in vars(fact).items() if key in Turn.__dataclass_fields__}
    entry = _entry(Turn(role="fact", **shared), now)
    if fact.ttl is not None and not (isinstance(fact.ttl, timedelta) and fact.ttl > timedelta(0)):
        raise InvalidInputError(f"ttl must be a positive timedelta, not {fact.ttl!r}.")
    valid_until = check_field("valid_until", fact.valid_until)
    return replace(
        entry,
        kind="fact",
        role=None,
        memory_type=check_field("memory_type", fact.memory_type),
        pinned=bool(fact.pinned),
        valid_until=to_micros(valid_until) if valid_until else None,
        expires_at=None if fact.ttl is None else min(entry.at + to_micros(fact.ttl), 2**62),
    )


@again_after_a_move
def _add(
    core: Core,
    user_id: str,
    given: list[Entry],
    ids: list[str],
    revive: bool,
    then: Callable[[WorkingSet], None] | None = None,
) -> Added:
    entries = [replace(entry, id=id) for entry, id in zip(given, ids, strict=True)]
    ready: dict[str, Embedded] = {}

    def store(memory: WorkingSet) -> Added:
        _clear_expired(memory, entries)
        new = _new(memory, entries, revive)
        late = core.embed([entry for entry in new if entry.id not in ready])
        ready.update((item.entry.id, item) for item in late)
        put = _placed(memory, [ready[entry.id] for entry in new])
        memory.change(Change([*put, *_now_to_be_learned(memory, entries)]))
        if then:
            then(memory)
        records = [memory.record(memory.entries[e.id]) for e in entries if e.id in memory.entries]
        return Added(records, len(new), len(entries) - len(records))

    call = "remember" if entries and entries[0].kind == "fact" else "add_turns"
    with traced(core, user_id, "create_memory", call) as step, core.users.using():
        # A replay is told from news first, and the news is embedded with the user unlocked.
        new: list[Entry] = []
        with core.users.read(user_id, fresh=False) as memory, suppress(ConflictError):
            new = _new(memory, entries, revive)
        ready.update((item.entry.id, item) for item in core.embed(new))
        added = core.users.write(user_id, store)
        step.records(added.records)
    return added


def _clear_expired(memory: WorkingSet, entries: Sequence[Entry]) -> None:
    """An expired record's id behaves the same whether or not `maintain` has come by."""
    stored = filter(None, (memory.entries.get(entry.id) for entry in entries))
    if ids := [entry.id for entry in stored if entry.expired(memory.policy, memory.now)]:
        memory.change(lineage.removal(memory, dict.fromkeys(ids, "expired"), ids, cause="expiry"))


def _new(memory: WorkingSet, entries: Sequence[Entry], revive: bool) -> list[Entry]:
    new: dict[str, Entry] = {}
    for entry in entries:
        if same := memory.entries.get(entry.id) or new.get(entry.id):
            _check_replay(memory, same, entry)
        elif revive or not memory.is_forgotten(entry.id) or _is_renewal(memory, entry):
            new[entry.id] = entry
    if new and memory.record_count + len(new) > MAX_RECORDS_PER_USER:
        raise InvalidInputError(_FULL.format(MAX_RECORDS_PER_USER))
    return list(new.values())


def _is_renewal(memory: WorkingSet, entry: Entry) -> bool:
    """A fact that has expired can be remembered again. A turn that comes again is a replay."""
    return entry.kind == "fact" and memory.tombstones[entry.id].reason == "expired"


def _check_replay(memory: WorkingSet, stored: Entry, given: Entry) -> None:
    """A thread that is sent again holds a record's content from before it was edited or trimmed."""
    if stored.kind == given.kind and stored.content == given.content:
        return
    versions = [stored, *lineage.edit_copies(memory, stored)]
    sent = set(fingerprints(given.content, memory.id_keys))
    if stored.kind != given.kind or not any(
        given.content in (old.content, redact_secrets(without_files(old.content)))
        or sent.intersection(old.former)
        for old in versions
    ):
        raise ConflictError(
            f"The id {given.id!r} belongs to a record with other content.",
            in_python="Use another id, or update() to change that record.",
        )


def _placed(memory: WorkingSet, new: Sequence[Embedded]) -> list[Embedded]:
    """Fill in what depends on the policy and on the turns before."""
    policy, idle = memory.policy, to_micros(memory.policy.idle_after)
    placed = []
    last: Entry | None = None
    for entry, vectors in new:
        if entry.importance == _BY_POLICY:
            default = policy.turn_importance if entry.kind == "turn" else policy.fact_importance
            entry = replace(entry, importance=default)
        if entry.kind == "turn" and entry.session_id is None:
            session = last.session_id if last and abs(entry.at - last.at) < idle else None
            session = session or memory.timeline.open_session(entry.at, idle)
            entry = last = replace(entry, session_id=session or timeline.new_session(entry.at))
        placed.append(Embedded(memory.stamped(entry), vectors))
    return placed


def _now_to_be_learned(memory: WorkingSet, entries: Sequence[Entry]) -> list[Embedded]:
    stored = (memory.entries.get(id) for id in {entry.id for entry in entries if entry.learn})
    return [
        memory.with_vectors(replace(entry, learn=True, paused=False))
        for entry in stored
        if entry and not entry.learn
    ]
