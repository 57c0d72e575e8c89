"""Memory as a retriever."""

import asyncio
from collections.abc import Sequence
from datetime import tzinfo

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from memory_plugins._api.access import Access, describe
from memory_plugins._api.options import OnError, Options
from memory_plugins._api.store import MemoryStore
from memory_plugins._types.limits import check_count
from memory_plugins._types.records import Hit

_FOR_THE_MODEL = ("kind", "role", "name", "at", "shared")


class MemoryNodeRetriever(BaseRetriever):
    """Retrieves one user's facts, summaries and turns as nodes, best first.

    Args:
        store: Where memories are kept.
        user_id: Whose.
        top_k: The most nodes to return.
        tags: Required of all that is retrieved.
        min_importance: Leaves out what has faded below it.
        timezone: The user's, as an IANA name or a `tzinfo`.
        shared: The names of the shared memories that are searched as well.
        on_error: "warn" logs a failure of the store, and returns no nodes.
        callback_manager: As for any retriever.
    """

    def __init__(
        self,
        store: MemoryStore,
        *,
        user_id: str,
        top_k: int = 5,
        tags: Sequence[str] | None = None,
        min_importance: float | None = None,
        timezone: str | tzinfo | None = None,
        shared: Sequence[str] | None = None,
        on_error: OnError = "raise",
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager)
        self._top_k = check_count(top_k, "top_k")
        self._conversation = Access(
            Options(
                store,
                user_id,
                tags=tags,
                min_importance=min_importance,
                on_error=on_error,
                timezone=timezone,
                shared=shared,
            )
        )

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [_node(hit) for hit in self._conversation.hits(query_bundle.query_str, self._top_k)]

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
