"""The application, with its routes and pages."""

import mimetypes
from collections.abc import Callable, Collection, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.dependencies.utils import get_dependant, get_flat_params
from fastapi.exceptions import RequestValidationError
from fastapi.params import Query
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

from memory_plugins import InvalidInputError, MemoryPluginsError, MemoryStore, OpenAIChat
from memory_plugins._types.limits import check_list, check_text, quoted
from memory_plugins.web import (
    _chat,
    _conversations,
    _operators,
    _overview,
    _problems,
    _records,
    _responses,
)
from memory_plugins.web._callers import Served, Site, admission, visitor
from memory_plugins.web._guards import MAX_BODY_BYTES, SWAGGER_POLICY, Guard
from memory_plugins.web._replies import Replies

_STATIC = Path(__file__).with_name("static")
_API = "/api/v1"
_FOR_VISITORS = (
    "Say whose memory a request is for with the header `X-Visitor-Id`, a secret of 16 or more "
    "characters that you make up. If you leave it empty here, this browser's is sent. If the "
    "server has a token, give it under Authorize."
)
_FOR_USERS = "A request is for the memory of the user who is signed in."
_FOR_OPERATORS = "An operator can name any user with `?user_id=`, and use the operator's routes."
# These say who is calling, so a client may send them with every request.
_CALLER = ("user_id", "shared", "timezone")


def create_app(
    store: MemoryStore,
    llm: OpenAIChat | None = None,
    user_id: Callable[..., Any] | None = None,
    *,
    operator: Callable[..., Any] | None = None,
    shared: Sequence[str] = (),
) -> FastAPI:
    """Return the page and its JSON API as an ASGI application, to mount under any path.

    Args:
        store: It stays yours to close.
        llm: Writes the chat's replies. Without one, messages are only stored.
        user_id: A FastAPI dependency that returns the id of the user who is signed in. For anyone
            else it returns `None` or raises `HTTPException`. Without one, each browser is an
            anonymous visitor, who cannot reach your users.
        operator: A dependency that returns `True` for a caller who may reach every user and the
            policy. Without one, nobody may.
        shared: The names of the shared memories that every user recalls.
    """
    if not isinstance(store, MemoryStore):
        raise InvalidInputError(f"store must be a MemoryStore, not {type(store).__name__}.")
    if not isinstance(llm, OpenAIChat | None):
        raise InvalidInputError(
            f"llm must be an OpenAIChat, which can stream a reply, not {type(llm).__name__}."
        )
    names = [check_text(name, "A shared memory's name") for name in check_list(shared, "shared")]
    site = Site(store, llm, list(dict.fromkeys(names)), has_sign_in=user_id is not None)
    admit = admission(site, visitor if user_id is None else user_id, operator)
    taken = get_flat_params(get_dependant(path="", call=admit))
    for_sign_in = {field.alias for field in taken if isinstance(field.field_info, Query)}

    async def check(request: Request, site: Served) -> None:
        """This depends on `site`, so that a caller who is not admitted is told nothing."""
        await _refuse_unknown(request, site, for_sign_in)

    app = FastAPI(
        title="memory_plugins API",
        description=f"{_FOR_USERS if user_id else _FOR_VISITORS} {_FOR_OPERATORS}",
        version=version("memory-plugins"),
        openapi_url=f"{_API}/openapi.json",
        docs_url=None,  # This would load its scripts from a CDN, so `_pages` has the page.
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
    app.state.token, app.state.replies = None, Replies()
    app.add_middleware(Guard)
    for module in (_overview, _records, _chat, _conversations, _operators):
        app.include_router(
            module.router, prefix=_API, dependencies=[Depends(admit), Depends(check)]
        )
    # A visitor's secret is sent by the page's script, so only a host can tell who opens a page.
    pages = _pages(_is_operator if user_id else lambda: operator is not None)
    admitted = [Depends(admit), Depends(_is_operator)] if user_id else []
    app.include_router(pages, dependencies=admitted, include_in_schema=False)
    # Windows may map .js to text/plain, which browsers refuse for modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.mount("/swagger", StaticFiles(packages=[("fastapi_offline", "static")]))
    return app


async def _refuse_unknown(request: Request, site: Site, allowed: Collection[str]) -> None:
    """Refuse a parameter or a body that the route would ignore."""
    route = request.scope["route"]
    fields = get_flat_params(route.dependant)
    known = {f.alias: f for f in fields if isinstance(f.field_info, Query)}
    for name in request.query_params:
        if name not in known and name not in (*_CALLER, *allowed):
            takes = ", ".join(sorted({*known, *_CALLER}))
            raise HTTPException(
                422, f"{quoted(name)} is not a query parameter of this route, which takes: {takes}."
            )
        taken = known[name].field_info.annotation if name in known else str
        is_list = list in map(get_origin, (taken, *get_args(taken)))
        if len(set(request.query_params.getlist(name))) > 1 and not is_list:
            raise HTTPException(422, f"{name} is given more than once. Give it one value.")
    if not site.is_operator and request.query_params.keys() & {"user_id", "shared"}:
        return  # The route refuses this caller, and that is the fault to report.
    if route.body_field is None and (await request.body()).strip() not in (b"", b"{}", b"null"):
        raise HTTPException(422, "This route takes no body. Give its parameters in the query.")


def _is_operator(site: Served) -> bool:
    return site.is_operator


def _pages(may_inspect: Callable[..., bool]) -> APIRouter:
    """The pages' addresses are relative, so that they work under any path."""
    pages = APIRouter()

    @pages.get("/")
    def chat() -> Response:
        return FileResponse(_STATIC / "index.html")

    @pages.get("/inspect")
    def operators_view(allowed: Annotated[bool, Depends(may_inspect)]) -> Response:
        return chat() if allowed else FileResponse(_STATIC / "no-inspect.html", 404)

    @pages.get("/docs")
    def reference() -> Response:
        headers = {"Content-Security-Policy": SWAGGER_POLICY}
        return FileResponse(_STATIC / "docs.html", headers=headers)

    return pages
