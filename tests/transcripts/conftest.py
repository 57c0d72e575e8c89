import json
from pathlib import Path

import pytest

from memory_plugins import import_history


@pytest.fixture
def samples():
    return Path(__file__).parent / "files"


@pytest.fixture
def write(tmp_path):
    """Write bytes or text as they are, and anything else as JSON."""

    def write(data, name="chats.json"):
        data = data if isinstance(data, str | bytes) else json.dumps(data)
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return write


@pytest.fixture
def load(store, write):
    """Import a path, or data for `write`, as Jane's."""

    def load(data, **options):
        path = data if isinstance(data, Path) else write(data)
        return import_history(store, path, **{"user_id": "jane"} | options)

    return load


@pytest.fixture
def said(jane):
    return lambda: [record.content for record in jane.records()]
