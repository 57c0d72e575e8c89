"""The routes that reach all users, or the policy."""

from fastapi import APIRouter

from memory_plugins._vocabulary.analysis import ConversationSummary
from memory_plugins._vocabulary.policy import Policy
from memory_plugins._web.callers import WholeStore

router = APIRouter(tags=["Operator"])


@router.get("/users")
def list_users(store: WholeStore) -> list[str]:
    """List the ids of the users who have records."""
    return store.users()


@router.get("/analyses")
def list_analyses(
    store: WholeStore, min_frustration: int | None = None, top_k: int = 100
) -> list[ConversationSummary]:
    """List analysed conversations, the most frustrated first, with `user_id` in `metadata`."""
    return store.analyses(min_frustration=min_frustration, top_k=top_k)


@router.get("/policy")
def read_policy(store: WholeStore) -> Policy:
    """Return the agent's policy."""
    return store.policy


@router.patch("/policy")
def set_policy(store: WholeStore, policy: Policy) -> Policy:
    """Change the fields that are given, and return the whole policy."""
    return store.set_policy(policy)
