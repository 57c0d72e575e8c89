"""What is read from a query before the user's lock is taken."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import lru_cache

import numpy as np

from memory_plugins._recall.speakers import asked_about
from memory_plugins._text.boilerplate import body
from memory_plugins._text.cues import GREETINGS, asks
from memory_plugins._text.dates import (
    Period,
    is_past_tense,
    periods,
    without_dates,
    without_periods,
)
from memory_plugins._text.words import foreign_stop_terms, terms
from memory_plugins._vocabulary.entry import Vectors

_EMBEDDED_CHARS = 1200
_READ_CHARS = 8000
_EARLIER_CHARS = 300
_FOLLOW_UP_CHARS, _FOLLOW_UP_TERMS = 80, 3
_STOP_WORD_WEIGHT = 0.1
# Words about the act of remembering say nothing of what is to be remembered.
_FRAMING = re.compile(
    r"\b(?:remember|recall|remind|mention(?:ed)?|tell|told|say|said|talk(?:ed|ing)?|discuss\w*"
    r"|conversations?|chats|sessions|brought up|summar\w+|earlier|previous(?:ly)?|ever|please"
    r"|(?:kind|type)s? of|how (?:many|much)|different|across|throughout|likely)\b",
    re.IGNORECASE,
)
_POINTERS = frozenset(
    terms(
        """one ones first second third last next else thing option exactly roughly precisely
        approximately specifically anyway actually wait maybe like ah um long far soon often"""
    )
)
_VAGUE = _POINTERS.union(
    terms("chat session time know happen ask left recap anything catch new going news stuff")
)
_LOOKS_BACK = re.compile(
    r"\b(?:what (?:did|have|were|was|happened)|where (?:did|were) we|know about me|remember|remind"
    r"|recap|summar|catch me up|anything)"
)
_RECENTLY = re.compile(r"\b(?:recently|lately|of late|the other day|these days|just now)\b")
_REFERS_BACK = re.compile(
    r"^\W*(?:and|but|so|also|what about|how about|why\W*$)\b"
    r"|\b(?:it|its|that|those|them|they|he|she|him|her|ones?|there(?=\W*$)|then(?=\W*$))\b"
)
_ABOUT_THE_PAST = re.compile(
    r"\b(?:used to|before|previous\w*|former\w*|ever|still|past|history|ago|last|old|earlier"
    r"|back then|any ?more|until)\b"
)
_HOW_ARE_YOU = re.compile(r"\W*(?:how are you(?: doing)?|what['’]s up|are you there)\W*")
_ROLE = re.compile(r"\b(?:did|does|has|had) (?:the|my|our) (\w+)")
_ADDRESSES_ASSISTANT = re.compile(
    r"\b(?:did you|you (?:said|told|gave|wrote|recommended|suggested|mentioned|explained))\b"
)
_FIRST_PERSON = re.compile(r"\b(?:i|my|mine|our|for me)\b")
_ASKS_HOW_MANY = re.compile(r"how (?:many|much|long|old|often)|total")
_ASKS_FOR_A_NAME = re.compile(
    r"^(?:where|who|which)|\b(?:names?|called|(?:what|which) (?:city|cities"
    r"|countr|state|place|book|movie|band))"
)
_GENERAL = re.compile(
    r"\W*(?:(?:please|can you|could you) )?(?:wh(?:at|o|y|ich|en|ere)"
    r"|how|is|are|does|do|explain|write"
    r"|tell|translate|give|list|define|describe|convert|calculate|solve|compare|show|name|create)\b"
)
_PERSONAL = re.compile(
    r"\b(?:my|mine|our|we|us|(?<!how do )(?<!how can )i|(?<!tell )(?<!give )(?<!show )me|user"
    r"|remember|remind|earlier|previous\w*|you (?:said|told|mentioned)|did you)\b"
)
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
        is_personal: It is not worded as a general question or task, which anyone might send.
        is_recent: It asks about the latest days, however long ago those were.
        about_past: It may be answered by a fact that has ended.
        boilerplate: The words of a header that it shares with the user's other messages.
        is_open: It asks what was said, and names no topic: "what did we discuss last time?"
    """

    vector: Vectors
    terms: dict[int, float]
    name: str | None
    role: str | None
    about_user: float
    periods: list[Period]
    asks_when: bool
    asks_how_many: bool
    asks_for_a_name: bool
    asks_assistant: bool
    is_personal: bool
    is_open: bool
    is_pleasantry: bool
    is_recent: bool
    about_past: bool
    boilerplate: frozenset[str]


def is_follow_up(text: str) -> bool:
    """Whether the text is too slight to be understood without the messages before it."""
    if len(text) >= _FOLLOW_UP_CHARS:
        return False
    own, lower = _own_terms(text), text.lower()
    if _REFERS_BACK.search(lower):
        # In "Is it windy today?" the pronoun stands for nothing.
        return len(own) < _FOLLOW_UP_TERMS - (not _REFERS_BACK.search(re.sub(r"\bit\b", "", lower)))
    return not own and asks(text) and not _LOOKS_BACK.search(lower) and not _is_pleasantry(text)


def prepare(
    text: str,
    before: Sequence[str],
    names: Collection[str],
    now: int,
    embed: Callable[[Sequence[str]], Vectors],
    zone: tzinfo = UTC,
    boilerplate: frozenset[str] = frozenset(),
) -> Query:
    """Read a query. `before` holds the messages before it, and `names` the speakers in memory."""
    whole = _ends(text, _READ_CHARS)
    text = whole[slice(*body(whole, boilerplate))]
    lower = text.lower()
    name, spoken = asked_about(text, names)
    named = periods(lower, now, zone)
    if named and _topic_terms(undated := without_dates(spoken)):
        spoken = undated
    weights = dict.fromkeys(_topic_terms(spoken) or terms(text), 1.0)
    foreign = foreign_stop_terms(text)
    weights |= dict.fromkeys(foreign.intersection(weights), _STOP_WORD_WEIGHT)
    spoken = _ends(spoken if terms(spoken) else text, _EMBEDDED_CHARS)
    if leans := bool(before) and is_follow_up(text):
        earlier = _topic_in_hand([said[slice(*body(said, boilerplate))] for said in before])
        # "What about the fence?" has a subject of its own. "And the second one?" has none.
        own = _own_terms(text)
        lean = 0.8 / (1 + len(own)) if own else 1.5
        earlier_terms = set(_topic_terms(earlier)) - GREETINGS - foreign_stop_terms(earlier)
        weights = {term: lean / len(earlier_terms) ** 0.5 for term in earlier_terms} | {
            term: weight for term, weight in weights.items() if term in own
        }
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
        is_pleasantry=_is_pleasantry(text),
        periods=named,
        asks_when=bool(_ASKS_WHEN.search(lower)),
        asks_how_many=bool(_ASKS_HOW_MANY.search(lower)),
        asks_for_a_name=bool(_ASKS_FOR_A_NAME.search(lower)),
        asks_assistant=bool(_ADDRESSES_ASSISTANT.search(lower)),
        is_personal=bool(name or leans or foreign or _PERSONAL.search(lower))
        or not _GENERAL.match(lower),
        is_open=bool(_LOOKS_BACK.search(lower))
        and _VAGUE.issuperset(_topic_terms(_RECENTLY.sub(" ", without_periods(lower)))),
        is_recent=not named and bool(_RECENTLY.search(lower)),
        # The tense of another language cannot be told.
        about_past=bool(named or foreign or _ABOUT_THE_PAST.search(lower)) or is_past_tense(lower),
        boilerplate=boilerplate if text != whole else frozenset(),
    )


def _topic_in_hand(before: Sequence[str]) -> str:
    """Return the last two messages, and the one that set the topic if they are slight too."""
    told = (said for said in reversed(before) if len(_own_terms(said[:_EARLIER_CHARS])) > 1)
    chosen = dict.fromkeys([next(told, before[-1]), *before[-2:]])
    return " ".join(said[:_EARLIER_CHARS] for said in chosen)


def _is_pleasantry(text: str) -> bool:
    if len(text) >= _FOLLOW_UP_CHARS:
        return False
    said = set(_topic_terms(text))
    if not said:
        return bool(_HOW_ARE_YOU.fullmatch(text.lower()))
    return not said.isdisjoint(GREETINGS) and not said - GREETINGS - foreign_stop_terms(text)


def _about_user(text: str) -> float:
    if _ADDRESSES_ASSISTANT.search(text):
        return 0
    return 1 if _FIRST_PERSON.search(text) else 0.3


@lru_cache(maxsize=64)
def _topic_terms(text: str) -> tuple[int, ...]:
    return tuple(terms(_FRAMING.sub(" ", text)))


def _own_terms(text: str) -> set[int]:
    return set(_topic_terms(text)) - _POINTERS - GREETINGS - foreign_stop_terms(text)


def _ends(text: str, chars: int) -> str:
    """A long message has its point at the start or at the end."""
    return text if len(text) <= chars else f"{text[: chars // 2]} {text[-chars // 2 :]}"
