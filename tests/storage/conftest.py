import signal
import subprocess
import sys
import textwrap
from itertools import takewhile
from subprocess import PIPE
from uuid import uuid4

import pytest

from benchmarks.chroma_server import ChromaServer

PRELUDE = """
import os, signal, sys
from memory_plugins import *
from memory_plugins.testing import *
folder = sys.argv[1]
def open_store(**options):
    return MemoryStore(folder, **{"embedder": HashEmbedder()} | options)
"""


@pytest.fixture
def run_script(folder):
    """Run code in a process of its own, in which `open_store` opens the test's folder."""

    def run(code, status=0):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code), folder]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def other_process(folder):
    """Run lines in one process that lasts for the test, and return what each printed."""
    loop = "for line in sys.stdin: exec(line); print('.', flush=True)"
    command = [sys.executable, "-c", PRELUDE + loop, folder]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:

        def run(line):
            print(line, file=process.stdin, flush=True)
            printed = "".join(takewhile(lambda out: out != ".\n", process.stdout))
            assert process.poll() in (None, -signal.SIGKILL)
            return printed.strip()

        yield run
        process.kill()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with ChromaServer(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def connect(server, open_store):
    """Open stores on one new agent. On a server they share nothing, just as processes do not."""
    agent_id = uuid4().hex
    return lambda **options: open_store(server.url, agent_id=agent_id, **options)


@pytest.fixture
def files_holding(folder):
    return lambda data: [
        f.name for f in folder.rglob("*") if f.is_file() and data in f.read_bytes()
    ]
