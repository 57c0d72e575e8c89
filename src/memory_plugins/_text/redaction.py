"""Hiding keys, passwords, PINs and card numbers in a text."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

from memory_plugins._text.named_secrets import (
    SECRET,
    is_answer_to,
    is_placeholder,
    looks_made_up,
    named_secrets,
)
from memory_plugins._text.scanning import Mark, Span, once_if_clean, replaced, scan

_CARD = "[CARD]"
_MOST_REPEATED = 20  # Each is a search of the whole reply.

# The keys that LangSmith's rules lack.
_MORE_KEYS = (
    r"(?:gsk_|hf_|xai-|pplx-|r8_|sk-or-v\d-|whsec_|do[opr]_v1_|shp(?:at|ss)_)[A-Za-z0-9]{30,}",
    r"GOCSPX-[\w-]{28}",
    r"eyJ[\w-]{8,}\.eyJ[\w.-]*[\w-]",
    r"\d{8,10}:AA[\w-]{33}",
)
# Where protocols and commands take a secret. The group is hidden.
_IN_SYNTAX = "|".join(
    (
        r"://[^\s:@/]*:([^\s@/]+)@",
        r"(?i:\bbearer +|authorization[\"']? *[:=] *[\"']?(?:(?:basic|token) +)?)([\w.~+/-]{8,}=*)",
        r"\bcurl\b[^\n]{0,80} (?:-u|--user) +[\"']?[\w.@-]+:([^\s\"']+)",
        r"\b(?:mysql\w*|mariadb|sshpass)(?: [^\n]{0,60})? -p ?[\"']?([^\s\"']+)",
        r"(?i:creds|creden\w+|log-?in|zugangsdaten|identifiants)(?: are| is| ?:)+ +"
        r"[\w.@-]+ ?/ ?([!-~]*[^\s.,])",
    )
)
# A key that was pasted without its last line is hidden as well.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z0-9 ]{1,40}-----|(?:\s+[A-Za-z0-9+/=]{16,})*)"
)

_MANY_DIGITS = r"\p{Nd}(?:[ \t.\x{a0}\x{202f}\x{2010}-\x{2015}-]{0,3}\p{Nd}){12,}"
# One long number in ten has a card's check digit by chance.
_OTHER_NUMBER = re.compile(
    r"(?i)(?:order|tracking|invoice|imei|(?:bestell|sendungs|rechnungs)\w*|pedido|commande"
    r"|订单|訂單|单号|注文)\W*(?:(?:number|no|nr|id|n[°º]|is|ist|es|est|é|番?号|是|は)\W*)*\Z"
)
_GAP = r"(?:[ \t\xa0\u202f\u2010-\u2015-]{1,3}|\.(?=\d{4,6}(?!\d)))"
_DIGIT_GROUPS = re.compile(rf"(?<![\dA-Za-z_])(?<!\d\.)\d++(?:{_GAP}\d++)*")
_DIGITS = re.compile(r"\d+")
# How the digits of a card are grouped when it is not written as one number, the longest first.
_LAYOUTS = [(4, 4, 4, 4, 3), (4, 4, 4, 4), (4, 6, 5), (4, 4, 4, 3), (4, 6, 4), (4, 4, 4, 2)]
_LAYOUTS += [(length,) for length in range(13, 20)]


def redact_secrets(text: str) -> str:
    """Return the text with `[SECRET]` for keys, passwords and PINs, and `[CARD]` for card numbers.

    A store does this by itself, unless its policy has `redact_secrets=False`. It calls no server.
    """
    return replaced(text, _marks(text))


def redact_reply(text: str, previous: str) -> str:
    """Hide what only the message before shows to be a secret: one that it gave, or asked for."""
    if is_answer_to(previous, text):
        return SECRET
    given = {previous[start:end]: mark for (start, end), mark in _marks(previous)}
    repeats = (
        (found.span(), mark)
        for value, mark in islice(given.items(), _MOST_REPEATED)
        if len(value) > 3 and not value.isalpha() and value in text  # A word may be used as one.
        for found in re.finditer(rf"(?<![A-Za-z\d]){re.escape(value)}(?![A-Za-z\d])", text)
    )
    return replaced(text, repeats)


def redact_field(name: str, value: Any) -> Any:
    """Redact a string or a number in JSON, where its key may be all that shows it is a secret."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        return value
    if isinstance(value, str) and (hidden := redact_secrets(value)) != value:
        return hidden
    lead = f'{name}: "'
    named = named_secrets(f'{lead}{str(value)[:200]}"')
    return SECRET if any(start == len(lead) for start, _ in named) else value


@once_if_clean
def _marks(text: str) -> list[Mark]:
    blocks = (found.span() for found in _PRIVATE_KEY.finditer(text))
    secrets = (*blocks, *_keys(text), *_in_syntax(text), *named_secrets(text))
    return [*((span, _CARD) for span in _cards(text)), *((span, SECRET) for span in secrets)]


@cache
def _key_pattern() -> str:
    """Join LangSmith's rules for the keys that providers issue, and ours."""
    from langsmith.anonymizer import DEFAULT_SECRET_RULES, SECRET_PLACEHOLDER

    whole = (
        r["pattern"].pattern for r in DEFAULT_SECRET_RULES if r["replace"] == SECRET_PLACEHOLDER
    )
    # RE2 cannot look around, and private keys have a rule of their own.
    usable = (rule for rule in whole if not re.search(r"\(\?[=!<]|PRIVATE KEY", rule))
    # A match takes the rest of its word, so that no word is read twice.
    return rf"(?:{'|'.join([*usable, *_MORE_KEYS])})[\w-]*"


def _keys(text: str) -> Iterator[Span]:
    for found in scan(_key_pattern(), text):
        start, end = found.span()
        # The "sk-" of "task-" starts no key, but one after an escaped line break does.
        is_in_a_word = re.fullmatch(r"[^\\]?[a-z]", text[max(start - 2, 0) : start])
        if not (is_in_a_word and found[0].islower()) and not re.search("(?i)x{8}", found[0]):
            yield start, end


def _in_syntax(text: str) -> Iterator[Span]:
    for found in scan(_IN_SYNTAX, text):
        group = next(n for n, value in enumerate(found.groups(), 1) if value)
        value = found[group]
        # Only in an address can a plain word be nothing else: "bearer instruments" is prose.
        is_secret = group == 1 or looks_made_up(value) or not value[1:].islower()
        if is_secret and not is_placeholder(value):
            yield found.start(group), found.start(group) + len(value.rstrip("."))


def _cards(text: str) -> Iterator[Span]:
    """A card's number may stand between others, such as its expiry date and its code."""
    stretches = (found.span() for found in scan(_MANY_DIGITS, text))
    for run in (run for span in stretches for run in _DIGIT_GROUPS.finditer(text, *span)):
        groups = list(_DIGITS.finditer(text, *run.span()))
        lengths = tuple(len(group[0]) for group in groups)
        is_named = _OTHER_NUMBER.search(text, max(run.start() - 30, 0), run.start())
        for at in range(bool(is_named), len(groups)):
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
