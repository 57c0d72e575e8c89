"""From a conversation to turns, with ids that come out the same at every import."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from memory_plugins._transcripts.chats import Conversation, Message, Skipped, Unreadable
from memory_plugins._vocabulary.entry import digest
from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.records import Turn


def turns_of(
    conversation: Conversation, session_id: str, tags: Sequence[str]
) -> Iterator[Turn | Skipped | Unreadable]:
    """Yield a turn for each message. One with no time takes that of the message before it."""
    at = conversation.at or next((sent.at for sent in conversation.spoken if sent.at), None)
    repeats: Counter[str] = Counter()
    for sent in conversation.messages:
        if isinstance(sent, Skipped):
            yield sent
            continue
        at, key = sent.at or at, _key(sent)
        repeats[key] += 1
        try:
            yield Turn(
                role=sent.role,
                content=sent.text,
                name=sent.name,
                session_id=session_id,
                tags=tags,
                metadata=conversation.metadata,
                at=at,
                id=digest(session_id, key, repeats[key]),
            )
        except InvalidInputError as error:
            yield Unreadable(str(error))


def name_session(
    messages: Sequence[Message], taken: Counter[str], is_known: Callable[[str], bool]
) -> str:
    """Name a conversation that has no id, after the messages that it had when first imported.

    So one that has grown since is continued, while two that merely open alike stay apart.

    Args:
        taken: How often each opening has named a session in this file. It is updated.
        is_known: Whether the user has, or once had, a record with this id.
    """

    def name(opening: str) -> str:
        return f"import-{digest(opening, taken[opening])[:16]}"

    keys = [_key(sent) for sent in messages] or [""]
    openings = list(accumulate(keys, digest))
    stored = (each for each in reversed(openings) if is_known(digest(name(each), keys[0], 1)))
    opening = next(stored, openings[-1])
    session_id = name(opening)
    taken[opening] += 1
    return session_id


def _key(sent: Message) -> str:
    """Stored ids depend on this. It ignores what saving a file again can change."""
    if sent.id:
        return sent.id
    role, text = (unicodedata.normalize("NFC", each).split() for each in (sent.role, sent.text))
    return digest(role, text, sent.at and sent.at.isoformat())
