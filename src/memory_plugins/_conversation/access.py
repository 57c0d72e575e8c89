"""One user's conversation, read and written as an adapter's options say."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from memory_plugins._conversation.deduplication import Utterance, without_resent
from memory_plugins._conversation.options import Options
from memory_plugins._vocabulary.errors import MemoryPluginsError
from memory_plugins._vocabulary.limits import check_text
from memory_plugins._vocabulary.records import Hit, Record, Turn

_log = logging.getLogger("memory_plugins")


class Access:
    """Cheap to make. Its methods block, so an adapter's async side runs them in a thread."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.user = options.store.user(check_text(options.user_id, "user_id"))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Leave the block early if the store fails and `on_error` is "warn"."""
        try:
            yield
        except MemoryPluginsError as error:
            if self.options.on_error == "raise":
                raise
            _log.warning("Going on without long-term memory: %s", error)

    def beside(self, message: str, history: Sequence[str]) -> str:
        """Return the text for a prompt that holds `history` and then the user's `message`."""
        # It is left out as they are. It goes first because the last ones explain a follow-up.
        return self.context(message, [message, *history])

    def context(self, query: str, history: Sequence[str] = ()) -> str:
        has_words = bool(query.strip())
        with self.guarded():
            return self.user.context(
                # A message may be only a picture, and the user's facts matter to it as well.
                query if has_words else "the user",
                kinds=None if has_words else ["fact"],
                history=history,
                max_tokens=self.options.max_tokens,
                top_k=self.options.top_k,
                min_importance=self.options.min_importance,
                tags=self.options.tags,
            ).text
        return ""

    def hits(self, query: str, top_k: int) -> list[Hit]:
        if query.strip():
            with self.guarded():
                return self.user.recall(
                    query,
                    top_k=top_k,
                    min_importance=self.options.min_importance,
                    tags=self.options.tags,
                )
        return []

    def session(self) -> str | None:
        """Return the session that a turn would join now, or `None` if it would start one."""
        return self.options.session_id or self.user.current_session()

    def recent(self, count: int) -> list[Record]:
        """Return the session's last turns, oldest first."""
        with self.guarded():
            if count and (session_id := self.session()):
                return self.user.records(
                    last=count, session_id=session_id, kinds=["turn"], tags=self.options.tags
                )
        return []

    def record(self, messages: Sequence[Utterance]) -> None:
        """Store the messages that have words."""
        with self.guarded():
            turns = [self._turn(said) for said in messages if said.text.strip()]
            if turns:
                self.user.add_turns(turns)

    def record_once(self, messages: Sequence[Utterance], earlier: Sequence[Utterance]) -> None:
        """Store what follows `earlier` in the caller's history, unless it is being sent again."""
        with self.guarded():
            self.record(without_resent(messages, earlier, self.user, self.recent))

    def _turn(self, said: Utterance) -> Turn:
        return Turn(
            role=said.role,
            content=said.text,
            name=said.name,
            id=said.id,
            session_id=self.options.session_id,
            tags=self.options.tags,
        )


def describe(hit: Hit) -> dict[str, object]:
    """Return the metadata for a retrieved document or node."""
    fields = {"kind", "role", "name", "session_id", "at", "tags", "sources", "metadata"}
    return hit.record.model_dump(mode="json", include=fields) | {
        "score": hit.score,
        "importance": hit.importance,
    }
