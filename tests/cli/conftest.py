import io
import json
import os
from typing import NamedTuple

import pytest

from memory_plugins._cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    """No keys and no colour, in a folder where the default store is the `folder` fixture."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "GROQ_", "MEMORY_PLUGINS_", "COLUMNS", "FORCE_COLOR")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def seeded(open_store, local_embedder):
    """A closed store on the default embedder: Jane's old session and fact, and Bo's turn."""
    with open_store(embedder=local_embedder) as store:
        jane = store.user("jane")
        jane.add_turn("user", "Halden Freight fired me on March 4.", session_id="s1", id="fired")
        jane.add_turn("assistant", "Did you sign anything?", session_id="s1", id="asked")
        jane.remember("Keeps bees", tags=["hobby"], id="bees")
        store.user("bo").add_turn("user", "I row on Sundays.", session_id="s1")


@pytest.fixture
def ids(run):
    return lambda *flags: [r["id"] for r in run("list", "--user", "jane", "--json", *flags).json]
