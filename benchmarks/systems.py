"""This package and its peers behind one interface, all on the same embedder."""

import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import chromadb
import Stemmer
from langchain_core.embeddings import Embeddings

from memory_plugins import Embedder, MemoryStore, Turn

os.environ |= {"MEM0_TELEMETRY": "False", "ANONYMIZED_TELEMETRY": "False"}
_CHROMA_BATCH = 5000


def as_document(turn: Turn) -> str:
    """The peers have no field for the speaker, and find more with the name in the text."""
    return f"{turn.name}: {turn.content}" if turn.name else turn.content


class LangChainEmbedder(Embeddings):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embedder.embed(texts).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


class System:
    """Stores a user's turns, and finds the ids of the best for a query."""

    name: str
    now: datetime

    def __init__(self, location: str, embedder: Embedder, now: datetime) -> None: ...

    def add(self, user: str, turns: Sequence[Turn]) -> None:
        raise NotImplementedError

    def find(self, user: str, query: str, count: int) -> list[str]:
        raise NotImplementedError

    def settle(self) -> None:
        """Wait for any work in the background."""

    def close(self) -> None: ...


class Ours(System):
    name = "memory_plugins"

    def __init__(self, location, embedder, now, **options):
        self.now = now
        self.store = MemoryStore(location, embedder=embedder, clock=lambda: self.now, **options)

    def add(self, user, turns):
        self.store.user(user).add_turns(turns)

    def find(self, user, query, count, **filters):
        return [
            hit.record.id for hit in self.store.user(user).recall(query, top_k=count, **filters)
        ]

    def settle(self):
        self.store.flush()

    def close(self):
        self.store.close()


class LangChainChroma(System):
    name = "langchain-chroma"

    def __init__(self, location, embedder, now):
        from langchain_chroma import Chroma

        settings, url = chromadb.Settings(anonymized_telemetry=False), urlsplit(location)
        if url.scheme == "http":
            self._client = chromadb.HttpClient(url.hostname, url.port, settings=settings)
        else:
            self._client = chromadb.PersistentClient(location, settings)
        self._store = Chroma("turns", LangChainEmbedder(embedder), client=self._client)

    def add(self, user, turns):
        for start in range(0, len(turns), _CHROMA_BATCH):
            batch = turns[start : start + _CHROMA_BATCH]
            fields = [{"user": user, "importance": turn.importance or 0.3} for turn in batch]
            self._store.add_texts(map(as_document, batch), fields, [turn.id for turn in batch])

    def find(self, user, query, count, min_importance=None):
        where = {"user": user}
        if min_importance:
            where = {"$and": [where, {"importance": {"$gte": min_importance}}]}
        return [document.id for document in self._store.similarity_search(query, count, where)]

    def close(self):
        self._client.close()


class LlamaIndexVectors(System):
    name = "LlamaIndex vector retrieval"

    def __init__(self, location, embedder, now):
        from llama_index.core import VectorStoreIndex
        from llama_index.core.embeddings import MockEmbedding

        # Every node and query comes with its vector, so the mock is never asked for one.
        self._index = VectorStoreIndex([], embed_model=MockEmbedding(embed_dim=1))
        self._embed = LangChainEmbedder(embedder).embed_query

    def add(self, user, turns):
        from llama_index.core.schema import TextNode

        texts = {turn.id: as_document(turn) for turn in turns}
        self._index.insert_nodes(
            [TextNode(id_=id, text=text, embedding=self._embed(text)) for id, text in texts.items()]
        )

    def find(self, user, query, count):
        from llama_index.core import QueryBundle

        asked = QueryBundle(query, embedding=self._embed(query))
        return [n.node_id for n in self._index.as_retriever(similarity_top_k=count).retrieve(asked)]


class Mem0(System):
    name = "mem0, vectors only (infer=False)"

    def __init__(self, location, embedder, now):
        os.environ.setdefault("MEM0_DIR", str(Path(location, "mem0")))
        from mem0 import Memory

        config = {
            "vector_store": {"provider": "chroma", "config": {"path": location}},
            "embedder": {"provider": "langchain", "config": {"model": LangChainEmbedder(embedder)}},
            "llm": {"provider": "openai", "config": {"api_key": "never used"}},
            "history_db_path": ":memory:",
        }
        self._memory = Memory.from_config(config)

    def add(self, user, turns):
        for turn in turns:
            message = {"role": turn.role, "content": as_document(turn)}
            self._memory.add([message], user_id=user, metadata={"turn": turn.id}, infer=False)

    def find(self, user, query, count):
        found = self._memory.search(query, top_k=count, filters={"user_id": user}, threshold=0)
        return [result["metadata"]["turn"] for result in found["results"]]


class Bm25(System):
    """Okapi BM25 over stems, with the usual k1 = 1.2 and b = 0.75."""

    name = "BM25"
    _stems = Stemmer.Stemmer("english").stemWords

    def add(self, user, turns):
        self._terms = {turn.id: self._count(as_document(turn)) for turn in turns}
        self._holders = Counter(term for terms in self._terms.values() for term in terms)
        self._mean_length = sum(terms.total() for terms in self._terms.values()) / len(turns)

    def find(self, user, query, count):
        rarity = {
            term: math.log((len(self._terms) + 1) / (self._holders[term] + 0.5))
            for term in self._count(query)
        }

        def score(id: str) -> float:
            terms = self._terms[id]
            damping = 1.2 * (0.25 + 0.75 * terms.total() / self._mean_length)
            return sum(idf * terms[term] / (terms[term] + damping) for term, idf in rarity.items())

        return sorted(self._terms, key=score, reverse=True)[:count]

    def _count(self, text: str) -> Counter[str]:
        return Counter(self._stems(re.findall(r"\w+", text.lower())))
