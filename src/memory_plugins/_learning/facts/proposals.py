"""The facts that a model's reply proposes, before any is checked."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_plugins._learning.parsing import json_object, storable
from memory_plugins._models.chat import Reply
from memory_plugins._types.errors import LLMError

_FACT_CHARS = 600
_JOINED = re.compile(r"(User\S* \S+ .+?),? and (User \w+s .+)")


class Proposal(NamedTuple):
    text: str
    replaces: list[str]
    quote: str
    kind: str
    until: str


def read_proposals(reply: Reply, batch: bool, warnings: list[str]) -> list[Proposal]:
    fields, whole = json_object(reply, "facts")
    items = fields["facts"]
    if not isinstance(items, list):
        raise LLMError('The LLM\'s "facts" was not a list. If this persists, use another model.')
    proposals = [proposal for item in items if (proposal := _proposal(item))]
    if not whole and (batch or not proposals):  # A failed batch is read again, turn by turn.
        raise LLMError("The LLM's reply was cut off. Allow it more output tokens.")
    if not proposals and items:
        raise LLMError('No item of the LLM\'s "facts" was a short "text". Try another model.')
    if not whole:
        warnings.append("The reply was cut off, so the extraction is partial.")
    elif len(proposals) < len(items):
        warnings.append("Some of the reply was malformed, so the extraction is partial.")
    return [p._replace(text=half) for p in proposals for half in _halves(p.text)]


def _halves(fact: str) -> Sequence[str]:
    """Split two facts that the model joined, so that correcting one does not retire both."""
    joined = _JOINED.fullmatch(fact)
    return joined.groups() if joined else [fact]


def _proposal(item: object) -> Proposal | None:
    fields = item if isinstance(item, dict) else {"text": item}
    text, numbers = fields.get("text"), fields.get("replaces")
    if not isinstance(text, str) or not 0 < len(text.strip()) <= _FACT_CHARS:
        return None
    numbers = numbers if isinstance(numbers, list) else [numbers]
    replaces = [str(number) for number in numbers if number is not None]
    quote, kind, until = (str(fields.get(key) or "") for key in ("said", "kind", "until"))
    quote = storable(quote[:_FACT_CHARS])
    return Proposal(storable(text.strip()), replaces, quote, kind.strip().lower(), until.strip())
