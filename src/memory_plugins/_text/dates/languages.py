"""Each language's words for times, and which language a text is in.

The words for months, weekdays, units, numbers and days such as "yesterday" are dateparser's. Its
parser is not used: it is slow to import and to run, and takes "a second" and "12.50" for dates.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from pkgutil import get_importer
from typing import Any

from memory_plugins._text.dates.grammar import DATE, OTHER_TIMES, ROLES, UNSPACED_DATE, YEAR, Match
from memory_plugins._text.words import STOP_WORDS

WORD = re.compile(r"week-end|[^\W\d]+|(?<=\d)\.(?= )")

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_UNITS = ("day", "week", "month", "year")
# dateparser lacks these numbers. They count up from two, and commas part the words for one number.
_NUMBERS = {
    "en": "couple,couple_of few",
    "es": "dos tres cuatro cinco seis siete ocho nueve diez once doce",
    "pt": "dois,duas tres quatro cinco seis sete oito nove dez onze doze",
    "zh": "二,两 三,几,数 四 五 六 七 八 九 "
    + " ".join(f"{ten}十{one}" for ten in ("", "二", "三") for one in ("", *"一二三四五六七八九")),
}
_PLAIN = str.maketrans("áàâãäéèêíóôõöúûüçñ’０１２３４５６７８９", "aaaaaeeeioooouuucn'0123456789")
_HAN_OR_KANA = re.compile("[\\u3041-\\u30ff\\u3400-\\u9fff]")
_TIME_IN_HAN = re.compile(r"[日月年天周週曜今昨]|星期|礼拜|\d{4}")

_Data = dict[str, Any]


class Language:
    """One language's words, and how it says a time. Chinese and Japanese are read as one, "zh".

    Attributes:
        spaced: Whether it puts spaces between words.
        months: The number of each month's names, with January as 0.
        weekdays: The number of each weekday's names, with Monday as 0.
        shifts: How many of which unit a word goes back. "Yesterday" is `(1, "day")`.
        signs: A text names no time in this language unless it has one of these words, or a year.
        pattern: Compiles a pattern from `grammar`, with this language's words filled in.
    """

    def __init__(self, code: str) -> None:
        self.code, self.spaced = code, code != "zh"
        data = [_dateparser_data(each) for each in ([code] if self.spaced else ["zh", "ja"])]
        self.months = _numbered(data, _MONTHS.split(), shortest=2)
        units = _numbered(data, _UNITS, shortest=2 if self.spaced else 1)
        self.units = {word: _UNITS[number] for word, number in units.items()}
        days = _numbered(data, _WEEKDAYS.split(), shortest=5 if self.spaced else 2)
        self.weekdays = {word: n for word, n in days.items() if not is_abbreviation(word, days)}
        self.weekdays |= {word[:2]: n for word, n in days.items() if "曜" in word}
        self.numbers = _numbers(code, data)
        self.shifts = _shifts(data)
        edge, date = (r"\b", DATE) if self.spaced else (r"(?<!\d)", UNSPACED_DATE)
        # Only English may leave out the count, as in "the past week".
        optional = "?" if code == "en" else ""
        self.grammar = f"{edge}(?:{date}|{OTHER_TIMES})".replace("@optional", optional)
        self._roles = self._fill_roles()
        self.signs = self._find_signs(data[0]["ago"])
        self.pattern = cache(self._compile)

    @cached_property
    def stop_words(self) -> frozenset[str]:
        """German's include the full stop, which makes an ordinal of a number: "am 3. April"."""
        if self.code == "en":
            return STOP_WORDS
        import stopwordsiso

        words = {plain(word) for word in stopwordsiso.stopwords(self.code)}
        return frozenset(words | {"."} if self.code == "de" else words)

    def number(self, word: str) -> int:
        return self.numbers.get(word) or int(word)

    def day_of(self, match: Match) -> int:
        """Return the day of the month, or 0 if the match has none."""
        return self.number(match["day"] or match["day_after"] or match["bare_day"] or "0")

    def shift_of(self, match: Match) -> tuple[int, str | None]:
        """Return how many of which unit a match goes back, for the likes of "last week"."""
        if match["today"] or match["yesterday"]:
            return (1 if match["yesterday"] else 0), "day"
        back = 1 if match["last"] or match["last_after"] else 0
        return self.shifts.get(match["shift"]) or (back, self.units.get(match["named_unit"]))

    def _fill_roles(self) -> dict[str, str]:
        column = {"en": 0, "zh": 2}.get(self.code, 1)
        plurals = {word + ending for word in self.units for ending in ("s", "es", "e", "n", "en")}
        named = (word for word, unit in self.units.items() if unit != "day" and word not in plurals)
        return {role: patterns[column] for role, patterns in ROLES.items()} | {
            "month": _any_of(self.months),
            "weekday": _any_of(self.weekdays),
            "unit": _any_of(self.units),
            "named_unit": _any_of(named),
            "number": _any_of(self.numbers),
            "shift": _any_of(self.shifts),
            "year": YEAR.pattern,
            "day_after": r"\d\d?" if self.code == "en" else "",
            "bare_day": r"\d\d?" if self.spaced else rf"\d\d?|{_any_of(self.numbers)}",
            "edge": r"(?<![a-z\d#])(?<![a-z\d][-./])",  # Digits in a longer code are no date.
        }

    def _find_signs(self, words_for_ago: Iterable[str]) -> set[str]:
        signs = [*self.months, *self.units, *self.weekdays, *self.shifts, *words_for_ago]
        signs += [self._roles["today"], self._roles["yesterday"]]
        signs += [word for word in self._roles["weekend"].split("|") if " " not in word]
        words = WORD.findall(plain(" ".join(signs)))
        # Short words are too common to be a sign, but French has no longer one in "il y a".
        return {word for word in words if len(word) > 2 or word == "il"} - STOP_WORDS

    def _compile(self, template: str) -> re.Pattern[str]:
        def words_for(role: Match) -> str:
            return f"(?:{self._roles[role[1]] or '(?!)'})"

        return re.compile(re.sub(r"@(_|[a-z_]+)", words_for, template))


load_language = cache(Language)


def language_of(text: str) -> Language | None:
    """Return the language in which a lower-case text may name a time, if there is one.

    The words for times cannot decide alone: "hier" is French for "yesterday", and German for
    "here". So the language with the most of the text's common words wins.
    """
    words = set(WORD.findall(plain(text)))
    if not text.isascii() and len(_HAN_OR_KANA.findall(text)) > sum(map(str.isascii, words)):
        return load_language("zh") if _TIME_IN_HAN.search(text) else None
    english, *others = map(load_language, ("en", "de", "es", "pt", "fr"))
    if not YEAR.search(text):
        signs = {word for each in others for word in words & each.signs}
        if not signs:
            return english if words & english.signs else None
        others = [each for each in others if signs & each.signs or signs & each.stop_words]
    best = max(english, *others, key=lambda each: len(words & each.stop_words | words & each.signs))
    return best if words & best.signs or YEAR.search(text) else None


def plain(text: str) -> str:
    """Return a text of the same length, without accents or wide digits."""
    return text if text.isascii() else text.translate(_PLAIN)


def is_abbreviation(word: str, among: Iterable[str]) -> bool:
    return any(other != word and other.startswith(word) for other in among)


def _dateparser_data(code: str) -> _Data:
    """Load one of dateparser's data modules alone, since its package takes 0.2 s to import."""
    package: Any = find_spec("dateparser")
    folder: Any = get_importer(
        f"{package.submodule_search_locations[0]}/data/date_translation_data"
    )
    names: dict[str, Any] = {}
    exec(folder.find_spec(code).loader.get_code(code), names)
    return dict(names["info"])


def _numbered(data: Sequence[_Data], meanings: Iterable[str], *, shortest: int) -> dict[str, int]:
    """Return the words for some meanings, each with its meaning's place among them."""
    return {
        plain(word.lower()): number
        for number, meaning in enumerate(meanings)
        for language in data
        for word in language[meaning]
        if len(word) >= shortest and not word.startswith("(")
    }


def _numbers(code: str, data: Sequence[_Data]) -> dict[str, int]:
    numbers = {"一": 1}
    for number, words in enumerate(_NUMBERS.get(code, "").split(), 2):
        numbers |= dict.fromkeys(words.replace("_", " ").split(","), number)
    # dateparser keeps its numbers among the rules by which it rewrites a text.
    for rule in (rule for language in data for rule in language["simplifications"]):
        for pattern, replacement in rule.items():
            if replacement.isdigit() and (word := re.match(r"\w+(?=$|\(\?=)", pattern)):
                numbers[plain(word[0])] = int(replacement)
    return numbers


def _shifts(data: Sequence[_Data]) -> dict[str, tuple[int, str]]:
    shifts: dict[str, tuple[int, str]] = {}
    for meaning, words in (item for each in data for item in each["relative-type"].items()):
        if found := re.fullmatch(r"(in )?(\d) (day|week|month|year)(?: ago)?", meaning):
            is_ahead, count, unit = found.groups()
            back = -int(count) if is_ahead else int(count)
            # The grammar reads phrases such as "last week", but not "the day before yesterday".
            kept = [plain(word) for word in words if " " not in word or back == 2]
            shifts |= dict.fromkeys(kept, (back, unit))
    return shifts


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
