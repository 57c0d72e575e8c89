"""What is read from a query before the user's lock is taken."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Protocol

import numpy as np

from memory_plugins._recall.scale import Scale
from memory_plugins._recall.speakers import asked_about
from memory_plugins._text.boilerplate import body
from memory_plugins._text.dates import Period, periods, without_dates
from memory_plugins._text.words import foreign_stop_terms, terms
from memory_plugins._types.entry import Vectors
from memory_plugins._types.questions import Asks

_EMBEDDED_CHARS = 1200
_READ_CHARS = 8000
_EARLIER_CHARS = 300
_SLIGHT_CHARS = 80  # A longer message has a subject, whatever else it does.
_STOP_WORD_WEIGHT = 0.1
# Memory holds back most of its matches from these messages, so a faint sign is not enough.
_SURE: dict[Asks, float] = {"pleasantry": 0.7, "open": 0.6, "personal": 0.4, "many": 0.4}
_WORD = re.compile(r"\w+")


class Models(Protocol):
    """What reading a query needs of the embedder and the reader."""

    def question(self, text: str) -> tuple[dict[Asks, float], Vectors]: ...

    def scale(self) -> Scale: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """A query, as the ranking reads it.

    Attributes:
        terms: Each with its weight, which is less for those of the messages before a follow-up.
        words: Its words in lower case, one of which may be a role: "what did my attorney say".
        name: The speaker whom it names.
        chances: The reader's chance for each thing that it may ask for.
        boilerplate: The words of a header that it shares with the user's other messages.
    """

    vector: Vectors
    scale: Scale
    terms: dict[int, float]
    words: frozenset[str]
    name: str | None
    periods: list[Period]
    chances: Mapping[Asks, float]
    boilerplate: frozenset[str]

    def asks(self, what: Asks) -> bool:
        if what == "open" and self.chances["many"] > self.chances["open"]:
            return False
        return self.chances[what] > _SURE.get(what, 0.5)

    @property
    def about_past(self) -> bool:
        """Whether a fact that has ended may answer it."""
        return bool(self.periods) or self.asks("past")

    @property
    def tells_days_apart(self) -> bool:
        """Whether the same words on another day are another answer."""
        return self.asks("many") or (self.asks("when") and self.asks("past"))

    @property
    def wants_advice(self) -> float:
        """The chance that it asks for no memory, but for a reply that memory should shape."""
        recalls = max(self.chances["me"], self.chances["past"], self.chances["assistant"])
        return 0 if self.name else self.chances["personal"] * (1 - recalls)


def prepare(
    text: str,
    before: Callable[[], Sequence[str]],
    names: Collection[str],
    now: int,
    models: Models,
    zone: tzinfo = UTC,
    boilerplate: frozenset[str] = frozenset(),
) -> Query:
    """Read a query. `before` gives the messages before it, and `names` the speakers in memory."""
    whole = _ends(text, _READ_CHARS)
    text = whole[slice(*body(whole, boilerplate))]
    name, spoken = asked_about(text, names)
    named = periods(text.lower(), now, zone)
    if named and terms(undated := without_dates(spoken)):
        spoken = undated
    weights = _weighted_terms(spoken) or _weighted_terms(text)
    chances, vector = models.question(_ends(spoken if terms(spoken) else text, _EMBEDDED_CHARS))
    if len(text) >= _SLIGHT_CHARS:
        chances |= {"followup": 0, "pleasantry": 0}
    if chances["followup"] > 0.5 and (said := before()):
        earlier, context = _topic_in_hand([s[slice(*body(s, boilerplate))] for s in said], models)
        # "What about the fence?" has a word of its own to go by. "And the second one?" has none.
        lean, its_terms = (chances["followup"] - 0.5) * 2.4, _weighted_terms(earlier)
        weights = {t: w * lean / len(its_terms) ** 0.5 for t, w in its_terms.items()} | weights
        vector = vector + lean * context
        vector /= np.linalg.norm(vector) or 1
    if name:
        chances["personal"] = 1
    return Query(
        vector=vector,
        scale=models.scale(),
        terms=weights,
        words=frozenset(_WORD.findall(text.casefold())),
        name=name,
        periods=named,
        chances=chances,
        boilerplate=boilerplate if text != whole else frozenset(),
    )


def _weighted_terms(text: str) -> dict[int, float]:
    slight = foreign_stop_terms(text)
    return {term: _STOP_WORD_WEIGHT if term in slight else 1.0 for term in terms(text)}


def _topic_in_hand(before: Sequence[str], models: Models) -> tuple[str, Vectors]:
    """Return the last two messages, after the one that set the topic if they are slight too."""

    def has_a_topic(said: str) -> bool:
        if len(said) >= _SLIGHT_CHARS:
            return True
        chances, _ = models.question(said)
        return len(terms(said)) > 1 and max(chances["followup"], chances["pleasantry"]) < 0.5

    chosen = dict.fromkeys([next(filter(has_a_topic, reversed(before)), before[-1]), *before[-2:]])
    text = " ".join(said[:_EARLIER_CHARS] for said in chosen)
    return text, models.question(text)[1]


def _ends(text: str, chars: int) -> str:
    """A long message has its point at the start or at the end."""
    return text if len(text) <= chars else f"{text[: chars // 2]} {text[-chars // 2 :]}"
