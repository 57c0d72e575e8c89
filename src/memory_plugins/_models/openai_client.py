"""Where an OpenAI-compatible server is, and which key it may be sent."""

import os
from math import inf
from urllib.parse import urlsplit

from openai import OpenAI

from memory_plugins._errors import InvalidInputError
from memory_plugins._limits import check_text

_KEY_VARIABLES = {"api.openai.com": "OPENAI_API_KEY", "api.groq.com": "GROQ_API_KEY"}
_NO_KEY = "no-key-needed"  # The client refuses an empty one, and would read OpenAI's for None.


def connect(base_url: str | None, api_key: str | None, timeout: float, retries: int) -> OpenAI:
    """Return a client. Nothing is sent yet."""
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not 0 < timeout < inf:
        raise InvalidInputError(f"timeout must be a number of seconds above 0, not {timeout!r}.")
    if base_url is None:
        base_url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
    variable = _KEY_VARIABLES.get(_host(base_url))
    key = api_key or (os.environ.get(variable) if variable else _NO_KEY)
    if not key:
        raise InvalidInputError(
            f"There is no API key. Set {variable} or pass api_key=; "
            "for a local server, pass base_url=."
        )
    key = check_text(key, "api_key", limit=16_000).strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidInputError("The API key has a character that no key has. Copy it again.")
    return OpenAI(base_url=base_url, api_key=key, timeout=timeout, max_retries=retries)


def _host(base_url: str) -> str:
    text = check_text(base_url, "base_url")
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.hostname
    except ValueError:
        pass
    raise InvalidInputError("base_url must be an http(s) URL, such as http://localhost:11434/v1.")
