"""A web application with four workers on one folder, and the command line beside it."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx

from tests.support.waiting import eventually

APP = """
import os
from fastapi import FastAPI
from memory_plugins import MemoryStore
from memory_plugins.testing import HashEmbedder

app, store = FastAPI(), MemoryStore("memory", embedder=HashEmbedder())
open(f"ready-{os.getpid()}", "w").close()

@app.post("/{text}")
def say(text: str):
    jane = store.user("jane")
    jane.add_turn("user", text)
    return len(jane.records(kinds=["turn"]))
"""


def test_four_workers_serve_while_the_command_line_works_on_their_folder(tmp_path, open_store):
    def command(*arguments):
        line = [sys.executable, "-m", "memory_plugins", *arguments]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def chat(url):
        """Each request has a new connection, and so goes to any of the workers."""
        said = 0
        while not finished.wait(0.1):
            said += 1
            assert httpx.post(f"{url}/parcel{said}", timeout=120, trust_env=False).json() == said
            started.set()
        return said

    (tmp_path / "app.py").write_text(APP)
    started, finished = Event(), Event()
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        fd, url = listener.fileno(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        line = [sys.executable, "-m", "uvicorn", "app:app", "--workers", "4", "--fd", str(fd)]
        line += ["--timeout-worker-healthcheck", "60"]
        with subprocess.Popen(line, cwd=tmp_path, pass_fds=[fd]) as server:
            try:
                eventually(lambda: len(list(tmp_path.glob("ready-*"))) == 4, seconds=120)
                chatting = pool.submit(chat, url)
                assert started.wait(120)
                listed = json.loads(command("list", "--user", "jane", "--json"))
                command("export", "out.jsonl")
                command("backup", "copy")
                command("compact")
                finished.set()
                said = chatting.result()
            finally:
                finished.set()
                server.terminate()
    assert listed[0]["content"] == "parcel1"
    assert "parcel1" in (tmp_path / "out.jsonl").read_text()
    assert open_store(tmp_path / "copy").user("jane").records()[0].content == "parcel1"
    assert len(open_store().user("jane").records(kinds=["turn"])) == said
