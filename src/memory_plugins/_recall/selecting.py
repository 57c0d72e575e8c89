"""A selection's filters, applied to every row of an index at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.features import NEVER, code_of, labels
from memory_plugins._recall.index import Index
from memory_plugins._recall.statements import PLAY, STOP
from memory_plugins._text.roles import MACHINES
from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.filters import Selection
from memory_plugins._types.policy import retained
from memory_plugins._types.records import KINDS, MEMORY_TYPES

_SURE = 0.5  # A role-play keeps what follows out of the profile, so a faint sign is not enough.

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


def admitted(index: Index, selection: Selection) -> Mask:
    """Return the rows that pass. Texts are compared by hash, so `Selection.admits` has the say."""
    mask: Mask = index["expires_at"] > selection.now
    mask &= index["successor"] == 0 if selection.as_of is None else stood(index, selection.as_of)
    if selection.policy.retention:
        mask &= index["at"] > selection.now - to_micros(selection.policy.retention)
    if selection.kinds != KINDS:
        mask &= _among(index["kind"], KINDS, selection.kinds)
    if selection.memory_types != MEMORY_TYPES:
        mask &= _among(index["memory_type"], MEMORY_TYPES, selection.memory_types)
    if selection.session_id is not None:
        mask &= index["session"] == code_of(selection.session_id)
    if selection.name is not None:
        mask &= _spoken_by(index, selection.name, mask)
    if selection.since is not None:
        mask &= index["at"] >= selection.since
    if selection.until is not None:
        mask &= index["at"] <= selection.until
    if wanted := labels(selection.tags, selection.metadata):
        mask &= np.bincount(index.labels.find(wanted).rows, minlength=len(mask)) == len(wanted)
    for memory_type, lifetime in selection.policy.lifetime.items():
        mask &= (
            (index["memory_type"] != MEMORY_TYPES.index(memory_type))
            | (index["at"] > selection.now - to_micros(lifetime))
            | (index["expires_at"] != NEVER)
            | index["pinned"]
        )
    if selection.min_importance:
        mask &= index["importance"] >= selection.min_importance
        rows = at_least(mask)
        mask[rows] &= importance(index, rows, selection) >= selection.min_importance
    return mask


def _spoken_by(index: Index, name: str, among: Mask) -> Mask:
    """The index knows tools and unnamed speakers only by role, so their entries are looked at."""
    mask: Mask = index["speaker"] == code_of(name)
    by_role = np.isin(index["speaker"], [*map(code_of, (name.casefold(), *MACHINES))])
    for row in (among & by_role).nonzero()[0].tolist():
        mask[row] = name == (index.entries[row].name or index.entries[row].role)
    return mask


def confirms(selection: Selection, entry: Entry) -> bool:
    """Whether an admitted row truly passes the filters that were compared by hash."""
    by_hash = selection.tags or selection.metadata or selection.session_id or selection.name
    return not by_hash or selection.admits(entry)


def overruled(index: Index, rows: Rows, selection: Selection) -> list[tuple[int, int, int | None]]:
    """Return the turns among some rows that gave a fact which was since replaced, edited or ended.

    Each comes with that fact and its live version, if it has one, all as rows.
    """
    if not index.grounds:
        return []
    places, facts = index.grounds.pairs(index["id"][rows] >> 32)
    changed = index["amended"][facts] | (index["valid_until"][facts] <= selection.moment)
    changed |= index["successor"][facts] != 0
    found = []
    for turn, old in zip(rows[places[changed]].tolist(), facts[changed].tolist(), strict=True):
        id, live = index.entries[turn].id, _live_version(index, old, selection.as_of)
        # A fact that was merged into its duplicate has not been corrected.
        stands = (
            live is not None
            and not index["amended"][live]
            and index["valid_until"][live] > selection.moment
            and id in index.entries[live].grounds
        )
        if id in index.entries[old].grounds and not stands:
            found.append((turn, old, live))
    return found


def _live_version(index: Index, row: int, as_of: int | None) -> int | None:
    seen = set()
    while (code := index["successor"].item(row)) and row not in seen:
        seen.add(row)
        if (successor := index.row_of(code)) is None:
            return None
        if as_of is not None and index["at"][successor] > as_of:
            return row
        row = successor
    return None if code else row


def stood(index: Index, moment: int) -> Mask:
    """Return the rows that had been said, and not yet replaced or reworded, at a moment."""
    mask: Mask = index["at"] <= moment
    replaced = [
        (row, index.entries[row]) for row in (mask & (index["successor"] != 0)).nonzero()[0]
    ]
    wanted = index.rows_of(entry.superseded_by or "" for _, entry in replaced)
    rows = {index.entries[row].id: row for row in wanted}
    reworded = set()
    for row, entry in sorted(replaced, key=lambda pair: pair[1].seq):
        mask[row] = False
        if (next_row := rows.get(entry.superseded_by or "")) is None:
            continue
        successor = index.entries[next_row]
        if entry.origin != "edit":
            # A successor that is older than what it replaced was restored by hand.
            since = successor.at if successor.at >= entry.at else successor.edited_at or entry.at
            mask[row] = since > moment
        elif entry.seq > moment and next_row not in reworded:
            # A copy is made at each edit, so the first after the moment has the words of then.
            reworded.add(next_row)
            mask[row] = True
    mask[list(reworded)] = False
    return mask


def of_user(index: Index, selection: Selection) -> Mask:
    """Return the turns in the user's own roles."""
    mask = np.zeros(len(index.entries), bool)
    for role in selection.policy.user_roles:
        mask |= index["role"] == code_of(role)
    return mask


def played(index: Index, selection: Selection) -> Mask:
    """Return the turns of role-plays: from the one that starts it to its end, or the next pause."""
    statements, mask = index.statements, np.zeros(len(index.entries), bool)
    starts = statements["row"][(statements["kind"] == PLAY) & (statements["confidence"] > _SURE)]
    if not len(starts):
        return mask
    order, idle = index.order, to_micros(selection.policy.idle_after)
    ends = np.isin(order, statements["row"][statements["kind"] == STOP])
    ends[1:] |= (np.diff(index["thread"][order]) != 0) | (np.diff(index["at"][order]) >= idle)
    places = np.arange(len(order))
    started = np.maximum.accumulate(np.where(np.isin(order, starts), places, -1))
    mask[order] = started >= np.maximum.accumulate(places * ends)
    return mask


def latest_offset(index: Index, selection: Selection) -> int:
    """Return the offset from UTC, in seconds, that came with the user's latest turn."""
    if not len(rows := of_user(index, selection).nonzero()[0]):
        return 0
    rows = rows[index["at"][rows] == index["at"][rows].max()]
    return index.entries[rows[index["seq"][rows].argmax()]].utc_offset or 0


def importance(index: Index, rows: Rows | slice, selection: Selection) -> NDArray[np.float64]:
    """Return the rows' importance after decay."""
    values: NDArray[np.float64] = index["importance"][rows]
    types, loose = index["memory_type"][rows], ~index["pinned"][rows]
    since, strength = index["fades_from"][rows], index["strength"][rows]
    for code, memory_type in enumerate(MEMORY_TYPES):
        decay = selection.policy.decay[memory_type]
        if decay.curve != "flat" and np.count_nonzero(fading := loose & (types == code)):
            left = retained(decay, since, strength, selection.moment)
            values = np.where(fading, values * left, values)
    return values


def latest_turns(index: Index, since: int | None, until: int | None, count: int) -> list[int]:
    """Return the rows of the last turns that are no tool's, newest first."""
    is_live_turn = (index["kind"] == KINDS.index("turn")) & (index["successor"] == 0)
    is_live_turn &= index["role"] != code_of("tool")
    is_live_turn &= index["at"] >= (-NEVER if since is None else since)
    rows = (is_live_turn & (index["at"] <= (NEVER if until is None else until))).nonzero()[0]
    if len(rows) > count:
        rows = rows[index["at"][rows] >= np.partition(index["at"][rows], -count)[-count]]
    rising: list[int] = rows[np.lexsort((index["seq"][rows], index["at"][rows]))].tolist()
    return rising[: -count - 1 : -1]


def at_least(mask: Mask) -> Rows | slice:
    """Return the rows of a mask, or all rows where that is quicker than picking them out."""
    return mask.nonzero()[0] if np.count_nonzero(mask) < len(mask) / 4 else slice(None)


def _among(codes: NDArray[Any], names: tuple[str, ...], wanted: tuple[str, ...]) -> Mask:
    return np.array([name in wanted for name in names]).take(codes)
