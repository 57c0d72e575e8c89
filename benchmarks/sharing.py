"""Let 8 processes work on one folder, and kill the one that holds it again and again.

    python -m benchmarks.sharing --kills 1000

Each process writes, edits and forgets, and reports in one log what was acknowledged. Before each
step it checks the others' newest reports against its own store. At the end the whole log is
checked, once from the snapshots and once from Chroma alone.
"""

import argparse
import faulthandler
import json
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from multiprocessing import get_context
from multiprocessing.process import BaseProcess
from pathlib import Path
from uuid import uuid4

from rich.progress import track

from memory_plugins import MemoryStore, UserMemory
from memory_plugins.testing import HashEmbedder

PROCESSES = 8
USERS = ("ann", "bob", "cat")
KILLS_PER_FOLDER = 100
HANG_SECONDS = 120
CHECKED_AT_ONCE = 4


def open_store(folder: Path, *, background: bool) -> MemoryStore:
    return MemoryStore(folder, embedder=HashEmbedder(64), background=background)


def step(user: UserMemory, fate: str) -> list[str]:
    """Store a turn under an id of the store's choosing, so that a doubled write would show."""
    word = f"p{uuid4().hex}"
    id = user.add_turn("user", f"Parcel {word} arrived.", session_id="s").id
    if fate == "edited":
        user.update(id, f"Parcel {word} edited.")
    elif fate == "forgotten":
        user.forget(id)
    return [user.user_id, id, word, fate]


def sees(user: UserMemory, id: str, word: str, fate: str) -> bool:
    found = [hit.record for hit in user.recall(word, top_k=20) if word in hit.record.content]
    if fate == "forgotten":
        return not found and user.get(id) is None
    return [r.content for r in found if r.kind == "turn"] == [f"Parcel {word} {fate}."]


def work(folder: Path, log: Path) -> None:
    chance = random.Random()
    faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    store = open_store(folder, background=True)
    with log.open("ab", buffering=0) as reports:
        while True:
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            for user_id, *report in read(log, CHECKED_AT_ONCE):
                if not sees(store.user(user_id), *report):
                    sys.exit(f"A process does not see {report}.")
            fate = chance.choice(["arrived", "arrived", "edited", "forgotten"])
            reports.write(json.dumps(step(store.user(chance.choice(USERS)), fate)).encode() + b"\n")


def read(log: Path, last: int = 0) -> list[list[str]]:
    return list(map(json.loads, log.read_bytes().split(b"\n")[:-1][-last:]))


def check(folder: Path, log: Path) -> Counter[str]:
    faults = Counter(lost=0, doubled=0, returned=0, summarised_twice=0)
    with open_store(folder, background=False) as store:
        records = [r for id in USERS for r in store.user(id).records(include_superseded=True)]
    live = [record for record in records if not record.superseded_by]
    turns = Counter(record.content for record in live if record.kind == "turn")
    words = {word for record in records for word in record.content.split()}
    covered = Counter(id for record in live if record.kind == "summary" for id in record.sources)
    faults["doubled"] = sum(count > 1 for count in turns.values())
    faults["summarised_twice"] = sum(covered[r.id] > 1 for r in live if r.kind == "turn")
    for _, _, word, fate in read(log):
        if fate == "forgotten":
            faults["returned"] += word in words
        else:
            faults["lost"] += not turns[f"Parcel {word} {fate}."]
    return faults


def kill_holders(folder: Path, log: Path, kills: int, chance: random.Random) -> int:
    """Return how many processes failed or hung. Every tenth kill comes during a takeover."""
    # The processes are forked from a server that has only imported the code, to start quickly.
    context, failed = get_context("forkserver"), 0
    context.set_forkserver_preload(["memory_plugins._api.store", "memory_plugins.testing"])
    running: dict[int | None, BaseProcess] = {}

    def holder() -> BaseProcess | None:
        nonlocal failed
        for pid in [pid for pid, process in running.items() if not process.is_alive()]:
            failed += running.pop(pid).exitcode != -signal.SIGKILL
        while len(running) < PROCESSES:
            (process := context.Process(target=work, args=(folder, log))).start()
            running[process.pid] = process
        address = folder / "memory-plugins.holder"
        return running.get(json.loads(address.read_bytes())["pid"]) if address.exists() else None

    try:
        for kill in range(kills):
            size = log.stat().st_size
            while not (victim := holder()) or (kill % 10 != 9 and log.stat().st_size == size):
                if failed > PROCESSES:
                    return failed
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.4))
            victim.kill()
            victim.join()
        holder()
    finally:
        for process in running.values():
            process.kill()
            process.join()
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    kills = parser.parse_args().kills
    chance, faults, steps, repairs = random.Random(0), Counter[str](), 0, 0
    for done in track(range(0, kills, KILLS_PER_FOLDER), "Killing"):
        with tempfile.TemporaryDirectory() as root:
            folder, log = Path(root, "memory"), Path(root, "log")
            log.touch()
            faults["failed"] += kill_holders(
                folder, log, min(KILLS_PER_FOLDER, kills - done), chance
            )
            faults.update(check(folder, log))
            shutil.rmtree(folder / "snapshots")
            faults.update(check(folder, log))
            steps += len(read(log))
            repairs += len(list(folder.glob("damaged-*")))
    print(f"{kills} kills, {steps} steps acknowledged, {repairs} repairs, {dict(faults)}")
    sys.exit(faults.total() > 0)


if __name__ == "__main__":
    main()
