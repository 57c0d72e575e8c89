"""Four processes of four threads write for one user to one server, which is restarted midway.

    python -m benchmarks.workers --turns 3000

Writers repeat a call that fails, and give no ids. Summaries come from a scripted LLM, so that its
calls show how much work was done twice.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from benchmarks.chroma_server import ChromaServer
from memory_plugins import MemoryStore, StorageError
from memory_plugins.testing import HashEmbedder, ScriptedLLM

PROCESSES = THREADS = 4
again = Retrying(
    retry=retry_if_exception_type(StorageError), wait=wait_fixed(0.2), stop=stop_after_delay(120)
)


def open_store(url: str, background: bool) -> MemoryStore:
    llm = ScriptedLLM(summary=lambda prompt: time.sleep(0.1) or prompt[-1000:])
    return MemoryStore(url, embedder=HashEmbedder(64), llm=llm, background=background)


def write(url: str, texts: list[str]) -> None:
    with again(open_store, url, True) as store, ThreadPoolExecutor(THREADS) as threads:
        add = store.user("jane").add_turn
        list(threads.map(lambda text: again.copy()(add, "guide", text, session_id="s"), texts))
        again(store.flush)


def run(folder: Path, turns: int) -> tuple[Counter[str], str]:
    texts = [f"Parcel {number} arrived." for number in range(turns)]
    with (
        ChromaServer(folder) as server,
        open_store(server.url, False) as store,
        ProcessPoolExecutor(PROCESSES, get_context("spawn")) as processes,
    ):
        user = store.user("jane")
        writers = [
            processes.submit(write, server.url, texts[n::PROCESSES]) for n in range(PROCESSES)
        ]
        while len(user.records(kinds=["turn"])) < turns // 2 and not any(w.done() for w in writers):
            time.sleep(0.2)
        server.stop()
        server.start()
        for writer in writers:
            writer.result()
        user.end_session("s")
        followed, calls = user.records(), store.status().llm_calls
        with open_store(server.url, False) as fresh:
            records = fresh.user("jane").records()
    said = Counter(record.content for record in records if record.kind == "turn")
    covered = Counter(id for record in records for id in record.sources)
    faults = Counter(
        lost=sum(not said[text] for text in texts),
        doubled=sum(times > 1 for times in said.values()),
        not_summarised_once=sum(covered[r.id] != 1 for r in records if r.kind == "turn"),
        missed_by_a_reader=int(followed != records),
    )
    summaries = len(records) - said.total()
    return faults, f"{turns} turns, {summaries} summaries, {calls} LLM calls, {dict(faults)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=3000)
    with tempfile.TemporaryDirectory() as folder:
        faults, report = run(Path(folder), parser.parse_args().turns)
    print(report)
    sys.exit(faults.total() > 0)


if __name__ == "__main__":
    main()
