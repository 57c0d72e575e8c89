"""Who is calling, and so whose memory a request reaches."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from memory_plugins import MemoryStore, OpenAIChat, UserMemory
from memory_plugins.web._guards import MIN_SECRET_CHARS, Access


@dataclass(frozen=True)
class Site:
    """What one server serves.

    Attributes:
        shared: The names of the shared memories that every user recalls.
    """

    store: MemoryStore
    llm: OpenAIChat | None
    access: Access
    shared: Sequence[str] = ()


_bearer = HTTPBearer(auto_error=False, description="Needed if the server was given a token.")


def _admitted(
    request: Request, given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Site:
    site: Site = request.app.state.site
    token = site.access.token
    if token and not (given and compare_digest(given.credentials.encode(), token.encode())):
        raise HTTPException(
            401,
            "This server needs its token, as the header 'Authorization: Bearer TOKEN'.",
            {"WWW-Authenticate": "Bearer"},
        )
    return site


Served = Annotated[Site, Depends(_admitted)]


def _whole_store(site: Served) -> MemoryStore:
    if not site.access.inspect:
        raise HTTPException(403, "This is for operators. Start the server with --inspect.")
    return site.store


WholeStore = Annotated[MemoryStore, Depends(_whole_store)]


Visitor = Annotated[
    str | None,
    Header(
        alias="X-Visitor-Id",
        min_length=MIN_SECRET_CHARS,
        description="A random secret that you make up. Whoever has it has that memory.",
    ),
]
UserId = Annotated[str | None, Query(description="For operators: any user, in place of a visitor.")]
Zone = Annotated[
    str | None, Query(description="The user's time zone, by its IANA name: `Europe/Oslo`.")
]
SharedName = Annotated[
    str | None, Query(description="For operators: a shared memory, in place of a user's.")
]


def _memory(
    site: Served,
    visitor: Visitor = None,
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
    elif visitor is None:
        raise HTTPException(400, "Say whose memory this is, with X-Visitor-Id or ?user_id=.")
    else:
        # Hashed, so that a visitor cannot name an application's user, and the store holds no
        # secret. Stored user ids depend on this, so it must not change.
        user_id = f"visitor-{sha256(visitor.encode()).hexdigest()[:32]}"
    return site.store.user(user_id, shared=site.shared, timezone=timezone)


def _user(
    request: Request,
    site: Served,
    visitor: Visitor = None,
    user_id: UserId = None,
    timezone: Zone = None,
) -> UserMemory:
    if "shared" in request.query_params:
        raise HTTPException(400, "A shared memory has no conversations. Add to it with /facts.")
    return _memory(site, visitor, user_id, None, timezone)


Memory = Annotated[UserMemory, Depends(_memory)]
"""A user's memory, or a shared one."""

User = Annotated[UserMemory, Depends(_user)]
