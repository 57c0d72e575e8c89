"""From a location to a database."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import chromadb
import httpx
from chromadb.api import ClientAPI
from chromadb.config import Settings

from memory_plugins._storage import snapshots
from memory_plugins._storage.catalog import Catalog
from memory_plugins._storage.chroma_files import DATABASE
from memory_plugins._storage.clients import DEFAULT_SCOPE, forwarding_database
from memory_plugins._storage.database import Database
from memory_plugins._storage.failures import using_chroma
from memory_plugins._storage.locks import REBUILDING
from memory_plugins._storage.sharing import SharedFolder
from memory_plugins._types.errors import InvalidInputError, NotFoundError

Location = str | os.PathLike[str] | ClientAPI

TIMEOUT = httpx.Timeout(30, connect=5)
CLOUD_BATCH = 300
_OWN_PAGE = 2500
_FOLDER_BATCH = 5000  # Chroma takes up to 5,461 rows, and flushes its index at most once for them.
_SERVER = re.compile(r"https?://([^/]*@)?(?P<host>[^/?#@]+)(/[^?#]*)?")


class Connection(NamedTuple):
    """Our collections in a location, and what was opened to reach them."""

    catalog: Catalog
    close: Callable[[], None]
    folder: SharedFolder | None = None


def connect(location: Location, *, create: bool) -> Connection:
    client = None if isinstance(location, str | os.PathLike) else location
    if path := folder_of(location):
        _prepare(path, create)
        folder = SharedFolder.open(path, client)
        scope = (client.tenant, client.database) if client else DEFAULT_SCOPE
        database = forwarding_database(path, folder.call, scope)
        catalog = Catalog(database, _OWN_PAGE, _FOLDER_BATCH, in_folder=True)
        return Connection(catalog, folder.release, folder)
    if client:
        lent = Database(_with_timeout(client), "the Chroma client")
        return Connection(Catalog(lent, CLOUD_BATCH, CLOUD_BATCH), close=lambda: None)
    return _connect_to_server(str(location))


def compact(folder: str | os.PathLike[str]) -> None:
    """Rewrite a folder now, so that no file in it holds forgotten text or vectors.

    A store does this by itself at its next `maintain`. Every agent and every other Chroma
    collection is kept, and stores that have the folder open stay in use. It needs free space for
    a second copy. If it is interrupted, the store is whole.

    Raises:
        StoreLockedError: A Chroma client of your own, or an older release, has the folder open.
    """
    path = folder_of(folder) if isinstance(folder, str | os.PathLike) else None
    if path is None:
        raise InvalidInputError(
            "compact takes a folder. For a server, stop it and pass its folder."
        )
    _prepare(path, create=False)
    shared = SharedFolder.open(path)
    try:
        with shared.locks.acquire(REBUILDING):
            shared.call(DEFAULT_SCOPE, "compact")
            with using_chroma(str(path)):
                snapshots.remove_all(path)
    finally:
        shared.release()


def folder_of(location: Location) -> Path | None:
    """Return the one spelling of the folder that a location stands for, if it is one."""
    if isinstance(location, str | os.PathLike):
        if not os.fspath(location).strip():
            raise InvalidInputError("The location is empty. Pass a folder, a URL or a client.")
        if re.fullmatch(r"[^/]+://.*|[\w.-]{2,}:\d{2,5}/?", os.fspath(location)):
            return None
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


def _prepare(folder: Path, create: bool) -> None:
    with using_chroma(str(folder)):
        if folder.exists() and not folder.is_dir():
            raise InvalidInputError(f"{folder} is a file. Pass a folder for the store.")
        if not create and not (folder / DATABASE).exists():
            raise NotFoundError(f"There is no memory store in {folder}. Check the path.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def _connect_to_server(location: str) -> Connection:
    url = _SERVER.fullmatch(location)
    if url is None:
        raise InvalidInputError(
            "A server's URL looks like http://localhost:8000. For tenants, tokens or Chroma "
            "Cloud, pass a chromadb client."
        )
    place, base = f"the Chroma server at {url['host']}", location.rstrip("/")
    with using_chroma(place):
        # The client's constructor makes requests before its timeout can be set.
        if httpx.get(f"{base}/api/v2/heartbeat", timeout=TIMEOUT).status_code == 404:
            raise NotFoundError(f"Something else answers for {place}. Check the URL.")
        client: Any = chromadb.HttpClient(base, settings=Settings(anonymized_telemetry=False))
    database = Database(_with_timeout(client), place)
    return Connection(Catalog(database, _OWN_PAGE, CLOUD_BATCH), client.close)


def _with_timeout(client: ClientAPI) -> ClientAPI:
    """Chroma's HTTP client waits for ever, and has no public setting for it."""
    session = getattr(getattr(client, "_server", None), "_session", None)
    if isinstance(session, httpx.Client) and session.timeout.read is None:
        session.timeout = TIMEOUT
    return client
