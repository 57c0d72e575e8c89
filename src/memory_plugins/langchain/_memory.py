"""Memory for the classic chains and `AgentExecutor`."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_classic.base_memory import BaseMemory
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    get_buffer_string,
)
from pydantic import ConfigDict, Field

from memory_plugins._conversation.access import Access
from memory_plugins._conversation.deduplication import Utterance
from memory_plugins._conversation.options import OnError, Options, Placement
from memory_plugins._store import MemoryStore
from memory_plugins._vocabulary.errors import InvalidInputError, checking_input
from memory_plugins.langchain._text import text_of

_USUAL_INPUTS = ("input", "question", "query", "human_input")
_USUAL_OUTPUTS = ("output", "response", "text", "answer", "result")


class LongTermMemory(BaseMemory):
    """Takes the place of `ConversationBufferMemory` or `ConversationSummaryBufferMemory`.

    The prompt gets the session's last turns, and what is recalled from all the user's sessions.

    Attributes:
        store: Where memories are kept.
        user_id: Whose memory it is. Without one, each call needs a `user_id` input.
        session_id: Where turns are written. Without one, the call's `session_id` input, or else
            the user's automatic session.
        tags: Put on every turn, and required of all that is read.
        min_importance: Leaves out what has faded below it. It does not apply to `recent_turns`.
        top_k: The most summaries and turns to recall.
        max_tokens: The budget for what is recalled.
        recent_turns: How many of the session's last messages are given word for word.
        placement: "user" puts what is recalled after the recent turns; "system" puts it before
            them, as a system message.
        on_error: "warn" logs a failure of the store, and lets the chain go on without memory.
        memory_key: The prompt variable to fill.
        input_key: The input that holds the user's message, if the chain has several.
        output_key: The output that holds the reply, if the chain has several.
        return_messages: Gives a list of messages, for a `MessagesPlaceholder`, and not text.
    """

    model_config = ConfigDict(extra="forbid")

    store: MemoryStore = Field(exclude=True)
    user_id: str | None = None
    session_id: str | None = None
    tags: Sequence[str] | None = None
    min_importance: float | None = None
    top_k: int | None = None
    max_tokens: int = 1000
    recent_turns: int = Field(default=10, ge=0)
    placement: Placement = "user"
    on_error: OnError = "raise"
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
        Options.of(self)

    @property
    def memory_variables(self) -> list[str]:
        """The one prompt variable that this memory fills."""
        return [self.memory_key]

    def load_memory_variables(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Return the recent turns and what is recalled for the user's message."""
        conversation = self._conversation(inputs)
        recent = self._recent(conversation)
        recalled = conversation.beside(self._question(inputs), [m.text for m in recent])
        if self.return_messages:
            return {self.memory_key: self._as_messages(recent, recalled)}
        return {self.memory_key: self._as_text(recent, recalled)}

    def save_context(self, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        """Store the user's message and the reply."""
        reply = _pick(outputs, self.output_key, _USUAL_OUTPUTS, "output_key")
        exchange = [Utterance("user", self._question(inputs)), Utterance("assistant", reply)]
        self._conversation(inputs).record(exchange)

    def clear(self) -> None:
        """Forget this session and all that was learned from it, whatever `on_error` is."""
        if self.user_id is None:
            raise InvalidInputError(
                "This memory has no user_id, so there is no one session to clear. "
                "Call store.user(...).forget(session_id=...)."
            )
        conversation = self._conversation({})
        if session_id := conversation.session():
            conversation.user.forget(session_id=session_id, tags=conversation.options.tags)

    def _conversation(self, inputs: Mapping[str, Any]) -> Access:
        how = 'a "user_id" among the inputs of each call'
        options = Options.of(self).for_call(inputs.get("user_id"), inputs.get("session_id"), how)
        return Access(options)

    def _question(self, inputs: Mapping[str, Any]) -> str:
        ours = (self.memory_key, "user_id", "session_id", "stop")
        theirs = {key: value for key, value in inputs.items() if key not in ours}
        return _pick(theirs, self.input_key, _USUAL_INPUTS, "input_key")

    def _recent(self, conversation: Access) -> list[BaseMessage]:
        with conversation.guarded():
            turns = conversation.recent(self.recent_turns)
            people = ("user", *self.store.policy.user_roles)
            return [
                (HumanMessage if role in people else AIMessage)(turn.content)
                for turn in turns
                if (role := str(turn.role).casefold()) not in ("system", "tool")
            ]
        return []

    def _as_messages(self, recent: list[BaseMessage], recalled: str) -> list[BaseMessage]:
        if not recalled:
            return recent
        if self.placement == "system":
            return [SystemMessage(recalled), *recent]
        return [*recent, HumanMessage(recalled)]

    def _as_text(self, recent: list[BaseMessage], recalled: str) -> str:
        lines = get_buffer_string(recent, self.human_prefix, self.ai_prefix)
        parts = (recalled, lines) if self.placement == "system" else (lines, recalled)
        return "\n".join(filter(None, parts))


def _pick(values: Mapping[str, Any], key: str | None, usual: Sequence[str], setting: str) -> str:
    if not values:
        return ""
    candidates = [key] if key else usual if len(values) > 1 else list(values)
    for candidate in candidates:
        if candidate in values:
            return text_of(values[candidate])
    raise InvalidInputError(f"Set {setting} to the one to remember, of: {', '.join(values)}.")
