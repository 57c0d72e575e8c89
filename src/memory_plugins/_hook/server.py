"""The process that keeps the store open between events, and ends when nobody needs it."""

import json
import logging
import socket
from contextlib import suppress
from pathlib import Path

from memory_plugins._hook import assistants
from memory_plugins._hook.assistants import Event
from memory_plugins._hook.sessions import Sessions
from memory_plugins._types.errors import MemoryPluginsError, for_the_log

_log = logging.getLogger("memory_plugins")
_SECONDS_AFTER_THE_LAST = 3  # Clearing a session ends it and starts the next.
_SECONDS_TO_SEND = 5


def serve(listener: socket.socket, sessions: Sessions, idle_seconds: float) -> None:
    """Answer events in their order, until every session has ended or all have gone quiet."""
    with suppress(TimeoutError, BlockingIOError):
        while True:
            listener.settimeout(idle_seconds if sessions.open else _SECONDS_AFTER_THE_LAST)
            _answer(listener.accept()[0], sessions)
    # From here a hook starts another server. One that has just connected is still answered.
    Path(listener.getsockname()).unlink(missing_ok=True)
    listener.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            _answer(listener.accept()[0], sessions)


def _answer(connection: socket.socket, sessions: Sessions) -> None:
    with connection, suppress(OSError, json.JSONDecodeError):  # The hook has stopped waiting.
        connection.settimeout(_SECONDS_TO_SEND)
        event = Event(*json.loads(connection.makefile("rb").readline()))
        try:
            answer = assistants.adding(event, sessions.handle(event))
        except Exception as error:
            _log.warning("%s failed. %s", event.name, reason := for_the_log(error))
            answer = assistants.warning(error if isinstance(error, MemoryPluginsError) else reason)
        connection.sendall(json.dumps(answer).encode() + b"\n")
