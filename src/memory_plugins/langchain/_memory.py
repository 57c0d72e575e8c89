"""Memory for the classic chains and `AgentExecutor`."""

import asyncio
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import dropwhile, groupby
from typing import Any
from weakref import ref

from langchain_classic.base_memory import BaseMemory
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    get_buffer_string,
)
from langchain_core.runnables import ensure_config
from pydantic import ConfigDict, Field

from memory_plugins._api.adapters import AdapterOptions, Store
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.messages import Message, ToolCall, ToolResult
from memory_plugins._chat.options import (
    ConversationOptions,
    Id,
)
from memory_plugins._chat.thread import Thread
from memory_plugins._types.errors import InvalidInputError, checking_input
from memory_plugins.langchain._text import read, text_of

_USUAL_INPUTS = ("input", "question", "query", "human_input")
_USUAL_OUTPUTS = ("output", "response", "text", "answer", "result")
_TURNS_COMPARED = 10
# `AgentExecutor` returns these as its output, with nothing else to tell them from an answer.
_STOP_NOTICES = (
    "Agent stopped due to iteration limit or time limit.",
    "Agent stopped due to max iterations.",
)


class _Text(str):
    pass


class _Messages(list[BaseMessage]):
    pass


_answering: ContextVar[tuple[ref[Any], object] | None] = ContextVar("answering", default=None)
"""The chain that is answering the user: the history that it was given, and its parent run.

A chain that loads its memory meanwhile, from within another run, was called by that chain's tool.
A chain that fails never saves, so the mark lasts only as long as that history is in use.
"""


class LongTermMemory(BaseMemory, ConversationOptions):
    """Takes the place of `ConversationBufferMemory` or `ConversationSummaryBufferMemory`.

    The prompt gets the session's last turns, and what is recalled from all the user's sessions.
    It takes the options of `ConversationOptions`. `min_importance` does not apply to
    `recent_turns`, and `record_tools` reads a chain's `intermediate_steps`.

    Attributes:
        store: Where memories are kept.
        user_id: Whose memory it is. Without one, each call needs a `user_id` input.
        session_id: Where turns are written. Without one, the call's `session_id` input, or else
            the user's automatic session.
        recent_turns: How many of the session's last messages are given word for word.
        memory_key: The prompt variable to fill.
        input_key: The input that holds the user's message, if the chain has several.
        output_key: The output that holds the reply, if the chain has several.
        return_messages: Gives a list of messages, for a `MessagesPlaceholder`, and not text.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    store: Store
    user_id: Id | None = None
    session_id: Id | None = None
    recent_turns: int = Field(default=10, ge=0)
    memory_key: str = "history"
    input_key: str | None = None
    output_key: str | None = None
    return_messages: bool = False
    human_prefix: str = "Human"
    ai_prefix: str = "AI"

    def __init__(self, store: MemoryStore, **fields: Any) -> None:
        fields["store"] = store
        with checking_input():
            super().__init__(**fields)

    @property
    def memory_variables(self) -> list[str]:
        """The one prompt variable that this memory fills."""
        return [self.memory_key]

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Return the recent turns and what is recalled for the user's message."""
        return self._given(self._history(inputs))

    async def aload_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """The async twin of `load_memory_variables`."""
        return self._given(await asyncio.to_thread(self._history, inputs))

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        """Store the user's message and the reply."""
        conversation = self._conversation(inputs)
        _end_answer()
        reply = _reply(_pick(outputs, self.output_key, _USUAL_OUTPUTS, "output_key"))
        question = Message("user", self._question(inputs))
        shown = [*self._recent(conversation), question]
        messages = [*conversation.recent(_TURNS_COMPARED), question]
        if len(messages) > 1 and messages[-2] == question:  # An earlier attempt got no reply.
            messages.pop()
        conversation.store_question(messages)
        conversation.store_reply([*messages, *_tool_rounds(outputs)], reply)
        conversation.keep_blocks(shown)

    async def asave_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        """The async twin of `save_context`."""
        await asyncio.to_thread(self.save_context, inputs, outputs)
        _end_answer()

    def clear(self) -> None:
        """Forget this session and all that was learned from it, whatever `on_error` is."""
        if self.user_id is None:
            raise InvalidInputError(
                "This memory has no user_id, so there is no one session to clear. "
                "Call store.user(...).forget(session_id=...)."
            )
        conversation = self._conversation({})
        if session_id := conversation.session():
            self.store.user(self.user_id).forget(
                session_id=session_id, tags=conversation.options.tags
            )

    def _conversation(self, inputs: Mapping[str, Any]) -> Thread:
        how = 'a "user_id" among the inputs of each call'
        options = AdapterOptions.of(self).for_call(
            inputs.get("user_id"), inputs.get("session_id"), how
        )
        return options.but(read_only=options.read_only or _is_in_a_tool()).thread()

    def _question(self, inputs: Mapping[str, Any]) -> str:
        ours = (self.memory_key, "user_id", "session_id", "stop")
        theirs = {key: value for key, value in inputs.items() if key not in ours}
        return text_of(_pick(theirs, self.input_key, _USUAL_INPUTS, "input_key"))

    def _recent(self, conversation: Thread) -> list[Message]:
        """Bedrock refuses a request that does not start with the user."""
        recent = conversation.recent(self.recent_turns)
        return list(dropwhile(lambda message: message.role != "user", recent))

    def _history(self, inputs: Mapping[str, Any]) -> _Text | _Messages:
        conversation = self._conversation(inputs)
        said = [*self._recent(conversation), Message("user", self._question(inputs))]
        additions = conversation.show(said, pending=True)
        parts: list[str | BaseMessage] = [additions.system]
        for n, message in enumerate(said):
            kind = HumanMessage if message.role == "user" else AIMessage
            parts += [additions.blocks.get(n, ""), kind(message.text)]
        parts = [part for part in parts[:-1] if part]
        if self.return_messages:
            kind_of_block = SystemMessage if self.placement == "system" else HumanMessage
            return _Messages(kind_of_block(p) if isinstance(p, str) else p for p in parts)
        prefixes = self.human_prefix, self.ai_prefix
        lines = (p if isinstance(p, str) else get_buffer_string([p], *prefixes) for p in parts)
        return _Text("\n".join(lines))

    def _given(self, history: _Text | _Messages) -> dict[str, Any]:
        if not _is_in_a_tool():
            _answering.set((ref(history), _parent_run()))
        return {self.memory_key: history}


def _parent_run() -> object:
    return getattr(ensure_config().get("callbacks"), "parent_run_id", None)


def _is_in_a_tool() -> bool:
    if "lc_tool_call_id" in ensure_config().get("metadata", {}):
        return True
    outer = _answering.get()
    return bool(outer and outer[0]() is not None and _parent_run() not in (None, outer[1]))


def _end_answer() -> None:
    if not _is_in_a_tool():
        _answering.set(None)


def _reply(output: object) -> Message:
    if isinstance(output, AIMessage):
        return replace(read(output), id=None)
    return Message("assistant", text_of(output), spoken=text_of(output) not in _STOP_NOTICES)


def _tool_rounds(outputs: Mapping[str, Any]) -> list[Message]:
    """The calls that a model made side by side have the same message, and share a round."""
    steps = (step for step in outputs.get("intermediate_steps") or () if isinstance(step, tuple))
    rounds = []
    for _, group in groupby(enumerate(steps), lambda s: getattr(s[1][0], "message_log", s[0])):
        calls, results = {}, []
        for n, (action, *_, observation) in group:
            arguments = getattr(action, "tool_input", None)
            calls[str(n)] = ToolCall(getattr(action, "tool", ""), arguments)
            results.append(ToolResult(str(n), text_of(observation)))
        rounds.append(Message("other", calls=calls, results=results))
    return rounds


def _pick(values: Mapping[str, Any], key: str | None, usual: Sequence[str], setting: str) -> Any:
    if not values:
        return ""
    candidates = [key] if key else usual if len(values) > 1 else list(values)
    for candidate in candidates:
        if candidate in values:
            return values[candidate]
    raise InvalidInputError(f"Set {setting} to the one to remember, of: {', '.join(values)}.")
