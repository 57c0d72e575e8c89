"""What a browser may send, and what it may do with the answers."""

from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 2 * 2**20

_ALWAYS = (
    "default-src 'none'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; script-src 'self'; style-src 'self'"
)
SWAGGER_POLICY = f"{_ALWAYS}; img-src 'self' data:"  # Its style sheet holds its icons.
_HEADERS = {
    "Content-Security-Policy": f"{_ALWAYS}; img-src 'self'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass
class Guard:
    """Refuses cross-site writes, and sets the security headers."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app, is_write = self.app, scope.get("method", "GET") not in ("GET", "HEAD")
        if is_write and _is_cross_site(Headers(scope=scope)):
            app = JSONResponse({"detail": "Pages of other sites may not write here."}, 403)
        await app(scope, receive, send_secured)


def _is_cross_site(headers: Headers) -> bool:
    # Browsers send Sec-Fetch-Site only to HTTPS and loopback. Programs send neither header.
    if site := headers.get("sec-fetch-site"):
        return site != "same-origin"
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
