"""The functions that a caller can give a store, with what they return checked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from numbers import Integral
from typing import Any

from memory_plugins._recall.rerank import Reranker
from memory_plugins._text.encoded import without_files
from memory_plugins._text.redaction import redact_field, redact_secrets
from memory_plugins._text.tokens import estimate
from memory_plugins._vocabulary.entry import Entry, to_micros
from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.limits import (
    MAX_CONTENT_CHARS,
    check_importance,
    check_text,
    check_time,
    quoted,
)
from memory_plugins._vocabulary.records import Turn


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
        utc = check_time(now, "What the clock returned")
        return now if now.tzinfo else utc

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
        """Return a text as it is stored: with no encoded files or secrets, and through `redact`."""
        return self.rewritten(self.without_secrets(without_files(text)))

    def without_secrets(self, text: str) -> str:
        hidden = redact_secrets(text)
        return hidden if hidden != text and self.hides_secrets() else text

    def rewritten(self, text: str) -> str:
        """Apply the caller's `redact` alone."""
        if self.redact is None or not text.strip():
            return text
        return check_text(self.redact(text), "What redact returned", MAX_CONTENT_CHARS)

    def wordings(self, text: str) -> tuple[str, ...]:
        """Return a text as the policy leaves it, and then as other policies and releases did.

        A message that comes again is recognised by any of them. `redact` is not applied.
        """
        marked = without_files(text)
        hidden = redact_secrets(marked)
        return hidden if hidden != marked and self.hides_secrets() else marked, hidden, text

    def redacted_json(self, value: Any) -> Any:
        return self.rewritten_json(self.json_without_secrets(value))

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
