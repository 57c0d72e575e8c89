"""The day on which a fact ends, where the LLM wrote it into an English one: "until Friday"."""

import calendar
import re
from contextlib import suppress
from datetime import date, timedelta

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DAYS_IN = {"day": 1, "week": 7, "month": 30}
_END = re.compile(
    r"\b(?:until|till|til|through|thru) (?:the |this |(?P<next>next ))?(?:"
    rf"(?P<weekday>{'|'.join(_WEEKDAYS)})\b|(?P<tomorrow>tomorrow)|(?P<iso>\d{{4}}-\d\d-\d\d)"
    r"|(?:(?P<before>\d\d?)\w{0,2} (?:of )?|end of )?"
    rf"(?P<month>{'|'.join(_MONTHS)})(?:[a-z]*(?:ary|ber|ust)|ch|il|[ety])?\b"
    r"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? (?P<year>20\d\d))?)"
    rf"|\bfor (?:the next|another) (?:(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) )?"
    r"(?P<unit>day|week|month)s?\b"
    r"|(?:\b(?:are|is) (?:in|at|on|away|off|staying|visiting)\b.{0,40} this"
    r"|\b(?:until the end|for the rest) of (?:the|this)) (?P<rest>week|month)(?:end)?\b"
)
_PAST = re.compile(r"\b(?:was|were|did|had|user \w+[^e]ed)\b")
_RECURRING = re.compile(
    r"\b(?:every|each|usually|always|[a-z]+days|[a-z]+day (?:until|t[ih]\w+))\b"
)


def last_day(text: str, today: date) -> date | None:
    """Return the last day on which a lower-case fact, stated today, holds."""
    found = _END.search(text)
    if found and not _PAST.search(text, 0, found.start()) and not _RECURRING.search(text):
        with suppress(ValueError, OverflowError):  # Such as 31 February.
            return _day(found, today)
    return None


def _day(found: re.Match[str], today: date) -> date:
    if found["iso"]:
        return date.fromisoformat(found["iso"])
    if found["month"]:
        month, day = _MONTHS.index(found["month"]) + 1, int(found["before"] or found["after"] or 0)
        is_behind = (month, day or 31) < (today.month, today.day)
        first = date(int(found["year"] or today.year + is_behind), month, 1)
        return first.replace(day=day) if day else _end_of_month(first)
    if found["rest"] == "month":
        return _end_of_month(today)
    if found["weekday"]:
        ahead = _WEEKDAYS.index(found["weekday"]) - today.weekday()
        days = ahead + 7 if found["next"] or ahead <= 0 else ahead
    elif found["unit"]:
        count = found["count"] or "one"
        days = _DAYS_IN[found["unit"]] * (
            _COUNTS.index(count) + 1 if count.isalpha() else int(count)
        )
    else:
        days = 1 if found["tomorrow"] else 6 - today.weekday()
    return today + timedelta(days)


def _end_of_month(day: date) -> date:
    return day.replace(day=calendar.monthrange(day.year, day.month)[1])
