"""Memory as a retriever."""

import asyncio
from typing import Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from pydantic import ConfigDict, Field

from memory_plugins._api.adapters import AdapterOptions, Store
from memory_plugins._api.store import MemoryStore
from memory_plugins._chat.options import (
    Id,
    RetrieverOptions,
)
from memory_plugins._chat.thread import describe
from memory_plugins._types.errors import checking_input
from memory_plugins._types.limits import check_count
from memory_plugins.langchain._run import options_of_run


# Both bases declare `tags`, and LangChain needs its own declaration to hold.
class MemoryRetriever(BaseRetriever, RetrieverOptions):  # type: ignore[misc]
    """Retrieves one user's facts, summaries and turns as documents, best first.

    It also takes `min_importance`, `timezone`, `shared` and `on_error`, as `ConversationOptions`
    describes them. A call's config may name another `timezone`.

    Attributes:
        store: Where memories are kept.
        user_id: Whose. Without one, each call's config names it.
        k: The most documents to return. `invoke(query, k=...)` overrides it.
        tags: Required of all that is retrieved. LangChain also puts them on its traces.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    store: Store
    user_id: Id | None = None
    k: int = Field(default=5, ge=1)

    def __init__(self, store: MemoryStore, **fields: Any) -> None:
        fields["store"] = store
        with checking_input():
            super().__init__(**fields)
        AdapterOptions.of(self)  # LangChain declares `tags`, and does not check them as we do.

    # `BaseRetriever` does not hand the config on, and it may name the user.
    def invoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """Return the documents that best answer `input`."""
        return super().invoke(input, config, run_config=config, **kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        """The async twin of `invoke`."""
        return await super().ainvoke(input, config, run_config=config, **kwargs)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return self._documents(query, **kwargs)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        return await asyncio.to_thread(self._documents, query, **kwargs)

    def _documents(
        self,
        query: str,
        run_config: RunnableConfig | None = None,
        k: int | None = None,
        verbose: bool = False,  # `BaseRetriever` reads it, and then passes it on.
    ) -> list[Document]:
        thread = options_of_run(AdapterOptions.of(self), config=run_config).thread()
        hits = thread.hits(query, self.k if k is None else check_count(k, "k"))
        return [Document(hit.passage, id=hit.record.id, metadata=describe(hit)) for hit in hits]
