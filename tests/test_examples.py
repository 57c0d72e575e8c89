"""The notebooks and scripts, run as a reader would run them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.support.openai_server import OpenAIServer, by_task

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def examples(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL", "MPLBACKEND"):
        monkeypatch.delenv(name, raising=False)
    # The notebooks' kernel is whichever `python` comes first.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    ignored = shutil.ignore_patterns("example-memory")
    return shutil.copytree(EXAMPLES, tmp_path / "examples", ignore=ignored)


def run_twice(path):
    """Run a notebook twice in one kernel, and return what each cell showed the second time."""
    notebook = nbformat.read(path, as_version=4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in cells * 2]
    NotebookClient(notebook, startup_timeout=300).execute(cwd=path.parent)
    return [
        "".join(output.get("text") or str(output.data) for output in cell.outputs)
        for cell in notebook.cells[len(cells) :]
    ]


def run_script(path):
    result = subprocess.run([sys.executable, path], cwd=path.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_support_bot_remembers_jane_and_tells_bob_nothing(examples):
    notice, _, records, jane, bob, _ = run_twice(examples / "1_langchain_support_bot.ipynb")
    assert "scripted" in notice
    assert "<table" in records
    assert "#123" in jane
    assert "#123" not in bob


def test_the_llama_index_agent_knows_what_the_langchain_bot_was_told(examples):
    notice, reply, *_ = run_twice(examples / "2_llamaindex_agent.ipynb")
    assert "scripted" in notice
    assert "I prefer refunds" in reply


def test_the_legal_assistant_keeps_the_summary_and_plots_decay(examples):
    _, _, everything, lasting, reply, plot, _ = run_twice(examples / "3_legal_assistant.ipynb")
    assert ">turn<" in everything
    assert ">turn<" not in lasting
    assert ">0.92<" in lasting
    assert "$4,000" in reply
    assert "image/png" in plot


@pytest.mark.parametrize(
    ("script", "recalled"),
    [
        ("langchain_agent.py", "#123"),
        ("llama_index_agent.py", "#456"),
        ("state_graph_bot.py", "#789"),
        ("openai_sdk_bot.py", "#321"),
    ],
)
def test_a_script_recalls_monday_on_friday(examples, script, recalled):
    assert recalled in run_script(examples / script).partition("[friday]")[2]


@pytest.mark.parametrize(
    ("script", "client"),
    [
        ("langchain_agent.py", "langchain_openai"),
        ("llama_index_agent.py", "llama_index.llms.openai_like"),
        ("openai_sdk_bot.py", "openai"),
    ],
)
def test_a_script_uses_the_model_that_is_configured(examples, monkeypatch, script, client):
    pytest.importorskip(client)
    with OpenAIServer([by_task(chat="From the server.", summary="From the server.")]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_MODEL", "local")
        output = run_script(examples / script)
    assert output.count("Agent: From the server.") == 3
    assert "scripted" not in output


def test_the_agent_fails_on_monday_and_is_right_at_once_on_friday(examples):
    output = run_script(examples / "learning_agent.py").partition("[lesson]")[0]
    monday, _, friday = output.partition("[friday]")
    assert (monday.count("-> Error"), monday.count("-> Booked")) == (1, 1)
    assert (friday.count("-> Error"), friday.count("-> Booked")) == (0, 1)
