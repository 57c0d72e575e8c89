"""The server of `memory-plugins serve`: where it listens, and whom it answers."""

import logging
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_plugins import InvalidInputError, MemoryStore, OpenAIChat
from memory_plugins.web._app import create_app
from memory_plugins.web._callers import MIN_SECRET_CHARS


@dataclass(frozen=True)
class Access:
    """Who may use the server.

    Attributes:
        host: The address that it listens on.
        names: Other names that it answers to, such as a proxy's.
        inspect: Whether whoever may use it is an operator.
    """

    host: str = "127.0.0.1"
    names: Sequence[str] = ()
    token: str | None = None
    inspect: bool = False

    def __post_init__(self) -> None:
        if self.token is None:
            if exposed := [name for name in (self.host, *self.names) if not _is_loopback(name)]:
                raise InvalidInputError(
                    f"Other machines could reach the server at {exposed[0]!r}, so it needs a "
                    "token. Set MEMORY_PLUGINS_TOKEN or pass --token."
                )
        elif len(self.token) < MIN_SECRET_CHARS or not all("!" <= c <= "~" for c in self.token):
            raise InvalidInputError(
                f"The token must be {MIN_SECRET_CHARS} or more ASCII characters, with no spaces. "
                "Make one with: openssl rand -hex 16"
            )

    @property
    def everywhere(self) -> bool:
        """Whether it listens on every address of this machine."""
        address = _address(self.host)
        return address is not None and address.is_unspecified

    def url(self, port: int) -> str:
        """Where a browser on this machine finds the page."""
        host = "localhost" if self.everywhere else self.host
        return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"

    def answers_to(self, name: str) -> bool:
        # Another site can point its own name at this machine, but it cannot own an address.
        return (
            _is_loopback(name)
            or name in (known.lower() for known in (self.host, *self.names))
            or (self.everywhere and _address(name) is not None)
        )


@dataclass
class _KnownHosts:
    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "http" and not self.access.answers_to(_hostname(scope)):
            detail = "The server does not answer to this Host. Add the name with --allow-host."
            app = JSONResponse({"detail": detail}, 400)
        await app(scope, receive, send)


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


def create_server(
    store: MemoryStore, llm: OpenAIChat | None, access: Access, shared: Sequence[str] = ()
) -> uvicorn.Server:
    app = create_app(store, llm, operator=(lambda: True) if access.inspect else None, shared=shared)
    app.state.token = access.token
    app.add_middleware(_KnownHosts, access=access)
    # An access log would hold user ids and searches.
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
    )


def run(server: uvicorn.Server, listener: socket.socket) -> None:
    """Serve until interrupted."""
    # Otherwise stopping prints a traceback for each reply that it cuts off.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    server.run([listener])


def _hostname(scope: Scope) -> str:
    try:
        return urlsplit(f"//{Headers(scope=scope).get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return name.lower() == "localhost" if address is None else address.is_loopback
