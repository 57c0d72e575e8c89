"""Shared records beside a user's own. Where both speak of one thing, the user's fact wins."""

from collections.abc import Iterable, Sequence

from memory_plugins._recall.lines import Found
from memory_plugins._text.words import terms

_LEAST_OVERLAP = 0.5


def behind_own(shared: Iterable[Found], own: Sequence[Found]) -> list[Found]:
    """Rank each shared record no higher than the user's fact on its subject, and tie the two."""
    facts = [
        (f, set(terms(f.passage))) for f in own if f.match.entry.kind == "fact" and not f.ended
    ]
    placed = []
    for found in shared:
        words = set(terms(found.passage))
        rivals = [
            fact
            for fact, its in facts
            if its & words and len(its & words) >= _LEAST_OVERLAP * min(len(its), len(words))
        ]
        if rivals:
            best = max(rivals, key=lambda fact: fact.match.score)
            match = found.match._replace(score=min(found.match.score, best.match.score))
            found = found._replace(match=match, needs=(*found.needs, best))
        placed.append(found)
    return placed
