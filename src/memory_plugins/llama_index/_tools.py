"""Memory as tools."""

from collections.abc import Sequence

from llama_index.core.tools import FunctionTool

from memory_plugins._conversation import tools
from memory_plugins._conversation.access import Access
from memory_plugins._conversation.options import OnError, Options
from memory_plugins._store import MemoryStore


def memory_tools(
    store: MemoryStore,
    *,
    user_id: str,
    session_id: str | None = None,
    tags: Sequence[str] | None = None,
    min_importance: float | None = None,
    top_k: int | None = None,
    max_tokens: int = 1000,
    on_error: OnError = "raise",
) -> list[FunctionTool]:
    """Return `search_memory` and `save_memory`, which reach only this user's memory.

    The arguments are those of `LongTermMemoryBlock`.
    """
    conversation = Access(
        Options(store, user_id, session_id, tags, min_importance, top_k, max_tokens, on_error)
    )

    def search_memory(query: str) -> str:
        return tools.search(conversation, query)

    def save_memory(fact: str) -> str:
        return tools.save(conversation, fact)

    return [
        FunctionTool.from_defaults(
            search_memory, description=tools.SEARCH, fn_schema=tools.SearchMemory
        ),
        FunctionTool.from_defaults(save_memory, description=tools.SAVE, fn_schema=tools.SaveMemory),
    ]
