"""How other processes reach a folder's holder: a private socket, or a named pipe on Windows."""

import json
import os
import secrets
import sys
import tempfile
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import Any

import numpy as np

from memory_plugins._storage import failures, packing
from memory_plugins._storage.clients import DEFAULT_SCOPE
from memory_plugins._storage.holder import Holder, HolderGoneError
from memory_plugins._types.errors import StorageError, StoreLockedError

PROTOCOL = 2
"""Raise it whenever the requests, or the rules that processes keep among themselves, change."""

_ADDRESS_FILE = "memory-plugins.holder"
_PREFIX = "memory-plugins-"
_LONGEST_TEMPORARY_PATH = 60  # A socket's whole path has about 100 bytes.
_POLL_SECONDS = 0.25
_SILENCE_SECONDS = 15
_VECTORS = "embeddings"
_ERRORS = {
    error.__name__: error
    for error in (StoreLockedError, failures.CollectionGoneError, failures.DamagedIndexError)
}


class Server:
    """Passes other processes' requests to the holder, on one thread for each connection."""

    def __init__(self, folder: Path, holder: Holder) -> None:
        self._file, self._holder = folder / _ADDRESS_FILE, holder
        self._key = secrets.token_hex().encode()
        self._connections: set[Connection] = set()
        self._closed = False
        with suppress(OSError, ValueError, LookupError):  # What a killed holder left behind.
            _remove_socket(json.loads(self._file.read_bytes())["address"])
        self._address = _new_address()
        self._listener = Listener(self._address, backlog=128)
        try:
            details = {"address": self._address, "key": self._key.decode(), "pid": os.getpid()}
            draft = self._file.with_suffix(".new")
            draft.unlink(missing_ok=True)
            draft.touch(0o600)
            draft.write_text(json.dumps(details | {"protocol": PROTOCOL}))
            draft.replace(self._file)
        except OSError:
            self.close_descriptors()
            _remove_socket(self._address)
            raise
        self._accepting = threading.Thread(target=self._accept, name="memory-holder", daemon=True)
        self._accepting.start()

    def close(self, *, folder_is_ours: bool) -> None:
        self._closed = True
        with suppress(OSError):
            Client(self._address).close()  # It wakes the thread that accepts.
            self._accepting.join(1)
        with suppress(OSError):
            self._listener.close()
            if folder_is_ours:
                self._file.unlink()
        _remove_socket(self._address)

    def close_descriptors(self) -> None:
        """Close the sockets, as a forked child must, or they would outlive the holder."""
        sockets: list[Listener | Connection] = [self._listener, *self._connections]
        for connection in sockets:
            with suppress(OSError):
                connection.close()

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection: Any = self._listener.accept()
            except OSError:  # Such as too many open files.
                time.sleep(_POLL_SECONDS)
                continue
            self._connections.add(connection)
            threading.Thread(
                target=self._serve, args=[connection], name="memory-holder", daemon=True
            ).start()

    def _serve(self, connection: Connection) -> None:
        with connection, suppress(OSError, EOFError):
            if secrets.compare_digest(connection.recv_bytes(len(self._key)), self._key):
                connection.send_bytes(b"")
                while not self._closed:
                    if connection.poll(_POLL_SECONDS):
                        _send(connection, self._answer(_receive(connection)))
        self._connections.discard(connection)

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        operation, values = request.pop("operation"), request.pop("values")
        try:
            result = self._holder.call(DEFAULT_SCOPE, operation, *values, **request)
        except HolderGoneError:
            raise
        except Exception as error:
            return {"error": type(error).__name__, "message": str(error)}
        has_vectors = isinstance(result, dict) and _VECTORS in result
        return {"result": result} | ({_VECTORS: result.pop(_VECTORS)} if has_vectors else {})


class Guest:
    """This process's connections to a holder in another. Each carries one request at a time.

    Raises:
        ConnectionError: There is no holder to answer, or it has gone.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._holder = _read_address(folder)
        self._all: list[Connection] = []
        self._idle = [self._connect()]

    def call(self, operation: str, *values: Any, **arguments: Any) -> Any:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            _send(connection, {"operation": operation, "values": values, **arguments})
            while not connection.poll(_SILENCE_SECONDS):
                self._discard(self._connect())  # A holder that is only busy still answers this.
            reply = _receive(connection)
        except BaseException as error:
            self._discard(connection)
            if isinstance(error, OSError | EOFError):
                raise HolderGoneError from error
            raise
        self._idle.append(connection)
        if "error" in reply:
            raise _ERRORS.get(reply["error"], StorageError)(reply["message"])
        result = reply.pop("result")
        return result | reply if reply else result

    def close_descriptors(self) -> None:
        for connection in self._all:
            connection.close()

    def _discard(self, connection: Connection) -> None:
        self._all.remove(connection)
        connection.close()

    def _connect(self) -> Connection:
        try:
            connection: Any = Client(self._holder["address"])
            self._all.append(connection)
            connection.send_bytes(self._holder["key"].encode())
            if connection.poll(_SILENCE_SECONDS):
                connection.recv_bytes()
                return connection  # type: ignore[no-any-return]
        except (OSError, EOFError) as error:
            raise HolderGoneError from error
        self._discard(connection)
        raise StorageError(
            f"Process {self._holder['pid']} holds {self._folder} and does not answer. "
            "If it is suspended, resume it or end it. It is safe to repeat the call."
        )


def _read_address(folder: Path) -> dict[str, Any]:
    file = folder / _ADDRESS_FILE
    try:
        if hasattr(os, "geteuid") and file.stat().st_uid != os.geteuid():
            raise PermissionError
        details: dict[str, Any] = json.loads(file.read_bytes())
    except PermissionError:
        raise UnreachableError(
            f"A process of another OS user has {folder} open. Run as that user, or close it there."
        ) from None
    except (OSError, ValueError) as error:
        raise HolderGoneError from error
    if details.get("protocol") != PROTOCOL:
        raise UnreachableError(
            f"A process with another release of memory-plugins has {folder} open. "
            "Close it there, or use the same release in both."
        )
    return details


class UnreachableError(HolderGoneError):
    """The last holder that announced itself cannot be shared with. The message says why."""


def _new_address() -> str:
    """The socket is outside the folder, whose path may be too long and which must be copyable."""
    if sys.platform == "win32":
        return rf"\\.\pipe\{_PREFIX}{secrets.token_hex(16)}"
    home = None if len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_PATH else "/tmp"
    return f"{tempfile.mkdtemp(prefix=_PREFIX, dir=home)}/socket"


def _remove_socket(address: str) -> None:
    """A copy of an open folder names the original's socket, so a live one is left alone."""
    home = Path(address).parent
    try:
        Client(address).close()
    except (ConnectionRefusedError, FileNotFoundError):
        with suppress(OSError):
            if home.name.startswith(_PREFIX):
                (home / "socket").unlink(missing_ok=True)
                home.rmdir()
    except OSError:
        pass


def _send(connection: Connection, message: dict[str, Any]) -> None:
    vectors = message.pop(_VECTORS, None)
    arrays = {} if vectors is None else {_VECTORS: np.asarray(vectors, np.float32)}
    connection.send_bytes(b"".join(packing.pack(message, arrays)))


def _receive(connection: Connection) -> dict[str, Any]:
    message, arrays = packing.unpack(connection.recv_bytes())
    return {**message, **arrays}
