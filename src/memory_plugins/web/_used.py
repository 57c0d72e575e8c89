"""The memories that a reply was given. Its metadata notes ids and places, and never their text."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from memory_plugins import Hit, Record, UserMemory
from memory_plugins._text.passages import GAP, Span, places_of
from memory_plugins.web._callers import Site
from memory_plugins.web._responses import Used

_KEY = "memory_plugins.used"

LookUp = Callable[[str, str | None], Record | None]


class Note(BaseModel):
    """`spans` are the parts that were shown of a record, while it had `chars` characters."""

    id: str
    shared: str | None = None
    score: float
    why: dict[str, float]
    spans: list[Span] = []
    chars: int = 0

    def used(self, record: Record | None) -> Used:
        passage = record.content if record else None
        if passage and self.spans and len(passage) == self.chars:
            passage = GAP.join(passage[start:end] for start, end in self.spans)
        return Used(record=record, passage=passage, score=self.score, why=self.why)


_NOTES = TypeAdapter(list[Note])


def notes_of(hits: Iterable[Hit], earlier: Iterable[Record]) -> list[Note]:
    """Note each record once. What came with an earlier message is as its reply noted it."""
    known = {(note.shared, note.id): note for turn in earlier for note in _stored(turn) or ()}
    notes: dict[tuple[str | None, str], Note] = {}
    for hit in hits:
        key = hit.record.shared, hit.record.id
        note = _note(hit) if hit.why or key not in known else known[key]
        first = notes.setdefault(key, note)
        first.why, first.spans = note.why | first.why, _merged([*first.spans, *note.spans])
    return list(notes.values())


def _note(hit: Hit) -> Note:
    return Note(
        id=hit.record.id,
        shared=hit.record.shared,
        score=round(hit.score, 3),
        why={name: round(part, 3) for name, part in hit.why.items()},
        spans=places_of(hit.passage, hit.record.content),
        chars=len(hit.record.content),
    )


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + 1:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def as_metadata(notes: list[Note]) -> dict[str, Any]:
    return {_KEY: _NOTES.dump_python(notes, mode="json", exclude_none=True)}


def _stored(turn: Record) -> list[Note] | None:
    try:
        return _NOTES.validate_python(turn.metadata.get(_KEY))
    except ValidationError:
        return None


def look_up(site: Site, user: UserMemory, id: str, shared: str | None) -> Record | None:
    """Any caller can write metadata, so a note reaches only the shared memories that are served."""
    if shared is None:
        return user.get(id)
    return site.store.shared(shared).get(id) if shared in site.shared else None


def used_by(turn: Record, get: LookUp) -> list[Used] | None:
    """Return the memories that a reply was given, as they are now."""
    if (notes := _stored(turn)) is None:
        return None
    try:
        return [note.used(get(note.id, note.shared)) for note in notes]
    except ValueError:  # Someone has written a note with an id that no record can have.
        return None
