"""What is read from a query before the user's lock is taken."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from memory_plugins._recall.speakers import asked_about
from memory_plugins._text.cues import PLEASANTRIES
from memory_plugins._text.dates import Period, periods, without_periods
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Vectors

_EMBEDDED_CHARS = 1200
_READ_CHARS = 8000
_EARLIER_CHARS = 300
_FOLLOW_UP_CHARS = 80
# Words about the act of remembering say nothing of what is to be remembered.
_FRAMING = re.compile(
    r"\b(?:remember|recall|remind|mention(?:ed)?|tell|told|say|said|talk(?:ed|ing)?|discuss\w*"
    r"|conversations?|chats|sessions|brought up|summar\w+|earlier|previous(?:ly)?|ever|please"
    r"|(?:kind|type)s? of|how (?:many|much)|different|across|throughout|likely)\b",
    re.IGNORECASE,
)
_POINTERS = frozenset(terms("one ones first second third last next else thing option"))
_VAGUE = _POINTERS.union(terms("chat session time far know happen ask left recap anything"))
_LOOKS_BACK = re.compile(
    r"\b(?:what (?:did|have|were|happened)|where (?:did|were) we|know about me|remember|remind"
    r"|recap|summar)"
)
_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|so|also|what about|how about|why\W*$)\b"
    r"|\b(?:it|its|that|those|them|they|he|she|him|ones?)\b"
)
_ROLE = re.compile(r"\b(?:did|does|has|had) (?:the|my|our) (\w+)")
_ADDRESSES_ASSISTANT = re.compile(
    r"\b(?:did you|you (?:said|told|gave|wrote|recommended|suggested|mentioned|explained))\b"
)
_FIRST_PERSON = re.compile(r"\b(?:i|my|mine|our|for me)\b")
_ASKS_WHEN = re.compile(
    r"(?:^|[.,?] )when\b|how long|how many (?:days|weeks|months|years)"
    r"|(?:what|which) (?:year|month|date|day)"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """A query, as the ranking reads it.

    Attributes:
        terms: Each with its weight, which is less for those of the messages before a follow-up.
        name: The speaker whom it names.
        role: A word that may be the role asked about, as in "what did my attorney say".
        about_user: From 0 to 1, how surely it asks about the user and not about a reply.
        is_open: It asks what was said, and names no topic: "what did we discuss last time?"
    """

    vector: Vectors
    terms: dict[int, float]
    name: str | None
    role: str | None
    about_user: float
    periods: list[Period]
    asks_when: bool
    is_open: bool
    is_pleasantry: bool


def is_follow_up(text: str) -> bool:
    """Whether the text is too slight to be understood without the messages before it."""
    refers_back = len(text) < _FOLLOW_UP_CHARS and _REFERS_BACK.search(text.lower())
    return bool(refers_back) and len(_own_terms(text)) < 2


def prepare(
    text: str,
    before: Sequence[str],
    names: Collection[str],
    now: int,
    embed: Callable[[Sequence[str]], Vectors],
) -> Query:
    text = _ends(text, _READ_CHARS)
    lower = text.lower()
    name, spoken = asked_about(text, names)
    weights = dict.fromkeys(_topic_terms(spoken) or terms(text), 1.0)
    spoken = _ends(spoken if terms(spoken) else text, _EMBEDDED_CHARS)
    if before and is_follow_up(text):
        earlier = " ".join(message[:_EARLIER_CHARS] for message in before[-2:])
        # "What about the fence?" has a subject of its own. "And the second one?" has none.
        lean = 0.4 if _own_terms(text) else 1.5
        earlier_terms = set(_topic_terms(earlier)) - PLEASANTRIES
        weights = {term: lean / len(earlier_terms) ** 0.5 for term in earlier_terms} | weights
        said, context = embed([spoken, earlier])
        vector = said + lean * context
        vector /= np.linalg.norm(vector) or 1
    else:
        vector = embed([spoken])[0]
    role = _ROLE.search(lower)
    return Query(
        vector=vector,
        terms=weights,
        name=name,
        role=role[1] if role else None,
        about_user=_about_user(lower),
        is_pleasantry=bool(weights) and PLEASANTRIES.issuperset(weights),
        periods=periods(lower, now),
        asks_when=bool(_ASKS_WHEN.search(lower)),
        is_open=bool(_LOOKS_BACK.search(lower))
        and _VAGUE.issuperset(_topic_terms(without_periods(lower))),
    )


def _about_user(text: str) -> float:
    if _ADDRESSES_ASSISTANT.search(text):
        return 0
    return 1 if _FIRST_PERSON.search(text) else 0.3


def _topic_terms(text: str) -> list[int]:
    return terms(_FRAMING.sub(" ", text))


def _own_terms(text: str) -> set[int]:
    return set(_topic_terms(text)) - _POINTERS


def _ends(text: str, chars: int) -> str:
    """A long message has its point at the start or at the end."""
    return text if len(text) <= chars else f"{text[: chars // 2]} {text[-chars // 2 :]}"
