"""The application: its routes, its pages and how errors reach the caller."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from memory_plugins._vocabulary import errors
from memory_plugins._web import chat, operators, overview, records, schemas
from memory_plugins._web.callers import Site
from memory_plugins._web.guards import MAX_BODY_BYTES, Guard

_STATIC = Path(__file__).with_name("static")
_STATUS = {
    errors.InvalidInputError: 422,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.LLMError: 502,
}


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="memory_plugins API",
        version=version("memory-plugins"),
        openapi_url="/api/v1/openapi.json",
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        responses={"default": {"model": schemas.Problem, "description": "What went wrong"}},
        exception_handlers={errors.MemoryPluginsError: _failed, RequestValidationError: _invalid},
    )
    app.state.site = site
    app.add_middleware(Guard, access=site.access)
    for module in (overview, records, chat, operators):
        app.include_router(module.router, prefix="/api/v1")
    app.include_router(_pages(site.access.inspect), include_in_schema=False)
    # Windows may map .js to text/plain, which browsers refuse for modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


def _pages(inspect: bool) -> APIRouter:
    pages = APIRouter()
    pages.get("/docs")(lambda: FileResponse(_STATIC / "docs.html"))
    for path in ("/", "/inspect") if inspect else ("/",):
        pages.get(path)(lambda: FileResponse(_STATIC / "index.html"))
    return pages


async def _failed(request: Request, error: errors.MemoryPluginsError) -> JSONResponse:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
    return JSONResponse({"detail": str(error)}, status)


async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """One shape for every error. FastAPI's own echoes the input, and fails on a NaN in it."""
    if isinstance(error.body, bytes):
        return JSONResponse({"detail": "Send the header 'Content-Type: application/json'."}, 422)
    problems = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()[:3])
    return JSONResponse({"detail": "; ".join(problems)}, 422)
