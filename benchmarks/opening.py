"""Opening a folder and recalling once, in a new process, beside langchain-chroma.

It uses the stores that speed.py builds. Imports and loading the embedder are outside the clock.
"""

import os
import shutil
import signal
import time
from argparse import ArgumentParser
from contextlib import closing
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_table, progress
from speed import REPEATS, SYSTEMS, build, folder_of
from systems import System
from workload import (
    MEGABYTE,
    NOW,
    TOP_K,
    QuickEmbedder,
    Workload,
    in_new_process,
    p50,
    resident,
    warm_embedder,
)

SHAPES = ["10,000 turns", "100,000 turns"]
BEFORE = {
    "a clean close": (0, False),
    "100 writes": (100, False),
    "100 writes, a kill": (100, True),
}


def use(folder: str, work: Workload, kind: type[System], writes: int, killed: bool) -> None:
    system = kind(folder, QuickEmbedder(), NOW)
    system.find("user-0", work.questions[0], TOP_K)
    work.chat(system, ["user-0"] * writes, lambda user, question: None)
    if killed:
        os.kill(os.getpid(), signal.SIGKILL)
    system.close()


def first_recall(folder: str, question: str, kind: type[System]) -> tuple[float, float]:
    """Return the milliseconds until the answer, and the megabytes of RSS that it added."""
    import_module("langchain_chroma")
    embedder = warm_embedder()
    before, start = resident(), time.perf_counter()
    with closing(kind(folder, embedder, NOW)) as system:
        assert len(system.find("user-0", question, TOP_K)) == TOP_K
        return (time.perf_counter() - start) * 1000, (resident() - before) / MEGABYTE


def measure(home: Path, work: Workload, shape: str, before: str, repeats: int) -> list[float]:
    runs = []
    with TemporaryDirectory(dir=home) as scratch:
        folders = {kind: f"{scratch}/{kind.name}" for kind in SYSTEMS}
        for kind, folder in folders.items():
            shutil.copytree(folder_of(home, kind, shape), folder)
        for repeat in range(repeats):
            for kind, folder in folders.items():
                arguments = folder, work, kind, *BEFORE[before]
                (earlier := get_context("spawn").Process(target=use, args=arguments)).start()
                earlier.join()
                assert earlier.exitcode == (-signal.SIGKILL if BEFORE[before][1] else 0)
                os.sync()
                runs.append(in_new_process(first_recall, folder, work.questions[-1 - repeat], kind))
    (our_ms, our_mb), (their_ms, their_mb) = (
        map(p50, zip(*runs[n::2], strict=True)) for n in range(2)
    )
    return [our_ms, their_ms, our_ms / their_ms, our_mb, their_mb]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--folder", type=Path, required=True, help="keeps the stores between runs")
    parser.add_argument("--repeats", type=int, default=REPEATS)
    options = parser.parse_args()
    work = Workload(options.locomo)
    options.folder.mkdir(parents=True, exist_ok=True)
    build(options.folder, work, SHAPES)
    cases = progress([(shape, before) for shape in SHAPES for before in BEFORE], "Opening")
    header = ["Store", "After", "ms", "Peer's ms", "Ratio", "RSS (MB)", "Peer's RSS (MB)"]
    rows = ([*case, *measure(options.folder, work, *case, options.repeats)] for case in cases)
    print_table("Open and first recall", header, rows)


if __name__ == "__main__":
    main()
