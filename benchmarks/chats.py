"""The LoCoMo and BEAM conversations, read from their upstream formats."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memory_plugins import Turn

_LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


@dataclass(frozen=True)
class Question:
    text: str
    category: str
    evidence: frozenset[str]
    answer: str = ""


@dataclass(frozen=True)
class Chat:
    """A conversation, and those of its questions whose evidence is among its turns."""

    name: str
    turns: list[Turn]
    questions: list[Question]

    @property
    def asked_at(self) -> datetime:
        return self.turns[-1].at + timedelta(days=1)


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


def _chat(name: str, turns: Iterator[Turn], labels: list[Question]) -> Chat:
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
