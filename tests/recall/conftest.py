from datetime import timedelta

import pytest
from huggingface_hub import scan_cache_dir

from memory_plugins import Turn

SMALL_TALK = [
    "The kettle has started to whistle again.",
    "Descaling with vinegar usually cures that.",
    "Our neighbour repainted his fence in green.",
    "Green hides moss better than white does.",
    "The library closes early on public holidays.",
    "Most branches have a box for late returns.",
    "Sourdough needs a warm corner to rise.",
    "An oven with only its lamp on works well.",
]


@pytest.fixture
def ana(open_store, local_embedder):
    """A user of a store with the default embedder."""
    return open_store(embedder=local_embedder).user("ana")


@pytest.fixture
def say(clock):
    """Store one session's `(role, content)` or `(role, content, name)`, and return the records."""

    def say(user, session_id, *lines, days_ago=1, **fields):
        at = clock() - timedelta(days=days_ago)
        turns = (dict(zip(("role", "content", "name"), line, strict=False)) for line in lines)
        return user.add_turns(Turn(session_id=session_id, at=at, **turn | fields) for turn in turns)

    return say


@pytest.fixture
def small_talk(say):
    def small_talk(user, sessions=1):
        for session in range(sessions):
            lines = zip(["user", "assistant"] * 4, SMALL_TALK, strict=True)
            say(user, f"small-talk-{session}", *lines, days_ago=40)

    return small_talk


@pytest.fixture
def encoder_folder(tmp_path, local_embedder):
    """The default model's two files, as someone with no internet would have them."""
    local_embedder.embed(["download it"])
    [repository] = (r for r in scan_cache_dir().repos if r.repo_id == local_embedder.name)
    (folder := tmp_path / "encoder").mkdir()
    for file in (file for revision in repository.revisions for file in revision.files):
        if file.file_name in ("model.safetensors", "sentencepiece.bpe.model"):
            (folder / file.file_name).symlink_to(file.blob_path)
    return folder
