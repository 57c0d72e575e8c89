"""Embedded Chroma's clients, which share one running system for each path in a process."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import chromadb
from chromadb.api.shared_system_client import SharedSystemClient
from chromadb.config import DEFAULT_DATABASE, DEFAULT_TENANT, Settings

from memory_plugins._storage.folder_database import FolderDatabase

Scope = tuple[str, str]
"""A tenant, and one of its databases."""

DEFAULT_SCOPE: Scope = DEFAULT_TENANT, DEFAULT_DATABASE


def open_client(
    path: Path | str, scope: Scope = DEFAULT_SCOPE, settings: Settings | None = None
) -> Any:
    try:
        return chromadb.PersistentClient(
            path, settings or Settings(anonymized_telemetry=False), *scope
        )
    except BaseException:
        # Chroma keeps a system that failed to start, as on a full disk, and hands it out again.
        if str(path) not in SharedSystemClient._identifier_to_refcount:
            SharedSystemClient._identifier_to_system.pop(str(path), None)
        raise


def has_client(folder: Path) -> bool:
    """Whether any Chroma client in this process has the folder open, however it is spelt."""
    return any(Path(key).resolve() == folder for key in [*SharedSystemClient._identifier_to_system])


class _Forwarder:
    def __init__(self, folder: Path, call: Callable[..., Any]) -> None:
        self.place = str(folder)
        self._call = call

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return partial(self._call, operation)


def forwarding_database(folder: Path, call: Callable[..., Any], scope: Scope) -> FolderDatabase:
    """Return a stand-in for a database, which makes each request of the holder through `call`."""
    return cast(FolderDatabase, _Forwarder(folder, partial(call, scope)))
