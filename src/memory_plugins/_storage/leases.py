"""Turns at a piece of work, so that processes sharing a server rarely pay for it twice."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from memory_plugins._storage.table import Row, Table
from memory_plugins._vocabulary.entry import digest

_SECONDS = 60


@contextmanager
def lease(table: Table, holder: str, *work: str) -> Iterator[bool]:
    """Yield whether the work is ours. Nothing but cost depends on the answer being right.

    A holder that could not give its lease back, because the server was down, gets it again.
    """
    id = f"lease-{digest(*work)}"
    current = table.fetch_one(id)
    if current and current.metadata["until"] < time.time():
        table.delete([id])
        current = None
    if current is None:
        until = int(time.time()) + _SECONDS
        table.add_if_absent(Row(id, None, {"kind": "lease", "holder": holder, "until": until}))
        current = table.fetch_one(id)
    ours = current is not None and current.metadata["holder"] == holder
    try:
        yield ours
    finally:
        if ours:
            table.delete([id])
