"""What redaction finds, what it changes by mistake, and what it costs.

python benchmarks/redaction.py --locomo locomo10.json --longmemeval longmemeval_oracle.json
"""

import random
import time
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from chats import read_locomo, read_longmemeval
from harness import print_table
from made_up_secrets import MESSAGES, samples

from memory_plugins import MemoryStore, Policy, Turn, redact_secrets
from memory_plugins._text.encoded import without_files

# Each of these is repeated to make a text that could send a search back over what it has read.
HARD_TEXTS = [
    *(
        "a",
        "1",
        "1 ",
        "4111 ",
        "eyJ",
        "sk-",
        "password ",
        "password=",
        "token:'",
        "pin is ",
        "密码",
    ),
    *("://a:", "bearer ", "curl -u ", "mysql ", "data:a/b;", "aB3", "aB3" * 21 + "\n", "(", " "),
    *("-----BEGIN " + "PRIVATE KEY-----", "eyJ-" + "AK" + "IA" + "Z7Q2" * 4 + "-"),
]


def cleaned(text: str) -> str:
    """Do what a store does to a text by default."""
    return redact_secrets(without_files(text))


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def shares_of_a_write(texts: list[str]) -> list[float]:
    """Return the time to redact over the time to write with no redaction, singly and in a batch."""
    plain = Policy(redact_secrets=False, summarize_every=None)
    with (
        TemporaryDirectory() as folder,
        MemoryStore(folder, policy=plain, background=False) as store,
    ):
        user = store.user("jane")
        user.add_turn("user", "This loads the models.")
        # A text that was seen before is not searched again, so each gets an ending of its own.
        # Redacting it first leaves the search out of the time of the writes.
        single, batched = ([text + ending for text in texts] for ending in (" 1", " 2"))
        redacting = sum(seconds(cleaned, text) for text in [*single, *batched]) / 2
        singly = sum(seconds(user.add_turn, "user", text) for text in single)
        batch = seconds(user.add_turns, [Turn(role="user", content=text) for text in batched])
    return [100 * redacting / writing for writing in (singly, batch)]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True)
    parser.add_argument("--longmemeval", type=Path, required=True)
    parser.add_argument("--messages", type=Path, default=MESSAGES, help="Messages with secrets")
    parser.add_argument("--seed", type=int, default=0, help="For the secrets' values")
    parser.add_argument("--writes", type=int, default=200)
    options = parser.parse_args()

    given = list(samples(options.seed, options.messages))
    total = Counter(sample.language for sample in given)
    found = Counter(sample.language for sample in given if sample.is_found)
    rows = [(language, found[language], count) for language, count in total.items()]
    print_table("Secrets", ["Language", "Found", "Of"], [*rows, ("All", found.total(), len(given))])

    sets = {
        "LoCoMo": read_locomo(options.locomo),
        "LongMemEval": read_longmemeval(options.longmemeval),
    }
    costs = []
    for name, chats in sets.items():
        texts = [turn.content for chat in chats for turn in chat.turns]
        changed = sum(cleaned(text) != text for text in texts)
        shares = shares_of_a_write(random.Random(0).sample(texts, options.writes))
        costs.append((name, len(texts), changed, *shares))
    header = ["Set", "Turns", "Changed", "% added to add_turn", "% added to add_turns"]
    print_table("Ordinary turns", header, costs)

    times = []
    for piece in HARD_TEXTS:
        short, long = (seconds(cleaned, piece * (n // len(piece))) for n in (100_000, 1_000_000))
        times.append((repr(piece[:12]), 1000 * short, 1000 * long, long / short))
    times.sort(key=lambda row: -row[2])
    print_table("Hard texts, in ms", ["Repeats", "100,000 characters", "1,000,000", "Ratio"], times)


if __name__ == "__main__":
    main()
