"""What a project's session is shown from outside that project: only what is about the user."""

import tomllib
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import cast

import numpy as np

from memory_plugins import LocalEmbedder, UserMemory
from memory_plugins._chat.messages import mended
from memory_plugins._memory import recalling
from memory_plugins._models.reader import EncoderReader
from memory_plugins._recall.lines import Found, Line, written

PROJECT = "project:"
"""Starts the tag that keeps a record with a project's folder."""

_TOKENS = 400
_TOKENS_SEARCHED = 3000  # Most of what fills them is about projects, and is then left out.
_RIDGE = 0.1
_MARGIN = 0.1  # In doubt, a statement stays with its project.


def recall(user: UserMemory, prompt: str, project: str, shown: set[str]) -> str:
    """Write the memory for a prompt that is not among the lines `shown`, and add it to those."""
    view, model = user._view(), _model_of(user)
    zone, hooks = view.find_zone(), view.core.hooks

    def keep(lines: Sequence[Line]) -> list[Line]:
        kept, room = [], _TOKENS
        for line in lines:
            is_outside = project not in line.found.match.entry.tags
            if is_outside and (found := _personal_part(model, line)):
                text = written(found, zone, hooks.without_secrets)
                if text not in shown and (tokens := hooks.count(text)) <= room:
                    kept.append(line._replace(found=found, text=text))
                    shown.add(text)
                    room -= tokens
        return kept

    return recalling.context(
        view,
        mended(prompt),
        max_tokens=_TOKENS_SEARCHED,
        top_k=None,
        history=(),
        filters={},
        keep=keep,
    ).text


def warm_up(user: UserMemory) -> None:
    """Load the user and the models while the first prompt is being typed."""
    user.context("Hello", kinds=[])
    _scorer(_model_of(user))


def _model_of(user: UserMemory) -> LocalEmbedder:
    """The reader's encoder is loaded already, and is the same whatever the store's embedder is."""
    return cast(EncoderReader, user._core.embedder.reader)._model


def _personal_part(model: LocalEmbedder, line: Line) -> Found | None:
    found, entry = line.found, line.found.match.entry
    if found.needs:  # It is outdated, and what corrects it has a line of its own.
        return None
    if not any(tag.startswith(PROJECT) for tag in entry.tags):
        return found if line.profile or line.related else None
    stated = [(each.start, each.end) for each in entry.statements or ()]
    spans = tuple(
        (start, end)
        for start, end in (found.spans if entry.kind == "fact" else stated)
        if any(first <= start < last for first, last in found.spans)
        and _is_about_the_user(model, entry.content[start:end])
    )
    return found._replace(spans=spans) if spans else None


@lru_cache(maxsize=4096)
def _is_about_the_user(model: LocalEmbedder, sentence: str) -> bool:
    """The reader finds requests and identity, but cannot tell a person's from their project's."""
    return _scorer(model)(sentence) > _MARGIN


@cache
def _scorer(model: LocalEmbedder) -> Callable[[str], float]:
    """Fit a ridge regression to the examples, which takes about a second."""
    examples = tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))
    vectors = model.embed([*examples["user"], *examples["project"]])
    labels = np.repeat([1, -1], [len(examples["user"]), len(examples["project"])])
    rows = vectors - (mean := vectors.mean(axis=0))
    weights = rows.T @ np.linalg.solve(rows @ rows.T + _RIDGE * np.eye(len(rows)), labels)
    return lambda sentence: float((model.embed([sentence])[0] - mean) @ weights)
