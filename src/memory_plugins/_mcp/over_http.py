"""The server on the SDK's streamable HTTP transport, behind one token."""

import socket
from dataclasses import dataclass
from secrets import compare_digest

import uvicorn
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecuritySettings
from starlette.middleware.authentication import AuthenticationMiddleware

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._mcp.server import build

# The token already defeats DNS rebinding, so a proxy may call the server by any name.
_CALLERS = TransportSecuritySettings(
    validate_host=False,
    allowed_origins=["http://127.0.0.1:*", "http://localhost:*", "http://[::1]:*"],
)


@dataclass(frozen=True)
class _OneToken:
    token: str

    async def verify_token(self, token: str) -> AccessToken | None:
        is_right = compare_digest(token.encode(), self.token.encode())
        return AccessToken(token=token, client_id="owner", scopes=[]) if is_right else None


def serve_http(options: AdapterOptions, listener: socket.socket, token: str) -> None:
    """Answer at /mcp until interrupted."""
    verifier = _OneToken(token)
    app = build(options).streamable_http_app(
        json_response=True,
        stateless_http=True,
        transport_security=_CALLERS,
        token_verifier=verifier,
    )
    # The SDK adds this itself only for a server that has an OAuth issuer.
    app.add_middleware(AuthenticationMiddleware, backend=BearerAuthBackend(verifier))
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])
