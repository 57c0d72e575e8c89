import gc
from pathlib import Path

import pytest

import memory_plugins
from memory_plugins.testing import FakeClock, HashEmbedder


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection scans every framework that was imported.


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "memory"


@pytest.fixture
def location(folder):
    return folder


@pytest.fixture
def open_store(location, folder, clock):
    """Open stores that close with the test. Learning waits for `flush` unless `background=True`."""
    opened = []

    def open_store(location=location, **options):
        defaults = {"embedder": HashEmbedder(), "clock": clock, "background": False}
        opened.append(memory_plugins.MemoryStore(location, **defaults | options))
        return opened[-1]

    yield open_store
    (folder / "erasure.due").unlink(missing_ok=True)  # The folder is thrown away in any case.
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def jane(store):
    return store.user("jane")


@pytest.fixture(scope="session")
def local_embedder():
    return memory_plugins.LocalEmbedder()


@pytest.fixture(scope="session")
def shared_data():
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs the LoCoMo and BEAM files in ../shared/data")
    return path
