"""Long-term memory for LangChain and LlamaIndex, on Chroma."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memory_plugins._conversation.conversation import Conversation, ConversationOptions
    from memory_plugins._models.chat import LLM
    from memory_plugins._models.embedders import Embedder
    from memory_plugins._models.local_embedder import LocalEmbedder
    from memory_plugins._models.openai_chat import OpenAIChat
    from memory_plugins._models.openai_embedder import OpenAIEmbedder
    from memory_plugins._storage.connection import compact
    from memory_plugins._store import MemoryStore
    from memory_plugins._text.redaction import redact_secrets
    from memory_plugins._transcripts.exporting import export_history
    from memory_plugins._transcripts.importing import import_history
    from memory_plugins._transcripts.report import ImportReport
    from memory_plugins._user import UserMemory
    from memory_plugins._vocabulary.analysis import ConversationSummary, GeneratedSummary
    from memory_plugins._vocabulary.browsing import Page, Session
    from memory_plugins._vocabulary.errors import (
        ConflictError,
        EmbedderError,
        InvalidInputError,
        LLMError,
        MemoryPluginsError,
        MissingExtraError,
        NotFoundError,
        StorageError,
        StoreLockedError,
    )
    from memory_plugins._vocabulary.filters import Filters
    from memory_plugins._vocabulary.policy import Decay, Policy
    from memory_plugins._vocabulary.records import (
        Context,
        Failure,
        Forgotten,
        Hit,
        Maintenance,
        Record,
        Status,
        Turn,
        Usage,
    )

__all__ = [
    "LLM",
    "ConflictError",
    "Context",
    "Conversation",
    "ConversationOptions",
    "ConversationSummary",
    "Decay",
    "Embedder",
    "EmbedderError",
    "Failure",
    "Filters",
    "Forgotten",
    "GeneratedSummary",
    "Hit",
    "ImportReport",
    "InvalidInputError",
    "LLMError",
    "LocalEmbedder",
    "Maintenance",
    "MemoryPluginsError",
    "MemoryStore",
    "MissingExtraError",
    "NotFoundError",
    "OpenAIChat",
    "OpenAIEmbedder",
    "Page",
    "Policy",
    "Record",
    "Session",
    "Status",
    "StorageError",
    "StoreLockedError",
    "Turn",
    "Usage",
    "UserMemory",
    "compact",
    "export_history",
    "import_history",
    "redact_secrets",
]

# Names load on first use: Chroma and openai each take about a second.
_MODULES = {
    "_vocabulary.errors": [name for name in __all__ if name.endswith("Error")],
    "_vocabulary.records": [
        "Usage",
        "Context",
        "Failure",
        "Forgotten",
        "Hit",
        "Maintenance",
        "Record",
        "Status",
        "Turn",
    ],
    "_vocabulary.policy": ["Decay", "Policy"],
    "_vocabulary.filters": ["Filters"],
    "_vocabulary.analysis": ["ConversationSummary", "GeneratedSummary"],
    "_conversation.conversation": ["Conversation", "ConversationOptions"],
    "_models.chat": ["LLM"],
    "_models.embedders": ["Embedder"],
    "_models.local_embedder": ["LocalEmbedder"],
    "_models.openai_chat": ["OpenAIChat"],
    "_models.openai_embedder": ["OpenAIEmbedder"],
    "_storage.connection": ["compact"],
    "_vocabulary.browsing": ["Page", "Session"],
    "_text.redaction": ["redact_secrets"],
    "_store": ["MemoryStore"],
    "_transcripts.exporting": ["export_history"],
    "_transcripts.importing": ["import_history"],
    "_transcripts.report": ["ImportReport"],
    "_user": ["UserMemory"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
