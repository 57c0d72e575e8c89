"""Long chats for timing, made of LoCoMo's sentences, and the timing of a live chat on them."""

import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
from chats import read_locomo
from harness import RememberingEmbedder
from systems import Ours, System

from memory_plugins import LocalEmbedder, Turn

NOW = datetime(2025, 6, 1, tzinfo=UTC)
TOP_K = 10
FILTERS = {"min_importance=0.2": 0.2, "min_importance=0.8": 0.8, "no filter": None}
MEGABYTE = 2**20
# Chroma's writes slow down until it flushes its index, so they are timed over the longest cycle.
WRITE_ROUNDS = 500
_SESSION_TURNS = 30
_SENTENCE_END = re.compile(r"(?:(?<=[.!?])\s+|\n)(?:user: |assistant: )?")


@dataclass
class Timings:
    """In milliseconds."""

    recall: list[float] = field(default_factory=list)
    write: list[float] = field(default_factory=list)


class QuickEmbedder(RememberingEmbedder):
    """Builds the stores before any timing: a text's vector is the sum of its sentences'."""

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        embed = super().embed
        sums = np.array([embed(_SENTENCE_END.split(text)).sum(axis=0) for text in texts])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


class Workload:
    """Each turn is three sentences drawn at random, so that no two are alike."""

    def __init__(self, locomo: Path) -> None:
        chats = read_locomo(locomo)
        text = "\n".join(turn.content for chat in chats for turn in chat.turns)
        self._sentences = [
            said for said in _SENTENCE_END.split(text) if said.endswith(tuple(".!?"))
        ]
        self.questions = list(dict.fromkeys(q.text for chat in chats for q in chat.questions))
        random.Random(0).shuffle(self.questions)

    def history(self, users: int, turns_each: int) -> dict[str, list[Turn]]:
        """Return each user's past. One turn in 15 is important."""
        texts = self._texts(seed=1)
        return {
            f"user-{user}": [
                Turn(
                    id=f"{user}-{at}",
                    role=("user", "assistant")[at % 2],
                    content=text,
                    importance=0.3 if at % 15 else 1.0,
                    session_id=f"session-{at // _SESSION_TURNS}",
                    at=NOW - timedelta(hours=12) * (1 - at / turns_each),
                )
                for at, text in enumerate(islice(texts, turns_each))
            ]
            for user in range(users)
        }

    def chat(
        self, system: System, users: Sequence[str], ask: Callable[[str, str], object]
    ) -> Timings:
        """For each user in turn, ask a new question and then write an exchange."""
        timings, texts = Timings(), self._texts(seed=time.time_ns())
        for user, question in zip(users, cycle(self.questions), strict=False):
            exchange = [
                Turn(
                    id=f"{role}-{time.time_ns()}", role=role, content=next(texts), session_id="live"
                )
                for role in ("user", "assistant")
            ]
            timings.recall.append(timed(ask, user, question))
            timings.write.append(timed(system.add, user, exchange))
        return timings

    def _texts(self, seed: int) -> Iterator[str]:
        chance = random.Random(seed)
        return (" ".join(chance.sample(self._sentences, 3)) for _ in count())


def asking(system: System, how: str) -> Callable[[str, str], object]:
    def ask(user: str, question: str) -> object:
        if how == "write":
            return None
        if how == "context" and isinstance(system, Ours):
            return system.store.user(user).context(question)
        found = system.find(user, question, TOP_K, min_importance=FILTERS[how])
        assert found, "A recall that finds nothing would be timed as a fast one."
        return found

    return ask


def timed(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return (time.perf_counter() - start) * 1000


def p50(times: Sequence[float]) -> float:
    return float(np.median(times))


def spread(times: Sequence[float]) -> str:
    return " / ".join(f"{ms:,.{int(ms < 100)}f}" for ms in np.percentile(times, [50, 95]))


def compared(call: str, ours: Sequence[float], theirs: Sequence[float]) -> list[str]:
    return [call, spread(ours), spread(theirs), f"{p50(theirs) / p50(ours):.2f}x"]


def warm_embedder() -> LocalEmbedder:
    embedder = LocalEmbedder()
    embedder.embed(["Load the model before any clock starts."])
    return embedder


def resident() -> int:
    return psutil.Process().memory_info().rss


def in_new_process(call: Callable[..., object], *arguments: object):
    """No system meets the caches, threads or heap of another."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()
