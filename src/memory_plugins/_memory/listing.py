"""Reading records without ranking them."""

from collections.abc import Iterable
from datetime import datetime, timedelta, timezone, tzinfo
from itertools import islice

from memory_plugins._memory import lineage
from memory_plugins._memory.core import Core
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.selecting import admitted, latest_offset
from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.errors import NotFoundError
from memory_plugins._types.filters import (
    Filters,
    Selection,
    Zone,
    check_as_of,
    check_filters,
)
from memory_plugins._types.limits import check_count, check_text
from memory_plugins._types.records import Record


def records(
    memory: WorkingSet,
    last: int | None,
    include_superseded: bool,
    filters: Filters,
    as_of: datetime | None = None,
    *,
    zone: tzinfo | None = None,
) -> list[Record]:
    checked = check_filters(filters, lambda: zone or _latest_zone(memory)) | check_as_of(as_of)
    selection = Selection(policy=memory.policy, now=memory.now, **checked)
    last = None if last is None else check_count(last, "last")
    if as_of is not None and not include_superseded:
        stood = map(
            memory.index.entries.__getitem__,
            admitted(memory.index, selection).nonzero()[0].tolist(),
        )
        found = sorted(filter(selection.admits, stood), key=ORDER)
        return list(map(memory.record, found[-last:] if last else found))
    return list(map(memory.record, select(memory, selection, last, include_superseded)))


def zone_of(core: Core, user_id: str, given: tzinfo | None) -> Zone:
    """The user's zone is the one that was given, or else the offset of their latest turn."""

    def find() -> tzinfo:
        if given:
            return given
        with core.users.read(user_id) as memory:
            return _latest_zone(memory)

    return find


def _latest_zone(memory: WorkingSet) -> tzinfo:
    everything = Selection(policy=memory.policy, now=memory.now)
    return timezone(timedelta(seconds=latest_offset(memory.index, everything)))


def select(
    memory: WorkingSet, selection: Selection, last: int | None, include_superseded: bool
) -> list[Entry]:
    """Return the entries that pass, oldest first. A session's last turns cost only themselves."""
    turns: list[Entry] = []
    notes: Iterable[Entry] = ()
    if "turn" in selection.kinds:
        session = selection.session_id
        turns = memory.timeline.sessions.get(session, []) if session else memory.timeline.turns
    if include_superseded or selection.kinds != ("turn",):
        notes = (e for e in memory.notes.values() if include_superseded or e.recallable)
    newest = islice(filter(selection.admits, reversed(turns)), last)
    found = sorted([*newest, *filter(selection.admits, notes)], key=ORDER)
    return found[-last:] if last else found


def get(memory: WorkingSet, id: str) -> Record | None:
    entry = _visible(memory, id)
    return memory.record(entry) if entry else None


def versions(memory: WorkingSet, id: str) -> list[Record]:
    ids = lineage.earlier_versions(memory, [existing(memory, id).id])
    earlier = filter(None, (_visible(memory, id) for id in ids))
    return list(map(memory.record, sorted(earlier, key=ORDER)))


def current_session(memory: WorkingSet) -> str | None:
    return memory.timeline.open_session(memory.now, to_micros(memory.policy.idle_after))


def existing(memory: WorkingSet, id: str) -> Entry:
    if entry := _visible(memory, id):
        return entry
    raise NotFoundError(
        f"This user has no record {id!r}.", in_python="records() lists those that there are."
    )


def _visible(memory: WorkingSet, id: str) -> Entry | None:
    entry = memory.entries.get(check_text(id, "id"))
    return (
        entry
        if entry and entry.is_record and not entry.expired(memory.policy, memory.now)
        else None
    )
