"""Reading records without ranking them."""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from itertools import islice

from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.selecting import admitted
from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.errors import NotFoundError
from memory_plugins._types.filters import Filters, Selection, check_filters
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
    checked = check_filters(filters, lambda: zone or memory.latest_zone(), as_of)
    selection = memory.selection(**checked)
    last = None if last is None else check_count(last, "last")
    if as_of is not None and not include_superseded:
        rows = admitted(memory.index, selection).nonzero()[0].tolist()
        stood = (memory.index.entries[row] for row in rows)
        found = sorted(filter(selection.admits, stood), key=ORDER)
        return list(map(memory.record, found[-last:] if last else found))
    return list(map(memory.record, select(memory, selection, last, include_superseded)))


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
    """A record comes after its own earlier wordings, and those after what it replaced."""
    newest_first: dict[str, None] = {}
    stack = [existing(memory, id)]
    while stack:
        entry = stack.pop()
        newest_first[entry.id] = None
        earlier = (each for each in memory.predecessors(entry.id) if each.id not in newest_first)
        stack += sorted(earlier, key=lambda each: (each.origin == "edit", each.order))
    visible = filter(None, (_visible(memory, each) for each in [*newest_first][:0:-1]))
    return list(map(memory.record, visible))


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
    is_visible = entry and entry.is_record and not entry.expired(memory.policy, memory.now)
    return entry if is_visible else None
