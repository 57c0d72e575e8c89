"""The CPU time of one exchange in a long conversation, beside that of an early one.

The application sends its whole history each time, freshly parsed as a web server would have it,
through a new `Conversation`. The user has earlier sessions, so that there is memory to show. The
embedder is `HashEmbedder`, whose small cost hides nothing. Time is that of the whole process,
with the summaries that are written in the background. It runs against earlier releases too.
"""

import json
import random
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from statistics import mean, median

from harness import print_table

from memory_plugins import MemoryStore, Turn, UserMemory
from memory_plugins.testing import HashEmbedder

EARLIER_TURNS = 200
EARLY = 100
TIMED = 40  # So many exchanges are timed around each point.


def sentences(seed: int) -> Iterator[str]:
    """Yield made-up sentences in which some words are common and most are rare."""
    chance = random.Random(seed)
    syllables = [first + second for first in "bdfgklmnprstv" for second in "aeiou"]
    words = ["".join(chance.choices(syllables, k=3)) for _ in range(3000)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    while True:
        yield " ".join(chance.choices(words, weights, k=chance.randint(8, 30))).capitalize() + "."


def exchanges(user: UserMemory, texts: Iterator[str]) -> Iterator[float]:
    """Hold a conversation, and yield the milliseconds that each exchange takes."""
    history = []
    while True:
        history.append({"role": "user", "content": next(texts)})
        request, reply = json.loads(json.dumps(history)), next(texts)
        start = time.process_time()
        chat = user.conversation("long")
        chat.prepare(request)
        chat.record(reply)
        yield 1000 * (time.process_time() - start)
        history.append({"role": "assistant", "content": reply})


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--exchanges", type=int, default=1000)
    late = parser.parse_args().exchanges
    texts = sentences(seed=0)
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryStore(folder, embedder=HashEmbedder()) as store,
    ):
        user = store.user("jane")
        user.add_turns(
            Turn(role=("user", "assistant")[n % 2], content=next(texts), session_id=f"s{n // 20}")
            for n in range(EARLIER_TURNS)
        )
        chat = exchanges(user, texts)
        times = [next(chat) for _ in range(late + TIMED // 2)]
    first, last = (times[point - TIMED // 2 : point + TIMED // 2] for point in (EARLY, late))
    print_table(
        "CPU time of one exchange, in milliseconds",
        ["", f"Exchange {EARLY:,}", f"Exchange {late:,}", "Ratio"],
        [[of.__name__, of(first), of(last), of(last) / of(first)] for of in (mean, median)],
    )


if __name__ == "__main__":
    main()
