from uuid import uuid4

import pytest

from memory_plugins import MemoryStore
from memory_plugins.testing import HashEmbedder


class WatchedEmbedder(HashEmbedder):
    """Calls `before` with the texts of each call, so that a test can count, block or fail it."""

    def before(self, texts):
        pass

    def embed(self, texts):
        self.before(texts)
        return super().embed(texts)


@pytest.fixture
def embedder():
    return WatchedEmbedder()


@pytest.fixture(scope="module")
def open_folder(tmp_path_factory):
    """A folder that stays open: a new agent in it costs far less than a new folder."""
    folder = tmp_path_factory.mktemp("memory")
    with MemoryStore(folder, embedder=HashEmbedder(), background=False):
        yield folder


@pytest.fixture
def store(open_store, open_folder, embedder):
    return open_store(open_folder, agent_id=uuid4().hex, embedder=embedder)
