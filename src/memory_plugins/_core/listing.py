"""Reading records without ranking them."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice

from memory_plugins._core import lineage
from memory_plugins._core.timeline import ORDER
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._recall.selecting import admitted
from memory_plugins._vocabulary.entry import Entry, to_micros
from memory_plugins._vocabulary.errors import NotFoundError
from memory_plugins._vocabulary.filters import Filters, Selection, check_as_of, check_filters
from memory_plugins._vocabulary.limits import check_count, check_text
from memory_plugins._vocabulary.records import Record


def records(
    held: WorkingSet,
    last: int | None,
    include_superseded: bool,
    filters: Filters,
    as_of: datetime | None = None,
) -> list[Record]:
    checked = check_filters(filters) | check_as_of(as_of)
    selection = Selection(policy=held.policy, now=held.now, **checked)
    last = None if last is None else check_count(last, "last")
    if as_of is not None and not include_superseded:
        stood = map(
            held.index.entries.__getitem__, admitted(held.index, selection).nonzero()[0].tolist()
        )
        found = sorted(filter(selection.admits, stood), key=ORDER)
        return list(map(held.record, found[-last:] if last else found))
    return list(map(held.record, select(held, selection, last, include_superseded)))


def select(
    held: WorkingSet, selection: Selection, last: int | None, include_superseded: bool
) -> list[Entry]:
    """Return the entries that pass, oldest first. A session's last turns cost only themselves."""
    turns: list[Entry] = []
    notes: Iterable[Entry] = ()
    if "turn" in selection.kinds:
        session = selection.session_id
        turns = held.timeline.sessions.get(session, []) if session else held.timeline.turns
    if include_superseded or selection.kinds != ("turn",):
        notes = (e for e in held.notes.values() if include_superseded or e.recallable)
    newest = islice(filter(selection.admits, reversed(turns)), last)
    found = sorted([*newest, *filter(selection.admits, notes)], key=ORDER)
    return found[-last:] if last else found


def get(held: WorkingSet, id: str) -> Record | None:
    entry = _visible(held, id)
    return held.record(entry) if entry else None


def versions(held: WorkingSet, id: str) -> list[Record]:
    ids = lineage.earlier_versions(held, [existing(held, id).id])
    earlier = filter(None, (_visible(held, id) for id in ids))
    return list(map(held.record, sorted(earlier, key=ORDER)))


def current_session(held: WorkingSet) -> str | None:
    return held.timeline.open_session(held.now, to_micros(held.policy.idle_after))


def existing(held: WorkingSet, id: str) -> Entry:
    if entry := _visible(held, id):
        return entry
    raise NotFoundError(f"This user has no record {id!r}. records() lists those that there are.")


def _visible(held: WorkingSet, id: str) -> Entry | None:
    entry = held.entries.get(check_text(id, "id"))
    return entry if entry and entry.is_record and not entry.expired(held.policy, held.now) else None
