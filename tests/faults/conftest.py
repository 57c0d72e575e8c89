from functools import partial

import pytest


@pytest.fixture
def open_store(open_store):
    """These cases depend on what words mean, so they use the default embedder."""
    return partial(open_store, embedder=None)


@pytest.fixture
def noor(store):
    return store.user("noor")
