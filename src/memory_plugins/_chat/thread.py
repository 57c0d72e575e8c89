"""The rules for what a conversation stores and shows. Every adapter translates onto these."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from memory_plugins._chat.advice import Advice, lessons_for
from memory_plugins._chat.blocks import Additions, Request
from memory_plugins._chat.history import History, Stored, latest_question
from memory_plugins._chat.messages import Message, mended
from memory_plugins._chat.options import ThreadOptions
from memory_plugins._chat.runs import Ran, ToolTurns
from memory_plugins._chat.window import Window
from memory_plugins._memory import listing, recalling
from memory_plugins._memory.backlog import is_spoken
from memory_plugins._memory.recalling import View
from memory_plugins._text import roles
from memory_plugins._types.errors import MemoryPluginsError
from memory_plugins._types.filters import Filters
from memory_plugins._types.records import Context, Hit, Record

_log = logging.getLogger("memory_plugins")


class Thread:
    """Holds no state. Its methods block, so an adapter's async side runs them in a thread."""

    def __init__(self, view: Callable[[], View], options: ThreadOptions) -> None:
        # The view is fetched for each call, because a forked process opens the store again.
        self.view, self.options = view, options

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Leave the block early if the store fails and `on_error` is "warn"."""
        try:
            yield
        except MemoryPluginsError as error:
            if self.options.on_error == "raise":
                raise
            _log.warning("Going on without long-term memory: %s", error)

    def prepare(self, messages: Sequence[Message], replaces: str | None = None) -> Additions:
        """Store the user's new messages, and return the memory for the request."""
        return self.show(messages, self.store_question(messages, replaces))

    def store_question(
        self, messages: Sequence[Message], replaces: str | None = None
    ) -> Stored | None:
        if not self.options.read_only:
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
        rounds = takewhile(lambda message: message.role != "user", reversed(messages))
        is_under_way |= any(message.role == "assistant" or message.results for message in rounds)
        with self.guarded():
            stored = stored or self._history(messages[:-1] if pending else messages).find()
            view = self.view()
            request = Request(view, self.options, messages, stored)
            additions = request.additions(is_under_way=is_under_way, apart=pending)
            Advice(view, self.options, messages, stored).add_to(additions)
            return additions
        return Additions()

    def advise(self, messages: Sequence[Message]) -> Additions:
        """Store the latest runs of tools, and return only the lessons for the request's errors."""
        additions, stored = Additions(), self.store_question(messages)
        with self.guarded():
            stored = stored or self._history(messages).find()
            Advice(self.view(), self.options, messages, stored).add_to(additions)
        return additions

    def store_run(self, ran: Ran) -> Context:
        """Store a run that no history holds, and return the lessons for its error."""
        with self.guarded():
            view = self.view()
            if not self.options.read_only:
                tools = ToolTurns(view, self.options)
                with view.core.users.read(view.owner) as memory:
                    question = latest_question(memory, self.options) or str(self.options.session_id)
                    tools.add(memory, ran.id(view.core, memory, question), ran)
                tools.store()
            if ran.result.failed:
                return lessons_for(view, self.options, [ran])
        return Context(text="", hits=[])

    def keep_blocks(self, messages: Sequence[Message]) -> None:
        """Store the block that `show` gave a pending message, now that the message is stored."""
        if not self.options.read_only:
            with self.guarded():
                stored = self._history(messages).find()
                Request(self.view(), self.options, messages, stored).keep_blocks()

    def store_reply(
        self,
        messages: Sequence[Message],
        reply: Message,
        *,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        is_regenerated: bool = False,
    ) -> Record | None:
        if reply.is_said and not self.options.read_only:
            with self.guarded():
                return self._history(messages).store_reply(
                    reply, id=id, metadata=metadata, is_regenerated=is_regenerated
                )
        return None

    def store_all(self, messages: Sequence[Message]) -> None:
        if messages and not self.options.read_only:
            with self.guarded():
                self._history(messages).store_all()

    def store_window(self, messages: Sequence[Message], *, is_leaving: bool) -> None:
        """Store what is new in a short-term history, or in the messages that are leaving it."""
        if messages and not self.options.read_only:
            with self.guarded():
                window = Window(self.view(), self.options, messages)
                if is_leaving:
                    window.store_leaving()
                else:
                    window.store_latest()

    def return_to_branch(self, messages: Sequence[Message]) -> None:
        if not self.options.read_only:
            with self.guarded():
                self._history(messages).return_to_branch()

    def session(self) -> str | None:
        """Return the session that a turn would join now, or `None` if it would start one."""
        if self.options.session_id:
            return self.options.session_id
        view = self.view()
        with view.core.users.read(view.owner) as memory:
            return listing.current_session(memory)

    def recent(self, count: int) -> list[Message]:
        """Return what was said in the session's last turns, oldest first."""
        with self.guarded():
            if count and (session_id := self.session()):
                view = self.view()
                filters = Filters(session_id=session_id, kinds=["turn"], tags=self.options.tags)
                with view.core.users.read(view.owner) as memory:
                    session = memory.timeline.sessions.get(session_id, [])
                    machines = sum(not is_spoken(turn) for turn in session)
                    turns = listing.records(memory, count + machines, False, filters)
                people = ("user", *memory.policy.user_roles)
                return [
                    Message("user" if role in people else "assistant", turn.content)
                    for turn in turns
                    if (role := str(turn.role).casefold()) not in roles.MACHINES
                ][-count:]
        return []

    def context(self, query: str, history: Sequence[str] = ()) -> str:
        """Return all the memory for a message, for a prompt that is written anew each time."""
        with self.guarded():
            return recalling.context(
                self.view(),
                mended(query) if query.strip() else None,
                max_tokens=self.options.max_tokens,
                top_k=self.options.top_k,
                history=history,
                filters=self.options.filters,
            ).text
        return ""

    def hits(self, query: str, top_k: int) -> list[Hit]:
        """Return what a retriever finds."""
        if query.strip():
            with self.guarded():
                return recalling.recall(self.view(), mended(query), top_k, (), self.options.filters)
        return []

    def _history(self, messages: Sequence[Message]) -> History:
        return History(self.view(), self.options, messages)


def describe(hit: Hit) -> dict[str, object]:
    """Return the metadata for a retrieved document or node."""
    fields = {"kind", "role", "name", "session_id", "at", "tags", "sources", "metadata"}
    fields |= {"shared"} if hit.record.shared else set()
    return hit.record.model_dump(mode="json", include=fields) | {
        "score": hit.score,
        "importance": hit.importance,
    }
