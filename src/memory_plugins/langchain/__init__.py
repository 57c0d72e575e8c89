"""Long-term memory for LangChain's chains and agents."""

from memory_plugins._types.errors import needs_extra

with needs_extra("langchain"):
    from memory_plugins.langchain._graph_store import LangGraphStore
    from memory_plugins.langchain._memory import LongTermMemory
    from memory_plugins.langchain._middleware import LongTermMemoryMiddleware
    from memory_plugins.langchain._model import with_memory
    from memory_plugins.langchain._retriever import MemoryRetriever
    from memory_plugins.langchain._tools import memory_tools

__all__ = [
    "LangGraphStore",
    "LongTermMemory",
    "LongTermMemoryMiddleware",
    "MemoryRetriever",
    "memory_tools",
    "with_memory",
]
