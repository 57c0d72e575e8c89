"""Async calls that arrive together, run together on one thread."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from functools import partial
from typing import NamedTuple

from langgraph.store.base import Op, Result

from memory_plugins._types.errors import EmbedderError, StorageError

# In small batches, the first calls are answered early and other threads get their turn.
_MOST_CALLS = 10
_LONGEST_REST_SECONDS = 0.02

_Outcome = list[Result] | Exception


class _Call(NamedTuple):
    ops: list[Op]
    context: Context
    answer: asyncio.Future[list[Result]]


class Batcher:
    """Takes one thread of an event loop's pool, however many calls are waiting.

    LangGraph's own batching is tied to the loop in which the store was made, refuses blocking
    calls from it, and fails every call of a batch for the fault of one.
    """

    def __init__(self, batch: Callable[[list[Op]], list[Result]]) -> None:
        self._batch = batch
        self._queues: dict[asyncio.AbstractEventLoop, tuple[asyncio.Task[None], list[_Call]]] = {}

    async def run(self, ops: list[Op]) -> list[Result]:
        loop = asyncio.get_running_loop()
        call = _Call(ops, copy_context(), loop.create_future())
        task, queue = self._queues.get(loop, (None, []))
        if task and not task.done():
            queue.append(call)
        else:
            queue = [call]
            self._queues[loop] = (task := loop.create_task(self._serve(queue))), queue
            task.add_done_callback(partial(self._end, queue))
        return await call.answer

    async def _serve(self, queue: list[_Call]) -> None:
        while queue:
            taken, started = min(len(queue), _MOST_CALLS), time.monotonic()
            calls = [call for call in queue[:taken] if not call.answer.done()]
            outcomes = await asyncio.to_thread(self._outcomes, calls)
            del queue[:taken]
            for call, outcome in zip(calls, outcomes, strict=True):
                _settle(call, outcome)
            if len(queue) >= _MOST_CALLS:
                # Python runs one thread at a time, so without a rest a crowd slows every recall.
                await asyncio.sleep(min(2 * (time.monotonic() - started), _LONGEST_REST_SECONDS))

    def _end(self, queue: list[_Call], task: asyncio.Task[None]) -> None:
        """Calls are left only if the task was cancelled, as when its loop is closing."""
        for call in queue:
            call.answer.cancel()
        if self._queues.get(task.get_loop(), [None])[0] is task:
            del self._queues[task.get_loop()]

    def _outcomes(self, calls: Sequence[_Call]) -> list[_Outcome]:
        """Run the calls as one batch. If it is refused, halve it to find whose fault that is."""
        # A shared batch must not show up in the trace of just one of its callers.
        context = calls[0].context if len(calls) == 1 else Context()
        try:
            results = iter(context.run(self._batch, [op for call in calls for op in call.ops]))
        except Exception as error:
            if len(calls) <= 1 or isinstance(error, StorageError | EmbedderError):
                return [error] * len(calls)
            half = len(calls) // 2
            return self._outcomes(calls[:half]) + self._outcomes(calls[half:])
        return [[next(results) for _ in call.ops] for call in calls]


def _settle(call: _Call, outcome: _Outcome) -> None:
    if call.answer.done():
        return
    if isinstance(outcome, Exception):
        call.answer.set_exception(outcome)
    else:
        call.answer.set_result(outcome)
