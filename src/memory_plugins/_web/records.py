"""The routes that stand for the methods of `UserMemory`."""

from fastapi import APIRouter

from memory_plugins._core import listing
from memory_plugins._vocabulary.analysis import ConversationSummary
from memory_plugins._vocabulary.errors import LLMError, NotFoundError
from memory_plugins._vocabulary.records import Context, Hit, Record, Turn
from memory_plugins._web import detached, schemas
from memory_plugins._web.callers import Served, User

router = APIRouter(tags=["Memory"])


@router.post("/turns")
def add_turns(user: User, body: schemas.NewTurns) -> list[Record]:
    """Store turns, all or none. Summaries and facts follow in the background."""
    return user.add_turns([Turn(**dict(turn)) for turn in body.turns])


@router.post("/facts")
def remember(user: User, fact: schemas.NewFact) -> Record | None:
    """Store a fact as given. Returns null if its `id` was forgotten."""
    return user.remember(**dict(fact))


@router.post("/recall")
def recall(user: User, question: schemas.RecallQuestion) -> list[Hit]:
    """Return the records that best answer the query, best first."""
    return user.recall(**dict(question))


@router.post("/context")
def context(user: User, question: schemas.ContextQuestion) -> Context:
    """Write the user's facts, and what else relates to the query, for a prompt."""
    return user.context(**dict(question))


@router.get("/records/{id:path}")
def read_record(site: Served, user: User, id: str) -> schemas.History:
    """Return a record with its sources and its earlier versions."""
    if (record := user.get(id)) is None:
        raise NotFoundError("There is no such record. It may have been forgotten.")
    core = site.store._core
    with core.users.read(user.user_id) as held:
        grounds = listing.existing(held, id).grounds or record.sources
    seen = [source for source in map(user.get, record.sources) if source]
    return schemas.History(
        record=record,
        sources=[source for source in seen if source.id in grounds],
        background=[source for source in seen if source.id not in grounds],
        versions=user.versions(id),
    )


@router.patch("/records/{id:path}")
def update(user: User, id: str, edit: schemas.Edit) -> Record:
    """Replace the fields that are given. The earlier content is kept as a version."""
    return user.update(id, **dict(edit))


@router.delete("/records/{id:path}")
def forget(user: User, id: str) -> schemas.Count:
    """Delete a record, its versions and everything derived from it."""
    return schemas.Count(count=user.forget(id))


@router.post("/restore")
def restore(user: User, version: schemas.RecordId) -> Record:
    """Bring back an earlier version, and return the live record."""
    return user.restore(version.id)


@router.post("/end-session")
async def end_session(user: User, session: schemas.SessionId) -> list[Record]:
    """Summarise the turns that no summary covers yet, and return the summaries."""
    return await detached.call(lambda: user.end_session(session.session_id))


@router.post("/analyze")
async def analyze(site: Served, user: User, session: schemas.SessionId) -> ConversationSummary:
    """Write, store and return a conversation's structured summary. Needs a model."""
    if site.llm is None:
        raise LLMError(
            "Analysis needs a model. Restart the server with GROQ_API_KEY or OPENAI_API_KEY set, "
            "or with --base-url."
        )
    return await detached.call(lambda: user.analyze(session.session_id))


@router.post("/consolidate")
async def consolidate(user: User) -> schemas.Count:
    """Merge duplicate facts and summaries, and count those that were superseded."""
    return schemas.Count(count=await detached.call(user.consolidate))


@router.delete("/memory")
def forget_all(user: User) -> schemas.Count:
    """Delete everything of this user's, and nobody else's."""
    return schemas.Count(count=user.forget_all())
