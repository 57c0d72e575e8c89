"""The routes that store, read, change and forget records."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query

from memory_plugins._vocabulary.errors import NotFoundError
from memory_plugins._vocabulary.records import Context, Hit, Record, Turn
from memory_plugins._web import detached, schemas
from memory_plugins._web.callers import Memory, User

_OUR_ID_AND_A_SLASH = re.compile(r"[0-9a-f]{32}/")

router = APIRouter(tags=["Memory"])


@router.post("/turns")
def add_turns(user: User, body: schemas.NewTurns) -> list[Record]:
    """Store turns, all or none. Summaries and facts follow in the background."""
    return user.add_turns([Turn(**dict(turn)) for turn in body.turns])


@router.post("/facts")
def remember(memory: Memory, fact: schemas.NewFact) -> Record | None:
    """Store a fact as given. Returns null if its `id` was forgotten."""
    return memory.remember(**dict(fact))


@router.post("/recall")
def recall(memory: Memory, question: schemas.RecallQuestion) -> list[Hit]:
    """Return the records that best answer the query, best first."""
    return memory.recall(**dict(question))


@router.post("/context")
def context(memory: Memory, question: schemas.ContextQuestion) -> Context:
    """Write the user's profile, and what else relates to the query, for a prompt."""
    return memory.context(**dict(question))


@router.post("/profile")
def profile(memory: Memory, question: schemas.ProfileQuestion | None = None) -> Context:
    """Write what holds whatever the question: pinned records, standing requests and facts."""
    return memory.profile(**dict(question or {}))


def _record_id(memory: Memory, id: Annotated[str, Path(examples=["bees"])]) -> str:
    """A caller's own id may end in a slash, so one is dropped only after an id that we made."""
    return id[:-1] if _OUR_ID_AND_A_SLASH.fullmatch(id) and not memory.get(id) else id


RecordId = Annotated[str, Depends(_record_id)]


@router.get("/records/{id:path}")
def read_record(memory: Memory, id: RecordId) -> schemas.History:
    """Return a record with its sources and its earlier versions."""
    if (record := memory.get(id)) is None:
        raise NotFoundError("There is no such record. It may have been forgotten.")
    grounds = record.grounds or record.sources
    seen = [source for source in map(memory.get, record.sources) if source]
    return schemas.History(
        record=record,
        sources=[source for source in seen if source.id in grounds],
        background=[source for source in seen if source.id not in grounds],
        versions=memory.versions(id),
    )


@router.patch("/records/{id:path}")
def update(
    memory: Memory,
    id: RecordId,
    edit: schemas.Edit,
    replies: Annotated[
        bool, Query(description="Also forget the replies that repeat the earlier content.")
    ] = False,
) -> Record:
    """Replace the fields that are given. The earlier content is kept as a version."""
    repeating = _repeating(memory, id) if replies and edit.content else []
    record: Record = memory.update(id, **dict(edit))
    if repeating:
        memory.forget(*(reply.id for reply in repeating))
    return record


@router.post("/preview-update")
def preview_update(memory: Memory, edit: schemas.NewContent) -> schemas.Consequences:
    """Say what a change of a record's content would delete. It changes nothing."""
    return schemas.Consequences(
        records=memory.update(edit.id, edit.content, dry_run=True).records,
        replies=_repeating(memory, edit.id),
    )


def _repeating(memory: Memory, id: str) -> list[Record]:
    """Return the replies and tool results that repeat a record's words."""
    going = {record.id for record in memory.forget(id, dry_run=True).records}
    wider = memory.forget(id, replies=True, dry_run=True).records
    return [record for record in wider if record.kind == "turn" and record.id not in going]


@router.delete("/records/{id:path}")
def forget(memory: Memory, id: RecordId) -> schemas.Count:
    """Delete a record, its versions and everything derived from it."""
    return schemas.Count(count=memory.forget(id))


@router.post("/forget")
def forget_many(memory: Memory, body: schemas.Forgetting) -> schemas.Forgotten:
    """Delete records or a conversation and list what went or, with `dry_run`, what would go."""
    gone = memory.forget(*body.ids, **body.model_dump(exclude={"ids"}))
    return schemas.Forgotten(count=gone, records=gone.records)


@router.post("/restore")
def restore(memory: Memory, version: schemas.RecordId) -> Record:
    """Bring back an earlier version in place of what replaced it, and return the live record."""
    return memory.restore(version.id)


@router.post("/consolidate")
async def consolidate(memory: Memory) -> schemas.Count:
    """Merge duplicate facts and summaries, and count those that were superseded."""
    return schemas.Count(count=await detached.call(memory.consolidate))


@router.delete("/memory")
def forget_all(memory: Memory) -> schemas.Count:
    """Delete everything of this user's. Erasing it from the disk as well takes `compact`."""
    return schemas.Count(count=memory.forget_all())
