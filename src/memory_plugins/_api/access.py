"""One user's memory, as an adapter's options give it to chats, retrievers and tools."""

from collections.abc import Sequence

from memory_plugins._api.options import Options
from memory_plugins._chat.messages import mended
from memory_plugins._chat.thread import Thread
from memory_plugins._memory import recalling
from memory_plugins._types.filters import Filters
from memory_plugins._types.limits import check_text
from memory_plugins._types.records import Hit


class Access(Thread):
    def __init__(self, options: Options) -> None:
        user_id = check_text(options.user_id, "user_id")
        user = options.store.user(user_id, timezone=options.timezone, shared=options.shared)
        super().__init__(lambda: user._reader, options)
        self.user, self.options = user, options

    def context(self, query: str, history: Sequence[str] = ()) -> str:
        """Return all the memory for a message, for a prompt that is written anew each time."""
        options = self.options
        with self.guarded():
            return recalling.context(
                self.view(),
                mended(query) if query.strip() else None,
                max_tokens=options.max_tokens,
                top_k=options.top_k,
                history=history,
                filters=Filters(min_importance=options.min_importance, tags=options.tags),
            ).text
        return ""

    def hits(self, query: str, top_k: int) -> list[Hit]:
        if query.strip():
            with self.guarded():
                return self.user.recall(
                    mended(query),
                    top_k=top_k,
                    min_importance=self.options.min_importance,
                    tags=self.options.tags,
                )
        return []


def describe(hit: Hit) -> dict[str, object]:
    """Return the metadata for a retrieved document or node."""
    fields = {"kind", "role", "name", "session_id", "at", "tags", "sources", "metadata"}
    fields |= {"shared"} if hit.record.shared else set()
    return hit.record.model_dump(mode="json", include=fields) | {
        "score": hit.score,
        "importance": hit.importance,
    }
