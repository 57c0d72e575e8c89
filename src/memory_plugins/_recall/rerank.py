"""The optional second pass over the best matches."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from memory_plugins._recall.lines import Found
from memory_plugins._vocabulary.errors import InvalidInputError

Reranker = Callable[[str, Sequence[str]], Sequence[float]]
"""Given a query and passages, returns a score for each passage. Higher is better."""


def rerank(reranker: Reranker, query: str, found: Sequence[Found]) -> list[Found]:
    """Return what was found in the reranker's order, with its scores brought into 0 to 1."""
    if not found:
        return []
    texts = [each.match.passage for each in found]
    predict = getattr(reranker, "predict", None)
    given = predict([(query, text) for text in texts]) if predict else reranker(query, texts)
    scores = np.empty(0)
    with suppress(TypeError, ValueError):
        scores = np.asarray(given, dtype=float).ravel()
    if len(scores) != len(texts) or not np.isfinite(scores).all():
        raise InvalidInputError("The reranker must return one finite number for each passage.")
    if scores.min() < 0 or scores.max() > 1:
        scores = (1 + scores / (1 + np.abs(scores))) / 2
    rescored = [
        each._replace(match=each.match._replace(score=score, why={"reranker": score}))
        for each, score in zip(found, scores.tolist(), strict=True)
    ]
    return sorted(rescored, key=lambda each: -each.match.score)
