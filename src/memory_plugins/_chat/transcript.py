"""A client's messages in the forms by which the store recognises them."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from memory_plugins._chat.messages import Message, mended
from memory_plugins._memory.caching import Cache, common_start
from memory_plugins._memory.hooks import Hooks
from memory_plugins._memory.recalling import View
from memory_plugins._memory.session_tree import Utterance
from memory_plugins._types.entry import digest

Forms = tuple[str, ...]
"""A text as it is stored now and then as it may have been stored before, or a digest of each."""


class Wording(NamedTuple):
    """A message as it is to be written, and as it is recognised if it comes again."""

    to_store: Message
    forms: Forms
    said: Utterance


def wording_of(hooks: Hooks, message: Message, previous: str) -> Wording:
    """Redact a message. The `previous` one may have asked for a secret."""
    words = [message.with_files] if message.text.strip() else []
    text, forms = hooks.wordings("\n".join([*words, *map(mended, message.attachments)]), previous)
    # Earlier releases stored a message without the marks of its attachments.
    forms += hooks.wordings(words[0], previous).forms if words and message.attachments else forms
    forms = tuple(form.strip() for form in forms)
    said = Utterance(
        "user" if message.role == "user" else "assistant",
        forms[0],
        message.id and digest(message.id)[:16],
        message.id,
        tuple(set(forms) - {forms[0]}),
    )
    return Wording(message if text == message.text else replace(message, text=text), forms, said)


class Transcript:
    """What was said in a request. Each list has one item for each thing that was said.

    Attributes:
        places: Where it is among all the request's messages.
        digests: They are the same when the message comes again, which keeps it forgotten.
    """

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = list(messages)
        self.places = [n for n, message in enumerate(messages) if message.is_said]
        self.wordings: list[Wording] = []
        self.said: list[Utterance] = []
        self.digests: list[Forms] = []
        self._chain: list[Forms] = []
        self._hid_secrets: bool | None = None  # It stays None while no message has several forms.

    @classmethod
    def of(cls, view: View, scope: str, messages: Sequence[Message]) -> "Transcript":
        """Read only the messages that the last request in this `scope` did not begin with."""
        hooks, new = view.core.hooks, cls(messages)
        old = _transcripts.get(view.core, (view.owner, scope))
        if old and (old._hid_secrets is None or old._hid_secrets == hooks.hides_secrets()):
            known = bisect_left(new.places, common_start(old._messages, new._messages))
            new.wordings, new.said = old.wordings[:known], old.said[:known]
            new.digests, new._chain = old.digests[:known], old._chain[:known]
            new._hid_secrets = old._hid_secrets
        for n in range(len(new.said), len(new.places)):
            previous = messages[new.places[n - 1]].text if n else ""
            new._add(hooks, scope, messages[new.places[n]], previous)
        _transcripts.put(view.core, (view.owner, scope), new)
        return new

    def _add(self, hooks: Hooks, scope: str, message: Message, previous: str) -> None:
        _, forms, said = wording = wording_of(hooks, message, previous)
        if said.also and self._hid_secrets is None:
            self._hid_secrets = hooks.hides_secrets()
        before = self._chain[-1] if self._chain else (scope,) * len(forms)
        links = list(zip(before, forms, strict=True))
        hashed = {link: digest(link[0], said.role, link[1]) for link in set(links)}
        chained = tuple(hashed[link] for link in links)
        by_id = {text: digest(scope, said.message_id, text) for text in {*forms} if said.message_id}
        self.wordings.append(wording)
        self.said.append(said)
        self.digests.append(tuple(by_id[text] for text in forms) if by_id else chained)
        # Earlier releases left out a message with no words, and their ids must still be found.
        self._chain.append(chained if message.text.strip() else before)


_transcripts: Cache[Transcript] = Cache()
