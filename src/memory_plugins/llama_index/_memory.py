"""A `Memory` that stores every turn as it is said."""

import asyncio
import logging
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, Self
from uuid import uuid4
from weakref import WeakValueDictionary

from llama_index.core.base.llms.types import ChatMessage, TextBlock
from llama_index.core.memory import InsertMethod, Memory
from llama_index.core.memory.memory import DEFAULT_MEMORY_BLOCKS_TEMPLATE, DEFAULT_TOKEN_LIMIT
from llama_index.core.prompts import RichPromptTemplate
from llama_index.core.storage.chat_store.base_db import MessageStatus
from pydantic import ConfigDict, PrivateAttr

from memory_plugins._conversation.deduplication import Utterance
from memory_plugins._conversation.options import OnError, Placement, check_placement
from memory_plugins._store import MemoryStore
from memory_plugins._vocabulary.errors import checking_input
from memory_plugins._vocabulary.limits import check_text
from memory_plugins.llama_index._block import LongTermMemoryBlock
from memory_plugins.llama_index._text import spoken

_OUR_ARGUMENTS = (
    "store",
    "user_id",
    "tags",
    "min_importance",
    "top_k",
    "max_tokens",
    "placement",
    "on_error",
)

_log = logging.getLogger("memory_plugins")
_serialized: "WeakValueDictionary[str, AgentMemory]" = WeakValueDictionary()


class _QuickTemplate(RichPromptTemplate):
    """The stock template, which LlamaIndex compiles anew on the event loop for every prompt."""

    def format_messages(self, llm: Any = None, **kwargs: Any) -> list[ChatMessage]:
        match kwargs["memory_blocks"]:
            case [(name, [TextBlock(text=text)])]:
                content = f"<memory>\n<{name}>\n{text}\n</{name}>\n</memory>"
                return [ChatMessage(role="user", content=content)]
        return super().format_messages(llm, **kwargs)


_TEMPLATE = _QuickTemplate.model_construct(**dict(DEFAULT_MEMORY_BLOCKS_TEMPLATE))


class AgentMemory(Memory):
    """Short-term chat history, with every turn also stored in the user's long-term memory.

    `reset()` empties the short-term history and deletes nothing from the store.

    Args:
        store: Where memories are kept.
        user_id: Whose memory it is.
        session_id: Where turns are written. Without one, a new session, as for any `Memory`.
        tags: Put on every turn, and required of all that is recalled.
        min_importance: Leaves out what has faded below it.
        top_k: The most summaries and turns to recall.
        max_tokens: The budget for what is recalled.
        placement: "user" puts it in the newest user message; "system" in a system message.
        on_error: "warn" logs a failure of the store, and lets the reply go on without memory.
        **fields: Those of `Memory`, such as `token_limit` and further `memory_blocks`.
    """

    model_config = ConfigDict(extra="forbid")

    _handle: str = PrivateAttr(default_factory=lambda: uuid4().hex)

    def __init__(
        self,
        store: MemoryStore,
        *,
        user_id: str,
        session_id: str | None = None,
        tags: Sequence[str] | None = None,
        min_importance: float | None = None,
        top_k: int | None = None,
        max_tokens: int = 1000,
        placement: Placement = "user",
        on_error: OnError = "raise",
        **fields: Any,
    ) -> None:
        block = LongTermMemoryBlock(
            store=store,
            user_id=user_id,
            tags=tags,
            min_importance=min_importance,
            top_k=top_k,
            max_tokens=max_tokens,
            on_error=on_error,
            accept_short_term_memory=False,
        )
        fields["memory_blocks"] = [block, *fields.get("memory_blocks", ())]
        fields.setdefault("insert_method", InsertMethod(check_placement(placement)))
        fields.setdefault("memory_blocks_template", _TEMPLATE)
        fields.setdefault("token_limit", DEFAULT_TOKEN_LIMIT)
        if session_id is not None:
            fields["session_id"] = check_text(session_id, "session_id")
        with checking_input():
            super().__init__(**fields)

    @classmethod
    def class_name(cls) -> str:
        """The name under which LlamaIndex serializes it."""
        return "AgentMemory"

    @classmethod
    def from_defaults(cls, **arguments: Any) -> Self:  # type: ignore[override]
        """Take this class's arguments together with those of `Memory.from_defaults`."""
        ours = {key: arguments.pop(key) for key in _OUR_ARGUMENTS if key in arguments}
        fields = dict(Memory.from_defaults(**arguments))
        for our_default in {"insert_method", "memory_blocks_template"} - set(arguments):
            del fields[our_default]
        return cls(**ours, **fields)

    async def aput(self, message: ChatMessage) -> None:
        """Add a message to both memories."""
        await self.aput_messages([message])

    async def aput_messages(self, messages: list[ChatMessage]) -> None:
        """Add messages to both memories."""
        earlier = await self.aget_all(MessageStatus.ACTIVE)
        await self._record(spoken(messages), spoken(earlier))
        await super().aput_messages(messages)

    async def aset(self, messages: list[ChatMessage]) -> None:
        """Replace the short-term history. Only the unanswered messages at its end are stored."""
        said = spoken(messages)
        asked = list(takewhile(lambda each: each.role == "user", reversed(said)))[::-1]
        await self._record(asked, said[: len(said) - len(asked)])
        await super().aset(messages)

    async def _record(self, messages: list[Utterance], earlier: list[Utterance]) -> None:
        block = next(b for b in self.memory_blocks if isinstance(b, LongTermMemoryBlock))
        conversation = block._conversation(self.session_id)
        await asyncio.to_thread(conversation.record_once, messages, earlier)

    # A `Context` that is used again goes through JSON, which a store cannot.
    def to_dict(self, **kwargs: Any) -> dict[str, Any]:
        """Return a reference to this object that holds in this process."""
        _serialized[self._handle] = self
        return {"class_name": self.class_name(), "handle": self._handle}

    @classmethod
    def from_dict(cls, data: dict[str, Any], **kwargs: Any) -> Any:
        """Return the object that `to_dict` referred to, or `None` if it no longer exists."""
        memory = _serialized.get(data["handle"])
        if memory is None:  # The agent then takes the `memory=` of its next run.
            _log.warning("A saved Context does not hold its AgentMemory. Pass memory= to run().")
        return memory
