"""Kill a writer again and again, and check that no acknowledged turn is lost.

    python -m benchmarks.crashes --kills 100

Every other kill is aimed at the moment when Chroma rewrites its index files. The writer is a
process of its own that reports each turn after storing it.
"""

import argparse
import logging
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

from rich.progress import track

from memory_plugins import MemoryStore, Turn
from memory_plugins.testing import HashEmbedder

KILLS_PER_FOLDER = 10
BATCH = 25


def open_store(folder: Path, *, background: bool) -> MemoryStore:
    return MemoryStore(folder, embedder=HashEmbedder(64), background=background)


def text_of(id: str) -> str:
    return f"Parcel p{id} arrived."


def write_for_ever(folder: Path, round: int) -> None:
    user = open_store(folder, background=True).user("jane")
    for batch in count():
        ids = [f"{round}x{batch}x{n}" for n in range(1 if batch % 2 else BATCH)]
        user.add_turns(
            [Turn(role="user", content=text_of(id), id=id, session_id="s") for id in ids]
        )
        print(*ids, flush=True)


def kill_a_writer(folder: Path, round: int, in_flush: bool, rng: random.Random) -> list[str]:
    """Return the ids that it had acknowledged."""
    log = folder.with_suffix(".log")
    command = [sys.executable, __file__, "--write", str(folder), "--round", str(round)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output) as writer:
        while not log.stat().st_size and writer.poll() is None:
            time.sleep(0.01)
        if in_flush:
            # The first of these is written as a flush begins, and the second as it ends.
            name = rng.choice(["data_level0.bin", "index_metadata.pickle"])
            before = _stamps(folder, name)
            while _stamps(folder, name) == before and writer.poll() is None:
                time.sleep(0.0001)
        else:
            time.sleep(rng.uniform(0, 0.7))
        if writer.poll() is not None:
            sys.exit("The writer failed by itself.")
        writer.kill()
    return log.read_text().rpartition("\n")[0].split()


def _stamps(folder: Path, name: str) -> list[int]:
    return [path.stat().st_mtime_ns for path in folder.glob(f"*/{name}")]


def check(folder: Path, acknowledged: list[str]) -> Counter[str]:
    with open_store(folder, background=False) as store:
        user = store.user("jane")
        user.end_session("s")
        turns = {turn.id: turn.content for turn in user.records(kinds=["turn"])}
        covered = Counter(
            id for summary in user.records(kinds=["summary"]) for id in summary.sources
        )
        found = (
            id in [hit.record.id for hit in user.recall(f"p{id}", kinds=["turn"])]
            for id in acknowledged[-50:] + acknowledged[::100]
        )
        return Counter(
            lost=sum(turns.get(id) != text_of(id) for id in acknowledged),
            unrecallable=sum(not hit for hit in found),
            not_summarised_once=sum(covered[id] != 1 for id in turns),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--round", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write:
        write_for_ever(options.write, options.round)
    logging.basicConfig()
    rng, faults, total = random.Random(0), Counter[str](), 0
    acknowledged: dict[Path, list[str]] = {}
    with tempfile.TemporaryDirectory() as root:
        for round in track(range(options.kills), "Killing"):
            folder = Path(root, str(round // KILLS_PER_FOLDER))
            ids = kill_a_writer(folder, round, round % 2 == 1, rng)
            acknowledged.setdefault(folder, []).extend(ids)
            faults.update(check(folder, acknowledged[folder]))
            total += len(ids)
        repairs = len(list(Path(root).glob("*/damaged-*")))
    print(f"{options.kills} kills, {total} turns acknowledged, {repairs} repairs, {dict(faults)}")
    sys.exit(faults.total() > 0)


if __name__ == "__main__":
    main()
