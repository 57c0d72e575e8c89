"""Time and memory in a live chat on a folder, beside langchain-chroma and the embedding alone."""

import gc
import os
import shutil
import tracemalloc
from argparse import ArgumentParser
from contextlib import closing
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_table, progress
from systems import LangChainChroma, Ours, System, as_document
from workload import (
    FILTERS,
    MEGABYTE,
    NOW,
    WRITE_ROUNDS,
    QuickEmbedder,
    Timings,
    Workload,
    asking,
    compared,
    in_new_process,
    p50,
    resident,
    spread,
    timed,
    warm_embedder,
)

SYSTEMS = (Ours, LangChainChroma)
SHAPES = {
    "1,000 turns": (1, 1000),
    "10,000 turns": (1, 10_000),
    "100,000 turns": (1, 100_000),
    "200 users of 200 turns": (200, 200),
}
ROUNDS = 100
REPEATS = 3
BULK_TURNS = 2000


def folder_of(home: Path, kind: type[System], shape: str) -> Path:
    return home / "{}-{}x{}".format(kind.name, *SHAPES[shape])


def build(home: Path, work: Workload, shapes: list[str]) -> None:
    embedder = QuickEmbedder()
    for shape, kind in progress([(s, kind) for s in shapes for kind in SYSTEMS], "Building"):
        if not (folder := folder_of(home, kind, shape)).exists():
            with TemporaryDirectory(dir=home) as scratch:
                with closing(kind(f"{scratch}/store", embedder, NOW)) as system:
                    for user, turns in work.history(*SHAPES[shape]).items():
                        system.add(user, turns)
                        system.settle()
                Path(scratch, "store").rename(folder)


def live(home: Path, work: Workload, kind: type[System], shape: str, how: str) -> tuple:
    """Return a chat's timings on a copy of the store, the first recall's, and the memory taken."""
    embedder, users = warm_embedder(), [f"user-{n}" for n in range(SHAPES[shape][0])]
    with TemporaryDirectory(dir=home) as scratch:
        shutil.copytree(folder_of(home, kind, shape), scratch, dirs_exist_ok=True)
        os.sync()
        with closing(kind(scratch, embedder, NOW)) as system:
            before, ask = resident(), asking(system, how)
            first, *_ = [timed(system.find, user, work.questions[-1], 1) for user in users]
            rounds = WRITE_ROUNDS if how == "write" else ROUNDS
            timings = work.chat(system, (users * rounds)[:rounds], ask)
            return timings, first, (resident() - before) / MEGABYTE


def working_set(home: Path, work: Workload, shape: str) -> float:
    """Return the bytes that stay allocated, for each turn, once every user has been recalled."""
    users, turns_each = SHAPES[shape]
    with closing(Ours(folder_of(home, Ours, shape), warm_embedder(), NOW)) as system:
        tracemalloc.start()
        for user in range(users):
            system.find(f"user-{user}", work.questions[0], 1)
        gc.collect()
        return tracemalloc.get_traced_memory()[0] / (users * turns_each)


def bulk(home: Path, work: Workload, kind: type[System]) -> tuple[float, float]:
    """Return the time until the turns can be recalled, and until all work on them is done."""
    [(user, turns)] = work.history(1, BULK_TURNS).items()
    with (
        TemporaryDirectory(dir=home) as scratch,
        closing(kind(scratch, warm_embedder(), NOW)) as it,
    ):
        stored = timed(it.add, user, turns)
        return stored, stored + timed(it.settle)


def taking_turns(home: Path, work: Workload, shape: str, how: str) -> list[tuple]:
    """Return for each system its runs' pooled timings, median first recall and median memory."""
    runs = [
        [in_new_process(live, home, work, kind, shape, how) for kind in SYSTEMS]
        for _ in range(REPEATS if prod(SHAPES[shape]) <= 10_000 else 1)
    ]
    pooled = []
    for own in zip(*runs, strict=True):
        timings, first, memory = zip(*own, strict=True)
        times = [ms for run in timings for ms in (run.write if how == "write" else run.recall)]
        pooled.append((times, p50(first), p50(memory)))
    return pooled


def report_live(home: Path, work: Workload, shapes: list[str]) -> None:
    times, opening = [], []
    calls = {how: f"recall, {how}" for how in FILTERS} | {"write": "write an exchange"}
    for shape in progress(shapes, "Chatting"):
        runs = {how: taking_turns(home, work, shape, how) for how in calls}
        times += [[shape, *compared(calls[how], *(run[0] for run in runs[how]))] for how in calls]
        context: Timings = in_new_process(live, home, work, Ours, shape, "context")[0]
        times.append([shape, "context", spread(context.recall), "", ""])
        (_, our_first, our_memory), (_, their_first, their_memory) = runs["no filter"]
        per_turn = in_new_process(working_set, home, work, shape)
        opening.append([shape, our_first, their_first, our_memory, their_memory, per_turn])
    names = [kind.name for kind in SYSTEMS]
    print_table("Milliseconds, p50 / p95", ["Store", "Call", *names, "Speed-up"], times)
    header = [f"{what}, {name}" for what in ("First recall (ms)", "RSS (MB)") for name in names]
    print_table("After opening", ["Store", *header, "Working set (bytes a turn)"], opening)


def report_bulk(home: Path, work: Workload) -> None:
    runs = [[in_new_process(bulk, home, work, kind) for kind in SYSTEMS] for _ in range(REPEATS)]
    rows = [
        [kind.name, *(p50(times) / 1000 for times in zip(*own, strict=True))]
        for kind, own in zip(SYSTEMS, zip(*runs, strict=True), strict=True)
    ]
    embedder, [turns] = warm_embedder(), work.history(1, BULK_TURNS).values()
    rows.append(["Embedding alone", timed(embedder.embed, [*map(as_document, turns)]) / 1000, ""])
    print_table(f"Seconds to load {BULK_TURNS:,} turns", ["System", "Recallable", "Done"], rows)
    alone = [timed(embedder.embed, [question]) for question in work.questions[:ROUNDS]]
    print(f"\nEmbedding a question alone, p50 / p95: {spread(alone)} ms")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--folder", type=Path, required=True, help="keeps the stores between runs")
    parser.add_argument("--most-turns", type=int, default=100_000, help="skip larger stores")
    options = parser.parse_args()
    shapes = [name for name in SHAPES if prod(SHAPES[name]) <= options.most_turns]
    work = Workload(options.locomo)
    options.folder.mkdir(parents=True, exist_ok=True)
    build(options.folder, work, shapes)
    report_live(options.folder, work, shapes)
    report_bulk(options.folder, work)


if __name__ == "__main__":
    main()
