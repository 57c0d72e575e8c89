"""The patterns of the words that may name a time. A match is only a candidate for `phrases`.

In a pattern, `@name` stands for one of the `ROLES` below or for a list of words that `languages`
takes from dateparser, such as `@month`. The patterns are matched against text without accents.
"""

import re

Match = re.Match[str]

YEAR = re.compile(r"(?:19|20)\d\d")

# dateparser has no words for these roles. Each has three patterns: one for English, one for German,
# Spanish, Portuguese and French, and one for Chinese and Japanese. An empty one never matches.
ROLES = {
    # These are a space and a word's boundary, which Chinese and Japanese do without.
    "_": (" ", " ", " ?"),
    "b": (r"\b", r"\b", "(?:)"),
    # These show that the next word is a month, a year or a day, and not a name or a number.
    "in": ("in|during|early|late|mid", "en|em|im|durante|anfang|mitte|ende|m(?:e|oi)s de", "在"),
    "cue": ("last|this|of", "letzten|(?:finales|principios|final|inicio) de|debut|fin", ""),
    "in_year": ("in|during|of|summer|winter|spring|autumn|fall", "en|em|jahre?|ano(?: de)?", ""),
    "on": ("on|(?:(?:on|over|at) the|past)(?= weekend)", "d?el|am|n[oa]|le(?= week)", ""),
    # These are the small words inside a date, as in "the 3rd of May".
    "th": ("st|nd|rd|th", r"\.|er|\.?[º°]", "[日号號]"),
    "of": ("of", "del?|d[oe]", "[の的]"),
    "the": ("the", "el|l[ae]|de[mnr]|zum|[oa]|dia", ""),
    # These make a range.
    "from": ("from", "del?|desde|d[aou]|vo[mn]", "从"),
    "to": ("to|through|thru|until|till", "a[lo]?|hasta|bis|(?:jusqu')?au?|ate", "から|到|至"),
    "between": ("between", "entre|zwischen", "の間|之间|期间"),
    "and": ("and", "y|und|et?", "[と和与]"),
    "since": ("since", "desde|seit|depuis", "以[来來降]|から(?!\\d)|起|开始|至今"),
    # These count from today. "_after" and "_before" are for languages with the other order.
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
    # After these characters a time is only part of another word: 以前天天 holds 前天.
    "in_a_word": ("", "", "[如至当以之目提马晚早加基根成过失一两几上]"),
    # These are signs of the past tense. Only this role is matched with its accents.
    "tense": (
        r"did|was|were|had|(?:have|has) (?:i|we|you)|said|told|went|took|got|made|\w+[^\We]ed",
        r"\w{3,}(?:[^\Wrf](?<!it)é|ó|[ai]ste|[^\Wr]ei|ou)|hice|dije|fu[ei]|he|fiz|foi|disse|ai|avons"
        r"|habe?|hatte|war|waren|ge\w{3,}t",
        "[了过]|的[啥什]|[^あま]た(?![いめ])|だっ|んだ",
    ),
}

DATE = (
    # A month, with or without a day and a year: "in May", "3rd of May 2024", "May 3".
    r"(?:(?:(?P<in>@in)|(?P<cue>@cue))[ -])?(?:(?P<day>\d\d?)(?P<th>@th)? (?:@of )?)?"
    r"(?P<month>@month)\b\.?(?: (?P<day_after>@day_after)@th?\b)?"
    r"(?:,? ?(?:@of )?(?P<year>@year)\b)?"
    # An ISO date: "2024-05-03".
    r"|@edge(?P<iso>@year-\d\d-\d\d)(?![-./]?\d)"
    # A year alone, unless it is an amount: "in 2024", but not "2024 euros".
    r"|(?P<in_year>@in_year )?(?P<whole_year>@year)\b"
    r"(?! ?(?:[%$€£]|euro?s?\b|doll?ar|pesos|reais))"
)
# This has the same groups as `DATE`, for Chinese and Japanese.
UNSPACED_DATE = (
    # A month in Han numerals may be part of a name, as in 五月天, so it needs a cue.
    r"(?P<in>@in)?(?:(?P<year>@year)年 ?)?(?P<cue>(?=\d|..?月[份にの]))?(?P<month>@month)份?"
    # The day always follows the month, so the group `day` never matches.
    r"(?: ?(?P<day_after>\d\d?|@number)(?:(?P<th>@th)|(?=@to|[-~～〜])))?(?P<day>(?!))?"
    r"|@edge(?P<iso>@year[-/]\d\d?[-/]\d\d?)(?![-./]?\d)"
    r"|(?P<whole_year>@year)(?P<in_year>年)(?!前)"
)
# A date in digits: "3/5/2024" or "3.5.2024".
_DIGITS = r"@edge(?P<digits>\d\d?[./]\d\d?[./]@year)(?![-./]?\d)"
# A day or a unit by its name: "last weekend", "on Monday", "this month", "tonight", "yesterday".
_NAMED = (
    r"(?:(?P<next>@next)@_|(?P<this>@this)@_|(?P<last>@last)@_|(?P<on>@on)@_)?"
    r"(?:(?P<weekend>@weekend)|(?P<weekday>@weekday)"
    # A unit such as "week" counts only with "this" or "last".
    r"|(?P<named_unit>@named_unit)(?(this)|(?(last)|(?= @last_after\b))))"
    r"(?: (?P<last_after>@last_after)| (?P<next_after>@next))?"
    r"|(?P<today>@today)|(?P<yesterday>@yesterday)|(?P<shift>@shift)"
)
# A number of units back: "three weeks ago", "hace dos años", "the past 10 days".
_COUNTED = (
    r"(?:(?P<past>@past)@_|(?P<ago>@ago_before) )?(?:(?P<count>\d{1,3}|@number)@_)@optional"
    r"(?:(?P<past_after>@past_after) )?[个ヵケ]?(?P<unit>@unit)間?"
    # "Ago" must follow, unless an earlier word has said which way to count.
    r"(?(past)|(?(ago)|(?(past_after)|@_@ago)))"
)
# A number that may be one end of a range, like the 3 in "3 to 5 May".
_BARE_DAY = r"(?<![:.,$€£#])(?P<bare_day>@bare_day)(?!\d)@th?(?!間)(?:,? (?P<bare_year>@year)\b)?"

OTHER_TIMES = rf"{_DIGITS}|(?P<relative>(?<!@in_a_word)(?:{_NAMED})|{_COUNTED})@b|{_BARE_DAY}"

# This is all that may stand between the two parts of one phrase.
LINK = r" ?(?:(?P<to>@to|[-–—~～〜])|(?P<and>@and)|@of)? ?(?:@the )*"

ENGLISH_TIME_WORD = (
    r"\b(?:(?:yester|to)day|tonight|tomorrow|ago|recently|since|last|next|weekend|@weekday"
    r"|(?:day|week|month|year)s|(?!may\b(?! \d))@month|this (?:week|month|year|morning)|in @year)\b"
)


def year_of(match: Match) -> str | None:
    return match["year"] or match["whole_year"] or match["bare_year"]
