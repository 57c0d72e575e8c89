"""OpenTelemetry spans and debug logs. Neither holds what a user said, unless that is asked for."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

from opentelemetry import trace
from opentelemetry.util.types import AttributeValue

from memory_plugins._memory.core import Core
from memory_plugins._storage.codec import user_key
from memory_plugins._types.owners import name_of
from memory_plugins._types.records import Hit, Record

log = logging.getLogger("memory_plugins")

_tracer = trace.get_tracer("memory_plugins")
_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_CAPTURING = ("true", "span_only", "span_and_event")
_MOST_RECORDS = 100
_MOST_CHARS = 2000
_OPAQUE_ID = re.compile(r"[0-9a-f-]{32,36}")


class Operation:
    """One traced step. Its methods note what it did."""

    def __init__(self, span: trace.Span) -> None:
        self.figures: dict[str, AttributeValue] = {}
        self._span = span
        self._with_text = span.is_recording() and os.getenv(_CAPTURE, "").lower() in _CAPTURING

    def text(self, attribute: str, text: str) -> None:
        """Attach a text that has been redacted, if the application asked for texts."""
        if self._with_text:
            self._span.set_attribute(attribute, text[:_MOST_CHARS])

    def records(self, found: Sequence[Hit | Record], *, query: str | None = None) -> None:
        self.count(len(found))
        self.about([each.id for each in found if isinstance(each, Record)])
        if query:
            self.text("gen_ai.memory.query.text", query)
        if self._with_text:
            described = json.dumps(list(map(_described, found[:_MOST_RECORDS])), ensure_ascii=False)
            self._span.set_attribute("gen_ai.memory.records", described)

    def about(self, ids: Sequence[str]) -> None:
        """Name the record, if the step has just one. An id that a caller chose may hold words."""
        if len(ids) == 1:
            is_shown = self._with_text or _OPAQUE_ID.fullmatch(ids[0])
            self.figures["gen_ai.memory.record.id"] = ids[0] if is_shown else user_key(ids[0])

    def count(self, records: int) -> None:
        self.figures["gen_ai.memory.record.count"] = records


_current: ContextVar[Operation | None] = ContextVar("operation", default=None)


def count_tokens(sent: int, received: int) -> None:
    """Add an LLM's call to the step that this thread is in."""
    if step := _current.get():
        for name, count in {"input_tokens": sent, "output_tokens": received}.items():
            key = f"gen_ai.usage.{name}"
            step.figures[key] = cast(int, step.figures.get(key, 0)) + count


def _described(found: Hit | Record) -> dict[str, object]:
    if isinstance(found, Hit):
        return {"id": found.record.id, "content": found.passage[:_MOST_CHARS], "score": found.score}
    return {"id": found.id, "content": found.content[:_MOST_CHARS]}


@contextmanager
def traced(core: Core, owner: str, operation: str, call: str) -> Iterator[Operation]:
    """Trace a step as a child of the current span.

    Args:
        operation: Its name in the GenAI conventions, such as `search_memory`.
        call: Our own name for it, such as `context`.
    """
    started, user = time.perf_counter(), user_key(owner)
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.memory.store.id": core.agent_id,
        "memory_plugins.call": call,
        "user.hash": user,  # An id is often an email address.
    }
    # An error's message can quote what was said, so only its type is kept.
    with _tracer.start_as_current_span(
        operation, attributes=attributes, record_exception=False, set_status_on_exception=False
    ) as span:
        step = Operation(span)
        step.text("user.id", name_of(owner))
        outer = _current.set(step)
        try:
            yield step
        except Exception as error:
            step.figures["error.type"] = type(error).__name__
            span.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            _current.reset(outer)
            span.set_attributes(step.figures)
            spent = (time.perf_counter() - started) * 1000
            log.debug("%s for user %.8s took %.1f ms: %s", call, user, spent, step.figures)
