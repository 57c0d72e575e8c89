"""Running blocking calls off the caller's thread."""

import asyncio
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def async_version(
    method: Callable[P, R], *, slow: bool = False
) -> Callable[P, Coroutine[Any, Any, R]]:
    """Return `method` as a coroutine function that runs it off the event loop.

    A `slow` one may wait for an LLM. It gets a thread of its own, since a few such calls would
    fill the loop's small pool and hold up every recall.
    """

    @wraps(method)
    async def in_thread(*args: P.args, **kwargs: P.kwargs) -> R:
        if slow:
            return await asyncio.wrap_future(in_new_thread(method, *args, **kwargs))
        return await asyncio.to_thread(method, *args, **kwargs)

    return in_thread


def in_new_thread(call: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
    """Start a call on a thread that, unlike an executor's, never delays the program's exit."""
    future: Future[R] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call(*args, **kwargs))
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=[run], name="memory-call", daemon=True).start()
    return future
