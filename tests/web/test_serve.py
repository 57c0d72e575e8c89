import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from memory_plugins._cli import main
from memory_plugins.web._server import listen
from tests.support.openai_server import Hang
from tests.web.support import ANN, ORDER, REPLY

RUN = "from memory_plugins._cli import main; main()"


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "GROQ_", "MEMORY_PLUGINS_")):
            monkeypatch.delenv(name)


@pytest.fixture
def command(folder, llm_server):
    """Run the real command, and yield what it printed and a client. Ctrl+C must end it quietly."""

    @contextmanager
    def command(*options):
        arguments = ["serve", "--port", "0", "--store", folder, *options]
        arguments += ["--embedder", "hashed", "--embedder-url", llm_server.url]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", RUN, *arguments], **pipes) as process:
            try:
                printed = ""
                while not (found := re.search(r"Chat: (http://127\.0\.0\.1:\d+/)", printed)):
                    printed += process.stdout.readline() or pytest.fail(process.stderr.read())
                headers = {"X-Visitor-Id": ANN}
                base = f"{found[1]}api/v1/"
                with httpx.Client(
                    base_url=base, headers=headers, timeout=60, trust_env=False
                ) as api:
                    yield printed, api
                    process.send_signal(signal.SIGINT)
                    assert process.communicate(timeout=60)[1] == ""
            finally:
                process.kill()

    return command


def test_it_names_and_uses_its_model_and_stops_in_the_middle_of_a_reply(
    command, llm_server, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", llm_server.url)
    with command("--model", "tiny") as (printed, api):
        assert "Model: tiny at 127.0.0.1" in printed
        assert REPLY in api.post("chat", json={"content": ORDER, "session_id": "s1"}).text
        assert api.get("users").status_code == 403
        llm_server.script(Hang())
        request = api.build_request("POST", "chat", json={"content": "Hi", "session_id": "s1"})
        assert api.send(request, stream=True).status_code == 200


def test_no_model_overrides_the_environment(command, llm_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm_server.url)
    with command("--no-model", "--inspect", "--shared", "team") as (printed, api):
        assert "Model: none" in printed
        assert api.get("server").json()["model"] is None
        assert api.get("users").json() == []
        assert api.get("server").json()["shared"] == ["team"]


def refusal(capsys, folder, *options):
    with pytest.raises(SystemExit, match="1"):
        main(["serve", "--store", str(folder), *options])
    assert not folder.exists()
    return capsys.readouterr().err


def test_it_does_not_leave_loopback_without_a_token(capsys, folder):
    assert "needs a token" in refusal(capsys, folder, "--allow-host", "chat.test")


def test_a_busy_port_is_a_clear_error(capsys, folder):
    with listen("127.0.0.1", 0) as taken:
        assert "--port" in refusal(capsys, folder, "--port", str(taken.getsockname()[1]))


def test_help_loads_neither_the_server_nor_the_database():
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    run = [sys.executable, "-c", f"{report}; {RUN}", "serve", "--help"]
    result = subprocess.run(run, capture_output=True, text=True, check=True)
    assert "Serve a support chat" in result.stdout
    assert {"typer", "fastapi", "uvicorn", "chromadb"} & set(result.stderr.split()) == {"typer"}
