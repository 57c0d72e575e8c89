"""Memory as a retriever."""

import asyncio
from typing import Any

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.options import (
    RetrieverOptions,
)
from memory_plugins._chat.thread import describe
from memory_plugins._types.limits import check_count
from memory_plugins._types.records import Hit

_FOR_THE_MODEL = ("kind", "role", "name", "at", "shared")


class MemoryNodeRetriever(BaseRetriever):
    """Retrieves one user's facts, summaries and turns as nodes, best first.

    Args:
        store: Where memories are kept.
        user_id: Whose.
        top_k: The most nodes to return.
        callback_manager: As for any retriever.
        **options: `tags`, `min_importance`, `timezone`, `shared` and `on_error`, as
            `ConversationOptions` describes them.
    """

    def __init__(
        self,
        store: MemoryStore,
        *,
        user_id: str,
        top_k: int = 5,
        callback_manager: CallbackManager | None = None,
        **options: Any,
    ) -> None:
        super().__init__(callback_manager)
        self._top_k = check_count(top_k, "top_k")
        self._thread = AdapterOptions.checked(
            store, user_id, None, options, among=RetrieverOptions
        ).thread()

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [_node(hit) for hit in self._thread.hits(query_bundle.query_str, self._top_k)]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _node(hit: Hit) -> NodeWithScore:
    metadata = describe(hit)
    hidden = [key for key, value in metadata.items() if key not in _FOR_THE_MODEL or not value]
    node = TextNode(
        id_=hit.record.id,
        text=hit.passage,
        metadata=metadata,
        excluded_llm_metadata_keys=hidden,
        excluded_embed_metadata_keys=list(metadata),
    )
    return NodeWithScore(node=node, score=hit.score)
