"""Working out which days a phrase stands for."""

import re
from calendar import isleap
from datetime import datetime, timedelta

from memory_plugins._text.dates.grammar import Match, year_of
from memory_plugins._text.dates.languages import Language
from memory_plugins._text.dates.phrases import Phrase

Span = tuple[datetime, datetime]

_DAY = timedelta(days=1)
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_SATURDAY = 5


class Calendar:
    """Reads one language's phrases on one day. `today` is that day's start in the user's zone."""

    def __init__(self, language: Language, today: datetime) -> None:
        self._language, self._today = language, today

    def spans(self, phrase: Phrase) -> list[Span]:
        """Return what a phrase may mean. That can be two things, as with "3/5/2024" in English."""
        first, last, today = phrase.first, phrase.last, self._today
        if phrase.kind == "alone":
            return self._part(first, today)
        if phrase.kind == "since":
            return [
                (start, today + _DAY) for start, _ in self._part(first, today) if start <= today
            ]
        if phrase.kind == "of a year":
            date, year = (first, last) if self._language.spaced else (last, first)
            _, end_of_year = self._part(year, today)[0]
            return self._part(date, end_of_year - _DAY)
        return self._range(first, last)

    def _range(self, first: Match, last: Match) -> list[Span]:
        """An end that does not say its year or its week takes it from the other end."""
        is_dated = year_of(last) or last["iso"] or last["digits"]
        if is_dated or (last["relative"] and not (last["weekday"] and first["weekday"])):
            ends = self._part(last, self._today, first)
            starts = self._part(first, ends[0][1] - _DAY, last) if ends else []
        else:
            starts = self._part(first, self._today, last)
            longest = _DAY * (6 if last["weekday"] else 364)
            ends = self._part(last, starts[0][0] + longest, first) if starts else []
        ranges = [(start, end) for start, _ in starts for _, end in ends if start < end]
        return sorted(ranges, key=lambda span: span[1] - span[0])[:1]

    def _part(self, match: Match, latest: datetime, other_end: Match | None = None) -> list[Span]:
        """Return what one part of a phrase may mean. Without a year, it begins by `latest`."""
        today = self._today
        if match["whole_year"]:
            return [_months(today.replace(int(match["whole_year"]), 1, 1), 12)]
        if match["iso"]:
            year, month, day = map(int, re.split("[-/]", match["iso"]))
            return [_days(today.replace(year, month, day))]
        if match["digits"]:
            one, two, year = map(int, re.split("[./]", match["digits"]))
            # Only in English may the month come first.
            orders = {(one, two), (two, one)} if self._language.code == "en" else {(two, one)}
            return [_days(today.replace(year, month, day)) for month, day in orders if month <= 12]
        if not match["relative"]:
            return [self._date(match, match["month"] or (other_end or match)["month"], latest)]
        if match["unit"]:
            return [self._counted_back(match)]
        return [self._named(match, latest)]

    def _date(self, match: Match, month_name: str, latest: datetime) -> Span:
        month, day = self._language.months[month_name] + 1, self._language.day_of(match)
        year = latest.year - 1 if (month, day) > (latest.month, latest.day) else latest.year
        while (month, day) == (2, 29) and not isleap(year):
            year -= 1
        start = self._today.replace(int(year_of(match) or year), month, day or 1)
        return _days(start) if day else _months(start, 1)

    def _counted_back(self, match: Match) -> Span:
        unit = _DAY * _DAYS_IN[self._language.units[match["unit"]]]
        then = self._today - unit * self._language.number(match["count"] or "1")
        if match["past"] or match["past_after"]:
            return then, self._today + _DAY
        # "Three weeks ago" is not exact, so it reaches half a week to either side.
        return then - unit / 2, then + _DAY + unit / 2

    def _named(self, match: Match, latest: datetime) -> Span:
        """Return the days of a phrase such as "on Monday", "last weekend" or "this year"."""
        today, (back, unit) = self._today, self._language.shift_of(match)
        monday = today - _DAY * (today.weekday() + 7 * back)
        if match["weekday"]:
            weekday = self._language.weekdays[match["weekday"]]
            if not self._language.spaced and (back or match["this"]):
                # 上周三 is the Wednesday of the week before this one, and not the latest Wednesday.
                return _days(monday + _DAY * weekday)
            if latest == today:  # On a Monday, "on Monday" means the one before.
                latest -= _DAY
            return _days(latest - _DAY * ((latest.weekday() - weekday) % 7))
        if match["weekend"]:
            # On a working day, "at the weekend" means the one that has passed.
            means_the_last = not back and not match["this"] and today.weekday() < _SATURDAY
            return _days(monday + _DAY * (_SATURDAY - 7 if means_the_last else _SATURDAY), 2)
        if unit == "day":
            return _days(today - _DAY * back)
        if unit == "week":
            return _days(monday, 7)
        if unit == "month":
            return _months(_add_months(today.replace(day=1), -back), 1)
        return _months(today.replace(today.year - back, 1, 1), 12)


def _days(start: datetime, count: int = 1) -> Span:
    return start, start + _DAY * count


def _months(start: datetime, count: int) -> Span:
    return start, _add_months(start, count)


def _add_months(start: datetime, count: int) -> datetime:
    years, month = divmod(start.month - 1 + count, 12)
    return start.replace(start.year + years, month + 1)
