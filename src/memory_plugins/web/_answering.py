"""One exchange of the support chat: the message is stored, and the model's reply after it.

What is stored and shown is decided by `UserMemory.conversation`. This chooses the messages that it
is given, and carries them to the model.
"""

import asyncio
from collections.abc import Sequence
from itertools import dropwhile, groupby, takewhile
from typing import Any
from uuid import uuid4

from fastapi import HTTPException

from memory_plugins import (
    LLMError,
    MemoryPluginsError,
    NotFoundError,
    OpenAIChat,
    Record,
    UserMemory,
)
from memory_plugins._models.responses import split_partial, split_reasoning
from memory_plugins._text import tokens
from memory_plugins._text.roles import MACHINES
from memory_plugins._types.entry import digest
from memory_plugins.web import _problems, _requests, _responses, _used
from memory_plugins.web._callers import Site
from memory_plugins.web._replies import Reply

_WINDOW = 5
_LOOK_BACK = 100
_HISTORY_TOKENS = 1500  # With memory and a reply, that fits a model with a context of 4,096.
_MAX_REPLY_CHARS = 100_000  # A model can repeat itself for ever.
_RECALLED = 5  # summaries and turns, beside the facts
_LEFT_OUT = "\n[part of this message is left out]\n"
_SYSTEM = (
    "You are a friendly customer support assistant. Answer in two or three sentences, unless you "
    "are asked for more. Use what you remember about this customer where it helps. Never invent "
    "order details, and never claim to have done something: you have no tools."
)


class Exchange:
    def __init__(self, site: Site, user: UserMemory, message: _requests.NewMessage) -> None:
        self._site, self._user, self._message = site, user, message
        self._chat = user.conversation(message.session_id, top_k=_RECALLED)
        self._roles: tuple[str, ...] = ()
        self._replaced: Record | None = None

    def store(self) -> Record:
        """Store the message, unless it is being sent again, and return its record."""
        message = self._message
        self._roles = roles = self._site.store.policy.user_roles
        self._replaced = self._to_replace()
        # The role must be one whose turns yield facts, whatever the store calls its users.
        role = roles[0] if roles and "user" not in roles else "user"
        turn: Record | None = self._user.add_turn(
            role, message.content, session_id=message.session_id, id=message.id
        )
        if turn is None or turn.superseded_by:
            raise HTTPException(409, "That message was forgotten or edited. Give it a new id.")
        return turn

    def _to_replace(self) -> Record | None:
        """Only the last exchange can be replaced, so a tab that is behind undoes no other's."""
        message = self._message
        old = self._user.get(message.replaces) if message.replaces else None
        if old is None or old.superseded_by or old.id == message.id:
            return None  # The request is being sent again, and has already replaced it.
        ids = [turn.id for turn in self._turns()]
        if self._is_own(old):
            is_last = all(not self._is_own(t) or t.id == message.id for t in self._after(old))
        else:
            is_last = ids[-2:] == [message.id, old.id]
        if old.id not in ids or not is_last:
            raise HTTPException(
                409,
                "Only a conversation's last exchange can be replaced, and this one has gone on.",
            )
        return old

    async def answer(self, reply: Reply) -> None:
        try:
            # A model that serves one request at a time should answer before it extracts facts.
            with self._site.store._engine.worker.held(self._user.user_id):
                await self._answer(reply)
        except MemoryPluginsError as error:
            reply.tell(_responses.Failed(detail=_problems.explain(error)))

    async def _answer(self, reply: Reply) -> None:
        if answered := await asyncio.to_thread(self._earlier_reply, reply.message):
            reply.tell(_responses.Stored(record=answered))
            return
        request, notes, used = await asyncio.to_thread(self._prepare, reply.message)
        reply.tell(_responses.Recalled(used=used))
        if self._site.llm is None:
            return
        whole = await _until_stopped(self._site.llm, request, reply)
        if not reply.text.strip():
            raise LLMError(_why_blank(reply, whole))
        old = self._replaced
        if not whole and old and not self._is_own(old) and not old.cut_off:
            raise LLMError("The new reply did not come to its end.")  # So the whole one stays.
        record = await asyncio.to_thread(self._record, reply, notes, whole)
        reply.tell(_responses.Stored(record=record))

    def _earlier_reply(self, message: Record) -> Record | None:
        """However often a message is sent, it gets one whole reply."""
        if self._replaced:
            return None
        later = self._after(message)
        found = next((turn for turn in later if turn.role == "assistant"), None)
        if found and found.cut_off and len(later) == 1:
            self._replaced = found
            return None
        return found

    def _prepare(
        self, message: Record
    ) -> tuple[list[dict[str, str]], list[_used.Note], list[_responses.Used]]:
        old = self._replaced
        turns = list(takewhile(lambda turn: not old or turn.id != old.id, self._turns()))
        if all(turn.id != message.id for turn in turns):
            turns.append(message)
        # With no model there is no prompt to hold the recent turns, so they can be recalled too.
        window = turns[-_WINDOW if self._site.llm else -1 :]
        window = list(dropwhile(lambda turn: not self._is_own(turn), window))
        said = [
            {"role": self._role(turn), "content": turn.content, "id": turn.id} for turn in window
        ]
        request = self._chat.prepare(said, replaces=old.id if old else None)
        notes = _used.notes_of(request.hits, window)
        records = {(hit.record.shared, hit.record.id): hit.record for hit in request.hits}
        used = [note.used(records[note.shared, note.id]) for note in notes]
        return _for_the_model(request, [turn.content for turn in window]), notes, used

    def _record(self, reply: Reply, notes: list[_used.Note], whole: bool) -> Record:
        message, old = reply.message, self._replaced
        if not self._user.get(message.id):  # After a reset, the reply would bring back its words.
            raise NotFoundError("The message was forgotten, so its reply was not stored.")
        first = digest("reply", message.id)
        record = self._chat.record(
            reply.text.strip(),
            cut_off=not whole,
            id=uuid4().hex if old or self._user.get(first) else first,
            metadata=_used.as_metadata(notes),
        )
        if record is None:
            raise LLMError(_why_blank(reply, whole))
        return record

    def _turns(self) -> list[Record]:
        """Return the conversation's last turns, without tools' results and system messages."""
        session_id = self._message.session_id
        turns = self._user.records(kinds=["turn"], session_id=session_id, last=_LOOK_BACK)
        return [turn for turn in turns if (turn.role or "").casefold() not in MACHINES]

    def _after(self, turn: Record) -> list[Record]:
        turns = self._user.records(kinds=["turn"], session_id=turn.session_id, since=turn.at)
        return list(dropwhile(lambda other: other.id != turn.id, turns))[1:]

    def _is_own(self, turn: Record) -> bool:
        return (turn.role or "").casefold() in ("user", *self._roles)

    def _role(self, turn: Record) -> str:
        return "user" if self._is_own(turn) else "assistant"


async def _until_stopped(llm: OpenAIChat, request: list[dict[str, str]], reply: Reply) -> bool:
    """Fill in the reply, and return whether it came to its end."""
    listening = asyncio.create_task(_listen(llm, request, reply))
    stopping = asyncio.create_task(reply.stopped.wait())
    try:
        await asyncio.wait([listening, stopping], return_when=asyncio.FIRST_COMPLETED)
        return listening.done() and listening.result()
    finally:
        stopping.cancel()
        listening.cancel()  # That closes the connection, which makes the model's server stop too.


async def _listen(llm: OpenAIChat, request: list[dict[str, str]], reply: Reply) -> bool:
    thought = written = ""
    async for piece in llm._astream(request):
        thought, written = thought + piece.reasoning, written + piece.text
        inline, answer = split_partial(written)
        reply.advance(thought + inline, answer)
        if piece.cut_off or len(thought) + len(written) > _MAX_REPLY_CHARS:
            return False
    inline, answer = split_reasoning(written)  # What looked like the start of a tag was not one.
    reply.advance(thought + inline, answer)
    return True


def _why_blank(reply: Reply, whole: bool) -> str:
    if reply.stopped.is_set():
        return "The reply was stopped before it began."
    return f"The LLM's reply was {'blank' if whole else 'cut off before it began'}. Try again."


def _for_the_model(request: Sequence[dict[str, Any]], said: Sequence[str]) -> list[dict[str, str]]:
    """Shorten the earlier messages to the budget. Memory that was added to them stays whole."""
    shortened = [*_fitted(said[:-1]), said[-1]]
    messages = [
        (message["role"], message["content"].replace(full, short, 1))
        for message, full, short in zip(request, said, shortened, strict=True)
    ]
    # Some chat templates insist that roles alternate.
    runs = groupby(messages, key=lambda item: item[0])
    return [
        {"role": "system", "content": _SYSTEM},
        *({"role": role, "content": "\n\n".join(text for _, text in run)} for role, run in runs),
    ]


def _fitted(texts: Sequence[str]) -> list[str]:
    """Short texts stay whole, and the long ones share what is left of the budget."""
    fitted, room = list(texts), _HISTORY_TOKENS
    for done, place in enumerate(sorted(range(len(texts)), key=lambda place: len(texts[place]))):
        fitted[place] = _shortened(texts[place], room // (len(texts) - done))
        room -= tokens.estimate(fitted[place])
    return fitted


def _shortened(text: str, budget: int) -> str:
    """Keep the start and the end, where people say what a paste is and what they want."""
    short, kept = text, len(text)
    while (cost := tokens.estimate(short)) > budget:
        kept = int(kept * 0.95 * budget / cost)
        short = text[: kept // 2] + _LEFT_OUT + text[len(text) - kept // 2 :]
    return short
