"""What importing a generated ChatGPT export costs. Run: python -m benchmarks.importing

Memory: a dry run reads files of growing size, each in a new process, beside `json.load`.
Time: a slice is really imported, and the time inside the embedder and inside Chroma is added up.
"""

import argparse
import json
import random
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from chromadb.api.models.Collection import Collection

from memory_plugins import LocalEmbedder, MemoryStore, import_history

WORDS = (  # noqa: SIM905
    "the a of to and in that it with for hive honey queen winter frame garden boat river lesson "
    "invoice flight recipe doctor python error budget kitchen contract morning sister check plan "
    "move keep ask write clean heavy early simple careful second"
).split()


def conversation(number: int, rng: random.Random) -> dict:
    """Twenty messages: questions of one to three sentences, and answers of 3 to 25."""
    mapping, parent = {"root": {"parent": None, "message": None}}, "root"
    for place in range(20):
        role, sentences = ("assistant", (3, 25)) if place % 2 else ("user", (1, 3))
        text = " ".join(
            " ".join(rng.choices(WORDS, k=14)).capitalize() + "."
            for _ in range(rng.randint(*sentences))
        )
        id = f"{rng.getrandbits(128):032x}"
        message = {
            "id": id,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": 1.7e9 + number * 3600 + place * 30,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "recipient": "all",
            "metadata": {},
        }
        mapping[id], parent = {"id": id, "parent": parent, "message": message}, id
    return {"id": f"c{number}", "title": "A chat", "current_node": parent, "mapping": mapping}


def generate(path: Path, megabytes: float) -> Path:
    rng, number = random.Random(0), 0
    with path.open("w", encoding="utf-8") as file:
        while file.tell() < megabytes * 1e6:
            file.write(("," if number else "[") + json.dumps(conversation(number, rng)))
            number += 1
        file.write("]")
    return path


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def read(path: Path) -> tuple[int, float, float]:
    with TemporaryDirectory() as folder, MemoryStore(folder, background=False) as store:
        start = time.perf_counter()
        report = import_history(store, path, user_id="jane", dry_run=True)
        return report.imported, time.perf_counter() - start, peak_megabytes()


def load_whole(path: Path) -> float:
    json.loads(path.read_text("utf-8"))
    return peak_megabytes()


def in_new_process(function, path: Path):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, path).result()


def time_import(path: Path, folder: Path) -> None:
    spent: Counter[str] = Counter()

    def timed(label, method):
        def call(*arguments, **options):
            start = time.perf_counter()
            try:
                return method(*arguments, **options)
            finally:
                spent[label] += time.perf_counter() - start

        return call

    embedder = LocalEmbedder()
    embedder.embed(["Load the model."])
    embedder.embed = timed("embedding", embedder.embed)
    for name in ("add", "upsert", "update", "delete", "get", "count", "modify"):
        setattr(Collection, name, timed("Chroma", getattr(Collection, name)))
    with MemoryStore(folder, embedder=embedder, background=False) as store:
        spent.clear()
        start = time.perf_counter()
        imported = import_history(store, path, user_id="jane").imported
        total = time.perf_counter() - start
    spent["everything else"] = total - spent.total()
    print(f"\n{imported:,} messages imported in {total:.1f} s")
    for label, seconds in spent.items():
        print(f"  {label}: {seconds / total:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=float, nargs="*", default=[2, 20, 200], metavar="MB")
    parser.add_argument("--slice", type=float, default=2, metavar="MB")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        path = Path(name) / "conversations.json"
        print("| File | Messages | Read in | Peak memory | `json.load` |\n" + "| --- " * 5 + "|")
        for size in options.sizes:
            messages, seconds, peak = in_new_process(read, generate(path, size))
            whole = in_new_process(load_whole, path)
            print(
                f"| {size:g} MB | {messages:,} | {seconds:.1f} s | {peak:.0f} MB | {whole:.0f} MB |"
            )
        time_import(generate(path, options.slice), Path(name) / "memory")


if __name__ == "__main__":
    main()
