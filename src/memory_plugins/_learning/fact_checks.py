"""Code's check on the model: did the user say this, and may it retire that?"""

import re
from collections.abc import Sequence

from memory_plugins._entry import Entry
from memory_plugins._learning import lexicon
from memory_plugins._learning.words import content, expanded, shared, stem

_FRAMING = {stem(word) for word in lexicon.FRAMING}
_TOPICS = [{stem(word) for word in group} for group in lexicon.TOPICS]


def sources(fact: str, turns: Sequence[Entry], exchange: Sequence[Entry]) -> list[Entry]:
    claim = content(fact) - _FRAMING or content(fact)
    turn = max(turns, key=lambda turn: len(shared(claim, _widened(content(turn.content)))))
    found = shared(claim, _widened(content(turn.content)))
    return [turn] if found and 2 * len(found) >= len(claim) else []


def may_replace(old: str, new: str, said: str) -> bool:
    topic = content(re.sub(r"\A\w*[^s\W] ", "", expanded(old))) - _FRAMING
    return bool(shared(topic, _widened(content(f"{new} {said}"))))


def _widened(words: set[str]) -> set[str]:
    return words.union(*(group for group in _TOPICS if group & words))
