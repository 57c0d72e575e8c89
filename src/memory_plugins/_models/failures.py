"""Why a call to a model failed, whichever client raised, in words that hold no key."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from memory_plugins._models.chat import LLMUnavailableError
from memory_plugins._vocabulary.errors import EmbedderError, LLMError

_SHORTEST_KEY = 8  # A shorter one is a placeholder, such as "ollama" or "x".
_SECRET = re.compile(
    r"\b(?:sk|gsk|hf|xai)[-_][\w*-]{6,}"
    r"|(?:(?<=bearer )|(?<=key=)|(?<=token=))\S+"
    r"|(?<=://)[^/\s]+(?=@)"
    r"|\b(?=\w*\d)\w{28,}",
    re.IGNORECASE,
)


class _Reason(NamedTuple):
    text: str
    outage: bool = True


@contextmanager
def calling_llm(key: str = "") -> Iterator[None]:
    """Turn whatever is raised into an `LLMError`. The cause is dropped, as it may quote the key."""
    try:
        yield
    except LLMError:
        raise
    except Exception as error:
        reason = _reason(error, key)
        kind = LLMUnavailableError if reason.outage else LLMError
        raise kind(f"The LLM {reason.text}") from None


@contextmanager
def calling_embedder(key: str = "") -> Iterator[None]:
    """Turn whatever is raised into an `EmbedderError`."""
    try:
        yield
    except EmbedderError:
        raise
    except Exception as error:
        raise EmbedderError(f"The embedder {_reason(error, key).text}") from None


def _reason(error: Exception, key: str) -> _Reason:
    # Each provider's package has its own classes, but they agree on these attributes and names.
    status = getattr(error, "status_code", None) or getattr(
        getattr(error, "response", None), "status_code", None
    )
    family = " ".join(kind.__name__ for kind in type(error).__mro__)
    said = _message(error, key)
    if status == 401:
        return _Reason(
            "refused the API key (HTTP 401). Pass api_key= with a valid key for this server."
        )
    if status == 402 or getattr(error, "code", None) == "insufficient_quota":
        return _Reason("has no quota left. Check the account's plan and billing.")
    if status == 403:
        return _Reason(f"denied access (HTTP 403): {said}. Check what the key may use.")
    if status == 404:
        return _Reason(
            f"was not found (HTTP 404): {said}. Check the model's name, and base_url, "
            "which usually ends in /v1."
        )
    if status == 429:
        return _Reason(f"is rate limited (HTTP 429): {said}. Try again later.")
    if isinstance(status, int) and status >= 500:
        # Local servers answer 500 to one input that they cannot handle, and then carry on.
        text = f"had a server error (HTTP {status}): {said}. Try again later."
        return _Reason(text, outage=status != 500)
    if status == 408 or "Timeout" in family:
        return _Reason(f"timed out ({said}). Check the server, or raise the timeout.")
    if "JSONDecodeError" in family:
        return _Reason(
            "answered with something that is not JSON, such as a web page. "
            "Check base_url, which usually ends in /v1, and any proxy on the way."
        )
    if "Connect" in family:
        return _Reason(f"could not be reached ({said}). Check base_url, and that the server is up.")
    return _Reason(f"failed with {type(error).__name__}: {said}.", outage=False)


def _message(error: Exception, key: str) -> str:
    body = getattr(error, "body", None)  # The rest of a body may quote the conversation.
    text = str(body.get("message", error) if isinstance(body, Mapping) else error)
    text = (text.replace(key, "***") if len(key) >= _SHORTEST_KEY else text)[:1000]
    return " ".join(_SECRET.sub("***", text).split())[:300].rstrip(".") or type(error).__name__
