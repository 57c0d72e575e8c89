"""The routes that list, end and analyse a user's conversations."""

from fastapi import APIRouter, HTTPException

from memory_plugins import ConversationSummary, Record, Session, UserMemory
from memory_plugins.web import _detached, _requests, _responses
from memory_plugins.web._callers import Served, User

router = APIRouter(tags=["Conversations"])


@router.get("/sessions")
def list_sessions(
    user: User, limit: _requests.Limit = 50, offset: _requests.Offset = 0
) -> list[Session]:
    """List the user's conversations, the one with the latest turn first."""
    return user.sessions()[offset : offset + limit]


@router.post("/end-session")
async def end_session(user: User, session: _requests.SessionId) -> list[Record]:
    """Summarise the turns that no summary covers yet, and return the summaries."""
    return await _detached.call(lambda: user.end_session(session.session_id))


@router.post("/analyze")
async def analyze(site: Served, user: User, session: _requests.SessionId) -> _responses.Analysis:
    """Write, store and return a conversation's structured summary. Needs a model."""
    if site.llm is None and not site.has_sign_in:  # A host's store may have a model of its own.
        raise HTTPException(
            502,
            "Analysis needs a model. Restart the server with GROQ_API_KEY or OPENAI_API_KEY set, "
            "or with --base-url.",
        )
    return await _detached.call(lambda: checked(user, user.analyze(session.session_id)))


@router.get("/analysis")
def read_analysis(
    site: Served, user: User, session_id: _requests.SessionParameter
) -> _responses.Analysis | None:
    """Return a conversation's stored analysis, or null if it has none. It calls no model."""
    stored = site.store.analyses(user_id=user.user_id)
    return next((checked(user, one) for one in stored if one.chat_id == session_id), None)


def checked(user: UserMemory, analysis: ConversationSummary) -> _responses.Analysis:
    """Compare an analysis with its conversation as that is now."""
    return _responses.Analysis(**dict(analysis), outdated=user._has_outgrown(analysis))
