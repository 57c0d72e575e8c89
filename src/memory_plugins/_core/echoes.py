"""Finding the replies that repeat what is being forgotten."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from memory_plugins._core.backlog import role_of
from memory_plugins._core.timeline import ORDER
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._text import roles
from memory_plugins._text.cues import PLEASANTRIES
from memory_plugins._text.passages import sentences
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Entry

_EVERYDAY = PLEASANTRIES.union(
    terms(
        """user like love prefer want need use name call know get got go take make keep start live
        work own say said tell told ask think feel help try give let put come look find remember
        note mind mean new old last next first one two time day week month year today now still
        thing something anything anyone way always never usually also back even many"""
    )
)
# A code, a long number or a name gives a text away even when it stands alone.
_TELLING = re.compile(r"\S*\d\S*\d\S*\d\S*|\S*[^\W\d]\d\S*|\S+@\S+|(?<=[\w,:] )[A-ZÀ-ÞА-Я]\w+")
_ADDRESSING = re.compile(r"\byour?\b", re.IGNORECASE)


def telling_words(text: str) -> set[int]:
    """Return the terms that show where a text came from, which everyday words do not."""
    return set(terms(text)) - _EVERYDAY


def repeating(held: WorkingSet, ids: Collection[str]) -> set[str]:
    """Return the ids of the replies and tool results that repeat words of these records.

    One word is enough in the answer to such a turn, or to a turn with which it was shown. Any
    other reply may have the word by chance, so it must repeat a code, a name or half a sentence.
    """
    secrets = [entry for id in ids if (entry := held.entries[id]).kind in ("turn", "fact")]
    if not secrets:
        return set()
    said_in = {id for secret in secrets for id in (secret.id, *secret.grounds)}
    since = min(held.entries[id].order for id in said_in if id in held.entries)
    words = _Words(secret.content for secret in secrets)
    turns = (e for e in held.entries.values() if e.kind == "turn" and e.order >= since)
    found = set()
    answering: dict[str | None, bool] = {}
    said_anyway: dict[str | None, set[int]] = defaultdict(set)
    for turn in sorted(turns, key=ORDER):
        session, role = turn.session_id, role_of(turn)
        if turn.id in said_in:
            answering[session] = True
        elif role in held.policy.user_roles:
            answering[session] = not said_in.isdisjoint(turn.shown)
            said_anyway[session] |= words.all.intersection(terms(turn.content))
        elif role not in roles.SYSTEM:
            shared = words.all.intersection(terms(turn.content)) - said_anyway[session]
            if shared and (answering.get(session) or words.are_repeated(turn, shared)):
                found.add(turn.id)
    return found


class _Words:
    def __init__(self, texts: Iterable[str]) -> None:
        self._telling: set[int] = set()
        self._sentences: dict[int, list[set[int]]] = defaultdict(list)
        for sentence in (sentence for text in texts for sentence in sentences(text)):
            self._telling |= telling_words(" ".join(_TELLING.findall(sentence)))
            for word in (words := telling_words(sentence)):
                self._sentences[word].append(words)
        self.all = set(self._sentences)

    def are_repeated(self, reply: Entry, shared: set[int]) -> bool:
        if shared & self._telling:
            return True
        for sentence in sentences(reply.content):
            here = shared.intersection(terms(sentence))
            least = 1 if _ADDRESSING.search(sentence) else 2
            originals = (original for word in here for original in self._sentences[word])
            if any(len(here & words) >= max(least, len(words) / 2) for words in originals):
                return True
        return False
