from ._api.conversation import Conversation
from ._api.store import MemoryStore
from ._api.transfer import export_history, import_history
from ._api.user import UserMemory
from ._chat.options import ConversationOptions
from ._models.chat import LLM
from ._models.embedders import Embedder
from ._models.local_embedder import LocalEmbedder
from ._models.openai_chat import OpenAIChat
from ._models.openai_embedder import OpenAIEmbedder
from ._storage.connection import compact
from ._text.redaction import redact_secrets
from ._transfer.report import ImportReport
from ._types.analysis import ConversationSummary, GeneratedSummary
from ._types.errors import (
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
from ._types.filters import Filters
from ._types.policy import Decay, Policy
from ._types.records import (
    Context,
    Failure,
    Forgotten,
    Hit,
    Maintenance,
    Page,
    Record,
    Session,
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
