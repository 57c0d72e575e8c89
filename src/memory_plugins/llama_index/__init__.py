"""Long-term memory for LlamaIndex's agents and chat engines."""

from memory_plugins._types.errors import needs_extra

with needs_extra("llamaindex"):
    from memory_plugins.llama_index._block import LongTermMemoryBlock
    from memory_plugins.llama_index._memory import AgentMemory
    from memory_plugins.llama_index._retriever import MemoryNodeRetriever
    from memory_plugins.llama_index._tools import memory_tools

__all__ = ["AgentMemory", "LongTermMemoryBlock", "MemoryNodeRetriever", "memory_tools"]
