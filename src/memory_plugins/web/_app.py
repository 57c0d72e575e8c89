"""The application: its routes and its pages."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_plugins._types.errors import MemoryPluginsError
from memory_plugins.web import (
    _chat,
    _conversations,
    _operators,
    _overview,
    _problems,
    _records,
    _schemas,
)
from memory_plugins.web._callers import Site
from memory_plugins.web._guards import MAX_BODY_BYTES, Guard
from memory_plugins.web._parameters import refuse_unknown
from memory_plugins.web._replies import Replies

_STATIC = Path(__file__).with_name("static")
_API = "/api/v1"


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="memory_plugins API",
        version=version("memory-plugins"),
        openapi_url=f"{_API}/openapi.json",
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": _schemas.Problem, "description": "What went wrong"}},
        exception_handlers={
            MemoryPluginsError: _problems.failed,
            RequestValidationError: _problems.invalid,
        },
    )
    app.state.site, app.state.replies = site, Replies()
    app.add_middleware(_ignoring_last_slash)
    app.add_middleware(Guard, access=site.access)
    for module in (_overview, _records, _chat, _conversations, _operators):
        app.include_router(module.router, prefix=_API, dependencies=[Depends(refuse_unknown)])
    app.include_router(_pages(site.access.inspect), include_in_schema=False)
    # Windows may map .js to text/plain, which browsers refuse for modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


def _ignoring_last_slash(app: ASGIApp) -> ASGIApp:
    """Answer `/turns/` as `/turns`. A redirect would lose the body with most clients."""

    async def ignoring(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if path.startswith(_API) and not path.startswith(f"{_API}/records/"):
            scope = {**scope, "path": path.rstrip("/")}
        await app(scope, receive, send)

    return ignoring


def _pages(inspect: bool) -> APIRouter:
    pages = APIRouter()

    def add(name: str, file: str, status: int = 200) -> None:
        @pages.get(f"/{name}")
        def page() -> Response:
            return FileResponse(_STATIC / file, status)

        if name:  # The pages' addresses are relative, so that a proxy can put them under a path.
            pages.get(f"/{name}/")(lambda: RedirectResponse(f"../{name}"))

    add("", "index.html")
    add("docs", "docs.html")
    if inspect:
        add("inspect", "index.html")
    else:
        add("inspect", "no-inspect.html", 404)
    return pages
