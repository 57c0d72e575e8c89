"""The stretches of time that a text names, in seven languages.

The words for months, weekdays, units, numbers and days such as "yesterday" are dateparser's. Its
parser is not used: it is slow to import and to run, and takes "a second" and "12.50" for dates.
"""

import re
from calendar import isleap
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, cached_property
from importlib.util import find_spec
from pkgutil import get_importer
from typing import Any

from memory_plugins._text.words import STOP_WORDS
from memory_plugins._types.entry import to_datetime, to_micros

Period = tuple[int, int]
"""From a moment, included, to another, left out."""
_Span = tuple[datetime, datetime]
_Match = re.Match[str]
_Lazy = Callable[[], bool]

# The library has no words for these roles. Each has a pattern for English, one for German, Spanish,
# Portuguese and French, and one for Chinese and Japanese. Only "tense" is matched with accents.
_ROLES = {
    "_": (" ", " ", " ?"),
    "b": (r"\b", r"\b", "(?:)"),
    "in": ("in|during|early|late|mid", "en|em|im|durante|anfang|mitte|ende|m(?:e|oi)s de", "在"),
    "cue": ("last|this|of", "letzten|(?:finales|principios|final|inicio) de|debut|fin", ""),
    "in_year": ("in|during|of|summer|winter|spring|autumn|fall", "en|em|jahre?|ano(?: de)?", ""),
    "on": ("on|(?:(?:on|over|at) the|past)(?= weekend)", "d?el|am|n[oa]|le(?= week)", ""),
    "th": ("st|nd|rd|th", r"\.|er|\.?[º°]", "[日号號]"),
    "of": ("of", "del?|d[oe]", "[の的]"),
    "the": ("the", "el|l[ae]|de[mnr]|zum|[oa]|dia", ""),
    "from": ("from", "del?|desde|d[aou]|vo[mn]", "从"),
    "to": ("to|through|thru|until|till", "a[lo]?|hasta|bis|(?:jusqu')?au?|ate", "から|到|至"),
    "between": ("between", "entre|zwischen", "の間|之间|期间"),
    "and": ("and", "y|und|et?", "[と和与]"),
    "since": ("since", "desde|seit|depuis", "以[来來降]|から(?!\\d)|起|开始|至今"),
    "this": ("this", "[dn]?es[st][ae]|diese[mnrs]?|ce|cette", "这个?|本|今週の?|今"),
    "last": ("last", "(?:letzt|vergangen|vorig)e[mnrs]?|pass?ad[oa]", "上个?|先週の?|先"),
    "last_after": ("", "pass?ad[oa]|derniere?", ""),
    "next": ("", "proxim[oa]|prochaine?|que v(?:iene|em)", "[下每毎]个?|[来毎]週の?"),
    "past": ("past|last", "ultim[oa]s|derniere?s|letzten|seit|depuis", "过去|過去|最?近|この|ここ"),
    "past_after": ("", "ultim[oa]s|derniere?s", ""),
    "ago": ("ago", "atras", "[以之]?前"),
    "ago_before": ("", "hace|vor|il y a|ha", ""),
    "weekend": ("weekend", "fi[nm](?:al)? de semana|wochenende|week-end|weekend", "[周週]末"),
    "today": ("tonight|this (?:morning|afternoon|evening)", "", "今[朝早晚夜]"),
    "yesterday": ("last night", "anoche", "昨[晚夜晩]"),
    "in_a_word": ("", "", "[如至当以之目提马晚早加基根成过失一两几上]"),  # 以前天天 holds 前天.
    "tense": (
        r"did|was|were|had|(?:have|has) (?:i|we|you)|said|told|went|took|got|made|\w+[^\We]ed",
        r"\w{3,}(?:[^\Wrf](?<!it)é|ó|[ai]ste|[^\Wr]ei|ou)|hice|dije|fu[ei]|he|fiz|foi|disse|ai|avons"
        r"|habe?|hatte|war|waren|ge\w{3,}t",
        "[了过]|的[啥什]|[^あま]た(?![いめ])|だっ|んだ",
    ),
}
_NUMBERS = {  # These are the ones that the library lacks, from two upwards.
    "en": "couple,couple_of few",
    "es": "dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "pt": "dois,duas tres quatro cinco seis sete oito nove dez onze doze",
    "zh": "二,两 三,几,数 四 五 六 七 八 九 "
    + " ".join(f"{ten}十{one}" for ten in ("", "二", "三") for one in ("", *"一二三四五六七八九")),
}
# In the grammar, @name stands for a role or for the library's words. A match is only a candidate.
_DATE = (
    r"(?:(?:(?P<in>@in)|(?P<cue>@cue))[ -])?(?:(?P<day>\d\d?)(?P<th>@th)? (?:@of )?)?"
    r"(?P<month>@month)\b\.?(?: (?P<after>@after)@th?\b)?(?:,? ?(?:@of )?(?P<year>@year)\b)?"
    r"|@edge(?P<iso>@year-\d\d-\d\d)(?![-./]?\d)"
    r"|(?P<in_year>@in_year )?(?P<whole>@year)\b(?! ?(?:[%$€£]|euro?s?\b|doll?ar|pesos|reais))"
)
_UNSPACED_DATE = (  # A month in Han numerals may be part of a name, as in 五月天.
    r"(?P<in>@in)?(?:(?P<year>@year)年 ?)?(?P<cue>(?=\d|..?月[份にの]))?"
    r"(?P<month>@month)份?"
    r"(?: ?(?P<after>\d\d?|@number)(?:(?P<th>@th)|(?=@to|[-~～〜])))?(?P<day>(?!))?"
    r"|@edge(?P<iso>@year[-/]\d\d?[-/]\d\d?)(?![-./]?\d)|(?P<whole>@year)(?P<in_year>年)(?!前)"
)
_OTHER = (
    r"@edge(?P<digits>\d\d?[./]\d\d?[./]@year)(?![-./]?\d)|(?P<relative>(?<!@in_a_word)"
    r"(?:(?:(?P<next>@next)@_|(?P<this>@this)@_|(?P<last>@last)@_|(?P<on>@on)@_)?"
    r"(?:(?P<weekend>@weekend)|(?P<weekday>@weekday)|(?P<named>@named)"
    r"(?(this)|(?(last)|(?= @last_after\b))))(?: (?P<last_after>@last_after)| (?P<later>@next))?"
    r"|(?P<today>@today)|(?P<yesterday>@yesterday)|(?P<shift>@shift))"
    r"|(?:(?P<past>@past)@_|(?P<ago>@ago_before) )?(?:(?P<count>\d{1,3}|@number)@_)@optional"
    r"(?:(?P<latest>@past_after) )?[个ヵケ]?(?P<unit>@unit)間?"
    r"(?(past)|(?(ago)|(?(latest)|@_@ago))))@b"
    r"|(?<![:.,$€£#])(?P<bare>@bare)(?!\d)@th?(?!間)(?:,? (?P<its_year>@year)\b)?"
)
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_YEAR = re.compile(r"(?:19|20)\d\d")
_PLAIN = str.maketrans("áàâãäéèêíóôõöúûüçñ’０１２３４５６７８９", "aaaaaeeeioooouuucn'0123456789")
_WORD = re.compile(r"week-end|[^\W\d]+|(?<=\d)\.(?= )")
_HAN_OR_KANA = re.compile("[\\u3041-\\u30ff\\u3400-\\u9fff]")
_TIME_IN_HAN = re.compile(r"[日月年天周週曜今昨]|星期|礼拜|\d{4}")
_AFTER_A_DATE = re.compile(
    r"\s*(?:$|[^\w\s]|(?:i|we|you|my|the|and|or|when|at|in|on|to|for|about|with|did|was|that)\b)"
)
_LEADS_TO_A_DATE = re.compile(r"(?: (?:on|in|as of|as|around|by))? $")
_DAY = timedelta(days=1)


def periods(text: str, now: int, zone: tzinfo = UTC) -> list[Period]:
    """Return the periods in lower-case text. Beside a date, "last week" is not counted from now."""
    if not (language := _language_of(text)):
        return []
    today = local(now, zone).replace(hour=0, minute=0, second=0, microsecond=0)
    dated: list[Period] = []
    relative: list[Period] = []
    for how, first, last, _ in language.phrases(text):
        with suppress(ValueError, OverflowError):  # Such as 31 February.
            found = relative if first["relative"] and last["relative"] else dated
            found += [
                (to_micros(a), to_micros(b)) for a, b in language.read(how, first, last, today)
            ]
    return dated or relative


def local(moment: int, zone: tzinfo) -> datetime:
    """Return a moment in a time zone. The calendar's first and last days do not fit every one."""
    try:
        return to_datetime(moment).astimezone(zone)
    except OverflowError:
        return to_datetime(moment)


def names_a_time(text: str) -> bool:
    """A quick test that is true at least wherever `periods` finds something."""
    return _language_of(text.lower()) is not None


def says_when(text: str) -> bool:
    """Whether it places something in time, even vaguely or in the future."""
    language = _language_of(lower := text.lower())
    if not language or language.code == "en":
        return bool(_language("en").pattern(_SAYS_WHEN).search(lower))
    matches = language.pattern(language.grammar).finditer(_plain(lower))
    return any(match["relative"] for match in matches) or any(language.phrases(lower))


def without_dates(text: str) -> str:
    """Take out the dates that have a year. People seldom say those of the day that they are in."""
    if len(lower := text.lower()) != len(text) or not (language := _language_of(lower)):
        return text
    for _, first, last, start in reversed([*language.phrases(lower)]):
        if _year_of(first) or _year_of(last):
            text = _LEADS_TO_A_DATE.sub("", text[:start]) + text[last.end() :]
    return text


class _Language:
    """One language's words, and how it says a time. Chinese and Japanese are read as one."""

    def __init__(self, code: str) -> None:
        self.code, self.spaced, is_english = code, code != "zh", code == "en"
        infos = [_library(each) for each in ([code] if self.spaced else ["zh", "ja"])]

        def named(keys: Iterable[str], shortest: int) -> dict[str, int]:
            words = [(w, n) for n, key in enumerate(keys) for info in infos for w in info[key]]
            return {_plain(w.lower()): n for w, n in words if len(w) >= shortest and w[0] != "("}

        self.months = named(_MONTHS.split(), 2)
        self.units = {w: [*_DAYS_IN][n] for w, n in named(_DAYS_IN, 1 + self.spaced).items()}
        days = named(_WEEKDAYS.split(), 5 if self.spaced else 2)
        self.weekdays = {w: n for w, n in days.items() if not _is_short(w, days)}
        self.weekdays |= {w[:2]: n for w, n in days.items() if "曜" in w}
        own = enumerate(_NUMBERS.get(code, "").split(), 2)
        self.numbers = {"一": 1} | {w.replace("_", " "): n for n, ws in own for w in ws.split(",")}
        self.shifts: dict[str, tuple[int, str]] = {}  # "Yesterday" is one day back.
        for info in infos:
            for old, new in (pair for rule in info["simplifications"] for pair in rule.items()):
                if new.isdigit() and (word := re.match(r"\w+(?=$|\(\?=)", old)):
                    self.numbers[_plain(word[0])] = int(new)
            for meaning, words in info["relative-type"].items():
                if m := re.fullmatch(r"(in )?(\d) (day|week|month|year)(?: ago)?", meaning):
                    back = -int(m[2]) if m[1] else int(m[2])
                    kept = [_plain(w) for w in words if " " not in w or back == 2]
                    self.shifts |= dict.fromkeys(kept, (back, m[3]))
        edge, date = (r"\b", _DATE) if self.spaced else (r"(?<!\d)", _UNSPACED_DATE)
        self.grammar = f"{edge}(?:{date}|{_OTHER})".replace("@optional", "?" * is_english)
        plurals = {w + ending for w in self.units for ending in ("s", "es", "e", "n", "en")}
        roles = {role: each[{"en": 0, "zh": 2}.get(code, 1)] for role, each in _ROLES.items()}
        self.roles = roles | {
            "month": _any(self.months),
            "weekday": _any(self.weekdays),
            "unit": _any(self.units),
            "named": _any(
                w for w, unit in self.units.items() if unit != "day" and w not in plurals
            ),
            "number": _any(self.numbers),
            "shift": _any(self.shifts),
            "year": _YEAR.pattern,
            "after": r"\d\d?" if is_english else "",
            "bare": r"\d\d?" if self.spaced else rf"\d\d?|{_any(self.numbers)}",
            "edge": r"(?<![a-z\d#])(?<![a-z\d][-./])",  # Digits in a longer code are no date.
        }
        signs = [*self.months, *self.units, *self.weekdays, *self.shifts, *infos[0]["ago"]]
        signs += [roles["today"], roles["yesterday"]]
        signs += [word for word in roles["weekend"].split("|") if " " not in word]
        # A text names no time in this language unless it has one of these words, or a year.
        self.signs = {w for w in _WORD.findall(_plain(" ".join(signs))) if len(w) > 2 or w == "il"}
        self.signs -= STOP_WORDS
        self.pattern = cache(self._compile)

    def _compile(self, template: str) -> re.Pattern[str]:
        return re.compile(
            re.sub(r"@(_|[a-z_]+)", lambda m: f"(?:{self.roles[m[1]] or '(?!)'})", template)
        )

    @cached_property
    def stop_words(self) -> frozenset[str]:
        """German's include the full stop, which makes an ordinal of a number: "am 3. April"."""
        if self.code == "en":
            return STOP_WORDS
        import stopwordsiso

        words = {_plain(word) for word in stopwordsiso.stopwords(self.code)}
        return frozenset(words | {"."} if self.code == "de" else words)

    def phrases(self, text: str) -> Iterator[tuple[str, _Match, _Match, int]]:
        """Yield each time as its kind, its first and last part, and where its words begin."""
        matches = [*self.pattern(self.grammar).finditer(_plain(text))][::-1]
        is_past = cache(lambda: bool(self.pattern("@b@tense@b").search(text)))
        while matches:
            first = matches.pop()
            if matches and (phrase := self._pair(first, matches[-1], is_past)):
                yield phrase[0], first, matches.pop(), phrase[1]
            elif (start := self._marked("since", first, first)) is not None and (
                self._stands_alone(first, is_past) or self._may_be_an_end(first, lambda: True)
            ):
                yield "since", first, first, start
            elif self._stands_alone(first, is_past):
                yield "alone", first, first, first.start()

    def _pair(self, first: _Match, last: _Match, is_past: _Lazy) -> tuple[str, int] | None:
        gap = first.string[first.end() : last.start()]
        link = self.pattern(
            r" ?(?:(?P<to>@to|[-–—~～〜])|(?P<and>@and)|@of)? ?(?:@the )*"
        ).fullmatch(gap)
        if not link:
            return None
        if not link.lastgroup:  # English has always read "in May last year" as the latest May.
            date, year = (first, last) if self.spaced else (last, first)
            is_a_year = self._shift(year)[1] == "year" and self.code != "en"
            is_a_date = (
                date["month"] and not date["year"] and self._may_be_an_end(date, is_past, True)
            )
            return ("of a year", first.start()) if is_a_year and is_a_date else None
        start = self._marked("between" if link["and"] else "from", first, last)
        is_opened = start is not None or (not self.spaced and link["to"])
        ends = []
        for one, other in ((first, last), (last, first)):
            if one["bare"]:
                is_a_day = other["month"] and self._day(other) and self._is_a_month(other)
                is_whole = one is first or (
                    self._ends(one) if self.spaced else one[0][-1] in "日号號"
                )
                ends.append(is_a_day and is_whole and self._day(first) < self._day(last))
            else:
                is_weak = is_opened and self._may_be_an_end(one, is_past, one is first)
                ends.append(is_weak or self._stands_alone(one, is_past))
        is_a_range = all(ends) and (is_opened or link["to"])
        return ("range", first.start() if start is None else start) if is_a_range else None

    def _marked(self, role: str, first: _Match, last: _Match) -> int | None:
        """Return where the phrase begins, if it has a word such as "since" before or after it."""
        text, start = first.string, first.start()
        if not self.spaced and role != "from":
            return start if self.pattern(f"@{role}").match(text, last.end()) else None
        mark = self.pattern(f"@b@{role}@_(?:@the )*$").search(text, max(start - 20, 0), start)
        return mark and mark.start()

    def _stands_alone(self, match: _Match, is_past: _Lazy) -> bool:
        if not match["relative"]:
            is_a_month = match["month"] and self._is_a_month(match)
            return bool(is_a_month or match["in_year"] or match["iso"] or match["digits"])
        back, unit = self._shift(match)
        if match["next"] or match["later"] or back < 0:
            return False
        if match["unit"] or back:
            return True
        if match["weekday"] and self.spaced:
            return bool(match["on"] or (self.code == "fr" and not match["this"] and is_past()))
        # "What shall I cook today?" does not ask what was said today.
        return bool((unit or match["this"] or match["on"] or not self.spaced) and is_past())

    def _may_be_an_end(self, match: _Match, is_past: _Lazy, is_followed: bool = False) -> bool:
        """A range makes a date of a bare month or year. "Monday to Friday" may be a habit."""
        if match["relative"]:
            is_ahead = match["next"] or match["later"] or self._shift(match)[0] < 0
            return not is_ahead and (is_past() or self._shift(match)[1] is not None)
        if match["month"] and self.code != "en":
            return not _is_short(match["month"], self.months)
        return bool((match["month"] or match["whole"]) and (is_followed or self._ends(match)))

    def _ends(self, match: _Match) -> bool:
        """Whether what follows leaves it a date, unlike in "10 people", "10:30" or "June's"."""
        rest = match.string[match.end() : match.end() + 20]
        if re.match(r"['%]|[:.,]\d| ?[%$€£]", rest):
            return False
        words = _WORD.findall(rest) if self.code != "en" else []
        return bool(_AFTER_A_DATE.match(rest) or (words and words[0] in self.stop_words))

    def _is_a_month(self, match: _Match) -> bool:
        """A bare "June" is a name. In "this may be" and "these 2 may help", the word is a verb."""
        if self.code not in ("en", "zh") and _is_short(match["month"], self.months):
            return bool(match["day"] and (match["year"] or match["th"]))  # "Mar" is the sea.
        if match["year"] or match["after"] or match["in"]:
            return True
        if self.code not in ("en", "zh") and match[0] == f"{match['day']} {match['month']}":
            return self._ends(match) or self._marked("the", match, match) is not None  # 3 Mars bars
        if match["month"] in ("may", "march") and not _AFTER_A_DATE.match(
            match.string, match.end()
        ):
            return bool(match["day"] and not match[0].startswith(f"{match['day']} m"))
        return match["cue"] is not None or bool(match["day"])

    def _day(self, match: _Match) -> int:
        word = match["day"] or match["after"] or match["bare"] or "0"
        return self.numbers.get(word) or int(word)

    def _shift(self, match: _Match) -> tuple[int, str | None]:
        """Return how many of which unit it goes back, for the likes of "last week"."""
        if match["today"] or match["yesterday"]:
            return int(bool(match["yesterday"])), "day"
        back = int(bool(match["last"] or match["last_after"]))
        return self.shifts.get(match["shift"]) or (back, self.units.get(match["named"]))

    def read(self, how: str, first: _Match, last: _Match, today: datetime) -> list[_Span]:
        if how == "alone":
            return self._spans(first, today, today)
        if how == "since":
            return [(a, today + _DAY) for a, _ in self._spans(first, today, today) if a <= today]
        if how == "of a year":
            date, year = (first, last) if self.spaced else (last, first)
            return self._spans(date, today, self._spans(year, today, today)[0][1] - _DAY)
        # An end that does not say its year or week takes it from the other end.
        is_fixed = _year_of(last) or last["iso"] or last["digits"]
        if is_fixed or (last["relative"] and not (last["weekday"] and first["weekday"])):
            ends = self._spans(last, today, today, first)
            starts = [s for _, end in ends[:1] for s in self._spans(first, today, end - _DAY, last)]
        else:
            starts = self._spans(first, today, today, last)
            reach = _DAY * (6 if last["weekday"] else 364)
            ends = [s for a, _ in starts[:1] for s in self._spans(last, today, a + reach, first)]
        ranges = [(a, b) for a, _ in starts for _, b in ends if a < b]
        return sorted(ranges, key=lambda span: span[1] - span[0])[:1]

    def _spans(
        self, match: _Match, today: datetime, latest: datetime, other: _Match | None = None
    ) -> list[_Span]:
        """Return what one part may mean. Without a year it begins no later than `latest`."""
        if match["whole"]:
            return [_months(today.replace(int(match["whole"]), 1, 1), 12)]
        if match["iso"]:
            year, month, day = map(int, re.split("[-/]", match["iso"]))
            return [_days(today.replace(year, month, day))]
        if match["digits"]:
            one, two, year = map(int, re.split("[./]", match["digits"]))
            orders = {(one, two), (two, one)} if self.code == "en" else {(two, one)}
            return [_days(today.replace(year, month, day)) for month, day in orders if month <= 12]
        if not match["relative"]:
            month, day = (
                self.months[match["month"] or (other or match)["month"]] + 1,
                self._day(match),
            )
            year = latest.year - ((month, day) > (latest.month, latest.day))
            while (month, day) == (2, 29) and not isleap(year):
                year -= 1
            start = today.replace(int(_year_of(match) or year), month, day or 1)
            return [_days(start) if day else _months(start, 1)]
        if match["unit"]:
            length, count = _DAY * _DAYS_IN[self.units[match["unit"]]], match["count"] or "1"
            then = today - length * (self.numbers.get(count) or int(count))
            is_until_now = match["past"] or match["latest"]
            return [
                (then, today + _DAY)
                if is_until_now
                else (then - length / 2, then + _DAY + length / 2)
            ]
        back, unit = self._shift(match)
        monday = today - _DAY * (today.weekday() + 7 * back)
        if match["weekday"]:
            weekday = self.weekdays[match["weekday"]]
            if not self.spaced and (
                back or match["this"]
            ):  # 上周三 is in the week before this one.
                return [_days(monday + _DAY * weekday)]
            latest -= _DAY * (latest == today)
            return [_days(latest - _DAY * ((latest.weekday() - weekday) % 7))]
        if match["weekend"]:
            is_ahead = not back and not match["this"] and today.weekday() < 5
            return [_days(monday + _DAY * (5 - 7 * is_ahead), 2)]
        if unit in ("day", "week"):
            return [_days(today - _DAY * back) if unit == "day" else _days(monday, 7)]
        if unit == "month":
            return [_months(_months(today.replace(day=1), -back)[1], 1)]
        return [_months(today.replace(today.year - back, 1, 1), 12)]


_language = cache(_Language)
_SAYS_WHEN = (
    r"\b(?:(?:yester|to)day|tonight|tomorrow|ago|recently|since|last|next|weekend|@weekday"
    r"|(?:day|week|month|year)s|(?!may\b(?! \d))@month|this (?:week|month|year|morning)|in @year)\b"
)


def _language_of(text: str) -> _Language | None:
    """Return the language in which the text may name a time. "Hier" is also German for "here"."""
    words = set(_WORD.findall(_plain(text)))
    if not text.isascii() and len(_HAN_OR_KANA.findall(text)) > sum(map(str.isascii, words)):
        return _language("zh") if _TIME_IN_HAN.search(text) else None
    english, *others = map(_language, ("en", "de", "es", "pt", "fr"))
    if not _YEAR.search(text):
        signs = {word for each in others for word in words & each.signs}
        if not signs:
            return english if words & english.signs else None
        others = [each for each in others if signs & each.signs or signs & each.stop_words]
    best = max(english, *others, key=lambda e: len(words & e.stop_words | words & e.signs))
    return best if words & best.signs or _YEAR.search(text) else None


def _library(code: str) -> dict[str, Any]:
    """Load one of dateparser's data modules alone, since its package takes 0.2 s to import."""
    package: Any = find_spec("dateparser")
    folder: Any = get_importer(
        f"{package.submodule_search_locations[0]}/data/date_translation_data"
    )
    names: dict[str, Any] = {}
    exec(folder.find_spec(code).loader.get_code(code), names)
    return dict(names["info"])


def _plain(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN)


def _any(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


def _is_short(word: str, words: Iterable[str]) -> bool:
    return any(other != word and other.startswith(word) for other in words)


def _year_of(match: _Match) -> str | None:
    return match["year"] or match["whole"] or match["its_year"]


def _days(start: datetime, count: int = 1) -> _Span:
    return start, start + _DAY * count


def _months(start: datetime, count: int) -> _Span:
    years, month = divmod(start.month - 1 + count, 12)
    return start, start.replace(start.year + years, month + 1)
