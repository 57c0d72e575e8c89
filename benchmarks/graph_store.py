"""Time LangGraphStore's search beside LangGraph's own stores, in one run with one embedder.

    python benchmarks/graph_store.py --locomo locomo10.json

The stores take turns at each call. Queries are embedded beforehand, so only the stores are timed.
`--crowd` times one user's recall beside 200 async calls of another, with the default embedder.
"""

import asyncio
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Awaitable, Callable
from contextlib import closing
from itertools import cycle
from pathlib import Path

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
_CROWD = 200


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


async def crowd(memory: MemoryStore, work: Workload, rounds: int) -> list[list[object]]:
    """Time the recall that comes right behind a crowd of calls, and those until it has gone."""
    bob, questions = memory.user("bob"), cycle(work.questions)
    bob.add_turns(work.history(1, 100)["user-0"])
    kinds: dict[str, Callable[[BaseStore, int], Awaitable[object]]] = {
        "aput": lambda store, n: store.aput(NAMESPACE, str(n), {"text": next(questions)}),
        "aget": lambda store, n: store.aget(NAMESPACE, str(n)),
        "asearch": lambda store, _: store.asearch(NAMESPACE, query=next(questions)),
    }

    async def recall() -> float:
        start = time.perf_counter()
        assert await bob.arecall(next(questions))
        return (time.perf_counter() - start) * 1000

    rows, store = [], LangGraphStore(memory)
    await recall()
    for name, call in progress(kinds.items(), "Timing"):
        alone, first, during = [], [], []
        for _ in range(rounds):
            alone += [await recall() for _ in range(10)]
            everyone = asyncio.gather(*(call(store, n) for n in range(_CROWD)))
            first.append(await asyncio.create_task(recall()))
            during.append(first[-1])
            while not everyone.done():
                during.append(await recall())
            await everyone
        ratios = (f"{p50(times) / p50(alone):.1f}x" for times in (first, during))
        rows.append([name, p50(alone), *ratios])
    return rows


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--crowd", action="store_true")
    arguments = parser.parse_args()
    work = Workload(arguments.locomo)
    if arguments.crowd:
        with tempfile.TemporaryDirectory() as home, MemoryStore(home, background=False) as memory:
            rows = asyncio.run(crowd(memory, work, arguments.rounds))
        columns = ["Calls", "Alone, ms", "Right behind them", "While they run"]
        print_table(f"Another user's median recall beside {_CROWD} calls", columns, rows)
    else:
        compare(work, arguments.items, arguments.rounds)


def compare(work: Workload, items: int, rounds: int) -> None:
    import pysqlite3  # Many builds of Python's own sqlite3 cannot load the vector extension.

    embedder = QuickEmbedder()
    texts = [turn.content for turn in work.history(1, items)["user-0"]]
    puts = [PutOp(NAMESPACE, str(n), {"text": t, "topic": n % 10}) for n, t in enumerate(texts)]
    questions = work.questions[:rounds]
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
