"""Writing a user's memory, or a whole agent's, to a file."""

import os
from collections.abc import Iterator, Sequence
from typing import get_args

from memory_plugins._memory import listing, operators
from memory_plugins._memory.core import Core
from memory_plugins._transfer import files
from memory_plugins._transfer.formats import kura, native
from memory_plugins._transfer.report import ExportFormat
from memory_plugins._types.errors import InvalidInputError, NotFoundError
from memory_plugins._types.limits import check_choice
from memory_plugins._types.owners import chosen_owner, name_of

_Piece = tuple[str, bool]  # Text for the file, and whether it counts as something exported.


def export_file(
    core: Core,
    path: str | os.PathLike[str],
    *,
    user_id: str | None,
    shared: str | None,
    format: ExportFormat,
) -> int:
    """Do the work of `export_history`, which describes the arguments."""
    write = _WRITERS[check_choice(format, "format", get_args(ExportFormat))]
    users = core.owners() if write is _ours else core.user_ids()
    if (only := chosen_owner(user_id, shared)) is not None:
        if shared is not None and write is not _ours:
            raise InvalidInputError("A shared memory is exported only as 'memory-plugins'.")
        if only not in users:
            what = "user" if shared is None else "shared memory"
            raise NotFoundError(f"There is no {what} {name_of(only)!r} to export. Check the id.")
        users = [only]
    exported = 0

    def counted() -> Iterator[str]:
        nonlocal exported
        for text, counts in write(core, users):
            exported += counts
            yield text

    files.write_whole(files.as_path(path), counted())
    return exported


def _ours(core: Core, users: Sequence[str]) -> Iterator[_Piece]:
    policy, keys = core.read_policy(), core.settings.id_keys.split()
    yield native.dump(native.Header(agent_id=core.agent_id, policy=policy, id_keys=keys)), False
    for user_id in users:
        with core.users.read(user_id) as memory:
            entries, tombstones = list(memory.entries.values()), list(memory.tombstones.values())
        for stone in sorted(tombstones, key=lambda stone: stone.id):
            yield native.dump(native.Deleted.of(user_id, stone)), False
        for entry in sorted(entries, key=lambda entry: entry.order):
            yield native.dump(native.Line.of(user_id, entry)), entry.is_record
    yield native.dump(native.End()), False


def _kura(core: Core, users: Sequence[str]) -> Iterator[_Piece]:
    yield "[", False
    separator = "\n"
    for user_id in users:
        with core.users.read(user_id) as memory:
            turns = listing.records(memory, None, False, {"kinds": ["turn"]})
        for conversation in kura.conversations(turns, core.read_policy().user_roles):
            yield separator + conversation, True
            separator = ",\n"
    yield "\n]\n", False


def _kura_summaries(core: Core, users: Sequence[str]) -> Iterator[_Piece]:
    for user_id in users:
        wanted = operators.AnalysisFilter(user_id, None, None, None)
        for analysis in operators.analyses(core, None, wanted, None):
            yield kura.summary(analysis) + "\n", True


_WRITERS = {"memory-plugins": _ours, "kura": _kura, "kura-summaries": _kura_summaries}
