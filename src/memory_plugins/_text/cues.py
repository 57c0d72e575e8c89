"""English wording that marks a message as worth remembering. Other languages match little."""

import re

from memory_plugins._text.words import terms, word_set

PLEASANTRIES = frozenset(
    terms(
        """hi hello hey bye goodbye thanks thank welcome please sorry ok okay yes yeah yep sure wow
        oh cool nice good great awesome amazing glad sounds really totally definitely absolutely
        see hear course relief soon later morning got right fine lot much well"""
    )
)
_WORD = re.compile(r"[a-z]+|\d+")
_FIRST_PERSON = word_set("i me my mine myself we our")
_TIME = word_set(
    """yesterday today tonight tomorrow ago recently since last next weekend days weeks months years
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december jan feb apr jun jul aug sep sept oct nov dec"""
)
_OTHER_TIME = re.compile(r"(?:may \d|this (?:week|month|year|morning)|in (?:19|20)\d\d)")
_QUESTION = re.compile("[?？؟]")
_HABITS = word_set("always never prefer now")
_STANDING = re.compile(
    r"(?:^|[.!] )(?:please )?(?:always|never)\b|from now on"
    r"|\bi(?:['’]ve)? (?:prefer|never|always)\b"
)


class Cues:
    """What the wording of a text shows.

    Attributes:
        personal: The speaker talks about themselves.
        timed: It says when something happened.
        standing: It states a rule or a preference: "always…", "I prefer…".
    """

    def __init__(self, text: str) -> None:
        lower = text.lower()
        self.words = set(_WORD.findall(lower))
        self.personal = not self.words.isdisjoint(_FIRST_PERSON)
        self.timed = not self.words.isdisjoint(_TIME) or bool(_OTHER_TIME.search(lower))
        self.standing = not self.words.isdisjoint(_HABITS) and bool(_STANDING.search(lower))


def asks(text: str) -> bool:
    """Whether there is a question at or near the end."""
    return bool(_QUESTION.search(text[-200:]))
