"""The optional second pass over the best matches."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from memory_plugins._recall.ranking import Match
from memory_plugins._vocabulary.errors import InvalidInputError

Reranker = Callable[[str, Sequence[str]], Sequence[float]]
"""Given a query and passages, returns a score for each passage. Higher is better."""


def rerank(reranker: Reranker, query: str, matches: Sequence[Match]) -> list[Match]:
    """Return the matches in the reranker's order, with its scores brought into 0 to 1."""
    if not matches:
        return []
    texts = [match.passage for match in matches]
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
        match._replace(score=score, why={"reranker": score})
        for match, score in zip(matches, scores.tolist(), strict=True)
    ]
    return sorted(rescored, key=lambda match: -match.score)
