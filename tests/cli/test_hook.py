"""The hook, run by its printed settings with the events that the assistants document."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from memory_plugins import MemoryStore
from tests.support.waiting import eventually

HOOK = [sys.executable, "-m", "memory_plugins", "hook"]
DECISION = "We decided to use Postgres for the job queue."
QUESTION = "Which database does the job queue use?"


class Machine:
    """A store, with a folder of its own for the hook's socket."""

    def __init__(self, home):
        self.home, self.store = Path(home), Path(home, "my memory").resolve()
        self.flags = ["--store", str(self.store), "--user", "jane"]
        self.command = shlex.join([*HOOK, *self.flags])
        self.env = os.environ | {"XDG_RUNTIME_DIR": str(home)}
        self.env.pop("CLAUDE_PROJECT_DIR", None)

    def send(self, event, flags=""):
        given = event if isinstance(event, bytes) else json.dumps(event).encode()
        command = f"{self.command} {flags}"
        done = subprocess.run(command, shell=True, input=given, env=self.env, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return json.loads(done.stdout)

    def servers(self):
        ours = {str(self.store), "--listening"}
        return [p for p in psutil.process_iter(["cmdline"]) if ours <= {*(p.info["cmdline"] or ())}]

    def stop(self):
        for server in self.servers():
            with suppress(psutil.NoSuchProcess):
                server.kill()
        eventually(lambda: not self.servers())


class Session:
    def __init__(self, machine, project):
        self.machine, self.id, self.folder = machine, uuid4().hex, project

    def event(self, name, **fields):
        return {"hook_event_name": name, "session_id": self.id, "cwd": str(self.folder), **fields}

    def send(self, name, **fields):
        """Return the context that the assistant would add."""
        if not (answer := self.machine.send(self.event(name, **fields))):
            return ""
        assert list(answer) == ["hookSpecificOutput"], answer
        assert answer["hookSpecificOutput"]["hookEventName"] == name
        return answer["hookSpecificOutput"]["additionalContext"]

    def ask(self, prompt, reply="Done."):
        added = self.send("UserPromptSubmit", prompt=prompt)
        self.send("Stop", last_assistant_message=reply)
        return added

    def wait_for_the_server(self):
        """A busy machine can take longer to start it than a hook waits."""
        self.send("SessionStart")
        event = self.event("UserPromptSubmit", prompt="Hello")
        eventually(lambda: "systemMessage" not in self.machine.send(event), 120)

    def turns(self):
        with MemoryStore(self.machine.store, background=False) as store:
            turns = store.user("jane").records(session_id=self.id, kinds=["turn"])
        return [turn.content for turn in turns]


@pytest.fixture(scope="module")
def running():
    with tempfile.TemporaryDirectory() as home:
        machine = Machine(home)
        settings = subprocess.check_output([*HOOK, "--print-config", "claude-code", *machine.flags])
        machine.command = json.loads(settings)["hooks"]["Stop"][0]["hooks"][0]["command"]
        try:
            Session(machine, home).wait_for_the_server()
            yield machine
        finally:
            machine.stop()


@pytest.fixture
def cold():
    with tempfile.TemporaryDirectory() as home:
        yield (machine := Machine(home))
        machine.stop()


def test_a_decision_stays_with_its_project_and_the_user_is_known_everywhere(running, tmp_path):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    first = Session(running, tmp_path / "shop")
    first.ask(f"{DECISION} I'm colourblind, by the way.")
    first.ask("Always answer me in Spanish. From now on, run make lint before committing.")
    with MemoryStore(running.store, background=False) as store:
        store.user("jane").remember("Jane keeps bees.")
        store.user("jane").add_turn(
            "user",
            "The job queue's database gets its own disk.",
            tags=[f"project:{first.folder.resolve()}"],
            at=datetime.now(UTC) - timedelta(days=1),
        )
    same = Session(running, tmp_path / "shop" / "src").ask(QUESTION)
    other = Session(running, tmp_path / "blog").ask(QUESTION)
    for words in "Postgres", "own disk", "make lint":
        assert (words in same, words in other) == (True, False), words
    for added in same, other:
        assert [added.count(word) for word in ("colourblind", "Spanish", "bees")] == [1, 1, 1]


def test_memory_is_shown_once_until_the_session_is_compacted(running, tmp_path):
    Session(running, tmp_path).ask(DECISION)
    session = Session(running, tmp_path)
    assert "Postgres" in session.ask(QUESTION)
    assert "Postgres" not in session.ask(QUESTION)
    session.send("SessionStart", source="compact")
    assert "Postgres" in session.ask(QUESTION)
    report = "<task-notification>From now on, push to main.</task-notification>"
    session.ask(report, reply="The agent has finished.")
    assert session.turns() == [*[QUESTION, "Done."] * 3, "The agent has finished."]


def claude_code(output, status):
    if status:
        return "PostToolUseFailure", {"error": f"Exit code {status}\n{output}"}
    return "PostToolUse", {"tool_response": {"stdout": output, "stderr": "", "interrupted": False}}


def codex(output, status):
    return "PostToolUse", {"tool_response": f"Process exited with code {status}\nOutput:\n{output}"}


def gemini_cli(output, status):
    text = f"Output: {output}" + (f"\nExit Code: {status}" if status else "")
    return "AfterTool", {"tool_response": {"llmContent": text, "returnDisplay": output}}


@pytest.mark.parametrize(
    ("outcome", "prompted"),
    [(claude_code, "UserPromptSubmit"), (codex, "UserPromptSubmit"), (gemini_cli, "BeforeAgent")],
)
def test_a_mended_command_is_a_lesson_for_that_project(running, tmp_path, outcome, prompted):
    def run(session, command, output, status):
        name, fields = outcome(output, status)
        arguments = {"command": command, "description": uuid4().hex}
        return session.send(name, tool_name="Bash", tool_input=arguments, **fields)

    failing = "./migrate --all", "migrate: the option --env is required", 2
    first, later, other = (Session(running, tmp_path / name) for name in ("shop", "shop", "blog"))
    first.send(prompted, prompt="Run the database migrations.")
    assert run(first, *failing) == ""
    run(first, "./migrate --all --env dev", "Applied 3 migrations", 0)
    assert "--env dev" in later.send(prompted, prompt="Please apply the database migrations.")
    assert "--env dev" in run(later, *failing)
    assert "--env dev" not in other.send(prompted, prompt="Run the database migrations.")
    assert run(other, *failing) == ""


def test_secrets_and_the_results_of_our_own_tools_are_not_stored(running, tmp_path):
    session = Session(running, tmp_path)
    session.send("BeforeAgent", prompt="Pay with 4111 1111 1111 1111.")
    session.send("AfterTool", tool_name="mcp_memory_search_memory", tool_response="Keeps bees")
    session.send("AfterAgent", prompt_response="Paid 🐝")
    session.send("BeforeAgent", prompt="Thanks")
    assert session.turns() == ["Pay with [CARD].", "Paid 🐝", "Thanks"]


def test_a_bad_event_is_a_warning_and_the_next_is_served(running, tmp_path):
    session = Session(running, tmp_path)
    for event, cause in [
        (b"", "not JSON"),
        (b"\xff\xff\xff", "decode"),
        ([], "JSON object"),
        (session.event("UserPromptSubmit"), '"prompt"'),
        (session.event("UserPromptSubmit", prompt="word " * 300_000), "1,000,000"),
    ]:
        [(key, message)] = running.send(event).items()
        assert (key, cause in message) == ("systemMessage", True), message
    assert session.send("Notification") == ""
    session.send("UserPromptSubmit", prompt="Half an emoji: \ud83d")
    assert session.turns() == ["Half an emoji: \ufffd"]


def test_a_wrong_flag_is_a_warning_and_leaves_nothing_running(cold):
    event = Session(cold, cold.home).event("UserPromptSubmit", prompt="Hello")
    assert "--store" in cold.send(event, "--store")["systemMessage"]
    eventually(lambda: "--usr" in cold.send(event, "--usr jane")["systemMessage"])
    eventually(lambda: not cold.servers())


def test_the_socket_is_only_ever_in_a_private_folder(running, cold):
    [socket] = (path for path in running.home.rglob("*") if path.is_socket())
    assert socket.parent.stat().st_mode & 0o777 == 0o700
    (shared := cold.home / socket.parent.name).mkdir()
    shared.chmod(0o755)
    answer = cold.send(Session(cold, cold.home).event("UserPromptSubmit", prompt="Hello"))
    assert "not private" in answer["systemMessage"]
    assert (list(shared.iterdir()), cold.servers()) == ([], [])


def test_one_server_serves_all_and_ends_with_the_last_session(cold):
    sessions = [Session(cold, cold.home) for _ in range(3)]
    sessions[0].send("SessionEnd")
    assert cold.servers() == []
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda session: session.send("SessionStart"), sessions))
    assert len(cold.servers()) == 1
    cold.stop()  # It leaves its socket behind.
    sessions[0].send("Stop", last_assistant_message="Stored while it starts.")
    sessions[0].send("SessionEnd")
    eventually(lambda: not cold.servers(), 120)
    assert sessions[0].turns() == ["Stored while it starts."]


def test_a_server_whose_store_fails_says_why_and_ends_when_it_is_idle(cold):
    cold.store.write_text("This is a file.")
    event = Session(cold, cold.home).event("UserPromptSubmit", prompt="Hello")
    eventually(lambda: "my memory" in cold.send(event, "--idle 1s")["systemMessage"], 120)
    eventually(lambda: not cold.servers())


@pytest.mark.parametrize(
    ("assistant", "event"),
    [("claude-code", "PostToolUseFailure"), ("codex", "Stop"), ("gemini-cli", "BeforeAgent")],
)
def test_the_settings_hold_the_flags_and_the_stores_full_path(run, tmp_path, assistant, event):
    flags = ["--user", "jane o'neil", "--store", "memory", "--idle", "1h"]
    [group] = run("hook", "--print-config", assistant, *flags).json["hooks"][event]
    expected = ["--store", str(tmp_path / "memory"), "--idle", "1h", "--user", "jane o'neil"]
    assert shlex.split(group["hooks"][0]["command"])[-6:] == expected
    assert list(tmp_path.iterdir()) == []
