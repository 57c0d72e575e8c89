"""The stretches of time that an English query names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo

from memory_plugins._vocabulary.entry import to_datetime, to_micros

Period = tuple[int, int]
"""From a moment, included, to another, left out."""

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAY = "|".join(_WEEKDAYS)
_YEAR = r"(?:19|20)\d\d"
_CALENDAR = re.compile(
    rf"\b(?P<cue>(?:in|during|last|this|of|early|late|mid)[ -])?"
    rf"(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?:of )?(?P<year>{_YEAR})\b)?"
    rf"|\b(?P<iso>{_YEAR}-\d\d-\d\d)"
    rf"|\b(?P<one>\d\d?)[./](?P<other>\d\d?)[./](?P<short>{_YEAR})\b"
    rf"|\b(?:in|during|of|summer|winter|spring|autumn|fall) (?P<whole>{_YEAR})\b"
)
_RELATIVE = re.compile(
    r"\b(?:(?P<today>today|tonight|this (?:morning|afternoon|evening))"
    r"|(?P<yesterday>(?:day before )?yesterday|last night)"
    r"|(?P<which>this|last) (?P<named>weekend|week|month|year)"
    rf"|(?:last|on) (?P<weekday>{_WEEKDAY})"
    r"|(?P<past>(?:past|last) )?"
    rf"(?:(?P<count>\d{{1,3}}|an?|few|couple(?: of)?|{'|'.join(_COUNTS)}) )?"
    r"(?P<unit>day|week|month|year)s?(?(past)| ago))\b"
)
_MAY_BE_A_TIME = re.compile(rf"day|night|week|month|year|this |\d|\b(?:{_MONTH})\b")
_PAST_TENSE = re.compile(
    r"\b(?:did|was|were|had|(?:have|has) (?:i|we|you)|said|told|went|took|got|made|\w+[^\We]ed)\b"
)
_AFTER_A_DATE = re.compile(
    r"\s*(?:$|[^\w\s]|(?:i|we|you|my|the|and|or|when|at|in|on|to|for|about|with|did|was|that)\b)"
)
_LEADS_TO_A_DATE = re.compile(r"(?: (?:on|in|as of|as|around|by))? $")
_DAY = timedelta(days=1)


def periods(text: str, now: int, zone: tzinfo = UTC) -> list[Period]:
    """Return the periods in lower-case text. Beside a date, "last week" is not counted from now."""
    if not names_a_time(text):
        return []
    today = local(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    for pattern, read in ((_CALENDAR, _calendar), (_RELATIVE, _relative)):
        found: list[Period] = []
        for match in pattern.finditer(text):
            with suppress(ValueError, OverflowError):  # Such as 31 February.
                found += [(to_micros(start), to_micros(end)) for start, end in read(match, today)]
        if found:
            return found
    return []


def local(moment: int, zone: tzinfo) -> datetime:
    """Return a moment in a time zone. The calendar's first and last days do not fit every one."""
    try:
        return to_datetime(moment).astimezone(zone)
    except OverflowError:
        return to_datetime(moment)


def names_a_time(text: str) -> bool:
    """A quick test that is true at least wherever `periods` finds something."""
    return bool(_MAY_BE_A_TIME.search(text.lower()))


def is_past_tense(text: str) -> bool:
    return bool(_PAST_TENSE.search(text))


def without_dates(text: str) -> str:
    """Take out the dates that have a year. People seldom say those of the day that they are in."""
    if len(lower := text.lower()) != len(text):
        return text
    dated = [m for m in _CALENDAR.finditer(lower) if m["year"] or m["whole"]]
    for match in reversed(dated):
        text = _LEADS_TO_A_DATE.sub("", text[: match.start()]) + text[match.end() :]
    return text


def without_periods(text: str) -> str:
    return _RELATIVE.sub(" ", _CALENDAR.sub(" ", text))


def _calendar(match: re.Match[str], today: datetime) -> Iterator[tuple[datetime, datetime]]:
    if match["whole"]:
        yield _months(today.replace(int(match["whole"]), 1, 1), 12)
    elif match["iso"]:
        year, month, day = map(int, match["iso"].split("-"))
        yield _days(today.replace(year, month, day))
    elif match["short"]:
        one, other = int(match["one"]), int(match["other"])
        for month, day in {(one, other), (other, one)}:  # Countries disagree on the order.
            if month <= 12:
                yield _days(today.replace(int(match["short"]), month, day))
    elif _is_a_month(match):
        month, day = (
            _MONTHS.index(match["month"][:3]) + 1,
            int(match["before"] or match["after"] or 0),
        )
        is_ahead = (month, day) > (today.month, today.day)
        start = today.replace(int(match["year"] or today.year - is_ahead), month, day or 1)
        yield _days(start) if day else _months(start, 1)


def _is_a_month(match: re.Match[str]) -> bool:
    """A bare "June" is a name. In "this may be" and "these 2 may help", the word is a verb."""
    if match["year"] or match["after"]:
        return True
    is_set_off = match["cue"] in ("in ", "during ", "early ", "late ", "mid ", "mid-")
    if match["month"] in ("may", "march") and not is_set_off:
        is_ordinal = match["before"] and not match[0].startswith(f"{match['before']} m")
        if not is_ordinal and not _AFTER_A_DATE.match(match.string, match.end()):
            return False
    return bool(match["cue"] or match["before"])


def _relative(match: re.Match[str], today: datetime) -> Iterator[tuple[datetime, datetime]]:
    back = match["which"] == "last"
    if (match["today"] or match["which"] == "this") and not _PAST_TENSE.search(match.string):
        return  # "What shall I cook today?" does not ask what was said today.
    if match["today"]:
        yield _days(today)
    elif match["yesterday"]:
        yield _days(today - _DAY * (2 if "before" in match[0] else 1))
    elif match["weekday"]:
        yield _days(today - _DAY * ((today.weekday() - _WEEKDAYS.index(match["weekday"])) % 7 or 7))
    elif match["named"] == "year":
        yield _months(today.replace(today.year - back, 1, 1), 12)
    elif match["named"] == "month":
        yield _months((today.replace(day=1) - _DAY * back).replace(day=1), 1)
    elif match["named"]:
        monday = today - _DAY * (today.weekday() + 7 * back)
        yield _days(monday, 7) if match["named"] == "week" else _days(monday + _DAY * 5, 2)
    else:
        unit = _DAY * _DAYS_IN[match["unit"]]
        then = today - unit * _count(match["count"] or "a")
        yield (then, today + _DAY) if match["past"] else (then - unit / 2, then + _DAY + unit / 2)


def _count(word: str) -> int:
    if word in _COUNTS:
        return _COUNTS.index(word) + 1
    return int(word) if word.isdigit() else {"a": 1, "an": 1, "few": 3}.get(word, 2)


def _days(start: datetime, count: int = 1) -> tuple[datetime, datetime]:
    return start, start + _DAY * count


def _months(start: datetime, count: int) -> tuple[datetime, datetime]:
    years, month = divmod(start.month - 1 + count, 12)
    return start, start.replace(start.year + years, month + 1)
