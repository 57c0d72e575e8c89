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
_WORDING: dict[errors.Code, str] = {
    "store": f"The memory store failed. Try again. {_WHO} can see why in its terminal.",
    "embedder": (
        f"The model that indexes memory failed. Try again. {_WHO} can see why in its terminal."
    ),
    "bad_key": f"The LLM refused this server's key. {_WHO} must renew it.",
    "no_quota": f"The LLM's account has no quota left. {_WHO} must add some.",
    "denied": f"This server's key may not use the LLM. {_WHO} must check it.",
    "rate_limited": "The LLM is rate limited. Wait a moment, then try again.",
    "too_long": "There is more text than the LLM can read at once. Shorten the message.",
    "wrong_address": f"The LLM was not found. {_WHO} must check --model and --base-url.",
    "timeout": "The LLM took too long to answer. Try again.",
    "unreachable": (
        "The LLM could not be reached. Try again, or ask whoever runs this server to start it."
    ),
    "no_json": (
        "The LLM's answer was not in the form that it was asked for. Try again. "
        "If this persists, the server needs a larger model."
    ),
    "no_llm": (
        f"This memory was written with an LLM, and its summaries wait for one. {_WHO} can add it."
    ),
}
# What a model's server says is passed on, and it may name files on that machine.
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
    problem = errors.problem_of(error)
    if isinstance(error, errors.LLMError):
        return explain_failure(problem)
    if isinstance(error, tuple(_STATUS)):
        return problem.text
    _log.error("%s", error)
    if problem.code == "reembedded":
        return explain_failure(problem)
    return _WORDING.get(problem.code, _WORDING["store"])


def explain_failure(problem: errors.Problem) -> str:
    """Say why a reply or a piece of learning failed."""
    return _WORDING.get(problem.code) or _PATH.sub("(a file)", problem.text)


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
