"""Waiting for a model on a thread of its own.

On the shared pool, a slow model would starve other requests and hold up Ctrl+C.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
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
