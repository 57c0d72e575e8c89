"""The support chat: store a message, recall for it, and stream the model's reply."""

from collections.abc import AsyncIterable, Iterator, Sequence
from itertools import dropwhile, groupby
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query

from memory_plugins._user import UserMemory
from memory_plugins._vocabulary.entry import digest
from memory_plugins._vocabulary.errors import LLMError, MemoryPluginsError, NotFoundError
from memory_plugins._vocabulary.records import Hit, Record
from memory_plugins._web import detached, schemas
from memory_plugins._web.callers import Served, Site, User

_WINDOW = 5
_RECALLED = 5  # summaries and turns, beside the facts
_USED = "memory_plugins.used"  # in a reply's metadata: ids and scores, never text to be forgotten
_SYSTEM = (
    "You are a friendly customer support assistant. Answer in two or three sentences of plain "
    "text. Use what you remember about this customer where it helps. Never invent order details, "
    "and never claim to have done something: you have no tools."
)

router = APIRouter(tags=["Chat"])


@router.get("/chat")
def read_chat(
    site: Served, user: User, session_id: str, limit: Annotated[int, Query(ge=1)] = 200
) -> list[schemas.Message]:
    """List a conversation's last turns, oldest first, with the memories that each reply used."""
    user_roles = site.store.policy.user_roles
    return [
        schemas.Message(
            record=turn,
            from_user=(turn.role or "").casefold() in user_roles,
            used=_used(user, turn.metadata.get(_USED)),
        )
        for turn in user.records(kinds=["turn"], session_id=session_id, last=limit)
    ]


def _note(hit: Hit) -> dict[str, Any]:
    why = {name: round(part, 3) for name, part in hit.why.items()}
    return {"id": hit.record.id, "score": round(hit.score, 3), "why": why}


def _used(user: UserMemory, notes: Any) -> list[schemas.Used] | None:
    try:
        return [schemas.Used(record=user.get(note["id"]), **note) for note in notes]
    except (TypeError, LookupError, ValueError):
        return None  # Any caller can write metadata.


def _stored(site: Served, user: User, message: schemas.NewMessage) -> Iterator[Record]:
    """A dependency, because once a stream has begun a refusal can no longer set the status."""
    # A model that serves one request at a time should answer before it extracts facts.
    with site.store._engine.worker.held(user.user_id):
        turn = user.add_turn(_user_role(site), **dict(message))
        if turn is None:
            raise HTTPException(409, "That message was forgotten. Send it with a new id.")
        yield turn


def _user_role(site: Site) -> str:
    """One whose turns yield facts, in a store that calls its users something else."""
    roles = site.store.policy.user_roles
    return roles[0] if roles and "user" not in roles else "user"


@router.post("/chat")
async def send_message(
    site: Served, user: User, turn: Annotated[Record, Depends(_stored)]
) -> AsyncIterable[schemas.Event]:
    """Store a message, and stream the reply as JSON Lines. To retry, send the same `id` again."""
    async for event in detached.iterate(_answer(site, user, turn)):
        yield event


def _answer(site: Site, user: UserMemory, turn: Record) -> Iterator[schemas.Event]:
    yield schemas.Stored(record=turn)
    try:
        yield from _reply(site, user, turn)
    except MemoryPluginsError as error:
        yield schemas.Failed(detail=str(error))


def _reply(site: Site, user: UserMemory, turn: Record) -> Iterator[schemas.Event]:
    reply_id = digest("reply", turn.id)  # However often a message is sent, it has one reply.
    if answered := user.get(reply_id):
        yield schemas.Stored(record=answered)
        return
    recent = user.records(kinds=["turn"], session_id=turn.session_id, until=turn.at, last=_WINDOW)
    # With no model there is no prompt to hold the recent turns, so they can be recalled too.
    earlier = [other for other in recent if other.id != turn.id] if site.llm else []
    in_prompt = [other.content for other in (*earlier, turn)]
    context = user.context(turn.content, top_k=_RECALLED, history=in_prompt)
    notes = list(map(_note, context.hits))
    yield schemas.Recalled(used=_used(user, notes) or [])
    if site.llm is None:
        return
    reply = ""
    for piece in site.llm._stream(_prompt(earlier, context.text, turn.content)):
        reply += piece
        yield schemas.Text(text=piece)
    if not reply.strip():
        raise LLMError("The LLM's reply was blank. Try again.")
    if not user.get(turn.id):  # After a reset, the reply would bring back what it quotes.
        raise NotFoundError("The message was forgotten, so its reply was not stored.")
    yield schemas.Stored(
        record=user.get(reply_id)
        or user.add_turn(
            "assistant",
            reply.strip(),
            session_id=turn.session_id,
            metadata={_USED: notes},
            id=reply_id,
            revive=True,
        )
    )


def _prompt(earlier: Sequence[Record], memory: str, message: str) -> list[dict[str, str]]:
    said = [("assistant" if turn.role == "assistant" else "user", turn.content) for turn in earlier]
    said.append(("user", f"{memory}\n\n{message}" if memory else message))
    # Some chat templates insist that the user starts and that roles alternate.
    runs = groupby(dropwhile(lambda item: item[0] != "user", said), key=lambda item: item[0])
    return [
        {"role": "system", "content": _SYSTEM},
        *({"role": role, "content": "\n\n".join(text for _, text in run)} for role, run in runs),
    ]
