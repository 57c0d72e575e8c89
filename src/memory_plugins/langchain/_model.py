"""Memory for a chat model in a hand-written graph or an LCEL pipeline."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, BaseMessageChunk, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.utils import AddableDict
from langgraph.runtime import get_runtime

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.messages import Message
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import check_list
from memory_plugins.langchain._run import options_of_run, unless_briefed
from memory_plugins.langchain._text import read, text_of, write


def with_memory(
    model: Runnable[Any, Any],
    store: MemoryStore,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    **options: Any,
) -> "ModelWithMemory":
    """Return a Runnable that stores the chat, and gives `model` what is recalled.

    It takes and returns what the model does, and has its `bind_tools` and
    `with_structured_output`. The other arguments are those of `LongTermMemoryMiddleware`, and
    the user is found in the same way.
    """
    if not isinstance(model, Runnable):
        raise InvalidInputError(
            f"model must be a LangChain chat model, not {type(model).__name__}."
        )
    return ModelWithMemory(model, AdapterOptions.checked(store, user_id, session_id, options))


class ModelWithMemory(Runnable[LanguageModelInput, Any]):
    """What `with_memory` returns. One instance serves every user."""

    def __init__(self, model: Any, options: AdapterOptions, *, is_structured: bool = False) -> None:
        self._model, self._options, self._is_structured = model, options, is_structured

    def bind_tools(self, *args: Any, **kwargs: Any) -> "ModelWithMemory":
        """Bind tools to the model, and keep the memory."""
        return ModelWithMemory(self._model.bind_tools(*args, **kwargs), self._options)

    def with_structured_output(self, *args: Any, **kwargs: Any) -> "ModelWithMemory":
        """Have the model fill in a schema, and keep the memory. The answer is stored as JSON."""
        structured = self._model.with_structured_output(*args, **kwargs)
        return ModelWithMemory(structured, self._options, is_structured=True)

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        """Store the user's new messages, call the model with memory, and store its reply."""
        call = _Call(self._options, input, config)
        call.output = self._model.invoke(call.prepare(), config, **kwargs)
        call.record(cut_off=False)
        return call.output

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        """The async twin of `invoke`."""
        call = _Call(self._options, input, config)
        call.output = await self._model.ainvoke(
            await asyncio.to_thread(call.prepare), config, **kwargs
        )
        await asyncio.to_thread(call.record, cut_off=False)
        return call.output

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        """Like `invoke`. A reply that breaks off, or is abandoned, is stored as cut off."""
        call, cut_off = _Call(self._options, input, config), True
        try:
            for chunk in self._model.stream(call.prepare(), config, **kwargs):
                call.add(chunk, is_whole=self._is_structured)
                yield chunk
            cut_off = False
        finally:
            call.record(cut_off=cut_off)

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        """The async twin of `stream`."""
        call, cut_off = _Call(self._options, input, config), True
        request = await asyncio.to_thread(call.prepare)
        try:
            async for chunk in self._model.astream(request, config, **kwargs):
                call.add(chunk, is_whole=self._is_structured)
                yield chunk
            cut_off = False
        finally:
            await asyncio.shield(asyncio.to_thread(call.record, cut_off=cut_off))


class _Call:
    """One request, and as much of its reply as has arrived."""

    def __init__(
        self, options: AdapterOptions, input: object, config: RunnableConfig | None
    ) -> None:
        self._messages = _as_messages(input)
        self._said = list(map(read, self._messages))
        runtime = None
        with suppress(RuntimeError, KeyError):  # Outside a graph there is none.
            runtime = get_runtime()
        options = options_of_run(options, config=config, context=runtime and runtime.context)
        self._thread = unless_briefed(options, self._said, runtime, config).thread()
        self.output: Any = None

    def prepare(self) -> list[BaseMessage]:
        return write(self._messages, self._thread.prepare(self._said))

    def add(self, chunk: object, *, is_whole: bool) -> None:
        """A parser's chunk is all of the answer so far, and a model's only the next piece."""
        adds = isinstance(chunk, AddableDict if is_whole else BaseMessageChunk | str)
        if adds and self.output is not None:
            chunk = {**self.output, **chunk} if isinstance(chunk, dict) else self.output + chunk
        self.output = chunk

    def record(self, *, cut_off: bool) -> None:
        output = self.output
        if isinstance(output, dict) and "raw" in output and "parsing_error" in output:
            output = output.get("parsed")
        is_message = isinstance(output, BaseMessage)
        reply = read(output) if is_message else Message("assistant", text_of(output))
        self._thread.store_reply(self._said, replace(reply, cut_off=reply.cut_off or cut_off))


def _as_messages(input: Any) -> list[BaseMessage]:
    if isinstance(input, PromptValue):
        return input.to_messages()
    messages = []
    for n, message in enumerate(
        [input] if isinstance(input, str) else check_list(input, "messages")
    ):
        try:
            messages += convert_to_messages([message])
        except (ValueError, TypeError, KeyError, NotImplementedError) as error:
            cause = str(error).splitlines()[0]
            raise InvalidInputError(f"messages[{n}] is not a message: {cause}") from None
    return messages
