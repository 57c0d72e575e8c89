"""A ready function for a store's `redact`: it hides API keys, passwords and card numbers."""

import re
from collections.abc import Iterator
from functools import cache

from memory_plugins._vocabulary.errors import needs_extra

_Span = tuple[int, int]

_SECRET, _CARD = "[SECRET]", "[CARD]"

# What LangSmith's rules lack, and how people tell of a secret in a chat. The last group is hidden.
_MORE_RULES = [
    re.compile(pattern)
    for pattern in (
        r"(?<![A-Za-z0-9])((?:gsk_|hf_|xai-|pplx-|r8_|sk-or-v\d-)[A-Za-z0-9]{30,})",
        r"(?<![\w-])(eyJ[\w-]{8,}\.eyJ[\w.-]*[\w-])",
        r"AccountKey=([A-Za-z0-9+/]{40,}=*)",
        r"(?i)\b(?:password|passphrase|(?:api|secret|access) (?:key|token))(?: for [\w.-]+)?"
        r"(?: is| was|:| is:)\s+[\"'`]?((?=[^\s\d]{0,64}\d)[^\s\"'`]{5,}[^\s\"'`.,;)])",
    )
]
# A key that was pasted without its last line is hidden as well.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z0-9 ]{1,40}-----|(?:\s+[A-Za-z0-9+/=]{16,})*)"
)
_LONG_RUN = re.compile(r"[A-Za-z0-9_.+-]{200}([A-Za-z0-9_.+-]{56,}(?<!\.)|[A-Za-z0-9_.+-]{56,})")
_WORD = re.compile(r"[^\W\d_][a-z]{0,19}\W*")
_NAMES_A_CREDENTIAL = re.compile(r"(?i)passw|key|=|://|_")

_GAP = r"(?:[ \t\xa0\u202f\u2010-\u2015-]{1,3}|\.(?=\d{4,6}(?!\d)))"
_DIGIT_GROUPS = re.compile(rf"(?<![\dA-Za-z_])(?<!\d\.)\d++(?:{_GAP}\d++)*")
_DIGITS = re.compile(r"\d+")
# How the digits of a card are grouped when it is not written as one number, the longest first.
_LAYOUTS = [(4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 6, 5), (4, 4, 4, 3), (4, 6, 4), (4, 4, 4, 2)]
_LAYOUTS += [(length,) for length in range(13, 20)]


def redact_secrets(text: str) -> str:
    """Return the text with `[SECRET]` for API keys and passwords, and `[CARD]` for card numbers.

    Pass it to a store as `redact=redact_secrets`. It needs the `redact` extra, and calls no server.
    """
    text = _PRIVATE_KEY.sub(_SECRET, text)
    text = _hidden(text, sorted(_secrets(text)), _SECRET)
    return _hidden(text, list(_cards(text)), _CARD)


def _hidden(text: str, spans: list[_Span], label: str) -> str:
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], label]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


@cache
def _library_rules() -> list[tuple[re.Pattern[str], str, str]]:
    """Return each rule's pattern, and templates for what it keeps before and after the secret."""
    with needs_extra("redact"):
        import pydantic_extra_types  # noqa: F401 (its absence should not wait for the first card)
        from langsmith.anonymizer import DEFAULT_SECRET_RULES, SECRET_PLACEHOLDER

    return [
        (rule["pattern"], *(rule["replace"] or "").partition(SECRET_PLACEHOLDER)[::2])
        for rule in DEFAULT_SECRET_RULES
        if "PRIVATE KEY(" not in rule["pattern"].pattern  # It takes quadratic time on cut-off keys.
    ]


def _secrets(text: str) -> Iterator[_Span]:
    for pattern in _MORE_RULES:
        yield from (match.span(1) for match in pattern.finditer(text))
    # Some rules take quadratic time on a long unbroken run, such as base64, so they see its start.
    unread = [run.span(1) for run in _LONG_RUN.finditer(text)]
    start = 0
    for stop, resume in [*unread, (len(text), len(text))]:
        for pattern, before, after in _library_rules():
            for match in pattern.finditer(text, start, stop):
                name = match.expand(before)
                first, last = match.start() + len(name), match.end() - len(match.expand(after))
                # "Bearer instruments" and "my secret: patience" are only prose.
                if _NAMES_A_CREDENTIAL.search(name) or not _WORD.fullmatch(text, first, last):
                    yield first, resume if last == stop else last
        start = resume


def _cards(text: str) -> Iterator[_Span]:
    """A card's number may stand between others, such as its expiry date and its code."""
    for run in _DIGIT_GROUPS.finditer(text):
        groups = list(_DIGITS.finditer(text, *run.span()))
        lengths = tuple(len(group[0]) for group in groups)
        for at in range(len(groups)):
            for layout in _LAYOUTS:
                end = at + len(layout)
                if lengths[at:end] == layout and _is_card("".join(g[0] for g in groups[at:end])):
                    yield groups[at].start(), groups[end - 1].end()
                    break


def _is_card(digits: str) -> bool:
    """The check digit must be right, and an issuer must use this prefix with this length."""
    from pydantic_extra_types.payment import PaymentCardBrand, PaymentCardNumber

    try:
        number = PaymentCardNumber("".join(str(int(digit)) for digit in digits))
    except ValueError:
        return False
    return number.brand != PaymentCardBrand.other
