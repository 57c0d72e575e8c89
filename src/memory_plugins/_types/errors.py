"""The errors that the package raises."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Literal, NamedTuple, ParamSpec, TypeVar

from pydantic import ValidationError

P = ParamSpec("P")
R = TypeVar("R")

Code = Literal[
    "other",
    "store",
    "embedder",
    "reembedded",
    "bad_key",
    "no_quota",
    "denied",
    "rate_limited",
    "too_long",
    "wrong_address",
    "timeout",
    "unreachable",
    "no_json",
    "no_llm",
]


class Problem(NamedTuple):
    """An error as the web server needs it, for callers who have no Python.

    Attributes:
        code: The cause, if it is one that the server has its own wording for.
        text: The message without any advice about Python.
    """

    code: Code
    text: str = ""


class MemoryPluginsError(Exception):
    """The base of every error raised here. The message says what to do next."""

    _code: Code = "other"
    _quoted = ""

    def __init__(self, message: str = "", *, code: Code | None = None, in_python: str = "") -> None:
        super().__init__(f"{message} {in_python}" if in_python else message)
        self._problem = Problem(code or self._code, message)


class InvalidInputError(MemoryPluginsError, ValueError):
    """An argument is malformed or past a limit. Nothing was stored."""


class ConflictError(MemoryPluginsError):
    """The id already belongs to a record with other content."""


class NotFoundError(MemoryPluginsError, LookupError):
    """There is no such record, session or store."""


class StorageError(MemoryPluginsError):
    """The folder or the Chroma server could not be used."""

    _code = "store"


class StoreLockedError(StorageError):
    """Another process owns the folder."""


class EmbedderError(MemoryPluginsError):
    """The embedder failed, or is not the one that the store was written with."""

    _code: Code = "embedder"


class OtherEmbedderError(EmbedderError):
    """Carries the stored name, with which a tool can open a store that it will not embed for."""

    _code = "reembedded"

    def __init__(
        self, message: str, stored: str = "", source: str = "", in_python: str = ""
    ) -> None:
        super().__init__(message, in_python=in_python)
        self.stored, self.source = stored, source


class LLMError(MemoryPluginsError):
    """The LLM failed, gave an unusable reply, or is needed and absent."""


class MissingExtraError(MemoryPluginsError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into an error that gives the install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name} is not installed. In the project's folder, run: "
            f'pip install ".[{extra}]" (the memory-plugins[{extra}] extra).'
        ) from error


@contextmanager
def checking_input() -> Iterator[None]:
    """Report pydantic's findings as our own error, without echoing the user's text."""
    try:
        yield
    except ValidationError as error:
        if isinstance(ours := error.errors()[0].get("ctx", {}).get("error"), InvalidInputError):
            raise ours from None
        problems = (
            f"{'.'.join(map(str, item['loc']))[:200] or error.title}: "
            + item["msg"].removeprefix("Value error, ")
            for item in error.errors()[:3]
        )
        raise InvalidInputError("; ".join(problems)) from None


def again_after_a_move(call: Callable[P, R]) -> Callable[P, R]:
    """Repeat a call that finds the agent moved to another embedder, which it then starts with."""

    @wraps(call)
    def repeating(*args: P.args, **kwargs: P.kwargs) -> R:
        with suppress(OtherEmbedderError):
            return call(*args, **kwargs)
        return call(*args, **kwargs)

    return repeating


def quoting(error: MemoryPluginsError, words: str) -> MemoryPluginsError:
    """Mark the part of a message that came from outside, and so may repeat what a user said."""
    error._quoted = words
    return error


def problem_of(error: Exception) -> Problem:
    """An error that is not ours may name the server's files, so its text is left out."""
    return error._problem if isinstance(error, MemoryPluginsError) else Problem("store")


def for_the_log(error: BaseException) -> str:
    """Describe an error with nothing that a user said."""
    if not isinstance(error, MemoryPluginsError):
        place = traceback.extract_tb(error.__traceback__)[-1:]
        return " ".join([type(error).__name__, *(f"at {f.filename}:{f.lineno}" for f in place)])
    quoted = error._quoted
    return str(error).replace(quoted, "[its words are not logged]") if quoted else str(error)
