"""Secrets that have no shape of their own, and are known by the name beside them.

The more a value looks like a secret, the less closely it has to follow its name. Only a few words
are read around each name, so the time is linear.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from memory_plugins._text import secret_words as words
from memory_plugins._text.scanning import Span, replaced, scan

SECRET = "[SECRET]"

_NAMES = {kind: f"_?(?:{names.replace(' ', '[ _-]?')})" for kind, names in words.NAMES.items()}
_NAME = "(?i)" + "|".join(f"(?P<{kind}>{names})" for kind, names in _NAMES.items())
_RUN_OF_NAMES = rf"(?i)(?:(?:{'|'.join(_NAMES.values())})[^\pN\p{{Latin}}]{{0,3}})+"
_MOST_WORDS, _REACH, _LOOK_BACK = 10, 400, 80

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_IN_A_VALUE = rf"[^\s\"`“”„«»\u3000-\u303f{_CJK}，？（）；：]"
_WORD = re.compile(
    r"(?P<sign>[:=]=?>?|[：＝→]|#(?=\d+\b)|(?:->|[-–—])(?=\s)|['’]s\b)"
    r"|(?:[\"'`“„‘「『]|«\s?)(?P<quoted>[^\s),;][^\n\"'`“”’»」』]{0,200}?)(?:[\"'`“”’」』]|\s?»)"
    rf"|(?P<cjk>[{_CJK}]+)|(?P<bare>(?!['‘]){_IN_A_VALUE}+)|(?P<other>\n|\S)"
)
_REST_OF_VALUE = re.compile(rf"{_IN_A_VALUE}*")
# The rest of an identifier such as DB_PASSWORD_PROD, and the quotes or the markup around it.
_REST_OF_NAME = re.compile(
    r"((?:[_A-Z][A-Za-z0-9_]{0,40})?)(?:(?:[\"`]|'(?!s\b))\]?|\*\*|\)|>(?=\w))?"
)
_PART_OF_AN_EXPRESSION = re.compile(r"[(\[/@>}]|[.?-][A-Za-z_]")
_ASSIGNMENT = re.compile(r" ?[:=]")
_NEXT_FIELD = re.compile(r"[;&,][\w ]{1,30}=|\\n|</")
_LAST_WORD = re.compile(rf"(?<!{_IN_A_VALUE})({_IN_A_VALUE}+)[\"`”“»」]?\Z")
_LONE_WORD = re.compile(r"(?<![!-~])[A-Za-z0-9!@#$%^&*+?_-]{6,}+[.,]?(?![!-~])")
# A product or a user's name may end in digits, but it has none in its middle and no signs.
_ODD = re.compile(r"[a-z]\d+[A-Za-z]{2}|\d[a-z]+\d|[!@#$%^&*+].*\d|\d.*[!@#$%^&*+]")
_CLAUSE_END = re.compile(rf"[ \t]*(?:[.,;!\r\n，。！{_CJK}]|\Z|(\w+)\s)")
_ENDS_A_REQUEST = re.compile(r"[^.,?!。，？]{0,30}[.?:。？：]?\s*\Z")
_PHRASE = re.compile(r"[^\W\d_]+(?:(?:,? |-)[^\W\d_]+){2,}")
_APP_PASSWORD = re.compile(r"[a-z]{4}(?: [a-z]{4}){3}\b")

_PLACEHOLDER = re.compile(
    r"(?i)\$[{(].*|\$[a-z_]+|[<{\[%].*[>}\]%s]|\{\{.*|[*x•.#_-]+|.*(?:\.\.\.|…|x{4}|\*{3}).*"
    r"|(?:your|my|dein|tu|votre|sua)[ _-].*"
    r"|\D*(?:passw|pwd|secret|token|[ _-]key|apikey|contraseña|senha|example|changeme)\D*"
)
_CODE = re.compile(
    r"[A-Za-z_$][\w$]*(?:(?:\.|->|::)[A-Za-z_]\w*)*(?:[(\[](?:.*[)\]].*|[\w.$=]*|'.*))"
    r"|[A-Za-z_$]+(?:(?:\.|->|::)[A-Za-z_]+)+!?|(?:[a-z]+_)+[a-z]+\d?|(?:[A-Z]+_)+[A-Z]+\d?"
    r"|[\w.]+(?:Key|Token)(?:[A-Z][a-z]+)*"
)
_ADDRESS = re.compile(r"\w+://.*|(?:~|\.{0,2})/[\w.-]+/.*|[A-Z]:\\.*|[\w.+-]+@[\w-]+\.[a-z.]{2,}")
_TERM = re.compile(
    r"[$€£][\d,.]+(?:/\w+)?|[A-Z]{2,6}\d?-?\d{1,4}|\d+[+-][\w-]*|[\d/.:-]+(?:T[\d:.]+Z?)?"
)
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DIGITS = {
    "pin": re.compile(r"\d{4,8}|\d{3}[ -]\d{3}|\d(?:[ -]\d){3,7}"),
    "cvv": re.compile(r"\d{3,8}"),
}


@dataclass(frozen=True)
class _Place:
    """How a value stands to the name before it.

    Attributes:
        link: The sign or the word that joins them, such as ":" or "is". It may be empty.
        is_its_own: Nothing between them makes it the value of something else, as "hint" would.
    """

    kind: str
    link: str
    is_its_own: bool


def named_secrets(text: str) -> Iterator[Span]:
    done = 0
    for name in scan(_NAME, _without_runs(text)):
        start, end = name.span()
        if start < done or not (kind := _kind_of(name)):
            continue
        rest = _REST_OF_NAME.match(text, end) if text[end - 1] < "\u3000" else None
        if rest and _PART_OF_AN_EXPRESSION.match(text, rest.end()):
            continue
        if rest and rest[1] and not _ASSIGNMENT.match(text, rest.end()):
            continue
        span = _after(text, rest.end() if rest else end, kind, is_its_own=not (rest and rest[1]))
        if span := span or _before(text, start, kind) or _near(text, start, end, kind):
            done = span[1]
            yield span


def _without_runs(text: str) -> str:
    """Blank the inside of each long run of bare names, where no value is within reach of any."""
    runs = (run.span() for run in scan(_RUN_OF_NAMES, text)) if len(text) > 2 * _REACH else ()
    insides = ((start + _REACH, end - _REACH) for start, end in runs)
    return replaced(text, (((a, b), " " * (b - a)) for a, b in insides if a < b))


def is_answer_to(question: str, answer: str) -> bool:
    """Whether a message is nothing but the secret that the one before it asked for."""
    value = answer.strip().rstrip(".。")
    if len(value) > _REACH or len(value.split()) != 1:
        return False
    asked = question[-_REACH // 2 :]
    for name in scan(_NAME, asked):
        kind = _kind_of(name)
        if kind and not kind.startswith("maybe") and _ENDS_A_REQUEST.match(asked, name.end()):
            digits = _DIGITS.get(kind, _DIGITS["pin"]).fullmatch(value)
            if digits or (kind not in _DIGITS and looks_made_up(value)):
                return True
    return False


def is_placeholder(value: str) -> bool:
    """Whether it stands in for a secret, as `${TOKEN}`, `<your key>` and our own marks do."""
    return bool(_PLACEHOLDER.fullmatch(value[:_REACH]))


def looks_made_up(value: str) -> bool:
    """Whether it mixes letters with digits or signs as a password does, and no term or address."""
    return (
        len(value) >= 6
        and bool(re.search(r"[^\W\d_]", value) and re.search(r"\d|[!@#$%^&*+?~].", value))
        and not (_TERM.fullmatch(value) or _ADDRESS.fullmatch(value))
    )


def _is_code(value: str) -> bool:
    return bool(_CODE.fullmatch(value)) or is_placeholder(value)


def _is_an_id(value: str) -> bool:
    """Order numbers are in capitals, and hashes and UUIDs in hex."""
    return value == value.upper() or bool(re.fullmatch(r"(?:0x)?[0-9a-f-]+", value))


def _kind_of(name: re.Match[str]) -> str | None:
    """Return what a name stands for, unless it is a part of another word or term."""
    text, (start, end) = name.string, name.span()
    goes_on = text[end - 1] < "\u3000" and text[end : end + 1].islower()
    if goes_on or words.NOT_SECRET.search(text, max(start - 16, 0), start):
        return None
    return next(kind for kind, found in name.groupdict().items() if found)


def _looks_random(value: str) -> bool:
    for part in re.findall(r"[A-Za-z0-9]{10,}", value):
        changes = len(re.findall(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])", part))
        in_words = sum(map(len, re.findall(r"[A-Z][a-z]{2,}", part)))
        if changes >= (5 if part.isalpha() else 3) and in_words < 0.7 * len(part):
            return len(value) >= 16 and not _ADDRESS.fullmatch(value)
    return False


def _after(text: str, at: int, kind: str, *, is_its_own: bool) -> Span | None:
    """Read on from a name to the end of its clause, and return the first value that fits."""
    link, between, since_link, has_verb = "", 0, 0, False
    for word in islice(_WORD.finditer(text, at, at + _REACH), _MOST_WORDS):
        said = word[0]
        if said.startswith(SECRET) or (word["sign"] and said not in (*words.SIGNS, "'s", "’s")):
            return None  # The value is hidden already, or this is a comparison in code.
        if word["sign"] or words.IS.fullmatch(said.removesuffix(":")):
            is_spaced = said == "=" and text[word.end() : word.end() + 1].isspace()
            link = " = " if is_spaced else ":" if said.endswith(":") else said
            since_link, has_verb = 0, True
        elif said == "**" or (said == "\n" and link in (":", "：") and not since_link):
            continue
        elif word["other"]:
            if between or said not in "、，":
                return None
        else:
            # One small word may come between, as in "is now" or "est le".
            place = _Place(kind, link if since_link <= is_its_own else "", is_its_own)
            if (place.link or not between) and (span := _value(text, word, place, since_link)):
                return span
            if said[-1] in ".,;?!" and not (said == "," and not between):
                return None
            is_minor = words.is_function_word(said.removesuffix(":")) or said[0] in "(,"
            is_its_own = is_its_own and (is_minor or bool(between and not has_verb))
            if said.endswith(":") or words.TO.fullmatch(said):
                link, since_link = ":" if said.endswith(":") else said, 0
            else:
                link, since_link = link if is_minor else "", since_link + 1
            between += 1
    return None


def _value(text: str, word: re.Match[str], place: _Place, skipped: int) -> Span | None:
    if word["cjk"]:
        return None
    start, end = word.span("quoted" if word["quoted"] else "bare")
    if place.kind in _DIGITS or word[0][0].isdigit():
        digits = _DIGITS.get(place.kind, _DIGITS["pin"]).match(text, start)
        if digits and not re.match(r"[A-Za-z\d%]|[.,/:-]\w", text[digits.end() : digits.end() + 2]):
            return digits.span() if _takes_digits(place) else None
    if place.kind in ("phrase", "password") and place.link and place.is_its_own and not skipped:
        several = (_PHRASE if place.kind == "phrase" else _APP_PASSWORD).match(
            text, start, start + _REACH
        )
        parts = re.findall(r"\w+", several[0]) if several else []
        if several and sum(map(words.is_remark, parts)) <= len(parts) // 2 - (
            place.kind != "phrase"
        ):
            return several.span()
    start += word[0].startswith("(")
    value = text[start:end]
    if word["bare"]:
        if _is_code(value.rstrip(".,;:")):
            return None
        value = _NEXT_FIELD.split(value)[0].rstrip(".,;:?)]}'").removesuffix("**")
    if not value or is_placeholder(value) or (word["bare"] and _CODE.fullmatch(value)):
        return None
    end = start + len(value)
    if not (
        _fits(value, place) or (not skipped and _is_plain_secret(text, word, (start, end), place))
    ):
        return None
    longer = _REST_OF_VALUE.match(text, end) if end == word.endpos else None
    return start, longer.end() if longer else end


def _takes_digits(place: _Place) -> bool:
    if place.kind in _DIGITS:
        return place.is_its_own or place.link in words.SIGNS or bool(words.IS.fullmatch(place.link))
    if place.kind == "maybe_password":
        return place.is_its_own and bool(words.IS.fullmatch(place.link))
    return place.is_its_own and place.kind == "password"


def _fits(value: str, place: _Place) -> bool:
    """Whether a value's own looks are enough, in this place."""
    if " " in value or place.kind == "cvv":
        return False
    if not place.is_its_own:
        is_named = place.kind in ("password", "key") and bool(place.link)
        return is_named and looks_made_up(value) and (place.link == "=" or not _is_an_id(value))
    if place.kind == "maybe_key" or (place.kind == "maybe_token" and place.link not in words.SIGNS):
        return _looks_random(value)
    if place.kind == "maybe_password" and (not place.link or words.TO.fullmatch(place.link)):
        return looks_made_up(value) and value != value.lower()
    return looks_made_up(value) or _looks_random(value) or bool(_UUID.fullmatch(value))


def _is_plain_secret(text: str, word: re.Match[str], span: Span, place: _Place) -> bool:
    """Whether a word that looks like any other can only be the secret, by where it stands."""
    value, end = text[slice(*span)], span[1]
    if place.kind not in ("password", "phrase", "key") or not place.is_its_own or len(value) < 4:
        return False
    is_said = bool(words.IS.fullmatch(place.link))
    if is_said and (word["quoted"] or place.link >= "\u3000"):  # It stands out from the sentence.
        return not words.is_function_word(value)
    if words.is_remark(value) or _ADDRESS.fullmatch(value):
        return False
    if word["quoted"]:
        return " " not in value and (place.kind != "key" or place.link.strip() in words.SIGNS)
    if place.link == "=":  # In a call, it is the name of a variable.
        return text[end : end + 1] not in (",", ")")
    if place.kind == "key" or not (is_said or place.link in (":", "：", "to")):
        return False
    ending = _CLAUSE_END.match(text, end, end + 20)
    if not ending or (ending[1] and not (is_said and words.AND.fullmatch(ending[1]))):
        return False
    # "To" mostly leads to a verb, unless the password is being changed.
    before = text[max(word.start() - _LOOK_BACK, 0) : word.start()]
    return place.link != "to" or bool(re.search(r"(?i)\b(?:changed|set|reset) ", before))


def _near(text: str, start: int, end: int, kind: str) -> Span | None:
    """Return a value that could hardly be anything but a secret, wherever it is near its name."""
    first = max(start - _LOOK_BACK, text.rfind("\n", max(start - _LOOK_BACK, 0), start) + 1)
    if kind not in ("password", "key", "maybe_token") or SECRET in text[first : end + _LOOK_BACK]:
        return None
    line_end = text.find("\n", end, end + _LOOK_BACK)
    for word in _LONE_WORD.finditer(text, first, end + _REACH):
        if word.start() >= (line_end if line_end >= 0 else end + _LOOK_BACK):
            break
        value = word[0].rstrip(".,?").removesuffix("**")
        is_odd = kind == "password" and looks_made_up(value) and _ODD.search(value)
        if (is_odd or _looks_random(value)) and not (_is_an_id(value) or _is_code(value)):
            return word.start(), word.start() + len(value)
    return None


def _before(text: str, at: int, kind: str) -> Span | None:
    first = max(at - _LOOK_BACK, 0)
    link = None if kind.startswith("maybe") else words.IS_THE.search(text, first, at)
    if not (link and (word := _LAST_WORD.search(text, first, link.start()))):
        return None
    value = word[1].strip("'")
    fits = _DIGITS[kind].fullmatch(value) if kind in _DIGITS else looks_made_up(value)
    return word.span(1) if fits and not _is_code(value) else None
