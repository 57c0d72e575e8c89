"""Time LangGraphStore's search beside LangGraph's own stores, in one run with one embedder.

    python benchmarks/graph_store.py --locomo locomo10.json

The stores take turns at each call. Queries are embedded beforehand, so only the stores are timed.
"""

import tempfile
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pysqlite3  # Many builds of Python's own sqlite3 cannot load the vector extension.
from harness import print_table, progress
from langchain_core.embeddings import Embeddings
from langgraph.store.base import BaseStore, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore
from workload import QuickEmbedder, Workload, p50, timed

from memory_plugins import MemoryStore
from memory_plugins.langchain import LangGraphStore

NAMESPACE = ("memories", "jane")
_BATCH = 500


class ForLangGraph(Embeddings):
    def __init__(self, embedder: QuickEmbedder) -> None:
        self._embedder = embedder

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embedder.embed(texts).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


def calls(size: int) -> dict[str, Callable[[BaseStore, str], object]]:
    def put(store: BaseStore, text: str) -> None:
        store.put(NAMESPACE, "0", {"text": text, "topic": 0})

    return {
        "search by query": lambda store, text: store.search(NAMESPACE, query=text),
        "search by query, a filter passing 10%": lambda store, text: store.search(
            NAMESPACE, query=text, filter={"topic": 3}
        ),
        "search by a filter passing 10%": lambda store, _: store.search(
            NAMESPACE, filter={"topic": 3}
        ),
        "search by a filter passing none": lambda store, _: store.search(
            NAMESPACE, filter={"topic": {"$gt": 10}}
        ),
        "search with neither": lambda store, _: store.search(NAMESPACE),
        "put, then search by query": lambda store, text: (
            put(store, text),
            store.search(NAMESPACE, query=text),
        ),
        "get": lambda store, _: store.get(NAMESPACE, str(size // 2)),
        "put": put,
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=30)
    arguments = parser.parse_args()
    work, embedder = Workload(arguments.locomo), QuickEmbedder()
    texts = [turn.content for turn in work.history(1, arguments.items)["user-0"]]
    puts = [PutOp(NAMESPACE, str(n), {"text": t, "topic": n % 10}) for n, t in enumerate(texts)]
    questions = work.questions[: arguments.rounds]
    index = {"embed": ForLangGraph(embedder), "fields": ["text"]}
    index["dims"] = embedder.embed(questions).shape[1]
    with (
        tempfile.TemporaryDirectory() as home,
        MemoryStore(f"{home}/ours", embedder=embedder, background=False) as memory,
        closing(pysqlite3.connect(f"{home}/theirs.sqlite", isolation_level=None)) as sqlite,
    ):
        stores = {
            "LangGraphStore": LangGraphStore(memory, index={"fields": ["text"]}),
            "InMemoryStore": InMemoryStore(index=index),
            "SqliteStore": SqliteStore(sqlite, index=index),
        }
        for start in progress(range(0, len(puts), _BATCH), "Filling"):
            for store in stores.values():
                store.batch(puts[start : start + _BATCH])
        for store in stores.values():
            assert len(store.search(NAMESPACE, limit=len(puts) + 1)) == len(puts)
            assert store.search(NAMESPACE, query=texts[7])[0].key == "7"
        rows = []
        for name, call in progress(calls(len(puts)).items(), "Timing"):
            times = [[timed(call, store, text) for store in stores.values()] for text in questions]
            rows.append([name, *map(p50, zip(*times, strict=True))])
    print_table(f"Median milliseconds with {len(puts):,} items", ["Call", *stores], rows)


if __name__ == "__main__":
    main()
