"""How CPU time grows with ten times the data, and how quickly a store of many users reports."""

import time
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import print_table
from systems import Ours
from workload import NOW, Workload, in_new_process, timed

from memory_plugins import Turn
from memory_plugins.testing import HashEmbedder

STEPS = ["Filling", "Forgetting a conversation of half the turns", "`forget_all` of the rest"]
FORGETTING_STEPS = ["Forgetting one turn", "The worker's new summary and snapshot afterwards"]
LEARNING_STEPS = ["The worker, for each exchange in one session"]
SESSION_TURNS, ROUNDS, EXCHANGES = 40, 9, 50
USERS = (200, 2000)
TURNS_EACH = 20

Measure = Callable[[Workload, int], list[float]]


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


def forget_single_turns(work: Workload, size: int) -> list[float]:
    """Return the median milliseconds of each call, and of the work that it leaves for later."""
    [past] = work.history(1, size).values()
    turns = [Turn(**vars(t) | {"session_id": str(n // SESSION_TURNS)}) for n, t in enumerate(past)]
    with TemporaryDirectory() as folder, closing(open_system(folder)) as system:
        user = system.store.user("jane")
        ids = [record.id for record in user.add_turns(turns)]
        system.settle()
        rounds = [
            (cpu_seconds(partial(user.forget, id)), cpu_seconds(system.settle))
            for id in ids[:: size // ROUNDS]
        ]
    return [1000 * median(seconds) for seconds in zip(*rounds, strict=True)]


def learn_in_one_session(work: Workload, size: int) -> list[float]:
    """Return the mean milliseconds of the worker's work after an exchange in a long session."""
    [past] = work.history(1, size + 2 * EXCHANGES).values()
    turns = [Turn(**vars(turn) | {"session_id": "a", "at": NOW}) for turn in past]
    with TemporaryDirectory() as folder, closing(open_system(folder)) as system:
        user, seconds = system.store.user("jane"), 0.0
        user.add_turns(turns[:size])
        system.settle()
        for start in range(size, len(turns), 2):
            user.add_turns(turns[start : start + 2])
            seconds += cpu_seconds(system.settle)
    return [1000 * seconds / EXCHANGES]


def print_growth(title: str, steps: list[str], measure: Measure, work: Workload, size: int) -> None:
    sizes = size, 10 * size
    small, large = (in_new_process(measure, work, each) for each in sizes)
    rows = [[step, a, b, f"{b / a:.1f}x"] for step, a, b in zip(steps, small, large, strict=True)]
    print_table(title, ["Step", *(f"{each:,} turns" for each in sizes), "Growth"], rows)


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
    work = Workload(options.locomo)
    print_growth("CPU seconds", STEPS, fill_and_forget, work, options.turns)
    print_growth("CPU milliseconds", FORGETTING_STEPS, forget_single_turns, work, 1000)
    print_growth("CPU milliseconds", LEARNING_STEPS, learn_in_one_session, work, 1000)
    rows = []
    for users in USERS:
        with TemporaryDirectory() as folder:
            in_new_process(fill_users, folder, work, users)
            rows.append([f"{users:,}", *in_new_process(first_calls, folder, work.questions[0])])
    print_table("First calls, in milliseconds", ["Users", "`status`", "`users`", "`recall`"], rows)


if __name__ == "__main__":
    main()
