"""Who is calling, and so whose memory a request reaches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from secrets import compare_digest
from typing import Annotated, Any

from fastapi import Depends, Header, HTTPException, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from memory_plugins import InvalidInputError, MemoryStore, OpenAIChat, UserMemory

MIN_SECRET_CHARS = 16
_SITE = "memory_plugins.site"  # a key of the request's scope, which no client can set


@dataclass(frozen=True)
class Site:
    """What is served and, within a request, to whom.

    Attributes:
        shared: The names of the shared memories that every user recalls.
        has_sign_in: A host application says who the user is. Otherwise callers are visitors.
    """

    store: MemoryStore
    llm: OpenAIChat | None
    shared: Sequence[str]
    has_sign_in: bool
    user_id: str | None = None
    is_operator: bool = False


_bearer = HTTPBearer(auto_error=False, description="Needed if the server was given a token.")
_Secret = Annotated[
    str | None,
    Header(
        alias="X-Visitor-Id",
        description="A random secret that you make up. Whoever has it has that memory.",
    ),
]


async def visitor(
    request: Request,
    given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
    secret: _Secret = None,
) -> str | None:
    """Say who is calling where no host does, once they have given the server's token."""
    token = request.app.state.token
    if token and not (given and compare_digest(given.credentials.encode(), token.encode())):
        raise HTTPException(
            401,
            "This server needs its token, as the header 'Authorization: Bearer TOKEN'.",
            {"WWW-Authenticate": 'Bearer realm="memory-plugins"'},
        )
    if secret is None:
        return None
    if len(secret) < MIN_SECRET_CHARS:
        raise HTTPException(422, f"X-Visitor-Id must have at least {MIN_SECRET_CHARS} characters.")
    # Hashed, so that a visitor cannot name an application's user, and the store holds no
    # secret. Stored user ids depend on this, so it must not change.
    return f"visitor-{sha256(secret.encode()).hexdigest()[:32]}"


async def _nobody() -> bool:
    return False


def admission(
    site: Site, user_id: Callable[..., Any], operator: Callable[..., Any] | None
) -> Callable[..., Any]:
    """Return the dependency that asks these two who is calling. It runs before all others."""
    operator = _nobody if operator is None else operator
    for name, given in {"user_id": user_id, "operator": operator}.items():
        if not callable(given):
            raise InvalidInputError(
                f"{name} must be a function for FastAPI to call with each request, "
                f"not {type(given).__name__}."
            )

    async def admit(
        request: Request,
        id: Annotated[Any, Depends(user_id)],
        is_operator: Annotated[Any, Depends(operator)],
    ) -> None:
        if not isinstance(id, str | None):
            raise TypeError(f"The user_id dependency must return a str, not {type(id).__name__}.")
        # Only True counts, since a dependency that returns the user would let everyone in.
        if id or not site.has_sign_in:
            request.scope[_SITE] = replace(site, user_id=id, is_operator=is_operator is True)

    return admit


async def _admitted(request: Request) -> Site:
    """FastAPI skips a dependency whose header or cookie is missing, and still runs the others."""
    site: Site | None = request.scope.get(_SITE)
    if site is None:
        raise HTTPException(401, "You are not signed in.")
    return site


Served = Annotated[Site, Depends(_admitted)]


def _whole_store(site: Served) -> MemoryStore:
    if not site.is_operator:
        advice = "" if site.has_sign_in else " Start the server with --inspect."
        raise HTTPException(403, f"This is for operators.{advice}")
    return site.store


WholeStore = Annotated[MemoryStore, Depends(_whole_store)]

UserId = Annotated[
    str | None, Query(description="For operators: any user, in place of the caller.")
]
Zone = Annotated[
    str | None, Query(description="The user's time zone, by its IANA name: `Europe/Oslo`.")
]
SharedName = Annotated[
    str | None, Query(description="For operators: a shared memory, in place of a user's.")
]


def _memory(
    site: Served,
    user_id: UserId = None,
    shared: SharedName = None,
    timezone: Zone = None,
) -> UserMemory:
    if shared is not None:
        store = _whole_store(site)
        if user_id is not None:
            raise HTTPException(400, "Give ?user_id= or ?shared=, and not both.")
        return store.shared(shared)
    if user_id is not None:
        _whole_store(site)
    elif (user_id := site.user_id) is None:
        raise HTTPException(400, "Say whose memory this is, with X-Visitor-Id or ?user_id=.")
    return site.store.user(user_id, shared=site.shared, timezone=timezone)


def _user(
    request: Request,
    site: Served,
    user_id: UserId = None,
    timezone: Zone = None,
) -> UserMemory:
    if "shared" in request.query_params:
        raise HTTPException(400, "A shared memory has no conversations. Add to it with /facts.")
    return _memory(site, user_id, None, timezone)


Memory = Annotated[UserMemory, Depends(_memory)]
"""A user's memory, or a shared one."""

User = Annotated[UserMemory, Depends(_user)]
