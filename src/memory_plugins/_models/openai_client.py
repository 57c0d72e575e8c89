"""Where an OpenAI-compatible server is, and which key it may be sent."""

import os
from math import inf
from typing import Any
from urllib.parse import urlsplit

from openai import AsyncOpenAI, Omit, OpenAI

from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import check_text

_OPENAI = "https://api.openai.com"
_KEY_VARIABLES = {_OPENAI: "OPENAI_API_KEY", "https://api.groq.com": "GROQ_API_KEY"}
_NO_KEY = "no-key-needed"  # The client refuses an empty one, and would read OpenAI's for None.


def connect(base_url: str | None, api_key: str | None, timeout: float, retries: int) -> OpenAI:
    """Return a client. Nothing is sent yet."""
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < inf:
        raise InvalidInputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    if base_url is None:
        base_url = os.environ.get("OPENAI_BASE_URL") or f"{_OPENAI}/v1"
    origin = _origin(base_url)
    variable = _KEY_VARIABLES.get(origin)
    key = api_key or (os.environ.get(variable) if variable else _NO_KEY)
    if not key:
        raise InvalidInputError(
            f"There is no API key. Set {variable} or pass api_key=; "
            "for a local server, pass base_url=."
        )
    key = check_text(key, "api_key", limit=16_000).strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInputError("The API key has a character that no key has. Copy it again.")
    return OpenAI(
        base_url=base_url,
        api_key=key,
        timeout=timeout,
        max_retries=retries,
        default_headers=_headers(origin, key),
    )


def async_twin(client: OpenAI) -> AsyncOpenAI:
    """Return a client for the same server, to be used and closed on one event loop."""
    return AsyncOpenAI(
        base_url=client.base_url,
        api_key=client.api_key,
        timeout=client.timeout,
        max_retries=client.max_retries,
        default_headers=_headers(_origin(str(client.base_url)), client.api_key),
    )


def _headers(origin: str, key: str) -> dict[str, Any] | None:
    """The client sends what the environment holds for OpenAI to any server, unless told not to."""
    if origin == _OPENAI:
        return None
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    names = ["OpenAI-Organization", "OpenAI-Project", *(h.split(":")[0].strip() for h in custom)]
    omitted = {name: Omit() for name in names if name.lower() != "authorization"}
    return omitted | {"Authorization": f"Bearer {key}"}


def _origin(base_url: str) -> str:
    text = check_text(base_url, "base_url")
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return f"{url.scheme}://{url.hostname}"
    except ValueError:
        pass
    raise InvalidInputError("base_url must be an http(s) URL, such as http://localhost:11434/v1.")
