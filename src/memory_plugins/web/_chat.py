"""The support chat's routes: read a conversation, send a message, and follow or stop its reply."""

from collections.abc import AsyncIterable
from functools import cache, partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from memory_plugins import Record
from memory_plugins.web import _markdown, _requests, _responses
from memory_plugins.web._answering import Exchange
from memory_plugins.web._callers import Served, User
from memory_plugins.web._replies import Replies, Reply
from memory_plugins.web._used import look_up, used_by

router = APIRouter(tags=["Chat"])


def _replies(request: Request) -> Replies:
    replies: Replies = request.app.state.replies
    return replies


Writing = Annotated[Replies, Depends(_replies)]
Rendered = Annotated[bool, Query(description="Also give replies as rendered Markdown.")]


@router.get("/chat")
def read_chat(
    site: Served,
    user: User,
    replies: Writing,
    session_id: _requests.SessionParameter,
    limit: Annotated[int, Query(ge=1)] = 200,
    offset: Annotated[_requests.Offset, Query(description="How many later turns to skip.")] = 0,
    rendered: Rendered = False,
) -> list[_responses.Message]:
    """List a conversation's last turns, oldest first, with the memories that each reply used."""
    user_roles, get = site.store.policy.user_roles, cache(partial(look_up, site, user))
    # Asked before and after, so that no message looks unanswered as its reply starts or ends.
    writing = replies.is_writing(user.user_id, session_id)
    turns = user.records(kinds=["turn"], session_id=session_id, last=offset + limit)
    writing |= replies.is_writing(user.user_id, session_id)
    own = dict.fromkeys(turn.id for turn in turns if (turn.role or "").casefold() in user_roles)
    answering = next(reversed(own), None) if writing else None

    def message(turn: Record) -> _responses.Message:
        from_user = turn.id in own
        return _responses.Message(
            record=turn,
            from_user=from_user,
            used=used_by(turn, get),
            answering=turn.id == answering,
            rendered=_markdown.render(turn.content) if rendered and not from_user else None,
        )

    return list(map(message, turns[: -offset or None]))


async def _started(
    site: Served, user: User, replies: Writing, message: _requests.NewMessage
) -> Reply:
    """A dependency, because once a stream has begun a refusal can no longer set the status."""
    exchange = Exchange(site, user, message)
    return await replies.start(user.user_id, message, exchange.store, exchange.answer)


@router.post("/chat")
async def send_message(
    reply: Annotated[Reply, Depends(_started)], rendered: Rendered = False
) -> AsyncIterable[_responses.Event]:
    """Store a message, and stream the reply as JSON Lines. To retry, send the same `id` again."""
    async for event in reply.follow(rendered):
        yield event


@router.get("/chat/reply")
async def follow_reply(
    user: User,
    replies: Writing,
    id: Annotated[str, Query(description="The message's id.", examples=["message-1"])],
    rendered: Rendered = False,
) -> AsyncIterable[_responses.Event]:
    """Stream a reply that is being written, from its start. With none, the stream is empty."""
    if reply := await replies.to(user.user_id, id):
        async for event in reply.follow(rendered):
            yield event


@router.post("/chat/stop")
async def stop_reply(
    user: User, replies: Writing, message: _requests.MessageId
) -> _responses.Count:
    """Stop the reply to a message. What the model has written is stored, marked as cut off."""
    if reply := await replies.to(user.user_id, message.id):
        reply.stopped.set()
    return _responses.Count(count=int(reply is not None))
