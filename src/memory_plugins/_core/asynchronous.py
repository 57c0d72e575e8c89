"""Async twins of blocking methods."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


def async_version(method: Callable[P, R]) -> Callable[P, Coroutine[Any, Any, R]]:
    """Return `method` as a coroutine function that runs it off the event loop."""

    @wraps(method)
    async def in_thread(*args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, *args, **kwargs)

    return in_thread
