"""The stretches of time that a text names, in seven languages.

A text goes through three steps. `languages` decides which language it is in, `phrases` finds the
words that name a time, using the patterns in `grammar`, and `days` works out their dates.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo

from memory_plugins._text.dates.days import Calendar
from memory_plugins._text.dates.grammar import ENGLISH_TIME_WORD, year_of
from memory_plugins._text.dates.languages import language_of, load_language, plain
from memory_plugins._text.dates.phrases import find_phrases
from memory_plugins._types.entry import to_datetime, to_micros

Period = tuple[int, int]
"""A start, which is included, and an end, which is not. Both are microseconds since 1970."""

_LEADS_TO_A_DATE = re.compile(r"(?: (?:on|in|as of|as|around|by))? $")


def periods(text: str, now: int, zone: tzinfo = UTC) -> list[Period]:
    """Return the periods that a lower-case text names.

    If the text has a date, phrases such as "last week" are left out, because they are then
    counted from that date and not from now.
    """
    if not (language := language_of(text)):
        return []
    today = local(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    calendar = Calendar(language, today)
    dated: list[Period] = []
    relative: list[Period] = []
    for phrase in find_phrases(language, text):
        found = relative if phrase.first["relative"] and phrase.last["relative"] else dated
        with suppress(ValueError, OverflowError):  # The day may not exist, like 31 February.
            found += [(to_micros(start), to_micros(end)) for start, end in calendar.spans(phrase)]
    return dated or relative


def local(moment: int, zone: tzinfo) -> datetime:
    """Return a moment in a time zone, or in UTC if that would take it off the calendar's end."""
    try:
        return to_datetime(moment).astimezone(zone)
    except OverflowError:
        return to_datetime(moment)


def names_a_time(text: str) -> bool:
    """A quick test that is true at least wherever `periods` finds something."""
    return language_of(text.lower()) is not None


def says_when(text: str) -> bool:
    """Whether a text places something in time, even vaguely or in the future."""
    language = language_of(lower := text.lower())
    if not language or language.code == "en":
        return bool(load_language("en").pattern(ENGLISH_TIME_WORD).search(lower))
    matches = language.pattern(language.grammar).finditer(plain(lower))
    return any(match["relative"] for match in matches) or any(find_phrases(language, lower))


def without_dates(text: str) -> str:
    """Take out the dates that have a year, since people seldom say the date on which they speak."""
    if len(lower := text.lower()) != len(text) or not (language := language_of(lower)):
        return text
    for phrase in reversed([*find_phrases(language, lower)]):
        if year_of(phrase.first) or year_of(phrase.last):
            text = _LEADS_TO_A_DATE.sub("", text[: phrase.start]) + text[phrase.last.end() :]
    return text
