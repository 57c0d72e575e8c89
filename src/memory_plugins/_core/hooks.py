"""The functions that a caller can give a store, with what they return checked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from numbers import Integral
from typing import Any

from memory_plugins._recall.rerank import Reranker
from memory_plugins._text.tokens import estimate
from memory_plugins._vocabulary.entry import Entry, to_micros
from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.limits import (
    MAX_CONTENT_CHARS,
    check_importance,
    check_text,
    check_time,
)
from memory_plugins._vocabulary.records import Turn


@dataclass(frozen=True, kw_only=True)
class Hooks:
    clock: Callable[[], datetime] | None
    redact: Callable[[str], str] | None
    scorer: Callable[[Turn], float | None] | None
    reranker: Reranker | None
    count_tokens: Callable[[str], int] | None = None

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
                f"count_tokens must return a whole number of 0 or more, not {count!r:.40}. "
                "For a tokenizer, pass lambda text: len(tokenizer.encode(text))."
            )
        return int(count)

    def score(self, turn: Turn) -> float | None:
        score = self.scorer(turn) if self.scorer else None
        return None if score is None else check_importance(score, "What the scorer returned")

    def redacted_text(self, text: str) -> str:
        if self.redact is None or not text.strip():
            return text
        return check_text(self.redact(text), "What redact returned", MAX_CONTENT_CHARS)

    def redacted_json(self, value: Any) -> Any:
        if self.redact is None:
            return value
        if isinstance(value, dict):
            return {key: self.redacted_json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redacted_json(item) for item in value]
        return self.redacted_text(value) if isinstance(value, str) else value

    def redacted(self, entry: Entry) -> Entry:
        if self.redact is None:
            return entry
        content, metadata = self.redacted_text(entry.content), self.redacted_json(entry.metadata)
        item = entry.item
        if item:
            item = {**item, "value": self.redacted_json(item["value"])}
        return replace(entry, content=content, metadata=metadata, item=item)
