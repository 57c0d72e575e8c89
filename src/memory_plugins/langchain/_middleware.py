"""Memory for `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Annotated, Any, NotRequired, TypeVar

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.runtime import Runtime

from memory_plugins._conversation.access import Access
from memory_plugins._conversation.deduplication import Utterance
from memory_plugins._conversation.options import OnError, Options, Placement, check_placement
from memory_plugins._store import MemoryStore
from memory_plugins._vocabulary.entry import digest
from memory_plugins.langchain._run import USER_KEY, conversation_of
from memory_plugins.langchain._text import text_of

_RUNS_IN_FLIGHT = 256

Message = TypeVar("Message", bound=BaseMessage)


class _State(AgentState[Any]):
    long_term_memory_user: NotRequired[Annotated[str, PrivateStateAttr]]


class LongTermMemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """Stores an agent's conversations, and shows the model what is recalled from them.

    One instance serves every user. What is recalled goes into the model's request only, never
    into the agent's state, checkpoint or stream.

    Args:
        store: Where memories are kept.
        user_id: For an agent with one user. Otherwise the run's context or config names it.
        session_id: Where turns are written. Without one, the run's `session_id` or `thread_id`,
            or else the user's automatic session.
        tags: Put on every turn, and required of all that is recalled.
        min_importance: Leaves out what has faded below it.
        top_k: The most summaries and turns to recall.
        max_tokens: The budget for what is recalled.
        placement: "user" puts it in the newest user message, so that the system prompt stays
            cacheable; "system" adds it to the system prompt.
        on_error: "warn" logs a failure of the store, and lets the agent go on without memory.
    """

    state_schema = _State

    def __init__(
        self,
        store: MemoryStore,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        tags: Sequence[str] | None = None,
        min_importance: float | None = None,
        top_k: int | None = None,
        max_tokens: int = 1000,
        placement: Placement = "user",
        on_error: OnError = "raise",
    ) -> None:
        self._options = Options(
            store, user_id, session_id, tags, min_importance, top_k, max_tokens, on_error
        )
        self._placement = check_placement(placement)
        self._recall_once = lru_cache(_RUNS_IN_FLIGHT)(_recall)

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        """Note the user, or raise if the run names none."""
        return {USER_KEY: conversation_of(self._options, context=runtime.context).user.user_id}

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        """The async twin of `before_agent`."""
        return self.before_agent(state, runtime)

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        """Store the user's new messages, and add what is recalled to the request."""
        return handler(self._prepare(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """The async twin of `wrap_model_call`."""
        return await handler(await asyncio.to_thread(self._prepare, request))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        """Store the final reply."""
        conversation = conversation_of(self._options, context=runtime.context, state=state)
        if reply := _reply(state):
            # A replay repeats the ids of both; a cached model repeats only that of its reply.
            conversation.record([_identified(reply, conversation, state["messages"][-2:])])

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        """The async twin of `after_agent`."""
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _prepare(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        runtime, messages = request.runtime, request.messages
        conversation = conversation_of(self._options, context=runtime.context, state=request.state)
        _record_question(conversation, request)
        newest = max((n for n, m in enumerate(messages) if m.type == "human"), default=None)
        if newest is None:
            return request
        history = tuple(said.text for said in _spoken(messages[:newest]))
        query = text_of(messages[newest])
        recalled = self._recall_once(runtime.control, conversation.options, query, history)
        if not recalled:
            return request
        if self._placement == "system":
            return _in_system_prompt(request, recalled)
        question = _joined(messages[newest], recalled, messages[newest].content)
        return request.override(messages=[*messages[:newest], question, *messages[newest + 1 :]])


def _recall(run: object, options: Options, query: str, history: Sequence[str]) -> str:
    """`run` is only a key, so that a turn's tool rounds all see one text and no later run does."""
    return Access(options).beside(query, history)


def _record_question(conversation: Access, request: ModelRequest[Any]) -> None:
    """No earlier hook will do: there `PIIMiddleware` may not have redacted the text yet."""
    as_sent = {message.id: message for message in request.messages}
    messages = [as_sent.get(m.id, m) for m in request.state["messages"] if m.type != "system"]
    asked = list(takewhile(lambda m: m.type == "human", reversed(messages)))[::-1]
    new = [_identified(said, conversation, [m]) for m in asked for said in _spoken([m])]
    conversation.record_once(new, _spoken(messages[: len(messages) - len(asked)]))


def _spoken(messages: Sequence[BaseMessage]) -> list[Utterance]:
    """Leave out tool rounds, and what middleware wrote, such as a summary."""
    return [
        Utterance(
            "user" if isinstance(m, HumanMessage) else "assistant", text_of(m), m.name or None
        )
        for m in messages
        if (isinstance(m, HumanMessage) or (isinstance(m, AIMessage) and not m.tool_calls))
        and "lc_source" not in m.additional_kwargs
    ]


def _reply(state: _State) -> Utterance | None:
    match state["messages"]:
        case [*_, AIMessage() as last]:
            return next(iter(_spoken([last])), None)
        # With `return_direct` or `ToolStrategy`, a tool's result is the agent's answer.
        case [*_, ToolMessage(status="success") as last]:
            parsed = state.get("structured_response")
            return Utterance("assistant", text_of(last if parsed is None else parsed))
    return None


def _identified(
    said: Utterance, conversation: Access, messages: Sequence[BaseMessage]
) -> Utterance:
    """Applications that number messages reuse an id in another thread, and keep it in an edit."""
    ids = [message.id for message in messages]
    return said._replace(id=digest(conversation.options.session_id, ids, said.role, said.text))


def _in_system_prompt(request: ModelRequest[Any], recalled: str) -> ModelRequest[Any]:
    """Some providers refuse a second system message."""
    system, messages = request.system_message, request.messages
    if system is None and isinstance(messages[0], SystemMessage):
        system, messages = messages[0], messages[1:]
    system = _joined(system, system.content, recalled) if system else SystemMessage(recalled)
    return request.override(system_message=system, messages=messages)


def _joined(message: Message, *contents: str | list[Any]) -> Message:
    """Return a copy of `message` with these contents, as plain text if they all are."""
    if all(isinstance(content, str) for content in contents):
        return message.model_copy(update={"content": "\n\n".join(map(str, contents))})
    parts = [[{"type": "text", "text": c}] if isinstance(c, str) else c for c in contents]
    return message.model_copy(update={"content": [part for some in parts for part in some]})
