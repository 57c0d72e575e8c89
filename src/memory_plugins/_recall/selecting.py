"""A selection's filters, applied to every row of an index at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_plugins._recall.index import NEVER, Index, code_of, labels
from memory_plugins._vocabulary.entry import to_micros
from memory_plugins._vocabulary.filters import Selection
from memory_plugins._vocabulary.policy import retained
from memory_plugins._vocabulary.records import KINDS, MEMORY_TYPES

Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


def admitted(index: Index, selection: Selection) -> Mask:
    """Return the rows that pass. Texts are compared by hash, so `Selection.admits` has the say."""
    mask: Mask = index["expires_at"] > selection.now
    if selection.kinds != KINDS:
        mask &= _among(index["kind"], KINDS, selection.kinds)
    if selection.memory_types != MEMORY_TYPES:
        mask &= _among(index["memory_type"], MEMORY_TYPES, selection.memory_types)
    if selection.session_id is not None:
        mask &= index["session"] == code_of(selection.session_id)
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


def importance(index: Index, rows: Rows | slice, selection: Selection) -> NDArray[np.float64]:
    """Return the rows' importance after decay."""
    values: NDArray[np.float64] = index["importance"][rows]
    types, loose = index["memory_type"][rows], ~index["pinned"][rows]
    since, strength = index["fades_from"][rows], index["strength"][rows]
    for code, memory_type in enumerate(MEMORY_TYPES):
        decay = selection.policy.decay[memory_type]
        if decay.curve != "flat" and np.count_nonzero(fading := loose & (types == code)):
            left = retained(decay, since, strength, selection.now)
            values = np.where(fading, values * left, values)
    return values


def latest_turns(index: Index, since: int, count: int) -> list[int]:
    """Return the rows of the last turns, newest first."""
    rows = ((index["at"] >= since) & (index["kind"] == KINDS.index("turn"))).nonzero()[0]
    rising: list[int] = rows[np.lexsort((index["seq"][rows], index["at"][rows]))].tolist()
    return rising[: -count - 1 : -1]


def at_least(mask: Mask) -> Rows | slice:
    """Return the rows of a mask, or all rows where that is quicker than picking them out."""
    return mask.nonzero()[0] if np.count_nonzero(mask) < len(mask) / 4 else slice(None)


def _among(codes: NDArray[Any], names: tuple[str, ...], wanted: tuple[str, ...]) -> Mask:
    return np.array([name in wanted for name in names]).take(codes)
