"""The listening socket, and the server that runs on it."""

import logging
import socket

import uvicorn

from memory_plugins._types.errors import InvalidInputError
from memory_plugins.web._app import create_app
from memory_plugins.web._callers import Site


def listen(host: str, port: int) -> socket.socket:
    """Bind apart from uvicorn, so that a busy port is refused before the store is opened."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InvalidInputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host."
        ) from None


def create_server(site: Site) -> uvicorn.Server:
    # An access log would hold user ids and searches.
    return uvicorn.Server(
        uvicorn.Config(
            create_app(site), log_level="warning", access_log=False, timeout_graceful_shutdown=2
        )
    )


def run(site: Site, listener: socket.socket) -> None:
    """Serve until interrupted."""
    server = create_server(site)
    # Otherwise stopping prints a traceback for each reply that it cuts off.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    server.run([listener])
