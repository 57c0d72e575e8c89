"""Deciding which of the grammar's matches really name a time, alone or in pairs."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from memory_plugins._text.dates.grammar import LINK, Match
from memory_plugins._text.dates.languages import WORD, Language, is_abbreviation, plain

_NEARBY_CHARS = 20
_AFTER_A_DATE = re.compile(
    r"\s*(?:$|[^\w\s]|(?:i|we|you|my|the|and|or|when|at|in|on|to|for|about|with|did|was|that)\b)"
)


class Phrase(NamedTuple):
    """Words that name a time.

    Attributes:
        kind: For example "in May" is alone, and "in May last year" is of a year.
        first: Its first part. In a phrase of one part, `last` is the same.
        start: Where its words begin, with any such as "from" or "since".
    """

    kind: Literal["alone", "since", "range", "of a year"]
    first: Match
    last: Match
    start: int


def find_phrases(language: Language, text: str) -> Iterator[Phrase]:
    """Yield the phrases of a lower-case text, in order."""
    finder = _Finder(language, text)
    matches = [*language.pattern(language.grammar).finditer(plain(text))][::-1]
    while matches:
        match = matches.pop()
        if matches and (phrase := finder.pair(match, matches[-1])):
            matches.pop()
            yield phrase
        elif phrase := finder.single(match):
            yield phrase


class _Finder:
    def __init__(self, language: Language, text: str) -> None:
        self._language, self._text = language, text

    @cached_property
    def _is_past_tense(self) -> bool:
        return bool(self._language.pattern("@b@tense@b").search(self._text))

    def single(self, match: Match) -> Phrase | None:
        start = self._start_with("since", match, match)
        if start is not None and (
            self._stands_alone(match) or self._may_end_a_range(match, is_past=True)
        ):
            return Phrase("since", match, match, start)
        return Phrase("alone", match, match, match.start()) if self._stands_alone(match) else None

    def pair(self, first: Match, last: Match) -> Phrase | None:
        """Return the phrase that two neighbouring matches make together, if they make one."""
        link = self._language.pattern(LINK).fullmatch(first.string[first.end() : last.start()])
        if not link:
            return None
        if not (link["to"] or link["and"]):
            return self._date_of_a_year(first, last)
        start = self._start_with("between" if link["and"] else "from", first, last)
        # Chinese and Japanese need no "from" to make it plain that a range is meant.
        is_announced = start is not None or bool(link["to"] and not self._language.spaced)
        are_ends = all(self._is_an_end(each, first, last, is_announced) for each in (first, last))
        if are_ends and (is_announced or link["to"]):
            return Phrase("range", first, last, first.start() if start is None else start)
        return None

    def _date_of_a_year(self, first: Match, last: Match) -> Phrase | None:
        """English is left out: there, "in May last year" is read as the latest May."""
        date, year = (first, last) if self._language.spaced else (last, first)
        is_a_year = self._language.shift_of(year)[1] == "year" and self._language.code != "en"
        lacks_a_year = date["month"] and not date["year"]
        if is_a_year and lacks_a_year and self._may_end_a_range(date, is_followed=True):
            return Phrase("of a year", first, last, first.start())
        return None

    def _is_an_end(self, match: Match, first: Match, last: Match, is_announced: bool) -> bool:
        """Whether one of two matches can be its end of the range between them."""
        if not match["bare_day"]:
            may_be = is_announced and self._may_end_a_range(match, is_followed=match is first)
            return may_be or self._stands_alone(match)
        # A bare number takes its month from the other end, as in "3 to 5 May".
        other, day_of = last if match is first else first, self._language.day_of
        has_a_month = bool(other["month"] and day_of(other) and self._is_a_month(other))
        is_a_day = match is first or (
            self._is_complete(match) if self._language.spaced else match[0][-1] in "日号號"
        )
        return has_a_month and is_a_day and day_of(first) < day_of(last)

    def _start_with(self, role: str, first: Match, last: Match) -> int | None:
        """Return where the phrase begins, if it has a word such as "since" before or after it."""
        text, start, pattern = first.string, first.start(), self._language.pattern
        if not self._language.spaced and role != "from":
            return start if pattern(f"@{role}").match(text, last.end()) else None
        word = pattern(f"@b@{role}@_(?:@the )*$").search(text, max(start - _NEARBY_CHARS, 0), start)
        return word.start() if word else None

    def _stands_alone(self, match: Match) -> bool:
        """Whether a match names a past time with no help from a range or a "since"."""
        if not match["relative"]:
            is_a_month = match["month"] and self._is_a_month(match)
            return bool(is_a_month or match["in_year"] or match["iso"] or match["digits"])
        language = self._language
        back, unit = language.shift_of(match)
        if self._is_ahead(match):
            return False
        if match["unit"] or back:
            return True
        if match["weekday"] and language.spaced:
            # French has no word for the "on" of "on Monday", so the tense has to show it.
            is_french = language.code == "fr" and not match["this"]
            return bool(match["on"] or (is_french and self._is_past_tense))
        # The tense is needed, since "What shall I cook today?" does not ask what was said today.
        is_definite = unit or match["this"] or match["on"] or not language.spaced
        return bool(is_definite and self._is_past_tense)

    def _is_ahead(self, match: Match) -> bool:
        return bool(match["next"] or match["next_after"] or self._language.shift_of(match)[0] < 0)

    def _may_end_a_range(
        self, match: Match, *, is_followed: bool = False, is_past: bool = False
    ) -> bool:
        """Whether a match that is too vague alone, such as a bare month, counts in a range.

        Args:
            match: The match.
            is_followed: Whether the phrase goes on after it.
            is_past: Whether the phrase is about the past, whatever the text's tense.
        """
        language = self._language
        if match["relative"]:
            # Weekdays need the past tense, since "from Monday to Friday" may be a habit.
            has_a_unit = language.shift_of(match)[1] is not None
            return not self._is_ahead(match) and (has_a_unit or is_past or self._is_past_tense)
        if match["month"] and language.code != "en":
            return not is_abbreviation(match["month"], language.months)
        is_a_date = bool(match["month"] or match["whole_year"])
        return is_a_date and (is_followed or self._is_complete(match))

    def _is_complete(self, match: Match) -> bool:
        """Whether what follows leaves it a date, unlike in "10 people", "10:30" or "June's"."""
        rest = match.string[match.end() : match.end() + _NEARBY_CHARS]
        if re.match(r"['%]|[:.,]\d| ?[%$€£]", rest):
            return False
        words = WORD.findall(rest) if self._language.code != "en" else []
        return bool(_AFTER_A_DATE.match(rest) or (words and words[0] in self._language.stop_words))

    def _is_a_month(self, match: Match) -> bool:
        """Whether a month's name stands for the month. A bare "June" may be a person."""
        is_other_european = self._language.code not in ("en", "zh")
        if is_other_european and is_abbreviation(match["month"], self._language.months):
            # An abbreviation is often a word too. In Spanish, "mar" is the sea.
            return bool(match["day"] and (match["year"] or match["th"]))
        if match["year"] or match["day_after"] or match["in"]:
            return True
        if is_other_european and match[0] == f"{match['day']} {match['month']}":
            # The number may count something, as in "3 Mars bars".
            return self._is_complete(match) or self._start_with("the", match, match) is not None
        may_be_a_verb = match["month"] in ("may", "march")
        if may_be_a_verb and not _AFTER_A_DATE.match(match.string, match.end()):
            # It is a verb in "this may be" and "these 2 may help", but not after "2nd".
            return bool(match["day"] and not match[0].startswith(f"{match['day']} m"))
        return match["cue"] is not None or bool(match["day"])
