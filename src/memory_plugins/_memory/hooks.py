"""The functions that a caller can give a store, with what they return checked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from numbers import Integral
from typing import Any, NamedTuple

from memory_plugins._recall.rerank import Reranker
from memory_plugins._text.encoded import without_files
from memory_plugins._text.redaction import redact_field, redact_reply, redact_secrets
from memory_plugins._text.tokens import estimate
from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.limits import (
    MAX_CONTENT_CHARS,
    MAX_MESSAGE_CHARS,
    check_importance,
    check_text,
    check_zoned_time,
    quoted,
)
from memory_plugins._types.records import Turn


class Wordings(NamedTuple):
    """A message's text.

    Attributes:
        to_write: What to hand to a write, which redacts the rest.
        forms: The text as it is then stored, and as other policies and releases stored it.
    """

    to_write: str
    forms: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """`hides_secrets` reads the stored policy, so it is asked only about a text that has one."""

    clock: Callable[[], datetime] | None
    redact: Callable[[str], str] | None
    scorer: Callable[[Turn], float | None] | None
    reranker: Reranker | None
    count_tokens: Callable[[str], int] | None = None
    hides_secrets: Callable[[], bool] = lambda: True

    def __post_init__(self) -> None:
        for name, hook in vars(self).items():
            if hook is not None and not callable(hook):
                raise InvalidInputError(f"{name} must be a function, not {type(hook).__name__}.")

    def moment(self) -> datetime:
        """Return the time now, in the clock's own zone."""
        now = self.clock() if self.clock else datetime.now(UTC)
        return check_zoned_time(now, "What the clock returned")

    def now(self) -> int:
        return to_micros(self.moment())

    def count(self, text: str) -> int:
        """Return the tokens in a text, by the caller's counter or else by the estimate."""
        if self.count_tokens is None:
            return estimate(text)
        count: object = self.count_tokens(text)
        if not isinstance(count, Integral) or int(count) < 0:
            raise InvalidInputError(
                f"count_tokens must return a whole number of 0 or more, not {quoted(count)}. "
                "For a tokenizer, pass lambda text: len(tokenizer.encode(text))."
            )
        return int(count)

    def score(self, turn: Turn) -> float | None:
        score = self.scorer(turn) if self.scorer else None
        return None if score is None else check_importance(score, "What the scorer returned")

    def redacted_text(self, text: str) -> str:
        """Return a text as it is stored: through `redact`, and with no encoded files or secrets."""
        return self.without_secrets(self.rewritten(without_files(text)))

    def without_secrets(self, text: str) -> str:
        hidden = redact_secrets(text)
        return hidden if hidden != text and self.hides_secrets() else text

    def rewritten(self, text: str) -> str:
        """Apply the caller's `redact` alone."""
        if self.redact is None or not text.strip():
            return text
        return check_text(self.redact(text), "What redact returned", MAX_CONTENT_CHARS)

    def wordings(self, text: str, previous: str = "", *, rewrite: bool = True) -> Wordings:
        """Prepare a message for a write, and say how to recognise it if it was stored before.

        Args:
            text: The message.
            previous: The message before it, which may have given a secret or asked for one.
            rewrite: False gives forms that do not depend on `redact`.
        """
        marked = without_files(text) if len(text) <= MAX_MESSAGE_CHARS else text
        check_text(marked, "A message's content", MAX_CONTENT_CHARS)
        replying = redact_reply(marked, previous) if previous else marked
        # With its files in it, a text that is past the limit has never been stored.
        given = replying, marked, text if len(text) <= MAX_CONTENT_CHARS else marked
        own = {each: self.rewritten(each) if rewrite else each for each in set(given)}
        hidden = {each: redact_secrets(own[each]) for each in {replying, marked}}
        others = hidden[replying], hidden[marked], own[given[-1]]
        if hidden[replying] != own[marked] and self.hides_secrets():
            return Wordings(replying, (hidden[replying], *others))
        return Wordings(marked, (own[marked], *others))

    def redacted_json(self, value: Any) -> Any:
        return self.json_without_secrets(self.rewritten_json(value))

    def json_without_secrets(self, value: Any) -> Any:
        hidden = _mapped(value, redact_field)
        return hidden if hidden != value and self.hides_secrets() else value

    def rewritten_json(self, value: Any) -> Any:
        if self.redact is None:
            return value
        return _mapped(
            value, lambda _, leaf: self.rewritten(leaf) if isinstance(leaf, str) else leaf
        )

    def redacted(self, entry: Entry) -> Entry:
        """An item's value keeps its secrets, because the application reads them back."""
        content, metadata = self.redacted_text(entry.content), self.redacted_json(entry.metadata)
        item = entry.item
        if item:
            item = {**item, "value": self.rewritten_json(item["value"])}
        if (content, metadata, item) == (entry.content, entry.metadata, entry.item):
            return entry
        return replace(entry, content=content, metadata=metadata, item=item)


def _mapped(value: Any, change: Callable[[str, Any], Any], key: str = "") -> Any:
    """Return a copy of a JSON value in which each leaf is changed, given the key above it."""
    if isinstance(value, dict):
        return {name: _mapped(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change, key) for item in value]
    return change(key, value)
