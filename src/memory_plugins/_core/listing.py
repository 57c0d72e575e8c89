"""Reading records without ranking them."""

from collections.abc import Iterable
from itertools import islice

from memory_plugins._core import lineage
from memory_plugins._core.runtime import Runtime
from memory_plugins._core.timeline import ORDER
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._vocabulary.entry import Entry, to_micros
from memory_plugins._vocabulary.errors import NotFoundError
from memory_plugins._vocabulary.filters import Filters, Selection, check_filters
from memory_plugins._vocabulary.limits import check_count, check_text
from memory_plugins._vocabulary.records import Record


def records(
    runtime: Runtime, user_id: str, last: int | None, include_superseded: bool, filters: Filters
) -> list[Record]:
    checked = check_filters(filters)
    last = None if last is None else check_count(last, "last")
    with runtime.user(user_id) as held:
        selection = Selection(policy=held.policy, now=runtime.now(), **checked)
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


def get(runtime: Runtime, user_id: str, id: str) -> Record | None:
    with runtime.user(user_id) as held:
        entry = _visible(held, id, runtime.now())
        return held.record(entry) if entry else None


def versions(runtime: Runtime, user_id: str, id: str) -> list[Record]:
    with runtime.user(user_id) as held:
        now = runtime.now()
        ids = lineage.earlier_versions(held, [existing(held, id, now).id])
        earlier = filter(None, (_visible(held, id, now) for id in ids))
        return list(map(held.record, sorted(earlier, key=ORDER)))


def current_session(runtime: Runtime, user_id: str) -> str | None:
    with runtime.user(user_id) as held:
        return held.timeline.open_session(runtime.now(), to_micros(held.policy.idle_after))


def existing(held: WorkingSet, id: str, now: int) -> Entry:
    if entry := _visible(held, id, now):
        return entry
    raise NotFoundError(f"This user has no record {id!r}. records() lists those that there are.")


def _visible(held: WorkingSet, id: str, now: int) -> Entry | None:
    entry = held.entries.get(check_text(id, "id"))
    return entry if entry and entry.is_record and not entry.expired(held.policy, now) else None
