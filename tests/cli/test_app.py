import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer

from memory_plugins._cli.app import app
from tests.support.openai_server import OpenAIServer, Refusal, by_task

COMMANDS = typer.main.get_command(app).commands
READING = [
    ["users"],
    ["list", "--user", "jane"],
    ["recall", "bees", "--user", "jane"],
    ["forget", "--user", "jane", "--all"],
    ["analyze", "--stored"],
    ["export", "out.jsonl"],
    ["policy"],
    ["status"],
    ["maintain"],
    ["reembed"],
    ["compact"],
]


def test_help_loads_neither_chroma_nor_a_framework():
    command = [sys.executable, "-X", "importtime", "-m", "memory_plugins", "--help"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    heavy = {"chromadb", "langchain_core", "llama_index", "openai", "onnxruntime", "fastapi"}
    assert "typer" in loaded
    assert not loaded & heavy
    assert all(name in done.stdout for name in COMMANDS)


def test_the_version_is_the_packages(run):
    assert run("--version").out == f"memory-plugins {version('memory-plugins')}\n"


def test_the_manual_has_every_command_and_flag():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")
    commands = {name: command for name, command in COMMANDS.items() if name != "serve"}
    flags = {flag for c in commands.values() for param in c.params for flag in param.opts}
    flags.remove("--listening")  # The hook starts its own server with it.
    assert {flag for flag in flags if flag.startswith("--")} <= set(re.findall(r"--[\w-]+", manual))
    assert all(f"`{name}" in manual for name in COMMANDS)


@pytest.mark.parametrize("command", READING, ids=lambda command: command[0])
def test_a_mistyped_store_is_an_error_and_makes_nothing(run, tmp_path, command):
    result = run(*command, "--store", "memroy")
    assert (result.status, result.out) == (1, "")
    assert re.fullmatch(r"Error: .*memroy.*\n", result.err)
    assert list(tmp_path.iterdir()) == []


def test_the_environment_can_name_the_store_and_the_agent(run, monkeypatch):
    run("remember", "Keeps bees", "--user", "jane", "--store", "elsewhere", "--agent", "legal")
    monkeypatch.setenv("MEMORY_PLUGINS_STORE", "elsewhere")
    assert run("users").status == 1
    monkeypatch.setenv("MEMORY_PLUGINS_AGENT", "legal")
    assert run("users", "--json").json[0]["user_id"] == "jane"


def test_the_demo_shows_summaries_outlasting_turns_and_keeps_nothing(run, tmp_path):
    result = run("demo")
    _, _, written, recalled, important, prompt = re.split(r"\n\d\. ", result.out)
    assert (result.status, list(tmp_path.iterdir())) == (0, [])
    assert written.count("[0.92]") == 2
    assert re.search(r"\[0\.0\d\] +client +Halden Freight fired me", recalled)
    assert set(re.findall(r"\[[\d.]+\] +\w+", important)) == {"[0.92]  summary"}
    assert "March 4" in important
    requests, data = prompt.partition("Standing requests")[2].split("From earlier conversations")
    assert ("háblame siempre" in requests, "peanuts" in data) == (True, True)


def test_the_demo_uses_a_model(run):
    script = by_task(summary="She was fired.", facts='{"facts": ["Halden Freight fired User"]}')
    with OpenAIServer(script) as server:
        out = run("demo", "--model", "any", "--base-url", server.url).out
    assert re.search(r"summary +She was fired\.", out)
    assert re.search(r"fact +Halden Freight fired User", out)


def test_a_failing_model_is_one_line_of_error(run, caplog):
    with OpenAIServer(Refusal(401)) as server:
        result = run("demo", "--model", "any", "--base-url", server.url)
    assert (result.status, result.err.count("\n"), "API key" in result.err) == (1, 1, True)
    assert caplog.records == []
