"""The optional second pass over the best matches."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.selecting import Mask
from memory_plugins._text.quoting import label
from memory_plugins._types.errors import InvalidInputError

Reranker = Callable[[str, Sequence[str]], Sequence[float]]
"""Given a query and passages, returns a score for each passage. Higher is better."""

RERANKED = 40
# A small cross-encoder alone does worse than our ranking. This share of it does better than either.
_SHARE = 0.45
_LEAST_SPREAD = 0.03  # Where our scores hardly differ, the reranker decides.
_BEFORE_CHARS = 200


def with_turn_before(found: Sequence[Found], index: Index, admitted: Mask) -> list[Found]:
    """A short answer means little without what it answers."""
    given = []
    for each in found:
        rows = [row for row in index.turn_before(each.match.row) if admitted[row]]
        turns = [index.entries[row] for row in rows]
        before = "".join(f"{label(turn)}: {turn.content[-_BEFORE_CHARS:]}\n" for turn in turns)
        given.append(each._replace(before=before))
    return given


def rerank(reranker: Reranker, query: str, found: Sequence[Found]) -> list[Found]:
    """Add the reranker's scores to ours, each by its own spread, and return the new order."""
    if not found:
        return []
    texts = [_as_read(each) for each in found]
    predict = getattr(reranker, "predict", None)
    given = predict([(query, text) for text in texts]) if predict else reranker(query, texts)
    scores = np.empty(0)
    with suppress(TypeError, ValueError):
        scores = np.asarray(given, dtype=float).ravel()
    if len(scores) != len(texts) or not np.isfinite(scores).all():
        raise InvalidInputError("The reranker must return one finite number for each passage.")
    ours = np.array([each.match.score for each in found])
    added = (scores - scores.min()) * _SHARE * max(ours.std(), _LEAST_SPREAD) / (scores.std() or 1)
    shrink = 1 / max((ours + added).max(), 1)
    rescored = []
    for each, part in zip(found, added.tolist(), strict=True):
        why = {name: v * shrink for name, v in (each.match.why | {"reranker": part}).items()}
        rescored.append(each._replace(match=each.match._replace(score=sum(why.values()), why=why)))
    return sorted(rescored, key=lambda each: -each.match.score)


def _as_read(found: Found) -> str:
    speaker = label(found.match.entry)
    return f"{found.before}{speaker}{': ' * bool(speaker)}{found.match.passage}"
