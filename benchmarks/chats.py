"""The conversations of LoCoMo, BEAM, LongMemEval and PrefEval, read from their upstream formats."""

import json
import random
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harness import data_parser

from memory_plugins import Turn
from memory_plugins._text.passages import sentences

_LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
_POOLED_QUESTIONS, _PREFEVAL_USERS = 25, 20
UNRELATED = (
    "Who invented calculus?",
    "What is the capital of Mongolia?",
    "Write a haiku about fog.",
    "How do I reverse a linked list in Rust?",
    "What is 17 times 23?",
    "Explain how tides work.",
    "Translate 'good luck' into Latin.",
    "Why did the Roman Empire fall?",
    "What's the boiling point of nitrogen?",
    "Tell me a joke.",
    "I need the formula for the volume of a cone.",
    "My printer shows error 0x61. What does that mean?",
    "Difference between TCP and UDP",
    "thanks!",
    "hi",
)
"""Messages that have nothing to do with any user."""


@dataclass(frozen=True)
class Question:
    """`sentence` is the part of the evidence that must reach a prompt, where that is known."""

    text: str
    category: str
    evidence: frozenset[str]
    answer: str = ""
    at: datetime | None = None
    sentence: str = ""

    def share_in(self, ids: Iterable[str]) -> float:
        return len(self.evidence.intersection(ids)) / len(self.evidence)

    def share_reaching(self, ids: Iterable[str], text: str) -> float:
        """A sentence has reached a prompt when 60% of its word triples are in the text."""
        if not self.sentence:
            return self.share_in(ids)
        wanted = _triples(self.sentence)
        return float(len(wanted & _triples(text)) >= 0.6 * len(wanted))


@dataclass(frozen=True)
class Chat:
    """A conversation, and those of its questions whose evidence is among its turns."""

    name: str
    turns: list[Turn]
    questions: list[Question]

    @property
    def asked_at(self) -> datetime:
        """When the questions that have no time of their own are asked."""
        return self.turns[-1].at + timedelta(days=1)


def sets_parser(description: str) -> ArgumentParser:
    parser = data_parser(description)
    parser.add_argument("--longmemeval", type=Path, required=True, help="longmemeval_oracle.json")
    parser.add_argument("--prefeval", type=Path, required=True, help="PrefEval's persona-driven")
    parser.add_argument("--cache", type=Path, help="a file that keeps the vectors between runs")
    return parser


def read_sets(options: Namespace) -> dict[str, list[Chat]]:
    return {
        "LoCoMo": read_locomo(options.locomo),
        "BEAM": read_beam(options.beam),
        "LongMemEval": read_longmemeval(options.longmemeval),
        "PrefEval": read_prefeval(options.prefeval),
    }


def read_locomo(path: Path) -> list[Chat]:
    """Read `locomo10.json`, or a part of it. Category 5 has no answer to find, and is left out."""
    chats = []
    for sample in json.loads(path.read_bytes()):
        labels = [
            Question(
                qa["question"],
                _LOCOMO_CATEGORIES[qa["category"]],
                frozenset(re.findall(r"D\d+:\d+", " ".join(qa["evidence"]))),
                str(qa["answer"]),
            )
            for qa in sample["qa"]
            if qa["category"] in _LOCOMO_CATEGORIES
        ]
        chats.append(_chat(sample["sample_id"], _locomo_turns(sample["conversation"]), labels))
    return chats


def read_beam(folder: Path) -> list[Chat]:
    """Read a folder such as `chats/100K`, which has a numbered folder for each chat."""
    chats = []
    for path in sorted(folder.glob("*/probing_questions/probing_questions.json")):
        home = path.parents[1]
        cut = home / "chat_trunecated.json"  # Spelt so upstream.
        batches = json.loads((cut if cut.exists() else home / "chat.json").read_bytes())
        labels = [
            Question(
                item["question"],
                category.replace("_", " "),
                frozenset(re.findall(r"\d+", str(item.get("source_chat_ids")))),
            )
            for category, items in json.loads(path.read_bytes()).items()
            for item in items
        ]
        chats.append(_chat(f"beam-{home.name}", _beam_turns(batches), labels))
    return chats


def read_longmemeval(path: Path) -> list[Chat]:
    """Read `longmemeval_oracle.json`, and pool the sessions of 25 questions into each user.

    The sessions are then each other's distractors. This is not the paper's S or M setting.
    """
    if path.suffix == ".jsonl":
        return read_users(path)
    samples = [s for s in json.loads(path.read_bytes()) if not s["question_id"].endswith("_abs")]
    random.Random(0).shuffle(samples)
    chats = []
    for first in range(0, len(samples), _POOLED_QUESTIONS):
        turns, labels = [], []
        for sample in samples[first : first + _POOLED_QUESTIONS]:
            evidence = set()
            for when, messages in zip(
                sample["haystack_dates"], sample["haystack_sessions"], strict=True
            ):
                session = f"s{len(turns)}"  # The upstream ids would give the labels away.
                said = _session(session, _longmemeval_time(when), messages)
                evidence |= {
                    f"{session}-{n}" for n, m in enumerate(messages) if m.get("has_answer")
                }
                turns += said
            at = _longmemeval_time(sample["question_date"])
            labels.append(
                Question(sample["question"], sample["question_type"], frozenset(evidence), at=at)
            )
        chats.append(_chat(f"longmemeval-{first}", sorted(turns, key=lambda t: t.at), labels))
    return chats


def read_prefeval(path: Path) -> list[Chat]:
    """Read the folder `implicit_preference/persona-driven`. A user gets a chat on each topic."""
    if path.suffix == ".jsonl":
        return read_users(path)
    topics = [json.loads(file.read_bytes()) for file in sorted(path.glob("*.json"))]
    start, chats = datetime(2025, 1, 6, 9, tzinfo=UTC), []
    for user, samples in zip(range(_PREFEVAL_USERS), zip(*topics, strict=False), strict=False):
        turns, labels = [], []
        for number, sample in enumerate(samples):
            messages = [
                {"role": role, "content": exchange[role]}
                for exchange in sample["conversation"].values()
                for role in ("user", "assistant")
            ]
            turns += (said := _session(f"s{number}", start + timedelta(days=3 * number), messages))
            wanted = set(words(sample["preference"]))
            shared, sentence, id = max(
                (len(wanted.intersection(words(sentence))), sentence, turn.id)
                for turn in said
                if turn.role == "user"
                for sentence in sentences(turn.content)
            )
            if shared >= len(wanted) / 2:
                at, evidence = start + timedelta(days=90), frozenset([id])
                labels.append(
                    Question(sample["question"], "preference", evidence, "", at, sentence)
                )
        chats.append(_chat(f"prefeval-{user}", turns, labels))
    return chats


def read_users(path: Path) -> list[Chat]:
    """Read users that are already put together: one to a line, with `turns` and `questions`."""
    chats = []
    for number, user in enumerate(map(json.loads, path.read_bytes().splitlines())):
        turns = (
            Turn(
                id=turn["id"],
                role=turn["role"],
                content=turn["text"],
                session_id=turn["session"],
                at=datetime.fromisoformat(turn["at"]),
            )
            for turn in user["turns"]
            if turn["text"].strip()
        )
        labels = [
            Question(
                asked["q"],
                asked["category"],
                frozenset(asked["evidence"]),
                at=datetime.fromisoformat(asked["at"]),
                sentence=asked.get("sentence", ""),
            )
            for asked in user["questions"]
        ]
        chats.append(_chat(f"{path.parent.name}-{number}", turns, labels))
    return chats


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _triples(text: str) -> set[tuple[str, ...]]:
    some = words(text)
    return set(zip(some, some[1:], some[2:], strict=False))


def _session(session: str, start: datetime, messages: list[dict]) -> list[Turn]:
    return [
        Turn(
            id=f"{session}-{number}",
            role=message["role"],
            content=message["content"],
            session_id=session,
            at=start + timedelta(seconds=number),
        )
        for number, message in enumerate(messages)
        if message["content"].strip()
    ]


def _longmemeval_time(text: str) -> datetime:
    return datetime.strptime(text, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)


def _chat(name: str, turns: Iterable[Turn], labels: list[Question]) -> Chat:
    by_id = {turn.id: turn for turn in turns}
    questions = [
        replace(question, evidence=evidence)
        for question in labels
        if (evidence := question.evidence.intersection(by_id))
    ]
    return Chat(name, list(by_id.values()), questions)


def _locomo_turns(conversation: dict) -> Iterator[Turn]:
    for session in filter(re.compile(r"session_\d+").fullmatch, conversation):
        when = conversation[f"{session}_date_time"]
        for said in conversation[session]:
            yield Turn(
                id=said["dia_id"],
                role="user",
                name=said["speaker"],
                content=f"{said['text']} {said.get('blip_caption', '')}".strip(),
                session_id=session,
                at=datetime.strptime(when, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC),
            )


def _beam_turns(batches: list[dict]) -> Iterator[Turn]:
    at = datetime(2024, 1, 1, tzinfo=UTC)
    for batch in batches:
        for said in (message for exchange in batch["turns"] for message in exchange):
            if anchor := said.get("time_anchor"):
                at = datetime.strptime(anchor, "%B-%d-%Y").replace(tzinfo=UTC)
            yield Turn(
                id=str(said["id"]),
                role=said["role"],
                content=re.sub(r"\s*->->[^\n]*$", "", said["content"]),
                session_id=f"batch-{batch['batch_number']}",
                at=at,
            )
