"""What LlamaIndex tells its instrumentation and not its memory."""

import inspect
from collections import deque
from contextvars import ContextVar
from typing import Any

from llama_index.core.agent.workflow import ToolCallResult
from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events import BaseEvent
from llama_index.core.instrumentation.events.llm import LLMChatEndEvent
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.workflow import Context

from memory_plugins._models.llms import endings_of
from memory_plugins._models.responses import is_cut_off

_in_a_tool: ContextVar[bool] = ContextVar("in_a_tool", default=False)
_run: ContextVar[Context | None] = ContextVar("run", default=None)
_cut_off: deque[int] = deque(maxlen=256)
_failed: deque[tuple[object, int]] = deque(maxlen=1024)


def in_a_tool() -> bool:
    """Whether an agent's tool made this call, as it does to run a sub-agent."""
    return _in_a_tool.get()


def run_between_rounds() -> Context | None:
    """Return the context of the agent that is about to send its tools' results to its model."""
    return _run.get()


def has_failed(call_id: object, text: str) -> bool:
    """Whether a tool has lately raised this error. Its message does not say."""
    return (call_id, hash(text)) in _failed


def was_cut_off(text: str) -> bool:
    """Whether a model has just stopped early with these words. Its message does not say."""
    return hash(text.strip()) in _cut_off


class _ToolWatcher(NullSpanHandler):
    def span_enter(
        self, id_: str, bound_args: inspect.BoundArguments, *args: Any, **kwargs: Any
    ) -> None:
        # Each step of an agent runs in a task of its own, so the mark ends with the step.
        step, event = id_.partition("-")[0], bound_args.arguments.get("ev")
        if step.endswith(".call_tool") and event is not None:
            _in_a_tool.set(True)
        elif step.endswith(".aggregate_tool_results") and isinstance(event, ToolCallResult):
            _run.set(bound_args.arguments.get("ctx"))
            if event.tool_output.is_error:
                _failed.append((event.tool_id, hash(event.tool_output.content)))


class _ReplyWatcher(BaseEventHandler):
    def handle(self, event: BaseEvent, **kwargs: Any) -> None:
        response = event.response if isinstance(event, LLMChatEndEvent) else None
        if response and is_cut_off(*endings_of(response)):
            _cut_off.append(hash((response.message.content or "").strip()))


_root = get_dispatcher("root")
_root.add_span_handler(_ToolWatcher())
_root.add_event_handler(_ReplyWatcher())
