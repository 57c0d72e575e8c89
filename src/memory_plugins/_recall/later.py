"""The later remarks on a remark's subject, which are shown along with it.

No small model can tell whether "we moved to York" ends "I live in Leeds". So nothing is hidden or
called outdated: both are shown with their dates, and the model that reads the prompt decides.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.matching import Scores, usual_vector
from memory_plugins._recall.scale import SPREAD, Scale
from memory_plugins._recall.selecting import Mask, Rows
from memory_plugins._recall.statements import IDENTITY, NEWS
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Vectors

_MOST_LATER, _LOOKED_AT, _CANDIDATES = 2, 4, 80
_FOR_A_RARE_WORD, _FOR_DOUBT = 0.12, 0.06
_RARE_PASSAGES, _RARE_SHARE = 4, 0.005
# A lesser match, and a second remark, have to be closer before they take room from other records.
_FOR_EACH_PLACE, _FOR_A_SECOND = 0.04, 0.1
_LEAST_RIVALS = 2
_SHORT_CHARS = 200
_FEW_PASSAGES = 60  # Among fewer, the two turns themselves would be much of what is usual.


class Remarks(NamedTuple):
    """Statements by their place in the index, and whole short turns, whose place is -1."""

    rows: Rows
    places: Rows
    vectors: Vectors


def candidates(index: Index, told: Mask, strength: Scores | None) -> Remarks:
    """Return the remarks in some turns that are worth comparing: all would take too long."""
    rows = (told & ((index["tells"] > 0) | (index["chars"] <= _SHORT_CHARS))).nonzero()[0]
    rows = rows[_by_time(index, rows)]
    if len(rows) > _CANDIDATES:
        lasting = rows[index["states"][rows] <= IDENTITY]
        chosen = [_highest(some, index["at"]) for some in (rows, lasting)]
        chosen += [] if strength is None else [_highest(rows, strength)]
        rows = rows[np.isin(rows, np.concatenate(chosen))]
    statements, plain = index.statements, rows[index["tells"][rows] == 0]
    # A doubtful sentence in the middle of a message is seldom a correction, and may be pasted.
    is_told = (statements["confidence"] > 0.5) | (statements["start"] == 0)
    places = np.flatnonzero(
        np.isin(statements["row"], rows) & (statements["kind"] <= NEWS) & is_told
    )
    vectors = index["vector"][index["first_passage"][plain]]
    return Remarks(
        np.concatenate([statements["row"][places], plain]),
        np.concatenate([places, np.full(len(plain), -1)]),
        np.concatenate([statements["vector"][places], vectors]) if len(places) else vectors,
    )


def on_the_same_subject(
    index: Index, scale: Scale, shown: Sequence[Found], remarks: Remarks, places: Sequence[int]
) -> list[list[int]]:
    """Return for each thing shown which of the remarks are its speaker's closest later ones.

    `places` says where each stands in its own list, counting from zero.
    """
    if not (shown and len(remarks.rows)):
        return [[] for _ in shown]
    usual = usual_vector(index, scale, _FEW_PASSAGES)
    earlier = _distinctive(np.array([_vector(index, each) for each in shown]), usual)
    close = np.vecdot(earlier[:, None], _distinctive(remarks.vectors, usual)) * scale.stretch
    doubt = _FOR_DOUBT * (1 - index["tells"][remarks.rows])
    rows, later = np.array([each.match.row for each in shown])[:, None], remarks.rows
    at, seq = index["at"], index["seq"]
    fits = (at[later] > at[rows]) | ((at[later] == at[rows]) & (seq[later] > seq[rows]))
    fits &= index["speaker"][later] == index["speaker"][rows]
    fits &= index["wording"][later] != index["wording"][rows]
    # The more remarks there are, the closer the best one comes by chance, above all an idle one.
    chances = np.sqrt(2 * np.log(fits.sum(axis=1, keepdims=True) + _LEAST_RIVALS))
    margins = _FOR_EACH_PLACE * np.array(places)[:, None]
    above = np.where(fits, close - (SPREAD + doubt) * chances - margins, -1)
    common = max(_RARE_PASSAGES, _RARE_SHARE * len(index["row"]))
    is_rare = cache(lambda term: index.words.counts([term]).item() <= common)
    linked = []
    by_time = _by_time(index, later)[::-1]
    closest = by_time[(-above[:, by_time]).argsort(kind="stable")[:, :_LOOKED_AT]]
    for found, scores, best in zip(shown, above, closest, strict=True):
        words, worth = (
            _terms(found.words),
            dict(zip(best.tolist(), scores[best].tolist(), strict=True)),
        )
        for each in worth:
            if -_FOR_A_RARE_WORD < worth[each] <= 0:
                shared = words & _terms(index.entries[int(later[each])].content)
                worth[each] += _FOR_A_RARE_WORD * any(map(is_rare, shared))
        chosen = enumerate(sorted(worth, key=worth.__getitem__, reverse=True)[:_MOST_LATER])
        linked.append([each for n, each in chosen if worth[each] > n * _FOR_A_SECOND])
    return linked


@lru_cache(maxsize=512)
def _terms(text: str) -> frozenset[int]:
    return frozenset(terms(text[: 2 * _SHORT_CHARS]))


def _vector(index: Index, found: Found) -> Vectors:
    """Return the vector of the surest statement in what is shown, or else that of its passage."""
    statements, row, (start, end) = index.statements, found.match.row, found.spans[0]
    if inside := [at for at in statements.of_row(row) if start <= statements["start"][at] < end]:
        return np.asarray(statements["vector"][max(inside, key=statements["confidence"].item)])
    number = sum(cut <= start for cut in found.match.entry.cuts)
    return np.asarray(index["vector"][index["first_passage"][row] + number])


def _distinctive(vectors: Vectors, usual: Vectors) -> Vectors:
    """Take out what all of a user's messages have in common."""
    vectors = vectors - usual
    return np.asarray(vectors / (np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-6))


def _by_time(index: Index, rows: Rows) -> Rows:
    """Ties go by time, since the order of the rows depends on how the user was loaded."""
    return np.lexsort((index["seq"][rows], index["at"][rows]))


def _highest(rows: Rows, scores: np.ndarray) -> Rows:
    return rows[np.argsort(scores[rows], kind="stable")[-_CANDIDATES:]]
