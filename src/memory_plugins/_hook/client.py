"""What an assistant runs for each event. It passes the event to the server, and starts that."""

import json
import os
import socket
import stat
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from memory_plugins._hook import assistants
from memory_plugins._hook.assistants import Event

_SECONDS_FOR_MEMORY, _SECONDS_TO_STORE = 10, 2
_MOST_BYTES = 32 * 2**20
_LONGEST_FOLDER = 55  # A socket's whole path has about 100 bytes.


def with_full_store(flags: Sequence[str]) -> list[str]:
    """Name the store by its full path, since each project's folder would make it another."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--store", default=os.environ.get("MEMORY_PLUGINS_STORE") or "~/memory")
    known, others = parser.parse_known_args(flags)
    store = known.store if "://" in known.store else Path(known.store).expanduser().resolve()
    return ["--store", str(store), *others]


def run(flags: Sequence[str]) -> None:
    """Answer the event on standard input. It never fails, as a status of 2 erases the prompt."""
    try:
        if sys.stdin.isatty():
            raise ValueError("An assistant runs this command. See: memory-plugins hook --help")
        if len(given := sys.stdin.buffer.read(_MOST_BYTES + 1)) > _MOST_BYTES:
            raise ValueError(f"The event is larger than {_MOST_BYTES // 2**20} MB.")
        event = assistants.read(json.loads(given))
        answer = _ask(with_full_store(flags), event) if event else {}
    except json.JSONDecodeError:
        answer = assistants.warning("The event is not JSON.")
    except Exception as error:
        answer = assistants.warning(error)
    print(json.dumps(answer))


def _ask(flags: Sequence[str], event: Event) -> Any:
    if sys.platform == "win32":
        raise OSError("Hooks need Linux, macOS or WSL.")
    key = repr([sys.executable, os.environ.get("MEMORY_PLUGINS_AGENT"), flags])
    address = _private_folder() / sha256(key.encode()).hexdigest()[:16]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_SECONDS_FOR_MEMORY)
        if not _connect(connection, address, None if event.kind == "end" else flags):
            return {}
        try:
            with suppress(ConnectionError):
                connection.sendall(json.dumps(event).encode() + b"\n")
                if event.kind in ("start", "end"):
                    return {}
                if event.kind == "reply" or event.failed is False:
                    connection.settimeout(_SECONDS_TO_STORE)
                if answer := connection.makefile("rb").readline():
                    return json.loads(answer)
        except TimeoutError:  # The server has the event, and stores it when it can.
            if event.kind != "prompt":
                return {}
            raise TimeoutError("It is still starting, or its store is busy.") from None
    log = address.with_suffix(".log").read_text(errors="replace").strip()
    raise OSError(log.rpartition("\n")[2] or "Its server stopped.")


def _private_folder() -> Path:
    """Only a folder's owner can reach a socket in it, or put their own in its place."""
    homes = map(os.environ.get, ("XDG_RUNTIME_DIR", "TMPDIR"))
    usable = (h for h in homes if h and len(h) <= _LONGEST_FOLDER and os.access(h, os.W_OK))
    folder = Path(next(usable, "/tmp"), f"memory-hooks-{os.geteuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private to you. Remove it, or set TMPDIR.")
    return folder


def _connect(connection: socket.socket, address: Path, flags: Sequence[str] | None) -> bool:
    """Connect to the server. If there is none, start one with `flags`, or else return False."""
    import fcntl

    folder = os.open(address.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # Hooks that run at once must start only one server.
        with suppress(FileNotFoundError, ConnectionRefusedError):
            connection.connect(str(address))
            return True
        if flags is not None:
            _start(connection, address, flags)
        return flags is not None
    finally:
        os.close(folder)


def _start(connection: socket.socket, address: Path, flags: Sequence[str]) -> None:
    """Give a new server a socket that already listens, so that events queue up while it loads."""
    import subprocess

    address.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener, address.with_suffix(".log").open("w") as log:
        listener.bind(str(address))
        listener.listen()
        connection.connect(str(address))
        subprocess.Popen(
            [sys.executable, "-P", "-m", "memory_plugins", "hook", "--listening", *flags],
            stdin=listener.fileno(),
            stdout=log,
            stderr=log,
            cwd="/",
            env=os.environ | {"TYPER_USE_RICH": "0"},  # A wrong flag's error is then one line.
            start_new_session=True,
        )
