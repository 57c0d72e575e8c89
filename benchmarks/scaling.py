"""How CPU time grows with ten times the data, and how quickly a store of many users reports."""

import time
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_table
from systems import Ours
from workload import NOW, Workload, in_new_process, timed

from memory_plugins import Turn
from memory_plugins.testing import HashEmbedder

STEPS = ["Filling", "Forgetting a conversation of half the turns", "`forget_all` of the rest"]
USERS = (200, 2000)
TURNS_EACH = 20


def open_system(folder: str) -> Ours:
    """The embedder is a cheap one, since a real one's linear cost would hide ours."""
    return Ours(folder, HashEmbedder(384), NOW, background=False)


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def fill_and_forget(work: Workload, size: int) -> list[float]:
    [past] = work.history(1, size).values()
    turns = [Turn(**vars(t) | {"session_id": "ab"[2 * n // size]}) for n, t in enumerate(past)]
    with TemporaryDirectory() as folder, closing(open_system(folder)) as system:
        user = system.store.user("jane")
        return [
            cpu_seconds(lambda: (user.add_turns(turns), system.settle())),
            cpu_seconds(lambda: user.forget(session_id="a")),
            cpu_seconds(user.forget_all),
        ]


def fill_users(folder: str, work: Workload, users: int) -> None:
    with closing(open_system(folder)) as system:
        for user, turns in work.history(users, TURNS_EACH).items():
            system.add(user, turns)


def first_calls(folder: str, question: str) -> list[float]:
    with closing(open_system(folder)) as system:
        store = system.store
        return [timed(store.status), timed(store.users), timed(system.find, "user-7", question, 5)]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--turns", type=int, default=2000, help="the smaller of the two sizes")
    options = parser.parse_args()
    work, sizes = Workload(options.locomo), (options.turns, 10 * options.turns)
    small, large = (in_new_process(fill_and_forget, work, size) for size in sizes)
    rows = [[step, a, b, f"{b / a:.1f}x"] for step, a, b in zip(STEPS, small, large, strict=True)]
    print_table("CPU seconds", ["Step", *(f"{size:,} turns" for size in sizes), "Growth"], rows)
    rows = []
    for users in USERS:
        with TemporaryDirectory() as folder:
            in_new_process(fill_users, folder, work, users)
            rows.append([f"{users:,}", *in_new_process(first_calls, folder, work.questions[0])])
    print_table("First calls, in milliseconds", ["Users", "`status`", "`users`", "`recall`"], rows)


if __name__ == "__main__":
    main()
