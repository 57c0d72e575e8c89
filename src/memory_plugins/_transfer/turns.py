"""From a conversation to turns, with ids that come out the same at every import."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate

from memory_plugins._memory.core import Core
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._transfer.chats import Conversation, Message, Skipped, Unreadable
from memory_plugins._types.entry import digest
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.records import Turn


class Chat:
    """One conversation of a file, with its encoded files left out.

    Each message has a key for each form in which it may have been imported before.
    """

    def __init__(self, core: Core, conversation: Conversation) -> None:
        self._core, self._conversation = core, conversation
        self._read: list[tuple[Message, str, tuple[str, ...]]] = []
        self.left_out: list[Skipped | Unreadable] = []
        previous = ""
        for sent in conversation.messages:
            if isinstance(sent, Skipped):
                self.left_out.append(sent)
                continue
            try:
                text, forms = core.hooks.wordings(sent.text, previous, rewrite=False)
            except InvalidInputError as error:
                self.left_out.append(Unreadable(str(error)))
                continue
            previous = text
            keys = {form: _key(sent, form) for form in set(forms)}
            self._read.append((sent, text, tuple(keys[form] for form in forms)))

    def turns(
        self, memory: WorkingSet, session_id: str, tags: Sequence[str]
    ) -> Iterator[Turn | Unreadable]:
        """Yield a turn for each message. One with no time takes that of the message before it."""
        conversation = self._conversation
        times = (sent.at for sent in conversation.messages if isinstance(sent, Message))
        at = conversation.at or next(filter(None, times), None)
        repeats: Counter[tuple[int, str]] = Counter()
        for sent, text, keys in self._read:
            at = sent.at or at
            repeats.update(enumerate(keys))
            digests = [digest(session_id, key, repeats[n, key]) for n, key in enumerate(keys)]
            try:
                yield Turn(
                    role=sent.role,
                    content=text,
                    name=sent.name,
                    session_id=session_id,
                    tags=tags,
                    metadata=conversation.metadata,
                    at=at,
                    id=digests[0] if sent.id else self._core.id_from_text(memory, *digests),
                )
            except InvalidInputError as error:
                yield Unreadable(str(error))

    def name(self, memory: WorkingSet, taken: Counter[str]) -> str:
        """Name a conversation that has no id, after the messages that it had when first imported.

        So one that has grown since is continued, while two that merely open alike stay apart.

        Args:
            memory: The user's entries.
            taken: How often each opening has named a session in this file. It is updated.
        """

        def names(opening: str) -> Iterator[str]:
            ids = self._core.ids_from_text(digest(opening, taken[opening]))
            return (f"import-{id[:16]}" for id in ids)

        def is_stored(name: str, first_key: str) -> bool:
            ids = self._core.ids_from_text(digest(name, first_key, 1))
            return any(id in memory.entries or id in memory.tombstones for id in ids)

        # Each form holds the keys of all the messages, as one release would have made them.
        by_message = [keys for _, _, keys in self._read] or [("",)]
        forms = list(dict.fromkeys(zip(*by_message, strict=True)))
        stored = (
            (opening, name)
            for keys in forms
            for opening in reversed(list(accumulate(keys, digest)))
            for name in names(opening)
            if is_stored(name, keys[0])
        )
        whole = reduce(digest, forms[0])
        opening, name = next(stored, (whole, next(names(whole))))
        taken[opening] += 1
        return name


def _key(sent: Message, text: str) -> str:
    """Stored ids depend on this. It ignores what saving a file again can change."""
    if sent.id:
        return sent.id
    role, words = (unicodedata.normalize("NFC", each).split() for each in (sent.role, text))
    return digest(role, words, sent.at and sent.at.isoformat())
