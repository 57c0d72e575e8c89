"""1,000 users and 100,000 records on a loopback Chroma server, beside langchain-chroma."""

import random
import tracemalloc
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path

from chroma_server import ChromaServer
from harness import print_table, progress
from systems import LangChainChroma, Ours
from workload import (
    FILTERS,
    MEGABYTE,
    NOW,
    QuickEmbedder,
    Workload,
    asking,
    compared,
    in_new_process,
    resident,
    timed,
    warm_embedder,
)

USERS, TURNS_EACH = 1000, 100
ACTIVE_USERS = 100
BUDGET = 64 * MEGABYTE  # A fifth of what all the users would take.


def build(url: str, work: Workload) -> None:
    """Adding a turn again changes nothing, so a build that was interrupted can be run again."""
    embedder = QuickEmbedder()
    with (
        closing(Ours(url, embedder, NOW)) as ours,
        closing(LangChainChroma(url, embedder, NOW)) as theirs,
    ):
        for user, turns in progress(work.history(USERS, TURNS_EACH).items(), "Building"):
            ours.store.user(user).add_turns(turns, learn=False)
            theirs.add(user, turns)


def report_times(url: str, work: Workload) -> None:
    embedder = warm_embedder()
    users = [f"user-{n}" for n in random.Random(0).sample(range(USERS), ACTIVE_USERS)]
    with (
        closing(Ours(url, embedder, NOW, cache_bytes=BUDGET)) as ours,
        closing(LangChainChroma(url, embedder, NOW)) as theirs,
    ):
        cold = [
            [timed(asking(system, "no filter"), user, work.questions[-1]) for user in users]
            for system in (ours, theirs)
        ]
        rows = [compared("recall, the user's first", *cold)]
        for how in progress(FILTERS, "Chatting"):
            one, other = (work.chat(it, users, asking(it, how)) for it in (ours, theirs))
            rows.append(compared(f"recall, warm, {how}", one.recall, other.recall))
    header = ["Call", Ours.name, LangChainChroma.name, "Speed-up"]
    print_table("Milliseconds, p50 / p95", header, rows)


def memory(url: str, work: Workload, traced: bool) -> float:
    """Return the most megabytes held while every user is recalled: allocated, or resident."""
    with closing(Ours(url, warm_embedder(), NOW, cache_bytes=BUDGET)) as ours:
        held = resident
        if traced:
            tracemalloc.start()
            held = lambda: tracemalloc.get_traced_memory()[0]  # noqa: E731
        before = most = held()
        for user in progress(range(USERS), "Visiting every user"):
            ours.find(f"user-{user}", work.questions[user % len(work.questions)], 1)
            most = max(most, held())
        return (most - before) / MEGABYTE


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--folder", type=Path, required=True, help="keeps the data between runs")
    options = parser.parse_args()
    work, built = Workload(options.locomo), options.folder / "built"
    with ChromaServer(options.folder) as server:
        if not built.exists():
            build(server.url, work)
            built.touch()
        report_times(server.url, work)
        held = [in_new_process(memory, server.url, work, traced) for traced in (True, False)]
    print_table("Megabytes", ["Budget", "Most allocated", "RSS"], [[BUDGET // MEGABYTE, *held]])


if __name__ == "__main__":
    main()
