"""Whom a run is for."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.runtime import Runtime

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._chat.messages import Message
from memory_plugins._types.entry import digest

USER_KEY = "long_term_memory_user"
RUN_KEY = "long_term_memory_run"
"""An agent's state keeps its user, and the rest of the run's settings, under these keys.

A run that resumes after an interrupt has no context.
"""

_RUNS_IN_FLIGHT = 1024
_questions: OrderedDict[tuple[object, ...], str] = OrderedDict()
_lock = threading.Lock()


def options_of_run(
    options: AdapterOptions,
    *,
    config: RunnableConfig | None = None,
    context: object = None,
    state: object = None,
) -> AdapterOptions:
    """Take the user, the session and the time zone from the run's context, or else its config."""
    configurable = ensure_config(config).get("configurable", {})
    run = _first((state, RUN_KEY))
    user_id = _first((context, "user_id"), (configurable, "user_id"), (state, USER_KEY))
    session_id, timezone = (
        _first((context, key), (configurable, key), (run, key))
        for key in ("session_id", "timezone")
    )
    if session_id is None:
        session_id = configurable.get("thread_id")
    how = 'config={"configurable": {"user_id": ...}} or, to an agent, a context with a user_id'
    options = options.for_call(user_id, session_id, how)
    *callers, _ = str(configurable.get("checkpoint_ns", "")).split("|")
    is_sub_agent = _first((run, "read_only")) or any(c.startswith("tools:") for c in callers)
    read_only = options.read_only or bool(is_sub_agent)
    return options.but(timezone=timezone or options.timezone, read_only=read_only)


def unless_briefed(
    options: AdapterOptions,
    messages: Sequence[Message],
    runtime: Runtime[Any] | None,
    config: RunnableConfig | None = None,
) -> AdapterOptions:
    """Make a sub-agent's memory read-only: its "user" is the agent or the graph that called it.

    It runs inside a tool, or else in a subgraph whose messages lack the question of this run.
    An agent that takes over in a handoff has that question.
    """
    if options.read_only:
        return options
    config = ensure_config(config)
    is_briefed = "lc_tool_call_id" in config.get("metadata", {})
    said = [message.text for message in messages if message.role == "user" and message.is_said]
    if not is_briefed and said and runtime and runtime.control:
        # A graph and its subgraphs share one control object, which stands for the run.
        key = runtime.control, options.user_id, options.session_id
        is_nested = "|" in str(config.get("configurable", {}).get("checkpoint_ns"))
        with _lock:
            is_briefed = is_nested and _questions.get(key, digest(said[-1])) not in map(
                digest, said
            )
            if not is_briefed:
                _questions[key] = digest(said[-1])
            if len(_questions) > _RUNS_IN_FLIGHT:
                _questions.popitem(last=False)
    return options.but(read_only=True) if is_briefed else options


def _first(*places: tuple[object, str]) -> Any:
    values = (
        holder.get(key) if isinstance(holder, Mapping) else getattr(holder, key, None)
        for holder, key in places
    )
    return next((value for value in values if value is not None), None)
