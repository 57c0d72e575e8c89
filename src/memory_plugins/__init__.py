"""Long-term memory for LangChain and LlamaIndex, on Chroma."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memory_plugins._api.conversation import Conversation
    from memory_plugins._api.store import MemoryStore
    from memory_plugins._api.transfer import export_history, import_history
    from memory_plugins._api.user import UserMemory
    from memory_plugins._chat.options import ConversationOptions
    from memory_plugins._models.chat import LLM
    from memory_plugins._models.embedders import Embedder
    from memory_plugins._models.local_embedder import LocalEmbedder
    from memory_plugins._models.openai_chat import OpenAIChat
    from memory_plugins._models.openai_embedder import OpenAIEmbedder
    from memory_plugins._storage.connection import compact
    from memory_plugins._text.redaction import redact_secrets
    from memory_plugins._transfer.report import ImportReport
    from memory_plugins._types.analysis import ConversationSummary, GeneratedSummary
    from memory_plugins._types.browsing import Page, Session
    from memory_plugins._types.errors import (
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
    from memory_plugins._types.filters import Filters
    from memory_plugins._types.policy import Decay, Policy
    from memory_plugins._types.records import (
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
    "_types.errors": [name for name in __all__ if name.endswith("Error")],
    "_types.records": [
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
    "_types.policy": ["Decay", "Policy"],
    "_types.filters": ["Filters"],
    "_types.analysis": ["ConversationSummary", "GeneratedSummary"],
    "_api.conversation": ["Conversation"],
    "_chat.options": ["ConversationOptions"],
    "_models.chat": ["LLM"],
    "_models.embedders": ["Embedder"],
    "_models.local_embedder": ["LocalEmbedder"],
    "_models.openai_chat": ["OpenAIChat"],
    "_models.openai_embedder": ["OpenAIEmbedder"],
    "_storage.connection": ["compact"],
    "_types.browsing": ["Page", "Session"],
    "_text.redaction": ["redact_secrets"],
    "_api.store": ["MemoryStore"],
    "_api.transfer": ["export_history", "import_history"],
    "_transfer.report": ["ImportReport"],
    "_api.user": ["UserMemory"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
