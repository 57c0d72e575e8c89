"""Moving memory into a store from files, and out of it."""

import os
from collections.abc import Iterable, Sequence

from memory_plugins._api.store import MemoryStore
from memory_plugins._transfer.exporting import export_file
from memory_plugins._transfer.importing import import_files
from memory_plugins._transfer.report import ExportFormat, ImportFormat, ImportReport

_Path = str | os.PathLike[str]


def import_history(
    store: MemoryStore,
    path: _Path | Iterable[_Path],
    *,
    user_id: str | None = None,
    shared: str | None = None,
    format: ImportFormat | None = None,
    tags: Sequence[str] | None = None,
    learn: bool = False,
    dry_run: bool = False,
    progress: bool = False,
) -> ImportReport:
    """Import chats from other products, or a file that `export_history` wrote.

    Importing again, or after an interruption, stores nothing twice and revives nothing that was
    forgotten. A part that cannot be read is reported, and the rest is imported.

    Args:
        store: The agent to import into.
        path: A JSON or JSONL file, a zip archive or a folder, or a list of them.
        user_id: Whose history it is. Without one, the users that the file names. From a file
            that names several, only this one is imported.
        shared: The shared memory to import into, in place of a user's.
        format: By default, recognised by the file's keys.
        tags: Put on every new record.
        learn: Also summarise the turns and extract facts, and wait for that. Otherwise no LLM
            sees them, now or later, until they are imported again with `learn=True`.
        dry_run: Only count.
        progress: Show a progress bar, if standard error is a terminal.

    Raises:
        InvalidInputError: Nothing could be read, or it is not known whose history this is.
        NotFoundError: A path does not exist.
    """
    return import_files(
        store._engine,
        path,
        user_id=user_id,
        shared=shared,
        format=format,
        tags=tags,
        learn=learn,
        dry_run=dry_run,
        progress=progress,
    )


def export_history(
    store: MemoryStore,
    path: str | os.PathLike[str],
    *,
    user_id: str | None = None,
    shared: str | None = None,
    format: ExportFormat = "memory-plugins",
) -> int:
    """Write memory to a file, which is replaced only once the new one is complete.

    Args:
        store: The agent to export.
        path: The file to write. Only its owner can read it.
        user_id: Only this user. By default, everyone, with the shared memories and all
            LangGraph items.
        shared: Only this shared memory.
        format: `"memory-plugins"` is JSON lines that `import_history` restores in full. `"kura"`
            is Kura's conversation dump, and `"kura-summaries"` its `summaries.jsonl`, which holds
            the results of `analyze`.

    Returns:
        How many records, conversations or summaries were written.

    Raises:
        NotFoundError: The store has nothing of `user_id` or `shared`.
        StorageError: The file could not be written.
    """
    return export_file(store._core, path, user_id=user_id, shared=shared, format=format)
