"""What is shown of an agent's own work: lessons before a task and after an error, and results."""

from collections.abc import Iterator, Sequence

import numpy as np

from memory_plugins._recall.corrections import unranked
from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.matching import closeness
from memory_plugins._recall.query import Query
from memory_plugins._recall.ranking import Search
from memory_plugins._recall.selecting import Mask, admitted, confirms
from memory_plugins._text.runs import Run
from memory_plugins._types.filters import Selection
from memory_plugins._types.records import KINDS

LESSON = KINDS.index("lesson")
_MOST_FOR_A_TASK, _MOST_FOR_AN_ERROR = 3, 2
_MOST_RUNS, _RUNS_RANKED = 2, 20
_DISCREDITED = 0.3
_LIKE_TASK = 0.4
_SAME_ERROR = 0.5


def for_task(index: Index, selection: Selection, passing: Mask, query: Query) -> list[Found]:
    """Return the lessons that were learned on tasks like this one, the closest first."""
    found = []
    for lesson in _trusted(index, selection, passing):
        entry = lesson.match.entry
        rows = [lesson.match.row, *index.rows_of(entry.sources[:-2])]
        close = closeness(index, query, index["vector"][index["first_passage"][rows]]).max()
        if close > _LIKE_TASK:
            found.append(_scored(lesson, float(close)))
    return sorted(found, key=lambda each: -each.match.score)[:_MOST_FOR_A_TASK]


def for_error(index: Index, selection: Selection, run: Run) -> list[Found]:
    """Return the lessons whose error was like this one."""
    words, found = set(run.symptom), []
    for lesson in _trusted(index, selection, admitted(index, selection)):
        if lesson.match.entry.name == run.name:
            known = set(lesson.match.entry.symptom)
            likeness = len(words & known) / len(words | known) if words != known else 1
            found += [_scored(lesson, likeness)] if likeness >= _SAME_ERROR else []
    return found


def closest(found: Sequence[Found]) -> list[Found]:
    """Of the lessons for an error, keep those that fit it best, the most trusted first."""
    best = max((each.match.score for each in found), default=0)
    tied = [each for each in found if each.match.score == best]
    tied.sort(key=lambda each: (each.match.importance, each.match.entry.order), reverse=True)
    return tied[:_MOST_FOR_AN_ERROR]


def runs_like(search: Search, runs: Mask) -> list[Found]:
    """Return the tool turns whose results bear most on a query."""
    if not runs.any() or search.query.asks("pleasantry"):
        return []
    ranking = search.rank(search.shortlist(_RUNS_RANKED, runs))
    matches = search.matches(ranking, ranking.related.nonzero()[0])
    return [Found(match, (match.span,)) for match in matches if not match.entry.failed][:_MOST_RUNS]


def _trusted(index: Index, selection: Selection, passing: Mask) -> Iterator[Found]:
    is_trusted = (index["importance"] >= _DISCREDITED) | index["pinned"]
    for row in np.flatnonzero(passing & (index["kind"] == LESSON) & is_trusted).tolist():
        if confirms(selection, entry := index.entries[row]):
            found = unranked(index, row, selection, "lesson", None)
            yield found._replace(spans=((0, len(entry.content)),))


def _scored(lesson: Found, score: float) -> Found:
    score = min(score, 1)
    match = lesson.match._replace(score=score, why={"lesson": score}, related=True)
    return lesson._replace(match=match)
