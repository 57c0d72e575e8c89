"""What the recall benchmarks share: one embedder for every system, progress bars and tables."""

import sqlite3
import threading
from argparse import ArgumentParser
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from rich.console import Console
from rich.progress import track

from memory_plugins import LocalEmbedder

Item = TypeVar("Item")


class RememberingEmbedder(LocalEmbedder):
    """The default embedder, run once for each text however many systems ask for it."""

    def __init__(self, cache: Path | None = None) -> None:
        """`cache` is a file that keeps the vectors from one run to the next."""
        super().__init__()
        self.known: dict[str, np.ndarray] = {}
        self._file = sqlite3.connect(cache or ":memory:", timeout=60, check_same_thread=False)
        self._file.execute("create table if not exists vectors(text primary key, vector)")
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        with self._lock, self._file as file:
            for text in (text for text in texts if text not in self.known):
                for (vector,) in file.execute("select vector from vectors where text = ?", [text]):
                    self.known[text] = np.frombuffer(vector, np.float32)
            if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
                self.known.update(zip(new, super().embed(new), strict=True))
                rows = [(text, self.known[text].tobytes()) for text in new]
                file.executemany("insert or ignore into vectors values (?, ?)", rows)
        return np.array([self.known[text] for text in texts])


def data_parser(description: str) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--beam", type=Path, required=True, help="BEAM's chats/100K folder")
    return parser


def progress(items: Collection[Item], description: str) -> Iterable[Item]:
    """Show a bar that is drawn between items, by no thread that could disturb a timing."""
    console = Console(stderr=True)
    quiet = not console.is_terminal
    return track(items, description, console=console, auto_refresh=False, disable=quiet)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, with three significant digits."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(_cell, row)), "|", flush=True)


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.{sum(value < limit for limit in (1, 10, 100))}f}"
