"""What LlamaIndex tells its instrumentation and not its memory."""

import inspect
from collections import deque
from contextvars import ContextVar
from typing import Any

from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events import BaseEvent
from llama_index.core.instrumentation.events.llm import LLMChatEndEvent
from llama_index.core.instrumentation.span_handlers import NullSpanHandler

from memory_plugins._models.llms import endings_of
from memory_plugins._models.responses import is_cut_off

_in_a_tool: ContextVar[bool] = ContextVar("in_a_tool", default=False)
_cut_off: deque[int] = deque(maxlen=256)


def in_a_tool() -> bool:
    """Whether an agent's tool made this call, as it does to run a sub-agent."""
    return _in_a_tool.get()


def was_cut_off(text: str) -> bool:
    """Whether a model has just stopped early with these words. Its message does not say."""
    return hash(text.strip()) in _cut_off


class _ToolWatcher(NullSpanHandler):
    def span_enter(
        self, id_: str, bound_args: inspect.BoundArguments, *args: Any, **kwargs: Any
    ) -> None:
        # Each step of an agent runs in a task of its own, so the mark ends with the step.
        if id_.partition("-")[0].endswith(".call_tool") and "ev" in bound_args.arguments:
            _in_a_tool.set(True)


class _ReplyWatcher(BaseEventHandler):
    def handle(self, event: BaseEvent, **kwargs: Any) -> None:
        response = event.response if isinstance(event, LLMChatEndEvent) else None
        if response and is_cut_off(*endings_of(response)):
            _cut_off.append(hash((response.message.content or "").strip()))


_root = get_dispatcher("root")
_root.add_span_handler(_ToolWatcher())
_root.add_event_handler(_ReplyWatcher())
