"""A live chat and a new process with default settings, beside an earlier release."""

import json
import os
import random
import resource
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

HERE = Path(__file__).parents[1] / "src"
TURNS, ROUNDS = 1000, 100


def texts(locomo: Path) -> tuple[list[str], list[str]]:
    """Return LoCoMo's turns and questions. Nothing is imported, since either release may run."""
    samples = json.loads(locomo.read_bytes())
    sessions = (s for each in samples for s in each["conversation"].values() if isinstance(s, list))
    questions = [asked["question"] for each in samples for asked in each["qa"]]
    random.Random(0).shuffle(questions)
    return [turn["text"] for session in sessions for turn in session], questions


def work(step: str, folder: str, locomo: Path) -> dict[str, float]:
    turns, questions = texts(locomo)
    start = time.perf_counter()
    from memory_plugins import MemoryStore, Turn

    def exchange(number: int) -> list[Turn]:
        said = zip(("user", "assistant"), turns[2 * number :], strict=False)
        return [Turn(role=role, content=text, session_id=f"{number // 15}") for role, text in said]

    def milliseconds(call, *arguments) -> float:
        start = time.perf_counter()
        call(*arguments)
        return 1000 * (time.perf_counter() - start)

    with MemoryStore(folder, background=False) as store:
        user = store.user("ana")
        if step == "fill":
            user.add_turns(turn for number in range(TURNS // 2) for turn in exchange(number))
            return {}
        user.recall(questions[-1])
        user.add_turns(exchange(0))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        new = {"A new process, s": time.perf_counter() - start, "Its peak memory, MB": peak}
        rounds = [
            [
                milliseconds(user.recall, questions[number]),
                milliseconds(user.context, questions[ROUNDS + number]),
                milliseconds(user.add_turns, exchange(TURNS // 2 + number)),
            ]
            for number in range(ROUNDS)
        ]
    names = "A warm recall, ms", "A context, ms", "Writing an exchange, ms"
    return new | dict(zip(names, map(median, zip(*rounds, strict=True)), strict=True))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--earlier", type=Path, required=True, help="the earlier release's src/")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    def run(source: Path, step: str, folder: Path) -> dict[str, float]:
        line = [sys.executable, __file__, "work", step, folder, options.locomo]
        return json.loads(
            subprocess.check_output(line, env=os.environ | {"PYTHONPATH": str(source)})
        )

    with TemporaryDirectory() as home:
        folders = {options.earlier: Path(home, "earlier"), HERE: Path(home, "now")}
        for source, folder in folders.items():
            run(source, "fill", folder)
        runs = [[run(s, "chat", f) for s, f in folders.items()] for _ in range(options.repeats)]
    print("| Measure | Earlier | Now | Ratio |\n| --- | --- | --- | --- |")
    for name in runs[0][0]:
        earlier, now = (median(each[name] for each in own) for own in zip(*runs, strict=True))
        print(f"| {name} | {earlier:.3g} | {now:.3g} | {now / earlier:.2f}x |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["work"]:
        print(json.dumps(work(sys.argv[2], sys.argv[3], Path(sys.argv[4]))))
    else:
        main()
