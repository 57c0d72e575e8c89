"""What went wrong, told to someone who has a browser or an HTTP client and no Python."""

import logging
import re
from collections.abc import Mapping
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from memory_plugins._types import errors

_log = logging.getLogger("memory_plugins")

_STATUS = {
    errors.InvalidInputError: 422,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.LLMError: 502,
}
_WHO = "Whoever runs this server"
_STORE_FAILED = f"The memory store failed. Try again. {_WHO} can see why in its terminal."
_EMBEDDER_FAILED = (
    f"The model that indexes memory failed. Try again. {_WHO} can see why in its terminal."
)
# A failure of learning is kept as text, so failures are told apart by their words.
_KNOWN = {
    r"^The embedder": _EMBEDDER_FAILED,
    r"^The LLM refused the API key": f"The LLM refused this server's key. {_WHO} must renew it.",
    r"^The LLM has no quota": f"The LLM's account has no quota left. {_WHO} must add some.",
    r"^The LLM denied access": f"This server's key may not use the LLM. {_WHO} must check it.",
    r"^The LLM is rate limited": "The LLM is rate limited. Wait a moment, then try again.",
    r"^The LLM.*(context (length|size|window)|too (long|large))": (
        "There is more text than the LLM can read at once. Shorten the message."
    ),
    r"^The LLM( was not found| answered with something|'s server answered)": (
        f"The LLM was not found. {_WHO} must check --model and --base-url."
    ),
    r"^The LLM timed out": "The LLM took too long to answer. Try again.",
    r"^The LLM could not be reached": (
        "The LLM could not be reached. Try again, or ask whoever runs this server to start it."
    ),
    r"^The LLM's reply held no JSON": (
        "The LLM's answer was not in the form that it was asked for. Try again. "
        "If this persists, the server needs a larger model."
    ),
    r"^This agent has learned with an LLM": (
        f"This memory was written with an LLM, and its summaries wait for one. {_WHO} can add it."
    ),
}
_SENTENCE_BREAK = re.compile(r"(?<=\.) (?=[A-Z]|\w+\(\))")
_PYTHON = re.compile(r"\w=|\w\(|base_url|api_key")
_EXCEPTION = re.compile(r" with \w+(Error|Exception)\b")
_PATH = re.compile(r"(?<![\w:/])(?:[A-Za-z]:|~|\.{1,2})?(?:[/\\][\w.@+-]+){2,}")

# The names of pydantic's findings, which unlike its messages stay the same between releases.
_FINDINGS = {
    "missing": "is missing",
    "extra_forbidden": "is not a known field",
    "json_invalid": "is not valid JSON",
    "string_unicode": "is not valid Unicode",
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "is too long: the limit is {max_length} characters",
    "greater_than_equal": "must be {ge} or more",
    "greater_than": "must be more than {gt}",
    "less_than_equal": "must be {le} or less",
    "literal_error": "must be {expected}",
    "value_error": "{error}",
    "string": "must be text",
    "int": "must be a whole number",
    "float": "must be a number",
    "finite": "must be a number",
    "bool": "must be true or false",
    "list": "must be a list",
    "tuple": "must be a list",
    "dict": "must be a JSON object",
    "model": "must be a JSON object",
    "datetime": 'must be a time, such as "2026-03-04T09:00:00Z"',
    "time": 'must be a duration, such as "P7D"',
}


def explain(error: errors.MemoryPluginsError) -> str:
    """Return what a caller is told. What concerns the server's files goes to its log instead."""
    if isinstance(error, errors.LLMError):
        return explain_failure(str(error))
    if isinstance(error, tuple(_STATUS)):
        return _without_python(str(error))
    _log.error("%s", error)
    return _EMBEDDER_FAILED if isinstance(error, errors.EmbedderError) else _STORE_FAILED


def explain_failure(reason: str) -> str:
    """Reword why a reply or a piece of learning failed."""
    for pattern, wording in _KNOWN.items():
        if re.search(pattern, reason):
            return wording
    return _PATH.sub("(a file)", _EXCEPTION.sub("", _without_python(reason)))


def _without_python(message: str) -> str:
    """The first sentence gives the cause. Those after it may advise a call or an argument."""
    cause, *advice = _SENTENCE_BREAK.split(message)
    return " ".join([cause, *(sentence for sentence in advice if not _PYTHON.search(sentence))])


async def failed(request: Request, error: errors.MemoryPluginsError) -> JSONResponse:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
    return JSONResponse({"detail": explain(error)}, status)


async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
    """One shape for every error. FastAPI's own echoes the input, and fails on a NaN in it."""
    if isinstance(error.body, bytes):
        return JSONResponse({"detail": "Send the header 'Content-Type: application/json'."}, 422)
    return JSONResponse({"detail": " ".join(map(_finding, error.errors()[:3]))}, 422)


def _finding(item: Mapping[str, Any]) -> str:
    if isinstance(ours := item.get("ctx", {}).get("error"), errors.InvalidInputError):
        return explain(ours)
    kind, (part, *inside) = item["type"], item["loc"]
    inside = [step for step in inside if step != "[key]"]
    where = ".".join(map(str, inside))[:200] if inside and kind != "json_invalid" else f"The {part}"
    wording = _FINDINGS.get(kind) or _FINDINGS.get(kind.partition("_")[0], "is not valid")
    return f"{where} {wording.format_map(item.get('ctx', {}))}."
