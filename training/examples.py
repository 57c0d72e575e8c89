"""The reader's training examples: those in data/, and real chatter."""

import json
import random
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from memory_plugins._models.reader import KINDS
from memory_plugins._text.passages import Span, sentence_spans, split

DATA = Path(__file__).with_name("data")
PROFILE = {"request", "health", "identity"}
_TAG = re.compile(r"\{(request|health|identity|preference|news|play|stop)\}")
_REQUESTS = ("change_", "whisper_mode")  # CLINC's intents that may well be standing requests.


@dataclass(frozen=True)
class Example:
    """A message, with what is known of it.

    Attributes:
        marks: Where a sentence of each kind starts. All other sentences are of no kind.
        somewhere: Instead of marks, the kinds of which at least one sentence is one.
        everywhere: Instead of marks, the kinds of which every sentence is one.
        asks: For a question, its labels.
    """

    source: str
    language: str
    text: str
    marks: tuple[tuple[int, str], ...] | None = None
    somewhere: tuple[str, ...] = ()
    everywhere: tuple[str, ...] = ()
    asks: tuple[str, ...] = ()

    @property
    def kinds(self) -> set[str]:
        return {*self.somewhere, *(kind for _, kind in self.marks or ())}

    @property
    def held_out(self) -> bool:
        """One text in eight is for checking, and is never trained on."""
        return zlib.crc32(self.text.encode()) % 8 == 0

    @property
    def passages(self) -> list[str]:
        return [self.text[a:b] for a, b in pairwise((0, *split(self.text), len(self.text)))]

    @property
    def spans(self) -> list[Span]:
        return sentence_spans(self.text)

    def credit(self) -> np.ndarray:
        """Return, by sentence and kind, what giving it that kind is worth. Zeros mean unknown."""
        spans = self.spans
        credit = np.zeros((len(spans), len(KINDS)), np.float32)
        for kind in self.somewhere or self.everywhere:
            credit[:, KINDS.index(kind)] = 0.3 if self.everywhere and kind != "none" else 1
        for start, kind in self.marks or ():
            credit[sum(first <= start for first, _ in spans[1:]), KINDS.index(kind)] = 1
        if self.marks is not None:
            credit[credit.sum(axis=1) == 0, 0] = 1
        return credit


def rows(pattern: str) -> Iterator[list[str]]:
    for path in sorted(DATA.glob(pattern)):
        for line in path.read_text("utf-8").splitlines():
            yield line.replace("\\n", "\n").split("\t")


def untagged(text: str) -> str:
    return _TAG.sub("", text)


def plain() -> Iterator[Example]:
    """Yield the plainest statements, which the hard examples would otherwise crowd out."""
    for language, kind, text in rows("sentences-plain.tsv"):
        last, _ = sentence_spans(text)[-1]
        yield Example("plain", language, text, marks=((last, kind),) * (kind != "none"))


def plain_in_company() -> Iterator[Example]:
    """Yield each plain statement before and after a sentence that says nothing."""
    chance, everything = random.Random(0), list(plain())
    idle = [each.text for each in everything if not each.marks]
    for each in (each for each in everything if each.marks and each.language == "en"):
        before, after = (ended(text) for text in chance.sample(idle, 2))
        marks = tuple((start + len(before), kind) for start, kind in each.marks)
        yield replace(each, text=before + each.text, marks=marks)
        yield replace(each, text=f"{ended(each.text)}{after}".strip())


def written() -> Iterator[Example]:
    for language, kind, text in rows("sentences-*.tsv"):
        if kind == "none" or len(sentence_spans(text)) == 1:
            yield Example("sentences", language, text, marks=((0, kind),) * (kind != "none"))
        else:
            yield Example("sentences", language, text, somewhere=(kind,))
    for language, tagged in rows("marked-*.tsv"):
        tags = list(_TAG.finditer(tagged))
        marks = tuple((len(untagged(tagged[: tag.start()])), tag[1]) for tag in tags)
        yield Example("marked", language, untagged(tagged), marks)
    for language, verdict, _, earlier, later in rows("pairs.tsv"):
        for text in [earlier, later] if verdict == "replaces" else [earlier]:
            yield Example("pairs", language, text, somewhere=(*PROFILE, "preference", "news"))
    for language, labels, text in rows("questions*.tsv"):
        is_idle = labels != "personal" and len(sentence_spans(text)) == 1
        asks = tuple(labels.split())
        yield Example("questions", language, text, () if is_idle else None, asks=asks)


def chatter(folder: Path) -> Iterator[Example]:
    """Real messages have no labels. Few of them belong in a profile, so none is taken to."""
    lines = (line.split("\t") for line in (folder / "clinc.tsv").read_text("utf-8").splitlines())
    for intent, text in lines:
        if not intent.startswith(_REQUESTS):
            yield Example("clinc", "en", text, everywhere=("none", "preference", "news"))
    for line in (folder / "arena.jsonl").read_bytes().splitlines():
        yield Example("arena", "en", json.loads(line)["text"], everywhere=("none", "news"))


def restyled(example: Example) -> Example:
    """Give some of CLINC capitals, and take them from some of ours, so that case tells nothing."""
    text = example.text
    if zlib.crc32(text.encode()) % 3:
        return example
    if example.source == "clinc":
        return replace(example, text=f"{text.capitalize().replace(' i ', ' I ')}.")
    is_plain = example.source in ("sentences", "pairs") and text.isascii()
    return replace(example, text=text.lower().rstrip(".?!")) if is_plain else example


def ended(text: str) -> str:
    return f"{text} " if text[-1] in ".!?。！？" else f"{text}. "
