"""A `Memory` that stores every turn as it is said."""

import asyncio
import logging
from dataclasses import replace
from typing import Any, Literal, Self
from uuid import uuid4
from weakref import WeakValueDictionary

from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock
from llama_index.core.memory import InsertMethod, Memory
from llama_index.core.memory.memory import DEFAULT_MEMORY_BLOCKS_TEMPLATE, DEFAULT_TOKEN_LIMIT
from llama_index.core.prompts import RichPromptTemplate
from llama_index.core.storage.chat_store.base_db import MessageStatus
from pydantic import ConfigDict, PrivateAttr

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.messages import Message
from memory_plugins._chat.options import (
    ConversationOptions,
)
from memory_plugins._chat.thread import Thread
from memory_plugins._types.errors import checking_input
from memory_plugins._types.limits import check_text
from memory_plugins.llama_index._block import LongTermMemoryBlock
from memory_plugins.llama_index._events import in_a_tool, run_between_rounds
from memory_plugins.llama_index._text import (
    FAILED,
    as_written,
    marked,
    read,
    with_lessons,
    without_signed,
)

_OPTIONS = tuple(ConversationOptions.model_fields)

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


class _OwnBlock(LongTermMemoryBlock, ConversationOptions):
    """An `AgentMemory`'s options. It adds to the prompt only where the stock rules place it."""

    in_system_prompt: bool = False

    async def _aget(self, messages: list[ChatMessage] | None = None, **block_kwargs: Any) -> str:
        return await self._recall_for(read(messages or [])) if self.in_system_prompt else ""


class AgentMemory(Memory):
    """Short-term chat history, with every turn also stored in the user's long-term memory.

    `reset()` empties the short-term history and deletes nothing from the store.

    Args:
        store: Where memories are kept.
        user_id: Whose memory it is.
        session_id: Where turns are written. Without one, a new session, as for any `Memory`.
        **fields: The options of `UserMemory.conversation`, and the fields of `Memory`, such as
            `token_limit` and further `memory_blocks`.
    """

    model_config = ConfigDict(extra="forbid")

    _handle: str = PrivateAttr(default_factory=lambda: uuid4().hex)
    # What `aget` was last asked about, until something is put.
    _shown: Literal["nothing", "history", "input"] = PrivateAttr(default="nothing")
    _briefs: set[str] = PrivateAttr(default_factory=set)

    def __init__(
        self,
        store: MemoryStore,
        *,
        user_id: str,
        session_id: str | None = None,
        **fields: Any,
    ) -> None:
        options = {key: fields.pop(key) for key in _OPTIONS if key in fields}
        block = _OwnBlock(store=store, user_id=user_id, accept_short_term_memory=False, **options)
        fields["memory_blocks"] = [block, *fields.get("memory_blocks", ())]
        fields.setdefault("insert_method", InsertMethod(block.placement))
        block.placement = "user"  # From here on `insert_method` decides, and it can be changed.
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
        ours = {
            key: arguments.pop(key) for key in ("store", "user_id", *_OPTIONS) if key in arguments
        }
        fields = dict(Memory.from_defaults(**arguments))
        for our_default in {"insert_method", "memory_blocks_template"} - set(arguments):
            del fields[our_default]
        return cls(**ours, **fields)

    async def aput(self, message: ChatMessage) -> None:
        """Add a message to both memories."""
        await self.aput_messages([message])

    async def aput_messages(self, messages: list[ChatMessage]) -> None:
        """Add messages to both memories."""
        messages = [marked(as_written(message)) for message in messages]
        earlier = await self.aget_all(MessageStatus.ACTIVE)
        if in_a_tool():  # A sub-agent that shares this memory leaves its brief in the history.
            self._briefs.update(said.text for said in read(messages) if said.is_said)
        shown, self._shown = self._shown, "nothing"
        said = self._read([*earlier, *messages])
        await asyncio.to_thread(_store, self._conversation(), said, len(earlier), shown == "input")
        await super().aput_messages(messages)

    async def aset(self, messages: list[ChatMessage]) -> None:
        """Replace the short-term history. Only the unanswered messages at its end are stored."""
        messages = list(map(as_written, messages))
        conversation, said, self._shown = self._conversation(), self._read(messages), "nothing"
        if said and said[-1].role == "user":
            await asyncio.to_thread(conversation.store_question, said)
        else:
            await asyncio.to_thread(conversation.return_to_branch, said)
        await super().aset(messages)

    async def aget(
        self, input: str | ChatMessage | None = None, **block_kwargs: Any
    ) -> list[ChatMessage]:
        """Return the short-term history, with each message's memory where it was first shown."""
        self._block.in_system_prompt = self.insert_method == InsertMethod.SYSTEM
        await self._advise_the_run()
        request = await super().aget(input, **block_kwargs)
        for message in request:
            message.additional_kwargs.pop(FAILED, None)
        if self._block.in_system_prompt:
            return request
        history = await self.aget_all(MessageStatus.ACTIVE)
        said = self._read(history)
        # A chat engine asks about a message before it puts it. An agent repeats the one it has put.
        asked = read([ChatMessage(input) if isinstance(input, str) else input] if input else [])
        latest = next((each for each in reversed(said) if each.is_said), None)
        pending = bool(asked) and asked[0] != latest
        if not (pending or any(each.role == "user" for each in said)):
            asked, pending = [Message("user")], True
        options = AdapterOptions.of(self._conversation().options)
        room = self.token_limit - sum(map(self._estimate_token_count, request))
        budget = max(min(options.thread_tokens, room), 1)
        additions = await asyncio.to_thread(
            options.but(max_thread_tokens=budget).thread().show,
            [*said, *asked] if pending else said,
            is_under_way=self._shown == "history" and not pending,
            pending=pending,
        )
        self._shown = "input" if pending else "history"
        written = []
        # Other blocks may have put messages of their own before the history.
        for n, message in enumerate(request, len(history) - len(request)):
            if n in additions.unsigned:
                message = without_signed(message)
            if lessons := additions.lessons.get(n):
                message = with_lessons(message, lessons)
            if text := additions.blocks.get(n):
                if n in additions.apart:
                    written.append(ChatMessage(role="user", blocks=self._framed(text)))
                else:
                    message.blocks = [*self._framed(text), *message.blocks]
            if message.blocks or n not in additions.unsigned:
                written.append(message)
        if text := additions.blocks.get(len(history)):
            written.append(ChatMessage(role="user", blocks=self._framed(text)))
        return written

    async def _advise_the_run(self) -> None:
        """Store the latest tool round, and put lessons after its errors.

        An agent keeps its rounds in its context, and gives them to its memory only at the end.
        """
        run = run_between_rounds() if self._block.record_tools else None
        if run is None or not (rounds := await run.store.get("scratchpad", default=None)):
            return
        history = await self.aget_all(MessageStatus.ACTIVE)
        said = self._read([*history, *rounds])
        additions = await asyncio.to_thread(self._conversation().advise, said)
        for place, lessons in additions.lessons.items():
            if (n := place - len(history)) >= 0:
                rounds[n] = with_lessons(rounds[n], lessons)
        await run.store.set("scratchpad", rounds)

    def _estimate_token_count(self, message_or_blocks: Any) -> int:
        """The stock count leaves out the arguments of tool calls, which the model is sent too."""
        given = message_or_blocks if isinstance(message_or_blocks, list) else [message_or_blocks]
        blocks = (block for each in given for block in getattr(each, "blocks", ()))
        calls = (f"{b.tool_name} {b.tool_kwargs}" for b in blocks if isinstance(b, ToolCallBlock))
        stock = super()._estimate_token_count(message_or_blocks)
        return stock + sum(len(self.tokenizer_fn(call)) for call in calls)

    @property
    def _block(self) -> _OwnBlock:
        return next(block for block in self.memory_blocks if isinstance(block, _OwnBlock))

    def _conversation(self) -> Thread:
        return self._block._conversation(self.session_id)

    def _read(self, messages: list[ChatMessage]) -> list[Message]:
        briefs = () if in_a_tool() else self._briefs
        return [replace(m, spoken=False) if m.text in briefs else m for m in read(messages)]

    def _framed(self, text: str) -> list[Any]:
        content = [(self._block.name, [TextBlock(text=text)])]
        return self.memory_blocks_template.format_messages(memory_blocks=content)[0].blocks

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


def _store(conversation: Thread, messages: list[Message], start: int, was_shown: bool) -> None:
    """Store the messages from `start` on. Only their first exchange can be a retry or an edit."""
    new = [n for n in range(start, len(messages)) if messages[n].is_said]
    reply = next((n for n in new if messages[n].role == "assistant"), len(messages))
    if asked := [n for n in new if n < reply]:
        conversation.store_question(messages[: asked[-1] + 1])
        if was_shown:
            conversation.keep_blocks(messages[: asked[-1] + 1])
    if reply < len(messages):
        conversation.store_reply(messages[:reply], messages[reply])
    if new and new[-1] > reply:
        conversation.store_all(messages[reply + 1 :])
