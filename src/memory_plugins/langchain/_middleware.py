"""Memory for `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.tracers.context import register_configure_hook
from langgraph.runtime import Runtime
from langgraph.types import Command

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.messages import Message
from memory_plugins.langchain._run import RUN_KEY, USER_KEY, options_of_run, unless_briefed
from memory_plugins.langchain._text import read, text_of, write

_ANSWERED_KEY = "long_term_memory_answered"


class _State(AgentState[Any]):
    long_term_memory_user: NotRequired[Annotated[str, PrivateStateAttr]]
    long_term_memory_run: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    long_term_memory_answered: NotRequired[Annotated[bool, PrivateStateAttr]]


class LongTermMemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Stores an agent's conversations, and shows the model what is recalled from them.

    One instance serves every user. What is recalled goes into the model's request only, never
    into the agent's state, checkpoint or stream.

    Args:
        store: Where memories are kept.
        user_id: For an agent with one user. Otherwise the run's context or config names it.
        session_id: Where turns are written. Without one, the run's `session_id` or `thread_id`,
            or else the user's automatic session.
        **options: Those of `UserMemory.conversation`. A run's context or config may also name
            the `timezone`.
    """

    state_schema = _State

    def __init__(
        self,
        store: MemoryStore,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        **options: Any,
    ) -> None:
        self._options = AdapterOptions.checked(store, user_id, session_id, options)

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        """Note whom the run is for, or raise if it names no user."""
        options = options_of_run(self._options, context=runtime.context)
        options = unless_briefed(options, list(map(read, state["messages"])), runtime)
        zone = options.timezone
        run = {
            "session_id": options.session_id,
            "timezone": zone if isinstance(zone, str) else getattr(zone, "key", None),
            "read_only": options.read_only,
        }
        return {USER_KEY: options.user_id, RUN_KEY: run, _ANSWERED_KEY: False}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        """The async twin of `before_agent`."""
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ExtendedModelResponse[Any]:
        """Store the user's new messages, and add what is recalled to the request."""
        request = self._prepare(request)
        with _watching() as calls:
            return calls.noted_in(handler(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        """The async twin of `wrap_model_call`."""
        request = await asyncio.to_thread(self._prepare, request)
        with _watching() as calls:
            return calls.noted_in(await handler(request))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        """Store the final reply."""
        thread = options_of_run(self._options, context=runtime.context, state=state).thread()
        if reply := _reply(state):
            thread.store_reply(list(map(read, state["messages"][:-1])), reply)

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        """The async twin of `after_agent`."""
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _prepare(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """No earlier hook will do: there `PIIMiddleware` may not have redacted the text yet."""
        thread = options_of_run(
            self._options, context=request.runtime.context, state=request.state
        ).thread()
        system = [request.system_message] if request.system_message else []
        sent = [*system, *request.messages]
        # Other middleware may have trimmed the request, or added messages that nobody said.
        as_sent = {_key(message): message for message in request.messages}
        whole = [*system, *(as_sent.get(_key(m), m) for m in request.state["messages"])]
        stored = thread.store_question(list(map(read, whole)))
        if stored and whole != sent:
            places = {_key(message): n for n, message in enumerate(sent)}
            moved = {n: places[_key(m)] for n, m in enumerate(whole) if _key(m) in places}
            stored = replace(
                stored,
                turns={moved[n]: id for n, id in stored.turns.items() if n in moved},
                forgotten=frozenset(moved[n] for n in stored.forgotten if n in moved),
            )
        additions = thread.show(list(map(read, sent)), stored)
        messages = write(sent, additions)
        if (system or additions.system) and isinstance(messages[0], SystemMessage):
            return request.override(system_message=messages[0], messages=messages[1:])
        return request.override(messages=messages)


def _key(message: BaseMessage) -> object:
    """In deepagents, the user's messages may have no id."""
    return message.id or id(message)


class _ModelCalls(BaseCallbackHandler):
    """Tells an answer from a notice that other middleware writes about an error or a limit.

    A notice comes after a model has failed, or has called a tool, or in place of any call.
    """

    run_inline = True
    failed = False

    def on_llm_end(self, *args: Any, **kwargs: Any) -> None:
        self.failed = False

    def on_llm_error(self, *args: Any, **kwargs: Any) -> None:
        self.failed = True

    def noted_in(self, response: ModelResponse[Any]) -> ExtendedModelResponse[Any]:
        last = response.result[-1] if response.result else None
        answered = isinstance(last, AIMessage) and not last.tool_calls and not self.failed
        return ExtendedModelResponse(response, Command(update={_ANSWERED_KEY: answered}))


_model_calls: ContextVar[BaseCallbackHandler | None] = ContextVar("model_calls", default=None)
register_configure_hook(_model_calls, inheritable=True)


@contextmanager
def _watching() -> Iterator[_ModelCalls]:
    calls = _ModelCalls()
    token = _model_calls.set(calls)
    try:
        yield calls
    finally:
        _model_calls.reset(token)


def _reply(state: _State) -> Message | None:
    match state["messages"]:
        case [*_, AIMessage() as last] if state.get("long_term_memory_answered", True):
            return read(last)
        # With `return_direct` or `ToolStrategy`, a tool's result is the agent's answer.
        case [*_, ToolMessage(status="success") as last]:
            parsed = state.get("structured_response")
            return Message("assistant", text_of(last if parsed is None else parsed), id=last.id)
    return None
