"""Who is calling, and so whose memory a request reaches."""

from dataclasses import dataclass
from hashlib import sha256
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from memory_plugins._models.openai_chat import OpenAIChat
from memory_plugins._store import MemoryStore
from memory_plugins._user import UserMemory
from memory_plugins._web.guards import MIN_SECRET_CHARS, Access


@dataclass(frozen=True)
class Site:
    """What one server serves."""

    store: MemoryStore
    llm: OpenAIChat | None
    access: Access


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


def _user(
    site: Served,
    visitor: Annotated[
        str | None,
        Header(
            alias="X-Visitor-Id",
            min_length=MIN_SECRET_CHARS,
            description="A random secret that you make up. Whoever has it has that memory.",
        ),
    ] = None,
    user_id: Annotated[
        str | None, Query(description="For operators: any user, in place of a visitor.")
    ] = None,
) -> UserMemory:
    if user_id is not None:
        return _whole_store(site).user(user_id)
    if visitor is None:
        raise HTTPException(400, "Say whose memory this is, with X-Visitor-Id or ?user_id=.")
    # Hashed, so that a visitor cannot name an application's user, and the store holds no secret.
    # Stored user ids depend on this, so it must not change.
    return site.store.user(f"visitor-{sha256(visitor.encode()).hexdigest()[:32]}")


User = Annotated[UserMemory, Depends(_user)]
