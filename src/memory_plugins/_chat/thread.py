"""The rules for what a conversation stores and shows. Every adapter translates onto these."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from memory_plugins._chat.blocks import Additions, Request
from memory_plugins._chat.history import History, Stored
from memory_plugins._chat.messages import Message
from memory_plugins._chat.settings import Settings
from memory_plugins._chat.window import Window
from memory_plugins._text import roles
from memory_plugins._types.errors import MemoryPluginsError
from memory_plugins._types.records import Record

if TYPE_CHECKING:
    from memory_plugins._api.user import UserMemory

_log = logging.getLogger("memory_plugins")


class Thread:
    """Holds no state. Its methods block, so an adapter's async side runs them in a thread."""

    def __init__(self, user: "UserMemory", settings: Settings) -> None:
        self.user, self.settings = user, settings

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Leave the block early if the store fails and `on_error` is "warn"."""
        try:
            yield
        except MemoryPluginsError as error:
            if self.settings.on_error == "raise":
                raise
            _log.warning("Going on without long-term memory: %s", error)

    def prepare(self, messages: Sequence[Message], replaces: str | None = None) -> Additions:
        """Store the user's new messages, and return the memory for the request."""
        return self.show(messages, self.store_question(messages, replaces))

    def store_question(
        self, messages: Sequence[Message], replaces: str | None = None
    ) -> Stored | None:
        if not self.settings.read_only:
            with self.guarded():
                return self._history(messages).store_question(replaces)
        return None

    def show(
        self,
        messages: Sequence[Message],
        stored: Stored | None = None,
        *,
        is_under_way: bool = False,
        pending: bool = False,
    ) -> Additions:
        """Return the memory for a request, and store no message.

        Args:
            messages: The request.
            stored: What `store_question` returned for it.
            is_under_way: It has been shown before, in tool rounds that it does not hold.
            pending: The last message is not stored yet, and the caller will put it after the rest.
        """
        newest = max((n for n, m in enumerate(messages) if m.role == "user"), default=-1)
        is_under_way |= any(m.role == "assistant" or m.results for m in messages[newest + 1 :])
        with self.guarded():
            stored = stored or self._history(messages[:-1] if pending else messages).find()
            request = Request(self.user, self.settings, messages, stored)
            return request.additions(is_under_way=is_under_way, apart=pending)
        return Additions()

    def keep_blocks(self, messages: Sequence[Message]) -> None:
        """Store the block that `show` gave a pending message, now that the message is stored."""
        if not self.settings.read_only:
            with self.guarded():
                stored = self._history(messages).find()
                Request(self.user, self.settings, messages, stored).keep_blocks()

    def store_reply(
        self,
        messages: Sequence[Message],
        reply: Message,
        *,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        is_regenerated: bool = False,
    ) -> Record | None:
        if reply.is_said and not self.settings.read_only:
            with self.guarded():
                return self._history(messages).store_reply(
                    reply, id=id, metadata=metadata, is_regenerated=is_regenerated
                )
        return None

    def store_all(self, messages: Sequence[Message]) -> None:
        if messages and not self.settings.read_only:
            with self.guarded():
                self._history(messages).store_all()

    def store_window(self, messages: Sequence[Message], *, is_leaving: bool) -> None:
        """Store what is new in a short-term history, or in the messages that are leaving it."""
        if messages and not self.settings.read_only:
            with self.guarded():
                window = Window(self.user, self.settings, messages)
                if is_leaving:
                    window.store_leaving()
                else:
                    window.store_latest()

    def return_to_branch(self, messages: Sequence[Message]) -> None:
        if not self.settings.read_only:
            with self.guarded():
                self._history(messages).return_to_branch()

    def session(self) -> str | None:
        """Return the session that a turn would join now, or `None` if it would start one."""
        return self.settings.session_id or self.user.current_session()

    def recent(self, count: int) -> list[Message]:
        """Return what was said in the session's last turns, oldest first."""
        with self.guarded():
            if count and (session_id := self.session()):
                turns = self.user.records(
                    last=count, session_id=session_id, kinds=["turn"], tags=self.settings.tags
                )
                people = ("user", *self.user._core.settings.policy.user_roles)
                return [
                    Message("user" if role in people else "assistant", turn.content)
                    for turn in turns
                    if (role := str(turn.role).casefold()) not in roles.MACHINES
                ]
        return []

    def _history(self, messages: Sequence[Message]) -> History:
        return History(self.user, self.settings, messages)
