"""Telling a message that is sent again from one that is said again."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import dropwhile, takewhile
from typing import Literal, NamedTuple

from memory_plugins._user import UserMemory
from memory_plugins._vocabulary.entry import digest
from memory_plugins._vocabulary.errors import ConflictError
from memory_plugins._vocabulary.records import Record, Turn

_MAX_REGENERATIONS = 20


class Utterance(NamedTuple):
    """The words of one message, apart from its framework."""

    role: Literal["user", "assistant"]
    text: str
    name: str | None = None
    id: str | None = None


def without_resent(
    messages: Sequence[Utterance],
    earlier: Sequence[Utterance],
    user: UserMemory,
    recent: Callable[[int], list[Record]],
) -> Sequence[Utterance]:
    """Drop the user's leading messages if a retry or a regenerated reply has brought them again.

    Args:
        messages: What is new to the caller.
        earlier: The caller's history before them.
        user: Whose they are.
        recent: Returns so many of the session's last stored turns.
    """
    messages = [said for said in messages if said.text.strip()]
    earlier = [said for said in earlier if said.text.strip()]
    leading = list(takewhile(_is_user, messages))
    if not leading:
        return messages
    waiting = list(takewhile(_is_user, reversed(earlier)))[::-1]
    asked = [*waiting, *leading]
    last_reply = earlier[-len(waiting) - 1] if len(earlier) > len(waiting) else None

    def ends_with(turns: Sequence[Record], run: Sequence[Utterance]) -> bool:
        return len(turns) >= len(run) and all(
            _holds(user, turn, said) for turn, said in zip(turns[-len(run) :], run, strict=True)
        )

    stored = recent(len(asked) + 1 + _MAX_REGENERATIONS)
    before_replies = list(dropwhile(lambda turn: turn.role != "user", reversed(stored)))[::-1]
    # A regeneration: the caller's history stops short of the reply that was stored last.
    if (
        last_reply
        and not ends_with(stored, [last_reply])
        and ends_with(before_replies, [last_reply, *asked])
    ):
        return messages[len(leading) :]
    # A retry: the session ends with these very messages, unanswered.
    for count in range(len(asked), len(waiting), -1):
        if ends_with(stored, asked[:count]):
            return messages[count - len(waiting) :]
    return messages


def _is_user(said: Utterance) -> bool:
    return said.role == "user"


def _holds(user: UserMemory, turn: Record, said: Utterance) -> bool:
    if turn.role != said.role:
        return False
    if turn.content == said.text:
        return True
    # The store may have redacted it. Writing to an id that exists compares, and stores nothing.
    try:
        user.add_turns([Turn(role=said.role, content=said.text, id=turn.id)], learn=False)
    except ConflictError:
        return False
    return True


def with_exchange_ids(messages: Sequence[Utterance], session_id: str) -> list[Utterance]:
    """Give ids that are the same whenever a question and its replies arrive together again."""
    exchanges: list[list[Utterance]] = []
    for said in messages:
        if not exchanges or (_is_user(said) and not _is_user(exchanges[-1][-1])):
            exchanges.append([])
        exchanges[-1].append(said)
    seen: Counter[str] = Counter()
    named = []
    for exchange in exchanges:
        key = digest(session_id, [(said.role, said.text) for said in exchange])
        seen[key] += 1
        named += [said._replace(id=digest(key, seen[key], n)) for n, said in enumerate(exchange)]
    return named
