"""Long-term memory as a block of a `Memory`."""

import asyncio
from collections.abc import Sequence
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import BaseMemoryBlock
from llama_index.core.utils import get_tokenizer
from pydantic import ConfigDict

from memory_plugins._api.adapters import AdapterOptions, Store
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.messages import Message
from memory_plugins._chat.options import (
    Id,
    RecordingOptions,
)
from memory_plugins._chat.thread import Thread
from memory_plugins._types.errors import checking_input
from memory_plugins.llama_index._events import in_a_tool
from memory_plugins.llama_index._text import read


class _Recalled(str):
    """Text that knows what it was recalled for, because `atruncate` is given nothing else."""

    query: str
    history: list[str]


class LongTermMemoryBlock(BaseMemoryBlock[str], RecordingOptions):
    """Recalls from one user's long-term memory, and stores the chat in it.

    A stock `Memory` shows its blocks a reply only with the next message, so a reply is stored
    then. `AgentMemory` stores each reply at once, and keeps a prompt cacheable.

    It takes the options of `ConversationOptions`, except `placement` and `max_thread_tokens`.

    Attributes:
        store: Where memories are kept.
        user_id: Whose memory it is.
        session_id: Where turns are written. Without one, the session of the `Memory`.
        priority: 0 exempts the block from the `Memory`'s token limit.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    name: str = "long_term_memory"
    priority: int = 1
    store: Store
    user_id: Id
    session_id: Id | None = None

    def __init__(self, store: MemoryStore, **fields: Any) -> None:
        fields["store"] = store
        with checking_input():
            super().__init__(**fields)

    async def _aget(self, messages: list[ChatMessage] | None = None, **block_kwargs: Any) -> str:
        window = read(messages or [])
        said = [each for each in window if each.is_said]
        # An agent gives the message that it has already put once more, as the input.
        if len(said) > 1 and window[-1].role == "user" and window[-1] == said[-2]:
            window.pop()
        conversation = self._conversation(block_kwargs.get("session_id"))
        await asyncio.to_thread(conversation.store_window, window, is_leaving=False)
        return await self._recall_for(window)

    async def _aput(self, messages: list[ChatMessage]) -> None:
        session_id = messages[0].additional_kwargs.get("session_id") if messages else None
        conversation = self._conversation(session_id)
        if session_id:
            await asyncio.to_thread(conversation.store_window, read(messages), is_leaving=True)
        else:  # The application has put them here itself, so no `Memory` has shown them before.
            await asyncio.to_thread(conversation.store_all, read(messages))

    async def atruncate(self, content: str, tokens_to_truncate: int) -> str | None:
        """Drop the least useful memories, each whole, to save at least so many tokens."""
        if tokens_to_truncate <= 0:
            return content
        if not isinstance(content, _Recalled):
            return None
        budget = min(len(get_tokenizer()(content)) - tokens_to_truncate, self.max_tokens)
        if budget < 1:
            return None
        return await self._recall(content.query, content.history, budget) or None

    async def _recall_for(self, messages: Sequence[Message]) -> _Recalled:
        said = [each for each in messages if each.is_said or each.role == "user"]
        query = next((each.text for each in reversed(said) if each.role == "user"), "")
        history = [each.text for each in said if each.text != query]
        return await self._recall(query, history, self.max_tokens)

    async def _recall(self, query: str, history: list[str], max_tokens: int) -> _Recalled:
        conversation = AdapterOptions.of(self, max_tokens=max_tokens).thread()
        text = _Recalled(await asyncio.to_thread(conversation.context, query, [query, *history]))
        text.query, text.history = query, history
        return text

    def _conversation(self, session_id: str | None) -> Thread:
        session_id, read_only = self.session_id or session_id, self.read_only or in_a_tool()
        return AdapterOptions.of(self, session_id=session_id, read_only=read_only).thread()
