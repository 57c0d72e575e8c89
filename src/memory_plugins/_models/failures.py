"""Why a call to a model failed, whichever client raised, in words that hold no key."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from memory_plugins._models.chat import LLMUnavailableError, field
from memory_plugins._types.errors import Code, EmbedderError, LLMError, Problem, quoting

_SHORTEST_KEY = 8  # A shorter one is a placeholder, such as "ollama" or "x".
_SECRET = re.compile(
    r"\b(?:sk|gsk|hf|xai)[-_][\w*-]{6,}"
    r"|(?:(?<=bearer )|(?<=key=)|(?<=token=))\S+"
    r"|(?<=://)[^/\s]+(?=@)"
    r"|\b(?=\w*\d)\w{28,}",
    re.IGNORECASE,
)
_NO_BALANCE = re.compile(
    r"insufficient[_ ](?:quota|balance|credits|funds)|credit balance|billing_hard_limit", re.I
)
_WAIT_IN_A_BODY = re.compile(r"(?:retryDelay\W+|(?:try again|retry) in )(\d+(?:\.\d+)?)s\b")
_PAGE = re.compile(r"<(?:!doctype|html|head|body|title|h1)\b", re.IGNORECASE)
_TOO_LONG = re.compile(r"context (?:length|size|window)|too (?:long|large)")
_WAIT_FOR_PAYMENT = 600.0
_LONGEST_WAIT = 3600.0


class WaitError(LLMUnavailableError):
    """The provider will refuse every call for the next `seconds`."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class BodyError(Exception):
    """An error that a gateway such as OpenRouter put in the body of a 200."""

    def __init__(self, body: object) -> None:
        super().__init__(body)
        self.body = body


class _Reason(NamedTuple):
    text: str
    code: Code = "other"
    outage: bool = True
    wait: float = 0


@contextmanager
def calling_llm(key: str = "") -> Iterator[None]:
    """Turn whatever is raised into an `LLMError`. The cause is dropped, as it may quote the key."""
    try:
        yield
    except LLMError:
        raise
    except Exception as error:
        reason = _reason(error, key)
        kind, text = LLMUnavailableError if reason.outage else LLMError, f"The LLM {reason.text}"
        failure = WaitError(text, reason.wait) if reason.wait else kind(text)
        said = _message(error, key)
        code = "too_long" if reason.code == "other" and _TOO_LONG.search(said) else reason.code
        failure._problem = Problem(code, f"The LLM failed: {said}. Try again.")
        raise quoting(failure, said) from None


@contextmanager
def calling_embedder(key: str = "") -> Iterator[None]:
    """Turn whatever is raised into an `EmbedderError`."""
    try:
        yield
    except EmbedderError:
        raise
    except Exception as error:
        failure = EmbedderError(f"The embedder {_reason(error, key).text}")
        raise quoting(failure, _message(error, key)) from None


def status_of(error: Exception) -> int | None:
    """Each provider's package has its own classes, so look wherever they keep the HTTP status."""
    response = getattr(error, "response", None)
    places = (
        field(error, "status_code"),
        field(response, "status_code"),
        field(field(response, "ResponseMetadata"), "HTTPStatusCode"),
        field(getattr(error, "body", None), "code"),
        field(error, "code"),
    )
    return next((int(code) for code in places if re.fullmatch(r"[45]\d\d", str(code))), None)


def complaint(error: Exception) -> str:
    """Return what the server found wrong. The rest of a body may quote the conversation."""
    return " ".join(dict.fromkeys(_complaints(getattr(error, "body", None)))) or str(error)


def _complaints(body: object) -> Iterator[str]:
    """Gemini wraps its error in a list, and OpenRouter holds its provider's as a JSON string."""
    if isinstance(body, str):
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
    if isinstance(body, str):
        yield body
    elif isinstance(body, list):
        for item in body:
            yield from _complaints(item)
    elif isinstance(body, Mapping):
        said = ("message", "msg", "detail", "description", "param", "field")
        for name in (*said, "error", "metadata", "raw", "details", "fieldViolations"):
            yield from _complaints(body.get(name))


def _wait(error: Exception) -> float:
    """Return the seconds that the server asked us to wait, in a header or in its own words."""
    headers = field(getattr(error, "response", None), "headers") or {}
    asked = _WAIT_IN_A_BODY.search(f"{error} {getattr(error, 'body', '')}")
    value = str(headers.get("retry-after") or (asked[1] if asked else 0))
    try:
        seconds = float(value)
    except ValueError:
        seconds = 0
        with suppress(ValueError, TypeError):
            seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    return min(seconds, _LONGEST_WAIT) if seconds > 0 else 0


def _reason(error: Exception, key: str) -> _Reason:
    status = status_of(error)
    family = " ".join(kind.__name__ for kind in type(error).__mro__)
    said = _message(error, key)
    if status == 401:
        return _Reason(
            "refused the API key (HTTP 401). Pass api_key= with a valid key for this server.",
            "bad_key",
        )
    codes = (field(holder, "code", "type") for holder in (error, getattr(error, "body", None)))
    if status == 402 or _NO_BALANCE.search(f"{said} {list(codes)}"):
        text = "has no quota left. Check the account's plan and billing."
        return _Reason(text, "no_quota", wait=_WAIT_FOR_PAYMENT)
    if status == 403:
        return _Reason(f"denied access (HTTP 403): {said}. Check what the key may use.", "denied")
    if status == 404:
        return _Reason(
            f"was not found (HTTP 404): {said}. Check the model's name, and base_url, "
            "which usually ends in /v1.",
            "wrong_address",
        )
    if status == 413:
        text = f"refused a request as too large (HTTP 413): {said}. Check the plan's token limits."
        return _Reason(text, "too_long", outage=False)
    if status == 429:
        text = f"is rate limited (HTTP 429): {said}. Try again later."
        return _Reason(text, "rate_limited", wait=_wait(error))
    if status and status >= 500:
        # Local servers answer 500 to one input that they cannot handle, and then carry on.
        text = f"had a server error (HTTP {status}): {said}. Try again later."
        return _Reason(text, outage=status != 500, wait=_wait(error))
    if status == 408 or "Timeout" in family:
        return _Reason(f"timed out ({said}). Check the server, or raise the timeout.", "timeout")
    if "JSONDecodeError" in family:
        return _Reason(
            "answered with something that is not JSON, such as a web page. "
            "Check base_url, which usually ends in /v1, and any proxy on the way.",
            "wrong_address",
        )
    if "Connect" in family:
        return _Reason(
            f"could not be reached ({said}). Check base_url, and that the server is up.",
            "unreachable",
        )
    if isinstance(error, BodyError):
        text = f"answered with an error: {said}. Check base_url and the model's name."
        return _Reason(text, outage=status is None)
    return _Reason(f"failed with {type(error).__name__}: {said}.", outage=False)


def _message(error: Exception, key: str) -> str:
    text = "its server answered with a web page" if _PAGE.search(text := complaint(error)) else text
    text = (text.replace(key, "***") if len(key) >= _SHORTEST_KEY else text)[:1000]
    return " ".join(_SECRET.sub("***", text).split())[:300].rstrip(".") or type(error).__name__
