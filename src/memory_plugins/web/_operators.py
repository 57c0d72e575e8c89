"""The routes that reach all users, the shared memories or the policy."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import FileResponse

from memory_plugins import Hit, Policy, export_history
from memory_plugins.web import _requests, _responses
from memory_plugins.web._callers import Served, WholeStore
from memory_plugins.web._conversations import checked

_JSON_LINES = "application/jsonl"

router = APIRouter(tags=["Operator"])


@router.get("/users")
def list_users(
    store: WholeStore,
    query: Annotated[str, Query(description="Only ids that hold this, in any case.")] = "",
    limit: _requests.Limit | None = None,
    offset: _requests.Offset = 0,
) -> list[str]:
    """List the ids of the users who have records, sorted. One that equals `query` comes first."""
    wanted = query.casefold()
    found = [user_id for user_id in store.users() if wanted in user_id.casefold()]
    return sorted(found, key=lambda user_id: user_id.casefold() != wanted)[offset:][:limit]


@router.get("/search")
def search(
    store: WholeStore,
    query: Annotated[str, Query(examples=["bees"])],
    top_k: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> list[Hit]:
    """Find records across all users, the most similar first."""
    return store.search(query, top_k=top_k)


@router.get("/shared")
def list_shared(site: Served, store: WholeStore) -> list[str]:
    """List the shared memories. With `?shared=NAME`, the memory routes read and change one."""
    return sorted({*store.shared_names(), *site.shared})


@router.get("/analyses")
def list_analyses(
    store: WholeStore,
    min_frustration: int | None = None,
    top_k: Annotated[int, Query(ge=1)] = 100,
    offset: _requests.Offset = 0,
) -> list[_responses.Analysis]:
    """List analysed conversations, the most frustrated first, with `user_id` in `metadata`."""
    found = store.analyses(min_frustration=min_frustration, top_k=offset + top_k)[offset:]
    return [checked(store.user(analysis.metadata["user_id"]), analysis) for analysis in found]


def _scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


@router.get(
    "/export",
    response_class=FileResponse,
    responses={200: {"content": {_JSON_LINES: {"itemSchema": {"type": "object"}}}}},
)
def export_user(
    store: WholeStore,
    user_id: Annotated[str, Query(examples=["example"])],
    folder: Annotated[Path, Depends(_scratch)],
) -> FileResponse:
    """Download all of one user's memory, as the file that `memory-plugins import` restores."""
    export_history(store, file := folder / "memory.jsonl", user_id=user_id)
    return FileResponse(file, media_type=_JSON_LINES, filename=file.name)


@router.get("/policy")
def read_policy(store: WholeStore) -> Policy:
    """Return the agent's policy."""
    return store.policy


@router.patch("/policy")
def set_policy(store: WholeStore, changes: _requests.PolicyChanges) -> Policy:
    """Change the fields that are given, and return the whole policy.

    Within `decay`, the types and fields that are left out stay as they are.
    """
    fields = changes.model_dump(exclude_unset=True)
    if curves := fields.get("decay"):
        fields["decay"] = {
            name: decay.model_dump() | curves.get(name, {})
            for name, decay in store.policy.decay.items()
        }
    return store.set_policy(Policy(**fields))
