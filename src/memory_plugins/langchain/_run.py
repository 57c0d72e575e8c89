"""Whom a run is for."""

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from memory_plugins._conversation.access import Access
from memory_plugins._conversation.options import Options

USER_KEY = "long_term_memory_user"
"""Where an agent's state keeps its user: a run that resumes after an interrupt has no context."""


def conversation_of(
    options: Options,
    *,
    config: RunnableConfig | None = None,
    context: object = None,
    state: object = None,
) -> Access:
    """Take the user and the session from the run's context, or else from its config."""
    configurable = ensure_config(config).get("configurable", {})
    user_id = _first((context, "user_id"), (configurable, "user_id"), (state, USER_KEY))
    session_id = _first(
        (context, "session_id"), (configurable, "session_id"), (configurable, "thread_id")
    )
    how = 'config={"configurable": {"user_id": ...}} or, to an agent, a context with a user_id'
    return Access(options.for_call(user_id, session_id, how))


def _first(*places: tuple[object, str]) -> Any:
    values = (
        holder.get(key) if isinstance(holder, Mapping) else getattr(holder, key, None)
        for holder, key in places
    )
    return next((value for value in values if value is not None), None)
