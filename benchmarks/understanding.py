"""What reaches a prompt of what people say about themselves, with default settings and no LLM.

It prints only totals, so that nobody tunes to the tests in data/. To study failures, run it on the
development set: `--development`.
"""

import json
import random
import zlib
from argparse import ArgumentParser
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from uuid import uuid4

from chats import UNRELATED
from harness import print_table

from memory_plugins import LocalEmbedder, MemoryStore, Turn

DATA = Path(__file__).with_name("data")
DEVELOPMENT = Path(__file__).parents[1] / "training/stories"
PARTS = ("messages", "updates", "stories", "crowded", "counting")
START = datetime(2026, 1, 5, 9, tzinfo=UTC)
NOW = START + timedelta(days=125)
PAIRS_FOR_A_USER, CHATTER_FOR_PAIRS, CHATTER_FOR_A_STORY, CHATTER_FOR_A_COUNT = 10, 20, 300, 100
MOST_CHARS = 2500


class Results:
    def __init__(self, store: MemoryStore, show: bool = False) -> None:
        self.shares = defaultdict(lambda: defaultdict(list))
        self._store, self._show = store, show

    def user(self, turns: list[Turn]):
        user = self._store.user(uuid4().hex)
        user.add_turns(sorted(turns, key=lambda turn: turn.at))
        return user

    def note(self, measure: str, language: str, value: float, *why: object) -> None:
        self.shares[measure]["English" if language == "en" else "Others"].append(float(value))
        if self._show and why and not value:
            print(f"\n{measure}:", *why, sep="\n")


def said(text: str, day: float, session: str | None = None, role: str = "user") -> Turn:
    at = START + timedelta(days=day)
    return Turn(role=role, content=text, at=at, session_id=session or uuid4().hex)


def read_chatter(folder: Path) -> list[str]:
    """Return the messages that `training/examples.py` holds out."""
    rows = (line.split("\t") for line in (folder / "clinc.tsv").read_text("utf-8").splitlines())
    texts = [text for intent, text in rows if not intent.startswith(("change_", "whisper_mode"))]
    lines = (folder / "arena.jsonl").read_bytes().splitlines()
    texts += [json.loads(line)["text"] for line in lines]
    return [text for text in texts if zlib.crc32(text.encode()) % 8 == 0]


def exchanges(chatter: list[str], count: int, seed: object) -> list[Turn]:
    chance, turns = random.Random(str(seed)), []
    for text in chance.sample(chatter, min(count, len(chatter))):
        turns.append(asked := said(text, day := chance.uniform(0, 120)))
        turns.append(said("Here is what I found.", day + 1e-4, asked.session_id, "assistant"))
    return turns


def measure_messages(results: Results, lines: list[str]) -> None:
    for language, kind, text in (line.replace("\\n", "\n").split("\t") for line in lines):
        what = "Hard other messages" if kind == "none" else "Requests, health and identity"
        reaches = bool(results.user([said(text, 0)]).profile().text)
        results.note(f"{what} that reach the profile", language, reaches)


def measure_chatter(results: Results, chatter: list[str]) -> None:
    for text in chatter:
        reaches = bool(results.user([said(text, 0)]).profile().text)
        results.note("Real chatter that reaches the profile", "en", reaches)


def measure_updates(results: Results, path: Path, chatter: list[str]) -> None:
    """Each user says ten things, and weeks later ten more that change them or only seem to."""
    by_language = defaultdict(list)
    for pair in map(json.loads, path.read_bytes().splitlines()):
        by_language[pair["language"]].append(pair)
    for language, pairs in by_language.items():
        users = -(-len(pairs) // PAIRS_FOR_A_USER)
        for some in (pairs[first::users] for first in range(users)):
            turns = [said(pair["earlier"], day) for day, pair in enumerate(some)]
            turns += [said(pair["later"], 60 + day) for day, pair in enumerate(some)]
            user = results.user(turns + exchanges(chatter, CHATTER_FOR_PAIRS, some))
            for pair in some:
                text = user.context(pair["question"]).text
                if pair["kind"] == "update":
                    measure, holds = "An update reaches the prompt", pair["later_words"] in text
                else:
                    lines = [line for line in text.splitlines() if pair["earlier_words"] in line]
                    measure = "What a lookalike left true is shown, unmarked"
                    holds = any("(see update" not in line for line in lines)
                results.note(measure, language, holds, pair, text)


def measure_story(results: Results, path: Path, chatter: list[str]) -> None:
    story = json.loads(path.read_bytes())
    turns = [
        said(turn["text"], turn["day"] + number / 1440, turn["session"])
        for number, turn in enumerate(story["turns"])
    ]
    user = results.user(turns + exchanges(chatter, CHATTER_FOR_A_STORY, path.name))
    name, language = "Stories among chatter" if chatter else "Stories", story["language"]
    for probe in story["probes"]:
        text = user.context(probe["message"]).text
        checks = {
            "the needed words are in the prompt": all(words in text for words in probe["needed"]),
            "no outdated statement stands alone": all(
                each["new"] in text for each in probe["outdated"] if each["old"] in text
            ),
            "nothing wrong is there": not any(words in text for words in probe["wrong"]),
        }
        for check, holds in checks.items():
            results.note(f"{name}: {check}", language, holds, probe, text)
        results.note(
            f"{name}: at most {MOST_CHARS:,} characters", language, len(text) <= MOST_CHARS
        )
        results.note(f"{name}: characters", language, len(text))
    profile = len(user.profile().text)
    for message in UNRELATED:
        more = len(user.context(message).text) - profile
        results.note(f"{name}: characters beyond the profile, if unrelated", language, more)


def measure_counting(results: Results, path: Path, chatter: list[str]) -> None:
    """Each user has the items of one case, its near misses, and chatter."""
    for case in map(json.loads, path.read_bytes().splitlines()):
        chance = random.Random(case["question"])
        texts = [*(item["text"] for item in case["items"]), *case["others"]]
        turns = [said(text, chance.uniform(0, 120)) for text in texts]
        user = results.user(turns + exchanges(chatter, CHATTER_FOR_A_COUNT, texts))
        text, language = user.context(case["question"]).text, case["language"]
        missing = [item["text"] for item in case["items"] if item["words"] not in text]
        results.note(
            "Counting: every item is there", language, not missing, case["question"], missing, text
        )
        results.note(
            "Counting: the share of items", language, 1 - len(missing) / len(case["items"])
        )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("chatter", type=Path, help="a folder with clinc.tsv and arena.jsonl")
    parser.add_argument("--development", action="store_true", help="use it, and print its failures")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--embedder", help="another local model")
    options = parser.parse_args()
    data = DEVELOPMENT if options.development else DATA
    chatter, embedder = read_chatter(options.chatter), options.embedder
    models = {"embedder": LocalEmbedder(embedder)} if embedder else {}
    with (
        TemporaryDirectory() as folder,
        MemoryStore(folder, clock=lambda: NOW, background=False, **models) as store,
    ):
        results = Results(store, options.development)
        if "messages" in options.only and not options.development:
            measure_messages(results, (DATA / "messages.tsv").read_text("utf-8").splitlines())
            measure_chatter(results, chatter)
        if "updates" in options.only:
            measure_updates(results, data / "updates.jsonl", chatter)
        for path in sorted(data.rglob("*.json")) if "stories" in options.only else ():
            measure_story(results, path, [])
        for path in sorted(data.rglob("en-*.json")) if "crowded" in options.only else ():
            measure_story(results, path, chatter)
        if "counting" in options.only:
            measure_counting(results, data / "counting.jsonl", chatter)
    rows = [
        [measure, *(mean(by[group]) if by[group] else "" for group in ("English", "Others"))]
        for measure, by in results.shares.items()
    ]
    print_table("Understanding", ["Measure", "English", "Others"], rows)


if __name__ == "__main__":
    main()
