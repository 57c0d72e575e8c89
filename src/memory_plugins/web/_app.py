"""The application with its routes and pages, and the server that runs it."""

import logging
import mimetypes
import socket
from importlib.metadata import version
from pathlib import Path
from typing import get_args, get_origin

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.params import Query
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

from memory_plugins import InvalidInputError, MemoryPluginsError
from memory_plugins._types.limits import quoted
from memory_plugins.web import (
    _chat,
    _conversations,
    _operators,
    _overview,
    _problems,
    _records,
    _responses,
)
from memory_plugins.web._callers import Served, Site
from memory_plugins.web._guards import MAX_BODY_BYTES, Guard, swagger_policy
from memory_plugins.web._replies import Replies

_STATIC = Path(__file__).with_name("static")
_API = "/api/v1"
_OPENAPI = f"{_API}/openapi.json"
_TITLE = "memory_plugins API"
_DESCRIPTION = (
    "Say whose memory a request is for with the header `X-Visitor-Id`, a secret of 16 or more "
    "characters that you make up. With `--inspect`, `?user_id=` names any user instead, and the "
    "operator's routes answer. If the server has a token, give it under Authorize."
)
# These say who is calling, so a client may send them with every request.
_CALLER = ("user_id", "shared", "timezone")


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title=_TITLE,
        description=_DESCRIPTION,
        version=version("memory-plugins"),
        openapi_url=_OPENAPI,
        docs_url=None,  # This would load its scripts from a CDN, so `_swagger_ui` serves the page.
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": _responses.Problem, "description": "What went wrong"}},
        exception_handlers={
            MemoryPluginsError: _problems.failed,
            RequestValidationError: _problems.invalid,
        },
    )
    app.state.site, app.state.replies = site, Replies()
    app.add_middleware(Guard, access=site.access)
    for module in (_overview, _records, _chat, _conversations, _operators):
        app.include_router(module.router, prefix=_API, dependencies=[Depends(_refuse_unknown)])
    app.include_router(_pages(site.access.inspect), include_in_schema=False)
    # Windows may map .js to text/plain, which browsers refuse for modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    return app


async def _refuse_unknown(request: Request, site: Served) -> None:
    """Refuse a parameter or a body that the route would ignore.

    This depends on `site`, so that a caller with no token is told nothing.
    """
    route = request.scope["route"]
    fields = get_flat_params(route.dependant)
    known = {f.alias: f for f in fields if isinstance(f.field_info, Query)}
    for name in request.query_params:
        if name not in known and name not in _CALLER:
            takes = ", ".join(sorted({*known, *_CALLER}))
            raise HTTPException(
                422, f"{quoted(name)} is not a query parameter of this route, which takes: {takes}."
            )
        taken = known[name].field_info.annotation if name in known else str
        is_list = list in map(get_origin, (taken, *get_args(taken)))
        if len(set(request.query_params.getlist(name))) > 1 and not is_list:
            raise HTTPException(422, f"{name} is given more than once. Give it one value.")
    if not site.access.inspect and request.query_params.keys() & {"user_id", "shared"}:
        return  # The route refuses this caller, and that is the fault to report.
    if route.body_field is None and (await request.body()).strip() not in (b"", b"{}", b"null"):
        raise HTTPException(422, "This route takes no body. Give its parameters in the query.")


def _pages(inspect: bool) -> APIRouter:
    """The pages' addresses are relative, so that a proxy can put them under a path."""
    pages = APIRouter()

    @pages.get("/")
    def chat() -> Response:
        return FileResponse(_STATIC / "index.html")

    @pages.get("/inspect")
    def operators_view() -> Response:
        return chat() if inspect else FileResponse(_STATIC / "no-inspect.html", 404)

    pages.get("/docs")(_swagger_ui)
    return pages


def _swagger_ui() -> Response:
    page = get_swagger_ui_html(
        openapi_url=_OPENAPI.removeprefix("/"),
        title=_TITLE,
        swagger_js_url="swagger/swagger-ui-bundle.js",
        swagger_css_url="swagger/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
    )
    script = bytes(page.body).partition(b"<script>")[2].partition(b"</script>")[0]
    page.headers["Content-Security-Policy"] = swagger_policy(script)
    return page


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
