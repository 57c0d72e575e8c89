import pytest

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


@pytest.fixture
def store(open_store, embedder):
    return open_store(embedder=embedder)
