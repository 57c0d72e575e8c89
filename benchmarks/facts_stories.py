"""Long stories for facts.py: one user says one message a day, and the facts must keep up.

The stories are model-labelled. A line starting with # begins a story. Each other line is a message,
which "question >> " may precede, and then its labels, all parted by " | ":

    pattern: fact    a fact that should be learned, and what a correct model would write
    !pattern: fact   the same, for a core fact; with * for a standing request
    pattern@3: fact  the same, for a fact that holds for three more days
    -pattern         the earlier fact with this pattern should be retired
    ~pattern         a true fact that need not be learned
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from memory_plugins.testing import ScriptedLLM

KINDS = {"!": "core", "*": "request", "": "detail"}
LABEL = re.compile(r"([!*]?)(.+?)(?:@(\d+))?: (.+)")


@dataclass(frozen=True)
class Label:
    pattern: str
    text: str
    kind: str
    days: int | None


@dataclass
class Message:
    text: str
    asked: str
    expected: list[Label] = field(default_factory=list)
    stale: list[Label] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)


def matches(pattern, fact):
    return re.search(pattern, fact, re.IGNORECASE)


def read(half):
    """Return each story's messages, by its name."""
    stories, labels = {}, {}
    path = Path(__file__).with_name(f"facts_{half}_stories.txt")
    for line in path.read_text("utf-8").splitlines():
        if line.startswith("# "):
            messages = stories[line[2:]] = []
            continue
        said, *items = line.split(" | ")
        asked, _, text = said.rpartition(" >> ")
        messages.append(message := Message(text, asked))
        for item in items:
            if item[0] == "-":
                message.stale.append(labels[item[1:]])
            elif item[0] == "~":
                message.allowed.append(item[1:])
            else:
                mark, pattern, days, fact = LABEL.fullmatch(item).groups()
                labels[pattern] = Label(pattern, fact, KINDS[mark], days and int(days))
                message.expected.append(labels[pattern])
    return stories


class Oracle:
    """A model that always answers correctly. It can name only the old facts that it is shown."""

    def __init__(self, clock):
        self.message, self._clock = None, clock
        self.llm = ScriptedLLM(facts=self._facts, replaces=self._replaces)

    def _facts(self, prompt):
        stale = [label.text for label in self.message.stale]
        shown = re.findall(r"^(\d+)\. (.*)", prompt, re.MULTILINE)
        facts = [
            {
                "said": self.message.text,
                "text": label.text,
                "replaces": [int(number) for number, fact in shown if fact in stale],
                "kind": label.kind,
                "until": label.days and f"{self._clock.now + timedelta(label.days):%Y-%m-%d}",
            }
            for label in self.message.expected
        ]
        return json.dumps({"facts": facts})

    def _replaces(self, prompt):
        old = prompt.splitlines()[0]
        return (
            "yes" if any(old.endswith(f"{label.text}.") for label in self.message.stale) else "no"
        )


def play(store, clock, name, messages, oracle=None, show=lambda *_: None):
    """Play one story, and return its counts."""
    user, total = store.user(name), Counter()
    ids = {}  # The stored facts that stand for each label that is still true.
    for day, message in enumerate(messages):
        clock.advance(days=1)
        before = {fact.id: fact.content for fact in user.records(kinds=["fact"])}
        if oracle:
            oracle.message = message
        if message.asked:
            user.add_turn("assistant", message.asked, session_id=str(day))
        turn = user.add_turn("user", message.text, session_id=str(day))
        if failed := store.flush().failed:
            user.forget(turn.id)  # A later flush would give it a second try.
        live = {fact.id: fact.content for fact in user.records(kinds=["fact"])}
        new = {id: fact for id, fact in live.items() if id not in before}
        patterns = [label.pattern for label in message.expected] + message.allowed
        right = [fact for fact in new.values() if any(matches(p, fact) for p in patterns)]
        stale = set().union(*(ids.pop(label) for label in message.stale))
        lost = set().union(*ids.values()) & before.keys() - live.keys() - stale
        for label in message.expected:
            ids[label] = {id for id, fact in new.items() if matches(label.pattern, fact)}
        found = [label for label in message.expected if ids[label]]
        corrected = len(found) == len(message.expected) and stale.isdisjoint(live)
        total.update(
            messages=1,
            failed=bool(failed),
            stored=len(new),
            right=len(right),
            expected=len(message.expected),
            found=len(found),
            corrections=bool(message.stale),
            corrected=bool(message.stale) and corrected,
            bystanders=len(found),
            lost=len(lost),
        )
        if lost or not corrected or len(right) < len(new):
            retired = [fact for id, fact in before.items() if id not in live]
            show(message.text, "->", [*new.values()], "retired", retired)
    return total + _in_the_prompt(user, messages, ids, show)


def _in_the_prompt(user, messages, ids, show):
    """Count what an unrelated question is told at the story's end, and what it should not be."""
    context = user.context("What should I do this weekend?")
    shown = {hit.record.id for hit in context.hits}
    standing = [label for label in ids if label.kind != "detail"]
    missing = [label.text for label in standing if not ids[label] & shown]
    over = [label for m in messages for label in m.expected if label.days or label not in ids]
    facts = [hit.record.content for hit in context.hits if hit.record.kind == "fact"]
    current = {user.get(id).content for label in ids if not label.days for id in ids[label]}
    outdated = [
        label.text
        for label in over
        if any(matches(label.pattern, fact) for fact in facts if fact not in current)
    ]
    if missing or outdated:
        show("The prompt lacks", missing, "and still holds", outdated)
    return Counter(
        standing=len(standing),
        standing_shown=len(standing) - len(missing),
        outdated=len(over),
        outdated_shown=len(outdated),
    )
