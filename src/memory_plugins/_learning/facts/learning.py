"""Learning facts from a batch of turns: choosing what the LLM is shown, and storing its facts."""

from bisect import bisect_left
from collections import ChainMap, Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice, zip_longest

import numpy as np

from memory_plugins._learning.deriving import derived, unchanged
from memory_plugins._learning.duplicates import fact_key
from memory_plugins._learning.facts import extractor
from memory_plugins._learning.facts.changes import YARDSTICKS
from memory_plugins._learning.facts.revision import Revision, live_facts
from memory_plugins._memory.backlog import is_learnable, role_of, thread_of
from memory_plugins._memory.core import Core
from memory_plugins._memory.echoes import telling_words
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._models.chat import Complete
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Change, Entry, Vectors, digest

_TURNS_BEFORE = 2
_TURNS_SEARCHED = 30
_MOST_COMPARED = 200


def learn(
    core: Core, user_id: str, llm: Complete, turns: Sequence[Entry], fixed: dict[str, Vectors]
) -> list[str]:
    """Store the turns' facts and, in the same write, the marks that say so. Return warnings.

    `fixed` is a cache for the vectors of the texts that are the same for every user.
    """
    with core.users.read(user_id, fresh=False) as memory:
        if not _still_unread(memory, turns):
            return []
        policy, now = memory.policy, core.hooks.now()
        exchange = _exchange(memory, turns, now)
        known = _by_relevance(memory, turns, exchange, now)
        vectors = {fact.content: memory.vectors(fact.id)[0] for fact in known}
    likeness = partial(_likeness, core, fixed, vectors)
    extraction = extractor.extract(llm, likeness, turns, exchange, known, policy.fact_instructions)
    facts = []
    for found in extraction.facts:
        grounds = [turn for turn in exchange if turn.id in found.sources]
        text = core.hooks.redacted_text(found.text)
        with core.users.read(user_id, fresh=False) as memory:
            id = core.id_from_text(memory, digest("fact", grounds[0].id, fact_key(text)))
        # A batch spans sessions, but a fact rests on another one only for words that it borrows.
        around = [turn for turn in exchange if turn.session_id == grounds[0].session_id]
        lenders = _borrowed_from([*known, *exchange], text, around)
        fact = derived(
            id,
            "fact",
            text,
            grounds,
            name=turns[0].name,
            grounds=found.sources,
            quotations=found.quotations,
            sources=tuple(e.id for e in (*around, *lenders)),
            importance=policy.core_importance if found.kind == "core" else policy.fact_importance,
            memory_type="procedural" if found.kind == "request" else "semantic",
            valid_until=found.valid_until,
            utc_offset=grounds[-1].utc_offset,
        )
        facts.append(fact)
    used = [old for old in known if any(old.id in fact.sources for fact in facts)]
    marks = [derived(digest("mark", t.id), "mark", "", [t], metadata=None, tags=()) for t in turns]

    def store(memory: WorkingSet) -> list[str]:
        if not (_still_unread(memory, turns) and unchanged(memory, [*exchange, *used])):
            return []
        revision = Revision(memory, turns[0], memory.now)
        for found, item in zip(extraction.facts, embedded, strict=False):
            revision.take(found, item)
        for request in extraction.forgettings:
            revision.retire(request)
        for mark in embedded[len(facts) :]:
            revision.add(mark)
        memory.change(Change(list(revision.put.values())))
        return extraction.warnings

    with core.users.using():
        embedded = core.embed([*facts, *marks])
        return core.users.write(user_id, store)


def _likeness(
    core: Core, fixed: dict[str, Vectors], own: dict[str, Vectors], text: str, others: Sequence[str]
) -> dict[str, float]:
    """Return the cosine of a text with each of some others.

    Nearly every fact starts with "User", so what that word adds to a vector is taken out.
    """
    if not fixed:
        texts = ["User", *YARDSTICKS]
        fixed.update(dict(zip(texts, core.embed_texts(texts), strict=True)))
    vectors = ChainMap(own, fixed)
    if missing := [each for each in (text, *others) if each not in vectors]:
        embedded = core.embed_texts(list(map(core.hooks.redacted_text, missing)))
        own.update(zip(missing, embedded, strict=True))
    rows = np.array([vectors[each] for each in (text, *others)])
    rows -= np.outer(rows @ fixed["User"], fixed["User"])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    return dict(zip(others, (rows[1:] @ rows[0]).tolist(), strict=True))


def _borrowed_from(shown: Sequence[Entry], text: str, exchange: Sequence[Entry]) -> list[Entry]:
    """Return the entries that gave a new fact words which were not in its own conversation."""
    unsaid = telling_words(text).difference(*(terms(turn.content) for turn in exchange))
    lenders = (
        next((e for e in shown if word in terms(e.content)), None) for word in sorted(unsaid)
    )
    return list({entry.id: entry for entry in lenders if entry}.values())


def _still_unread(memory: WorkingSet, turns: Sequence[Entry]) -> bool:
    unread = memory.backlog.unread
    return unchanged(memory, turns) and all(t.id in unread.get(role_of(t), ()) for t in turns)


def _exchange(memory: WorkingSet, turns: Sequence[Entry], now: int) -> list[Entry]:
    """Return the turns, each with enough before it to make sense of "yes, that one"."""
    shown = {turn.id: turn for turn in turns}
    for turn in turns:
        session = memory.timeline.sessions[turn.session_id]
        index = bisect_left(session, turn.order, key=ORDER)
        before = (
            other
            for other in reversed(session[max(index - _TURNS_SEARCHED, 0) : index])
            if is_learnable(other)
            and thread_of(other) == thread_of(turn)
            and not other.expired(memory.policy, now)
        )
        shown |= {other.id: other for other in islice(before, _TURNS_BEFORE)}
    return sorted(shown.values(), key=ORDER)


def _by_relevance(
    memory: WorkingSet, turns: Sequence[Entry], exchange: Sequence[Entry], now: int
) -> list[Entry]:
    """Order the live facts by meaning, by shared words, and by the turns that they came from."""
    facts = live_facts(memory, turns[0], now)
    said = np.concatenate([memory.vectors(turn.id) for turn in turns]).T
    heard = telling_words(" ".join(turn.content for turn in exchange))
    common = {fact.id: heard.intersection(terms(fact.content)) for fact in facts}
    uses = Counter(word for words in common.values() for word in words)
    at_hand = {id for turn in exchange for id in (turn.id, *turn.shown)}
    newest = max(facts, key=ORDER, default=None)

    def meaning(fact: Entry) -> float:
        said_in = [id for id in fact.grounds[-2:] if id in memory.entries]
        return max(float((memory.vectors(id) @ said).max()) for id in (fact.id, *said_in))

    # The three orders are interleaved, so that many similar facts cannot crowd out one that the
    # user has named.
    close = sorted(facts, key=meaning, reverse=True)
    rarity = {id: min(uses[word] for word in words) for id, words in common.items() if words}
    named = sorted((f for f in close if f.id in rarity), key=lambda fact: rarity[fact.id])
    recent = [f for f in close if f is newest or not at_hand.isdisjoint((f.id, *f.grounds))]
    in_turn = filter(None, chain.from_iterable(zip_longest(close, named, recent)))
    return list({fact.id: fact for fact in in_turn}.values())[:_MOST_COMPARED]
