"""Which requests the server answers at all, and what a browser may do with the answers."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memory_plugins import InvalidInputError

MAX_BODY_BYTES = 2 * 2**20
MIN_SECRET_CHARS = 16

_ALWAYS = (
    "default-src 'none'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": (
        f"{_ALWAYS}; script-src 'self'; style-src 'self'; img-src 'self'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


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
class Guard:
    """Refuses unknown hosts and cross-site writes, and sets the security headers."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send_secured)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if not self.access.answers_to(_hostname(headers.get("host", ""))):
            detail = "The server does not answer to this Host. Add the name with --allow-host."
            return JSONResponse({"detail": detail}, 400)
        if scope["method"] not in ("GET", "HEAD") and _is_cross_site(headers):
            return JSONResponse({"detail": "Pages of other sites may not write here."}, 403)
        return None


def swagger_policy(script: bytes) -> str:
    """Swagger UI needs the one inline script that starts it, and the icons in its style sheet."""
    digest = b64encode(sha256(script).digest()).decode()
    return f"{_ALWAYS}; script-src 'self' 'sha256-{digest}'; style-src 'self'; img-src 'self' data:"


def _is_cross_site(headers: Headers) -> bool:
    # Browsers send Sec-Fetch-Site only to HTTPS and loopback. Programs send neither header.
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    return "origin" in headers and headers["origin"].partition("://")[2] != headers["host"]


def _hostname(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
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
