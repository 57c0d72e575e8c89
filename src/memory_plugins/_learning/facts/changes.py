"""Which older facts a new one retires: what the model says, checked, and what is beyond doubt."""

import re
from collections.abc import Mapping, Sequence

from memory_plugins._learning import lexicon
from memory_plugins._learning.facts.clauses import Clause, joined
from memory_plugins._learning.words import (
    content,
    expanded,
    gist,
    is_negative,
    numbers,
    shared,
    stem,
    tokens,
    topics,
    widened,
)
from memory_plugins._vocabulary.entry import Entry

_MOST = 2
_SUBJECT = re.compile(
    rf"\A(?:the )?(?:user (?:\w+ )??({lexicon.RELATION.pattern})|(\w+)) (?:is|has|\w+s|\w+ed) \w"
)


def at_stake(known: Sequence[Entry], clauses: Sequence[Clause]) -> list[Entry]:
    """Return the facts that the clauses could repeat or change. Small models copy any other."""
    said = joined(clauses)
    if lexicon.CHANGE.search(said):
        return list(known)
    words = widened(content(said))
    return [fact for fact in known if shared(content(fact.content), words)]


def retired(
    new: str, clauses: Sequence[Clause], older: Mapping[str, str], named: Sequence[str]
) -> list[str]:
    """Return keys of `older`.

    Args:
        new: The new fact.
        clauses: The user's words that it rests on.
        older: The facts that it may retire.
        named: The keys of those that the model says it does.
    """
    said = joined(clauses)
    older = {key: old for key, old in older.items() if _same_subject(old, new, said)}
    certain = [
        key
        for key, old in older.items()
        if _contradicts(old, new, said) or _ends(old, new, clauses)
    ]
    if lexicon.ADDING.search(said):
        return certain[:_MOST]
    related = [key for key, old in older.items() if _may_conflict(old, new, clauses)]
    likely = [key for key in named if key in related and not _adds_to(older[key], new, said)]
    if not (related or certain) and len(named) == 1:
        likely = [key for key in named if key in older and _takes_its_place(older[key], new, said)]
    return list(dict.fromkeys(certain + likely))[:_MOST]


def _subject(fact: str) -> set[str]:
    """Return who it is about, if not the user: a relation or a name."""
    if re.match(r"(?:The )?[Uu]ser ", fact):
        return set()
    found = _SUBJECT.match(expanded(fact))
    return content(found[1] or found[2]) if found else set()


def _same_subject(old: str, new: str, said: str) -> bool:
    named = _subject(new) & content(said)  # A name that they did not say is the speaker's own.
    return named <= content(old) and _subject(old) <= content(f"{new} {said}")


def _contradicts(old: str, new: str, said: str) -> bool:
    if is_negative(old) != is_negative(new):
        return content(old) == content(new)
    if is_negative(new) or not lexicon.CHANGE.search(said) or lexicon.ADDING.search(said):
        return False
    slots = ((slot.search(old), slot.search(new)) for slot in lexicon.SLOTS)
    return any(
        a and b and a[1] == b[1] and gist(old[a.end() :]).isdisjoint(gist(new[b.end() :]))
        for a, b in slots
    )


def _ends(old: str, new: str, clauses: Sequence[Clause]) -> bool:
    """Whether the user says that they quit, sold or gave up what `old` is about."""
    text = expanded(old)
    if is_negative(old) or lexicon.ENDING.search(text) or lexicon.AVERSION.search(text):
        return False
    for clause, about in clauses:
        found = lexicon.DISOWNING.fullmatch(clause)
        if found and not (about or _subject(old)) and set() < content(found[1]) <= content(old):
            # "3 cats, not 2" says nothing against "2 children".
            rest = gist(old) - content(found[1])
            if not clause.startswith("not ") or rest <= content(new):
                return True
    return False


def _may_conflict(old: str, new: str, clauses: Sequence[Clause]) -> bool:
    """A shared word is not enough: working in Derby does not end living there."""
    before, after = gist(old) - _subject(old), gist(new) - _subject(old)
    left = " ".join(rest for c in clauses for rest in lexicon.LEAVING.split(c.text)[1:])
    if shared(before, content(left)) or topics(before) & topics(after):
        return True
    common = shared(before, after)
    return bool(common) and (
        (_first(old, before) in common and _first(new, after) in shared(after, before))
        or is_negative(old) != is_negative(new)
        or before - numbers(old) == after - numbers(new)
        or (common != before and bool(lexicon.CHANGE.search(joined(clauses))))
    )


def _first(fact: str, words: set[str]) -> str | None:
    """Return the first of `words` in it, which is usually what kind of fact it is."""
    return next((word for word in map(stem, tokens(fact)) if word in words), None)


def _adds_to(old: str, new: str, said: str) -> bool:
    differ = is_negative(old) != is_negative(new) or numbers(old) != numbers(new)
    both_many = lexicon.MANY.search(expanded(old)) and lexicon.MANY.search(expanded(new))
    return bool(both_many) and not differ and not lexicon.CHANGE.search(said)


def _takes_its_place(old: str, new: str, said: str) -> bool:
    """For "I'm a nurse now", which shares no word with "User is a teacher"."""
    if lexicon.SWAP.search(said):
        return True
    many = lexicon.MANY.search(expanded(old))
    return bool(lexicon.CHANGE.search(said)) and not many and _verb(old) == _verb(new)


def _verb(fact: str) -> list[str]:
    text = re.sub(r"\A(?:the )?user |\bnow ", "", expanded(fact))
    return re.sub(r"\A(?:is|works as) an?\b", "is-a", text).split()[: 1 + bool(_subject(fact))]
