"""The routes that store, read, change and forget records."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from memory_plugins import ConflictError, Context, Hit, NotFoundError, Record, Turn, UserMemory
from memory_plugins.web import _detached, _requests, _responses
from memory_plugins.web._callers import Memory, Served, User
from memory_plugins.web._overview import statements

router = APIRouter(tags=["Memory"])


@router.post("/turns")
def add_turns(user: User, body: _requests.NewTurns) -> list[Record]:
    """Store turns, all or none. Summaries and facts follow in the background."""
    return user.add_turns([Turn(**dict(turn)) for turn in body.turns])


@router.post("/facts")
def remember(memory: Memory, fact: _requests.NewFact) -> Record | None:
    """Store a fact as given. Returns null if its `id` was forgotten."""
    return memory.remember(**dict(fact))


@router.post("/recall")
def recall(memory: Memory, question: _requests.RecallQuestion) -> list[Hit]:
    """Return the records that best answer the query, best first."""
    return memory.recall(**dict(question))


@router.post("/context")
def context(memory: Memory, question: _requests.ContextQuestion) -> Context:
    """Write the user's profile, and what else relates to the query, for a prompt."""
    return memory.context(**dict(question))


@router.post("/profile")
def profile(memory: Memory, question: _requests.ProfileQuestion | None = None) -> Context:
    """Write what holds whatever the question: pinned records, standing requests and facts."""
    return memory.profile(**dict(question or {}))


RecordId = Annotated[str, Path(examples=["bees"])]
Deleted = _responses.Forgotten | _responses.Count
DryRun = Annotated[bool, Query(description="Only list what would be deleted and changed.")]


@router.get("/records/{id:path}")
def read_record(memory: Memory, id: RecordId) -> _responses.History:
    """Return a record with its sources and its earlier versions."""
    if (record := memory.get(id)) is None:
        raise NotFoundError("There is no such record. It may have been forgotten.")
    grounds = record.grounds or record.sources
    seen = [source for source in map(memory.get, record.sources) if source]
    profile = memory.profile().hits
    return _responses.History(
        record=record,
        sources=[source for source in seen if source.id in grounds],
        background=[source for source in seen if source.id not in grounds],
        # The replies on a discarded branch also count as replaced by the edited message.
        versions=[version for version in memory.versions(id) if version.role == record.role],
        successor=_successor(memory, record),
        statements=statements(memory, [id]).get(id, []),
        in_profile=[
            hit.passage for hit in profile if hit.record.id == id and not hit.record.shared
        ],
    )


def _successor(memory: UserMemory, record: Record) -> Record | None:
    """A fact that the user asked to forget has none, and neither has a discarded branch's reply."""
    later, seen = record, set()
    while later.id not in seen and later.superseded_by:
        seen.add(later.id)
        later = memory.get(later.superseded_by) or later
    is_alike = (later.kind, later.role) == (record.kind, record.role)
    return later if seen and is_alike and not later.superseded_by else None


@router.patch("/records/{id:path}")
def update(
    memory: Memory,
    id: RecordId,
    edit: _requests.Edit,
    replies: Annotated[
        bool, Query(description="Also delete the replies that repeat the words which it removes.")
    ] = False,
) -> Record:
    """Replace the fields that are given. The earlier content is kept as a version."""
    now = memory.get(id) if edit.was is not None else None
    if now and (now.superseded_by or now.content != edit.was):
        raise ConflictError("The record has been changed or replaced since you read it.")
    fields = edit.model_dump(exclude_unset=True, exclude={"was"})
    record: Record = memory.update(id, **fields, replies=replies)
    return record


@router.post("/preview-update")
def preview_update(memory: Memory, edit: _requests.NewContent) -> _responses.Consequences:
    """Say what a change of a record's content would delete and change. It changes nothing."""
    plain = memory.update(edit.id, edit.content, dry_run=True)
    wider = memory.update(edit.id, edit.content, replies=True, dry_run=True)
    return _responses.Consequences(
        records=plain.records,
        changed=plain.changed,
        analyses=plain.analyses,
        replies=[record for record in wider.records if record not in plain.records],
    )


@router.delete("/records/{id:path}")
def forget(memory: Memory, id: RecordId, dry_run: DryRun = False) -> Deleted:
    """Forget a record, as `POST /forget` does. Only a dry run lists the records."""
    gone = memory.forget(id, dry_run=dry_run)
    return _responses.Forgotten.of(gone) if dry_run else _responses.Count(count=gone)


@router.post("/forget")
def forget_many(memory: Memory, body: _requests.Forgetting) -> _responses.Forgotten:
    """Forget records or a conversation, and list what is deleted and what is changed."""
    selectors = {name: value for name, value in body if name != "ids"}
    return _responses.Forgotten.of(memory.forget(*body.ids, **selectors))


@router.post("/restore")
def restore(memory: Memory, version: _requests.RecordId) -> Record:
    """Bring back an earlier version in place of what replaced it, and return the live record."""
    return memory.restore(version.id)


@router.post("/set-in-profile")
def set_in_profile(memory: Memory, choice: _requests.ProfileChoice) -> Record:
    """Put a record or some of a turn's sentences in the profile, or take them out."""
    return memory.set_in_profile(**dict(choice))


@router.post("/consolidate")
async def consolidate(memory: Memory) -> _responses.Count:
    """Merge duplicate facts and summaries, and count those that were superseded."""
    return _responses.Count(count=await _detached.call(memory.consolidate))


@router.delete("/memory")
def forget_all(site: Served, memory: Memory, dry_run: DryRun = False) -> Deleted:
    """Delete everything of this user's. A dry run lists it, as does one that leaves something."""
    gone = memory.forget_all(dry_run=dry_run)
    if not site.is_operator:
        gone.left = []  # These namespaces hold other users' ids.
    return _responses.Forgotten.of(gone) if dry_run or gone.left else _responses.Count(count=gone)
