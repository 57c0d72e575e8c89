"""Waiting for a model on a thread of its own.

On the shared pool, a slow model would starve other requests and hold up Ctrl+C.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")


def call(work: Callable[[], Item]) -> asyncio.Future[Item]:
    """Start work that runs to its end even if the caller leaves."""
    future: Future[Item] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, name="memory-web-call", daemon=True).start()
    return asyncio.wrap_future(future)


async def iterate(items: Iterator[Item]) -> AsyncIterator[Item]:
    """Yield the items as they come. All are made even if the caller leaves."""
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[Item | None] = asyncio.Queue()

    def hand_over() -> None:
        for item in items:
            with suppress(RuntimeError):  # The server has stopped.
                loop.call_soon_threadsafe(queue.put_nowait, item)

    finished = call(hand_over)
    finished.add_done_callback(lambda _: queue.put_nowait(None))
    while (item := await queue.get()) is not None:
        yield item
    await finished
