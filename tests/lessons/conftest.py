from tests.adapters.conftest import embedder, open_folder, store

__all__ = ["embedder", "open_folder", "store"]
