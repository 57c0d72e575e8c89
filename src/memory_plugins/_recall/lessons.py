"""What is shown of an agent's own work: lessons before a task and after an error, and results."""

import re
from collections import defaultdict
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
from memory_plugins._types.entry import Entry
from memory_plugins._types.filters import Selection
from memory_plugins._types.records import KINDS

LESSON = KINDS.index("lesson")
MOST_FOR_A_TASK, _MOST_FOR_AN_ERROR = 3, 2
_MOST_RUNS, _RUNS_RANKED = 2, 20
_DISCREDITED = 0.3
# These were chosen with benchmarks/lessons.py.
_CLEARLY_CLOSER, _SAME_FORM, _USUAL_CHANCE, _MOST_CHANCE = 0.11, 0.07, 0.13, 0.2
_SECOND_BEST = 0.1  # A lesson's own words say less about when it is needed than its task does.
_SAME_ERROR = 0.5
_FEW_MESSAGES, _MESSAGES_COMPARED = 30, 500
TASK_CHARS = 600
_MOST_STEPS = 4  # A version leads to its lesson by way of a rewording, or of a new remedy.
_TOKEN = re.compile(r"[+/]?[A-Za-z0-9]+(?:[-.,:/@_]+[A-Za-z0-9]+)*")


def for_task(index: Index, selection: Selection, query: Query, task: str) -> list[Found]:
    """Return the lessons that were learned on tasks like this one.

    Half of a lesson's score is the mean of all its tool's lessons, as one task is a small sample.
    """
    if not (lessons := list(_trusted(index, selection))):
        return []
    rows, places = _cues(index, lessons)
    close = closeness(index, query, index["vector"][index["first_passage"][rows]])
    if wanted := _forms(task):
        close += [_SAME_FORM * bool(wanted & _forms(_task_of(index.entries[row]))) for row in rows]
    close[-len(lessons) :] -= _SECOND_BEST * (np.bincount(places) > 1)
    own = np.full(len(lessons), -1.0)
    np.maximum.at(own, places, close)
    _, tools = np.unique([str(each.match.entry.name) for each in lessons], return_inverse=True)
    scores = (own + (np.bincount(tools, own) / np.bincount(tools))[tools]) / 2
    least = _by_chance(index, query) + _CLEARLY_CLOSER
    return [_scored(lessons[at], scores.item(at)) for at in np.flatnonzero(scores > least)]


def _by_chance(index: Index, query: Query) -> float:
    """Return how close a task comes to the user's other messages. A plain one is near to many."""
    rows = np.flatnonzero(index["by_a_person"])[-_MESSAGES_COMPARED:]
    if len(rows) < _FEW_MESSAGES:
        return _USUAL_CHANCE
    close = closeness(index, query, index["vector"][index["first_passage"][rows]])
    # An agent that does one job all day has many tasks that are truly alike.
    return min(float(np.quantile(close, 0.9)), _MOST_CHANCE)


def _cues(index: Index, lessons: Sequence[Found]) -> tuple[list[int], list[int]]:
    """Return the rows of the lessons and of every task that taught them, and whose each row is."""
    places = {lesson.match.entry.id: at for at, lesson in enumerate(lessons)}
    versions = [index.entries[row] for row in np.flatnonzero(index["kind"] == LESSON).tolist()]
    successors = {version.id: version.superseded_by for version in versions}
    taught = defaultdict(list)
    for version in versions:
        id = version.id
        for _ in range(_MOST_STEPS):
            id = successors.get(id) or id
        if id in places and version.sources:
            taught[version.sources[0]].append(places[id])
    tasks = [row for row in index.rows_of(taught) if index["by_a_person"][row]]
    cues = [(row, at) for row in tasks for at in taught[index.entries[row].id]]
    cues += [(lesson.match.row, at) for at, lesson in enumerate(lessons)]
    return [row for row, _ in cues], [at for _, at in cues]


def _task_of(cue: Entry) -> str:
    return cue.content[:TASK_CHARS] if cue.kind == "turn" else ""


def _forms(text: str) -> frozenset[str]:
    """Return the forms of a text's dates, paths and codes: 2026-04-03 has the form 9-9-9.

    They hint at the tool that a task needs, and an embedder hardly sees them.
    """
    forms = set()
    for token in _TOKEN.findall(text):
        capitals = re.sub(r"[A-Z]{2,}", "#", re.sub(r"\d+", "9", token))
        forms.add(re.sub(r"[A-Za-z]+", "a", capitals))
    return frozenset(forms - {"9", "a", "a-a", "#a"})


def for_error(index: Index, selection: Selection, run: Run) -> list[Found]:
    """Return the lessons whose error was like this one."""
    words, found = set(run.symptom), []
    for lesson in _trusted(index, selection):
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


def _trusted(index: Index, selection: Selection) -> Iterator[Found]:
    passing = admitted(index, selection)
    is_trusted = (index["importance"] >= _DISCREDITED) | index["pinned"]
    for row in np.flatnonzero(passing & (index["kind"] == LESSON) & is_trusted).tolist():
        if confirms(selection, entry := index.entries[row]):
            found = unranked(index, row, selection, "lesson", None)
            yield found._replace(spans=((0, len(entry.content)),))


def _scored(lesson: Found, score: float) -> Found:
    score = min(score, 1)
    match = lesson.match._replace(score=score, why={"lesson": score}, related=True)
    return lesson._replace(match=match)
