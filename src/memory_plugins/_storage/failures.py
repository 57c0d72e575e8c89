"""Chroma's failures, as errors that say what to do next."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from chromadb.errors import ChromaError, NotFoundError, QuotaError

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


def status_of(error: BaseException | None) -> int | None:
    """Chroma raises a plain Exception for an answer whose body it does not know, as a proxy's."""
    if response := getattr(error and error.__context__, "response", None):
        return int(response.status_code)
    return error.code() if isinstance(error, ChromaError) else None


def _explain(error: BaseException, place: str) -> str:
    said = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
    if isinstance(error, httpx.TimeoutException):
        return f"{place} did not answer in time. Check the server; it is safe to repeat the call."
    if isinstance(error, httpx.TransportError):
        return f"{place} could not be reached ({said}). Check the URL, and that the server is up."
    status = status_of(error)
    if status in (401, 403):
        return f"{place} refused access: {said}. Check the API key, the tenant and the database."
    if status and (isinstance(error, QuotaError) or "quota" in said.lower()):
        return f"{place} refused a request that is past a quota: {said}. Have the quota raised."
    if status == 429:
        return f"{place} is getting too many requests: {said}. Repeat the call later."
    if isinstance(error, PermissionError):
        return f"{place} could not be used: {said}. If another OS user owns it, run as that user."
    if "different settings" in said:
        return f"This process has its own Chroma client on {place}. Pass it as the location."
    return (
        f"{place} could not be used: {said}. "
        "Check that Chroma's disk is writable and not full, then repeat the call."
    )
