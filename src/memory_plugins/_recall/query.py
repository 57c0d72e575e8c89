"""What is read from a query before the user's lock is taken."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memory_plugins._entry import Vectors
from memory_plugins._recall.words import terms


@dataclass(frozen=True, slots=True)
class Query:
    vector: Vectors
    terms: frozenset[int]


def is_follow_up(text: str) -> bool:
    """Whether the text is too slight to be understood without the messages before it."""
    return len(text) < 60 and text.lower().startswith(("and ", "what about ", "how about "))


def prepare(text: str, before: Sequence[str], embed: Callable[[Sequence[str]], Vectors]) -> Query:
    if is_follow_up(text):
        text = " ".join([*(message[:300] for message in before[-2:]), text])
    if len(text) > 1200:
        text = f"{text[:600]} {text[-600:]}"
    return Query(embed([text])[0], frozenset(terms(text)))
