"""Lessons: what was tried, the error, and the call that then worked.

Each failure that is put right leaves an entry. Entries with the same error and the same remedy are
versions of one lesson, so forgetting one run leaves what the others taught.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from memory_plugins._memory import lineage, listing
from memory_plugins._memory.backlog import role_of, thread_of
from memory_plugins._memory.branching import amend
from memory_plugins._memory.core import Core
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.features import is_by_a_person
from memory_plugins._text.runs import Run
from memory_plugins._types.entry import Change, Embedded, Entry, digest
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.records import Record

_LOOK_BACK = 30  # A failure can be put right for that many turns.
_LOSS, _GAIN = 0.2, 0.1


class _Outcome(NamedTuple):
    """What a failure teaches by now. A failure that passed by itself teaches nothing."""

    failure: Entry
    lesson: Entry | None


def learn(core: Core, owner: str, ids: Sequence[str]) -> None:
    """Bring the lessons up to date with some tool turns that have just been stored."""
    with core.users.read(owner, fresh=False) as memory:
        outcomes = [each for each in _outcomes(memory, ids) if _is_news(memory, each)]
    if outcomes:
        with core.users.using():
            new = core.embed([each.lesson for each in outcomes if each.lesson])
            ready = {item.entry.id: item for item in new}
            core.users.write(owner, partial(_store, outcomes=outcomes, ready=ready))


def weigh(memory: WorkingSet, turn: Entry) -> None:
    """A lesson that a call has followed loses importance if it failed, and otherwise recovers."""
    if not (lessons := _live(memory, turn)):
        return
    traits, full = set(_run(turn).traits), memory.policy.fact_importance
    for lesson in (each for each in lessons if each.remedy and traits.issuperset(each.remedy)):
        now = lesson.importance
        weight = max(now - _LOSS, 0) if turn.failed else max(min(now + _GAIN, full), now)
        amend(memory, lesson.id, importance=round(weight, 6))


def share(core: Core, owner: str, id: str, target: str) -> Record:
    """Copy a lesson to another owner, with no link to the run that it came from."""
    with core.users.read(owner) as memory:
        if (lesson := listing.existing(memory, id)).kind != "lesson":
            raise InvalidInputError(
                f"Only a lesson can be shared, and this is a {lesson.kind}.",
                in_python="Give its content to the shared memory's remember().",
            )
        kept = ("kind", "at", "content", "cuts", "name", "memory_type", "importance", "tags")
        fields = {name: getattr(lesson, name) for name in (*kept, "symptom", "remedy")}
        copy, vectors = Entry(id=digest(owner, id), learn=False, **fields), memory.vectors(id)

    def store(memory: WorkingSet) -> Record:
        memory.change(Change([Embedded(entry := memory.stamped(copy), vectors)]))
        return memory.record(entry)

    return core.users.write(target, store)


def _outcomes(memory: WorkingSet, ids: Sequence[str]) -> Iterator[_Outcome]:
    if not (new := [memory.entries[id] for id in ids if id in memory.entries]):
        return
    session = memory.timeline.sessions.get(new[-1].session_id, [])
    first = min(turn.order for turn in new)
    count = next((n for n, turn in enumerate(reversed(session)) if turn.order <= first), 0)
    start = max(len(session) - count - _LOOK_BACK, 0)
    for place, failure in enumerate(session[start:], start):
        if failure.failed and not memory.is_forgotten(_id_of(failure)):
            yield from _outcome(memory, failure, session, place)


def _outcome(
    memory: WorkingSet, failure: Entry, session: list[Entry], place: int
) -> Iterator[_Outcome]:
    """Find the later call that is most like a failed one, before anybody speaks again."""
    tried, thread = _run(failure), thread_of(failure)
    best: tuple[float, Entry] | None = None
    for turn in session[place + 1 : place + 1 + _LOOK_BACK]:
        if thread_of(turn) == thread and is_by_a_person(turn):
            break
        # Calls that were made side by side cannot have learned from each other.
        is_later = not turn.message_id or turn.message_id != failure.message_id
        is_alike = (role_of(turn), turn.name, thread_of(turn)) == ("tool", failure.name, thread)
        if is_alike and is_later and not turn.failed:
            if (run := _run(turn)).arguments == tried.arguments:
                yield _Outcome(failure, None)
                return
            if (likeness := run.likeness(tried)) is not None and (not best or likeness > best[0]):
                best = likeness, turn
    if best:
        earlier = islice(reversed(session), len(session) - place, None)
        spoken = (turn for turn in earlier if turn.role != "tool")
        asked = (turn for turn in spoken if is_by_a_person(turn) and thread_of(turn) == thread)
        yield _Outcome(failure, _lesson(memory, next(asked, None), failure, best[1]))


def _lesson(memory: WorkingSet, task: Entry | None, failure: Entry, fix: Entry) -> Entry:
    tried, worked = _run(failure), _run(fix)
    return Entry(
        id=_id_of(failure),
        kind="lesson",
        at=fix.at,
        content=f"Tried: {tried.call}\nFailed: {tried.error}\nWorked: {worked.call}",
        session_id=failure.session_id,
        name=failure.name,
        memory_type="procedural",
        importance=memory.policy.fact_importance,
        tags=failure.tags,
        sources=tuple(turn.id for turn in (task, failure, fix) if turn),
        origin="learned",
        symptom=tried.symptom,
        remedy=worked.remedy(tried),
    )


def _is_news(memory: WorkingSet, outcome: _Outcome) -> bool:
    if not (stored := memory.entries.get(_id_of(outcome.failure))):
        return outcome.lesson is not None
    is_same = outcome.lesson and outcome.lesson.sources == stored.sources
    return not (is_same or any(map(lineage.is_by_hand, _taught_by(memory, outcome.failure))))


def _store(memory: WorkingSet, outcomes: Sequence[_Outcome], ready: dict[str, Embedded]) -> None:
    for failure, lesson in (each for each in outcomes if _is_news(memory, each)):
        if _id_of(failure) in memory.entries:
            old = (each.id for each in _taught_by(memory, failure))
            memory.change(lineage.removal(memory, dict.fromkeys(old, "dropped"), cause="branch"))
        if lesson and all(id in memory.entries for id in lesson.sources):
            _add(memory, ready[lesson.id])


def _add(memory: WorkingSet, new: Embedded) -> None:
    """A lesson that is learned again stays as it is, unless following it has failed since."""
    lesson = memory.stamped(new.entry)
    for known in _live(memory, lesson):
        shares_a_remedy = known.remedy == lesson.remedy or set(known.remedy) & set(lesson.remedy)
        if known.symptom == lesson.symptom and shares_a_remedy:
            if known.importance >= lesson.importance or lineage.is_by_hand(known):
                lesson = replace(lesson, superseded_by=known.id, merged=True)
            else:
                amend(memory, known.id, superseded_by=lesson.id)
            break
    memory.change(Change([Embedded(lesson, new.vectors)]))


def _live(memory: WorkingSet, like: Entry) -> list[Entry]:
    """Return the lessons about an entry's tool that have its tags."""
    return [
        lesson
        for lesson in memory.lessons.values()
        if lesson.name == like.name
        and set(lesson.tags) == set(like.tags)
        and not lesson.expired(memory.policy, memory.now)
    ]


def _taught_by(memory: WorkingSet, failure: Entry) -> list[Entry]:
    return [note for note in memory.citing(failure.id) if note.kind == "lesson"]


def _id_of(failure: Entry) -> str:
    return digest("lesson", failure.id)


def _run(turn: Entry) -> Run:
    return Run.read(turn.name or "", turn.content)
