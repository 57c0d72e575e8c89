"""Whether a folder's files still hold forgotten text. A marker file says so, even after a kill."""

from contextlib import suppress
from pathlib import Path

from memory_plugins._storage import chroma_files

_DUE, _BEGUN = "erasure.due", "erasure.begun"
_QUICK_BYTES = 8 * 2**20  # About 1,500 short turns, which are rewritten in about a second.


def note_due(folder: Path) -> None:
    """Note that text must be erased. Call it before the write that deletes the text."""
    (folder / _DUE).touch()


def note_begun(folder: Path) -> None:
    """Set the marker aside, so that what is forgotten during the rewrite gets a new one."""
    with suppress(FileNotFoundError):
        (folder / _DUE).replace(folder / _BEGUN)


def note_done(folder: Path) -> None:
    (folder / _BEGUN).unlink(missing_ok=True)


def is_due(folder: Path) -> bool:
    return any((folder / name).exists() for name in (_DUE, _BEGUN))


def is_quick(folder: Path) -> bool:
    """Whether the folder is small enough to be rewritten while a store closes."""
    indexes = (chroma_files.states_of(path) for path in folder.iterdir() if path.is_dir())
    size = sum(state.st_size for states in indexes for state in states)
    return size + (folder / chroma_files.DATABASE).stat().st_size <= _QUICK_BYTES
