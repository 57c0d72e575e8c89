"""Finding the answer in a reply, among thinking, fences and chatter."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import from_json

from memory_plugins._models.chat import Reply
from memory_plugins._types.errors import LLMError

# Some chat templates supply the opening tag themselves, and a cut-off reply has no closing one.
_THINKING = re.compile(r"\A.*?</think(?:ing)?>|\A\s*<think(?:ing)?>.*", re.DOTALL)
_MAX_STARTS = 50


class Parsed(NamedTuple):
    fields: dict[str, Any]
    whole: bool


def prose(reply: Reply) -> str:
    """Return the answer without the thinking. No answer is an error."""
    text = _THINKING.sub("", reply.text, count=1).strip()
    if not text:
        raise LLMError(
            "The LLM's reply was empty. If it is a reasoning model, allow it more output tokens."
        )
    return storable(text)


def storable(text: str) -> str:
    """Replace any half of a surrogate pair, which a model can emit and no store accepts."""
    return text.encode(errors="replace").decode()


def json_object(reply: Reply, key: str) -> Parsed:
    """Return the reply's first object that has `key`, or the whole values of a cut-off one."""
    # A reply that starts as JSON has no thinking, and a tag in it is the user's own text.
    text = reply.text if reply.text.lstrip().startswith("{") else prose(reply)
    found = [Parsed(v, whole) for v, whole in _values(text) if isinstance(v, dict) and key in v]
    if not found:
        raise LLMError(
            f'The LLM\'s reply held no JSON object with "{key}". '
            "If this persists, use another model.",
            code="no_json",
        )
    # A model that thinks aloud may quote the empty form before or after its answer.
    return min(found, key=lambda parsed: parsed.fields[key] == [])


def yes_or_no(reply: Reply, key: str, yes: str, no: str) -> bool | None:
    """Return the answer to a question, be it in JSON or a plain word; `None` if there is none."""
    text = _THINKING.sub("", reply.text, count=1)
    answer = re.compile(rf'(?:\A[^\w{{]*|:\s*"?)(?:(true|yes|{yes})|false|no|{no})\b', re.I)
    found = answer.search(text, max(text.rfind(f'"{key}"'), 0))
    return bool(found[1]) if found and '"facts"' not in text else None


def _values(text: str) -> Iterator[tuple[object, bool]]:
    decoder = json.JSONDecoder(strict=False)
    for brace in islice(re.finditer(r"\{", text), _MAX_STARTS):
        try:
            yield decoder.raw_decode(text, brace.start())[0], True
        except (ValueError, RecursionError):
            with suppress(ValueError):
                yield from_json(storable(text[brace.start() :]), allow_partial=True), False


def strict_object(**properties: object) -> dict[str, Any]:
    """Return an object's schema as OpenAI's and Groq's strict modes want it."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
