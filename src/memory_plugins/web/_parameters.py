"""One rule for every route: what it would not read is refused, and never ignored."""

from typing import get_args, get_origin

from fastapi import HTTPException, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Query

from memory_plugins._types.limits import quoted
from memory_plugins.web._callers import Served

# These say who is calling, so a client may send them with every request.
_CALLER = ("user_id", "shared", "timezone")


async def refuse_unknown(request: Request, site: Served) -> None:
    """It depends on `site`, so that a caller with no token is told nothing."""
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
