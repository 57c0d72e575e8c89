"""Which speaker a query asks about."""

import re
from collections.abc import Collection
from functools import lru_cache

from memory_plugins._text import roles
from memory_plugins._text.words import STOP_WORDS, word_set
from memory_plugins._types.entry import Entry

_ROLES = roles.MACHINES | roles.ASSISTANT | word_set("user human client customer agent")
_PRONOUNS = {"he": "I", "she": "I", "his": "my", "her": "my", "their": "my"}
_PRONOUN = re.compile(rf"\b(?:{'|'.join(_PRONOUNS)})\b")


def proper_name(entry: Entry) -> str | None:
    """Return the speaker's name. A role such as "Caroline" is one; a tool's name is not."""
    role = entry.role or ""
    if entry.name:
        return None if role.casefold() in roles.MACHINES else entry.name
    return role if role.istitle() and role.casefold() not in _ROLES else None


def asked_about(text: str, names: Collection[str]) -> tuple[str | None, str]:
    """Return the first speaker whom the text names, and the text as that speaker would say it.

    People say "I moved", not "Ana moved", so the second form lies nearer to their own words.
    """
    if not names:
        return None, text
    pattern, owners = _mentions(frozenset(names))
    named = (owners.get(match[1].lower()) for match in pattern.finditer(text))
    if not (subject := next(filter(None, named), None)):
        return None, text

    def pronoun(match: re.Match[str]) -> str:
        forms = ("I", "my") if owners.get(match[1].lower()) == subject else ("you", "your")
        return forms[bool(match[2])]

    return subject, _PRONOUN.sub(lambda match: _PRONOUNS[match[0]], pattern.sub(pronoun, text))


@lru_cache(maxsize=256)
def _mentions(names: frozenset[str]) -> tuple[re.Pattern[str], dict[str, str]]:
    """A speaker goes by a full name or a first one. "Will" is a name only inside a sentence."""
    owners = {name.split()[0].lower(): name for name in sorted(names)}
    owners |= {name.lower(): name for name in sorted(names)}
    forms = (
        rf"(?<=\w ){re.escape(form.title())}" if form in STOP_WORDS else f"(?i:{re.escape(form)})"
        for form in sorted(owners, key=len, reverse=True)
    )
    letter = "[0-9A-Za-zÀ-ӿ]"  # Of the scripts that put spaces around a name.
    return re.compile(rf"(?<!{letter})({'|'.join(forms)})(['’]s)?(?!{letter})"), owners
