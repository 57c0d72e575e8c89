"""Memory as tools."""

from collections.abc import Sequence
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool

from memory_plugins._conversation import tools
from memory_plugins._conversation.access import Access
from memory_plugins._conversation.options import OnError, Options
from memory_plugins._store import MemoryStore
from memory_plugins.langchain._run import conversation_of

# LangChain does not see an optional `ToolRuntime | None` as an argument to inject.
_NOT_IN_A_GRAPH: Any = None


def memory_tools(
    store: MemoryStore,
    *,
    user_id: str | None = None,
    session_id: str | None = None,
    tags: Sequence[str] | None = None,
    min_importance: float | None = None,
    top_k: int | None = None,
    max_tokens: int = 1000,
    on_error: OnError = "raise",
) -> list[BaseTool]:
    """Return `search_memory` and `save_memory`. The model cannot choose whose memory they reach.

    The arguments are those of `LongTermMemoryMiddleware`, and the user is found in the same way.
    """
    options = Options(store, user_id, session_id, tags, min_importance, top_k, max_tokens, on_error)

    def conversation(config: RunnableConfig, runtime: object) -> Access:
        # Outside a graph nothing is injected, and a `runtime` could only be the model's.
        if not isinstance(runtime, ToolRuntime):
            return conversation_of(options, config=config)
        return conversation_of(options, config=config, context=runtime.context, state=runtime.state)

    @tool(description=tools.SEARCH, args_schema=tools.SearchMemory)
    def search_memory(
        query: str, config: RunnableConfig, runtime: ToolRuntime[Any, Any] = _NOT_IN_A_GRAPH
    ) -> str:
        return tools.search(conversation(config, runtime), query)

    @tool(description=tools.SAVE, args_schema=tools.SaveMemory)
    def save_memory(
        fact: str, config: RunnableConfig, runtime: ToolRuntime[Any, Any] = _NOT_IN_A_GRAPH
    ) -> str:
        return tools.save(conversation(config, runtime), fact)

    return [search_memory, save_memory]
