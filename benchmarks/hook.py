"""Time a hook against a cold `memory-plugins context`, and count what reaches another project.

    python benchmarks/hook.py --turns 1000 --rounds 15

Every event goes through the installed command, as it does from an assistant.
"""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from argparse import ArgumentParser
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import psutil
from harness import print_table, progress
from workload import p50

from memory_plugins import MemoryStore, Turn

COMMAND = shutil.which("memory-plugins", path=Path(sys.executable).parent)
VERBS = ["Fix", "Test", "Speed up", "Document", "Refactor", "Add logging to", "Review"]
PARTS = ["login form", "invoice export", "job queue", "search page", "mailer", "rate limiter"]
ENDS = ["before the release", "and keep the old API", "as it fails on Mondays", "for large files"]


def task(chance: random.Random) -> str:
    return f"{chance.choice(VERBS)} the {chance.choice(PARTS)}, {chance.choice(ENDS)}."


class Assistant:
    def __init__(self, home: Path) -> None:
        self.home, self.flags = home, ["--store", str(home / "memory"), "--user", "jane"]

    def send(self, name: str, session: str, project: str, **fields: str) -> dict:
        event = {"hook_event_name": name, "session_id": session, "cwd": str(self.home / project)}
        given = json.dumps(event | fields).encode()
        return json.loads(subprocess.check_output([COMMAND, "hook", *self.flags], input=given))

    def ask(self, session: str, project: str, prompt: str) -> str:
        answer = self.send("UserPromptSubmit", session, project, prompt=prompt)
        assert "systemMessage" not in answer, answer
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    def start(self) -> psutil.Process:
        self.send("SessionStart", "first", "other")
        while "systemMessage" in self.send("UserPromptSubmit", "first", "other", prompt="Hello"):
            time.sleep(1)
        return next(
            process
            for process in psutil.process_iter(["cmdline"])
            if self.flags[1] in (process.info["cmdline"] or ())
        )


def seed(store: MemoryStore, home: Path, turns: int) -> None:
    """Fill five projects with yesterday's tasks, in sessions of 20 turns."""
    chance, yesterday = random.Random(0), datetime.now(UTC) - timedelta(days=1)
    store.user("jane").add_turns(
        Turn(
            role=("user", "assistant")[n % 2],
            content=task(chance),
            session_id=f"old-{n // 20}",
            tags=[f"project:{home / str(n // 20 % 5)}"],
            at=yesterday + timedelta(seconds=n),
        )
        for n in range(turns)
    )
    store.maintain()


def clocks(server: psutil.Process) -> tuple[float, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), children.ru_utime + children.ru_stime + sum(server.cpu_times()[:2])


def speed(assistant: Assistant, server: psutil.Process, rounds: int) -> None:
    chance, hook, cold = random.Random(1), [], []
    for _ in progress(range(rounds), "Timing"):
        prompt = task(chance)
        start = clocks(server)
        assistant.ask("timed", "0", prompt)
        hook.append([after - before for before, after in zip(start, clocks(server), strict=True)])
        assistant.send("Stop", "timed", "0", last_assistant_message="Done.")
        # It reads a copy, since on the store itself it would lean on the server.
        copy = ["--store", assistant.home / "copy", "--user", "jane"]
        start = clocks(server)
        assert b"recalled_memory" in subprocess.check_output([COMMAND, "context", prompt, *copy])
        cold.append([after - before for before, after in zip(start, clocks(server), strict=True)])
    rows = []
    for n, clock in enumerate(["Elapsed", "CPU, with the server's"]):
        ours, theirs = (p50([each[n] * 1000 for each in times]) for times in (hook, cold))
        rows.append([clock, ours, theirs, ours / theirs])
    print_table("Median milliseconds for a prompt", ["Time", "Hook", "Cold", "Ratio"], rows)
    print(f"\nThe server holds {server.memory_info().rss / 2**20:.0f} MB.")
    assistant.send("SessionEnd", "timed", "0")


def scope(assistant: Assistant) -> None:
    """Say each sentence in one project, and ask about it there and in another."""
    said = tomllib.loads((Path(__file__).parent / "data" / "hook_scope.toml").read_text("utf-8"))

    def in_new_session(project: str, prompt: str) -> str:
        added = assistant.ask(session := uuid4().hex, project, prompt)
        assistant.send("SessionEnd", session, project)
        return added

    rows = []
    for about, sentences in said.items():
        here = there = 0
        for sentence in progress(sentences, about):
            in_new_session("shop", sentence)
            question = "What did I say about this: " + sentence[len(sentence) // 3 : -1] + "?"
            there += sentence in in_new_session(uuid4().hex, question)
            here += sentence in in_new_session("shop", question)
        rows.append([about, len(sentences), here, there])
    print_table("Sentences shown later", ["About", "Said", "In its project", "In another"], rows)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--only", choices=["speed", "scope"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_RUNTIME_DIR"] = folder
        os.environ.pop("CLAUDE_PROJECT_DIR", None)
        assistant = Assistant(home := Path(folder).resolve())
        with MemoryStore(home / "memory", background=False) as store:
            seed(store, home, arguments.turns)
        shutil.copytree(home / "memory", home / "copy")
        server = assistant.start()
        try:
            if arguments.only != "scope":
                speed(assistant, server, arguments.rounds)
            if arguments.only != "speed":
                scope(assistant)
            assistant.send("SessionEnd", "first", "other")
            ended = time.perf_counter()
            while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.1)
            print(f"\nThe server ended {time.perf_counter() - ended:.1f} s after the last session.")
        finally:
            if server.is_running():
                server.kill()


if __name__ == "__main__":
    main()
