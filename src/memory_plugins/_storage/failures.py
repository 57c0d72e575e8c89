"""Chroma's failures, as errors that say what to do next."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from chromadb.errors import NotFoundError

from memory_plugins._types.errors import MemoryPluginsError, StorageError


class CollectionGoneError(StorageError):
    """The collection was deleted, or replaced by `reembed`."""


class DamagedIndexError(StorageError):
    """A folder's vector index is broken. The text is whole, and the index can be made anew."""


class StaleVersionError(StorageError):
    """Another commit came first, so this one was refused. It is to be worked out again."""


@contextmanager
def using_chroma(place: str) -> Iterator[None]:
    """Turn whatever Chroma or the disk raises into a `StorageError` that names the place."""
    try:
        yield
    except MemoryPluginsError:
        raise
    except NotFoundError as error:
        raise CollectionGoneError(
            f"The agent's collection in {place} was deleted or replaced. Open the store again."
        ) from error
    except BaseException as error:
        # A panic in Chroma's Rust code arrives as a BaseException.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise StorageError(re.sub("^the ", "The ", _explain(error, place))) from error


def _explain(error: BaseException, place: str) -> str:
    said = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
    if isinstance(error, httpx.TimeoutException):
        return f"{place} did not answer in time. Check the server; it is safe to repeat the call."
    if isinstance(error, httpx.TransportError):
        return f"{place} could not be reached ({said}). Check the URL, and that the server is up."
    if isinstance(error, PermissionError):
        return f"{place} could not be used: {said}. If another OS user owns it, run as that user."
    if "different settings" in said:
        return f"This process has its own Chroma client on {place}. Pass it as the location."
    return (
        f"{place} could not be used: {said}. "
        "Check that Chroma's disk is writable and not full, then repeat the call."
    )
