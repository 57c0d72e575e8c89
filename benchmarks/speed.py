"""Times in a live chat on a folder, beside langchain-chroma and the embedding alone."""

import os
import shutil
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_table, progress
from systems import LangChainChroma, Ours, System, as_document
from workload import (
    FILTERS,
    NOW,
    WRITE_ROUNDS,
    QuickEmbedder,
    Timings,
    Workload,
    asking,
    compared,
    in_new_process,
    p50,
    spread,
    timed,
    warm_embedder,
)

from memory_plugins import LocalEmbedder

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
AS_A_GUEST = ("min_importance=0.2", "write")


class Guest(Ours):
    """This package, on a folder that another process holds."""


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


def live(home: Path, work: Workload, kind: type[System], shape: str, how: str) -> Timings:
    """Return a chat's timings on a copy of the store."""
    with TemporaryDirectory(dir=home) as scratch:
        shutil.copytree(folder_of(home, kind, shape), scratch, dirs_exist_ok=True)
        os.sync()
        if kind is not Guest:
            return chat(scratch, work, kind, shape, how)
        with closing(Ours(scratch, LocalEmbedder(), NOW, background=False)):
            return in_new_process(chat, scratch, work, kind, shape, how)


def chat(folder: str, work: Workload, kind: type[System], shape: str, how: str) -> Timings:
    users = [f"user-{n}" for n in range(SHAPES[shape][0])]
    with closing(kind(folder, warm_embedder(), NOW)) as system:
        for user in users:
            system.find(user, work.questions[-1], 1)
        rounds = WRITE_ROUNDS if how == "write" else ROUNDS
        return work.chat(system, (users * rounds)[:rounds], asking(system, how))


def bulk(home: Path, work: Workload, kind: type[System]) -> tuple[float, float]:
    """Return the time until the turns can be recalled, and until all work on them is done."""
    [(user, turns)] = work.history(1, BULK_TURNS).items()
    with (
        TemporaryDirectory(dir=home) as scratch,
        closing(kind(scratch, warm_embedder(), NOW)) as it,
    ):
        stored = timed(it.add, user, turns)
        return stored, stored + timed(it.settle)


def taking_turns(
    home: Path, work: Workload, shape: str, how: str, repeats: int
) -> list[list[float]]:
    """Return the pooled timings of each system's runs, and for some calls those of a guest."""
    kinds = (*SYSTEMS, Guest) if how in AS_A_GUEST else SYSTEMS
    runs = [
        [in_new_process(live, home, work, kind, shape, how) for kind in kinds]
        for _ in range(repeats if prod(SHAPES[shape]) <= 10_000 else 1)
    ]
    return [
        [ms for run in own for ms in (run.write if how == "write" else run.recall)]
        for own in zip(*runs, strict=True)
    ]


def report_live(home: Path, work: Workload, shapes: list[str], repeats: int) -> None:
    def rows() -> Iterator[list[str]]:
        for shape in progress(shapes, "Chatting"):
            for how, call in calls.items():
                ours, theirs, *guest = taking_turns(home, work, shape, how, repeats)
                as_a_guest = f"{p50(guest[0]) / p50(ours):.2f}x" if guest else ""
                yield [shape, *compared(call, ours, theirs), as_a_guest]
            context = in_new_process(live, home, work, Ours, shape, "context")
            yield [shape, "context", spread(context.recall), "", "", ""]

    calls = {how: f"recall, {how}" for how in FILTERS} | {"write": "write an exchange"}
    header = ["Store", "Call", *(kind.name for kind in SYSTEMS), "Speed-up", "A guest's time"]
    print_table("Milliseconds, p50 / p95", header, rows())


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
    parser.add_argument("--repeats", type=int, default=REPEATS, help="up to 10,000 turns")
    options = parser.parse_args()
    shapes = [name for name in SHAPES if prod(SHAPES[name]) <= options.most_turns]
    work = Workload(options.locomo)
    options.folder.mkdir(parents=True, exist_ok=True)
    build(options.folder, work, shapes)
    report_live(options.folder, work, shapes, options.repeats)
    report_bulk(options.folder, work)


if __name__ == "__main__":
    main()
