"""From a location to a Chroma client."""

import os
import re
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import chromadb
import httpx
from chromadb.api import ClientAPI
from chromadb.api.shared_system_client import SharedSystemClient
from chromadb.config import Settings

from memory_plugins._storage import index_files
from memory_plugins._storage.failures import using_chroma
from memory_plugins._storage.folder import DATABASE, FolderLock, check_not_forked
from memory_plugins._vocabulary.errors import InvalidInputError, NotFoundError

Location = str | os.PathLike[str] | ClientAPI

CLOUD_BATCH = 300
_OWN_PAGE = 2500
_SERVER = re.compile(r"https?://([^/]*@)?(?P<host>[^/?#@]+)(/[^?#]*)?")
TIMEOUT = httpx.Timeout(30, connect=5)


def embedded_client(folder: Path, **database: str) -> ClientAPI:
    return chromadb.PersistentClient(folder, Settings(anonymized_telemetry=False), **database)


def has_client(folder: Path) -> bool:
    """Whether any Chroma client in this process has the folder open, however it is spelt."""
    return any(Path(key).resolve() == folder for key in [*SharedSystemClient._identifier_to_system])


def folder_of(location: Location) -> Path | None:
    """Return the one spelling of the folder that a location stands for, if it is one."""
    if isinstance(location, str | os.PathLike):
        if not os.fspath(location).strip():
            raise InvalidInputError("The location is empty. Pass a folder, a URL or a client.")
        if re.fullmatch(r"[^/]+://.*|[\w.-]{2,}:\d{2,5}/?", os.fspath(location)):
            return None
        check_not_forked()
        return Path(location).expanduser().resolve()
    if not hasattr(location, "get_or_create_collection") or hasattr(location, "__aenter__"):
        raise InvalidInputError(
            "The location must be a folder, the URL of a Chroma server or a synchronous chromadb "
            f"client, not {type(location).__name__}."
        )
    settings = location.get_settings()
    if not settings.is_persistent or settings.chroma_server_host:
        return None
    return folder_of(settings.persist_directory)


class Connection:
    """A client, and what was opened or locked to get it.

    Attributes:
        folder: Set when this process alone can write, so that nothing changes behind its back.
        place: How messages name the location. It holds no password.
        page: The most rows to read at once.
    """

    def __init__(self, location: Location, *, create: bool) -> None:
        self.folder = folder_of(location)
        self.place = str(self.folder or "the Chroma client")
        self.page = _OWN_PAGE
        self._lock: FolderLock | None = None
        with ExitStack() as self._opened:
            if self.folder:
                self._own(self.folder, create)
            if not isinstance(location, str | os.PathLike):
                self.client, self.page = location, CLOUD_BATCH
            else:
                self.client = self._connect(os.fspath(location))
                self._opened.callback(self.client.close)  # type: ignore[attr-defined]
            _set_timeout(self.client)
            self._opened = self._opened.pop_all()

    @property
    def stale(self) -> bool:
        return self._lock is not None and self._lock.stale

    def close(self) -> None:
        self._opened.close()

    def _own(self, folder: Path, create: bool) -> None:
        with using_chroma(self.place):
            if folder.exists() and not folder.is_dir():
                raise InvalidInputError(f"{folder} is a file. Pass a folder for the store.")
            if not create and not (folder / DATABASE).exists():
                raise NotFoundError(f"There is no memory store in {folder}. Check the path.")
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = FolderLock.acquire(folder)
        self._opened.callback(self._lock.release)
        self._opened.callback(_tidy, folder)

    def _connect(self, location: str) -> ClientAPI:
        if self.folder:
            with using_chroma(self.place):
                return embedded_client(self.folder)
        url = _SERVER.fullmatch(location)
        if url is None:
            raise InvalidInputError(
                "A server's URL looks like http://localhost:8000. For tenants, tokens or Chroma "
                "Cloud, pass a chromadb client."
            )
        self.place = f"the Chroma server at {url['host']}"
        base = location.rstrip("/")
        with using_chroma(self.place):
            # The client's constructor makes requests before its timeout can be set.
            if httpx.get(f"{base}/api/v2/heartbeat", timeout=TIMEOUT).status_code == 404:
                raise NotFoundError(f"Something else answers for {self.place}. Check the URL.")
            return chromadb.HttpClient(base, settings=Settings(anonymized_telemetry=False))


def _tidy(folder: Path) -> None:
    if not has_client(folder):
        with suppress(OSError):
            index_files.clear_unused_space(folder)


def _set_timeout(client: Any) -> None:
    """Chroma's HTTP client waits for ever, and has no public setting for it."""
    session = getattr(getattr(client, "_server", None), "_session", None)
    if isinstance(session, httpx.Client) and session.timeout.read is None:
        session.timeout = TIMEOUT
