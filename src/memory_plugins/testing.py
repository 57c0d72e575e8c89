"""Stand-ins for tests and examples: no download, no key and no waiting."""

import re
import threading
import zlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from memory_plugins._models.chat import Reply, Request, Task
from memory_plugins._types.limits import check_time

__all__ = ["FakeClock", "HashEmbedder", "ScriptedLLM"]

_Step = str | Exception | Callable[[str], str]
_Script = _Step | Sequence[_Step]


class ScriptedLLM:
    """An LLM whose replies you write, one script for each of the store's tasks.

    A script is a reply, an exception to raise, or a function from the prompt's data to a reply.
    A list of these is played in order, and its last item repeats.

    Args:
        summary: Prose.
        facts: JSON, such as `'{"facts": ["User keeps bees"]}'`. An item may also be
            `{"text": "User keeps wasps", "replaces": [0]}`, with the prompt's numbers for old
            facts, and may have `said`, `kind` and `until`. The checks on a real model's facts
            apply to these too.
        replaces: `"yes"` or `"no"`, or JSON with one boolean: whether a message ends an old
            fact, or asks to forget it. By default it is yes if `facts` named the old one.
        supports: `"yes"` or `"no"`: whether a fact is right although it has another name,
            number or subject than its quotation. By default it is no.
        analysis: JSON with the fields of `GeneratedSummary`.
        duplicates: JSON that says whether two memories mean the same.
        lesson: Prose that names the tool. By default it does not, so lessons stay as they are.

    Attributes:
        calls: Every call so far, each with its `task` and its `system` and `user` text.
    """

    def __init__(
        self,
        *,
        summary: _Script = "A scripted summary.",
        facts: _Script = '{"facts": []}',
        replaces: _Script | None = None,
        supports: _Script = "no",
        analysis: _Script = '{"summary": "A scripted analysis."}',
        duplicates: _Script = '{"same": false}',
        lesson: _Script = "A scripted lesson.",
    ) -> None:
        self.calls: list[Request] = []
        self._lock = threading.Lock()
        self._scripts: dict[Task, list[_Step]] = {
            "summary": _steps(summary),
            "facts": _steps(facts),
            "replaces": [] if replaces is None else _steps(replaces),
            "supports": _steps(supports),
            "analysis": _steps(analysis),
            "duplicates": _steps(duplicates),
            "lesson": _steps(lesson),
        }

    def _complete(self, request: Request) -> Reply:
        with self._lock:
            self.calls.append(request)
            script = self._scripts[request.task] or [request.expected]
            step = script.pop(0) if len(script) > 1 else script[0]
        if isinstance(step, Exception):
            raise step
        text = step if isinstance(step, str) else step(request.user)
        return Reply(text, sum(len(sent) for _, sent in request.messages()) // 4, len(text) // 4)


def _steps(script: _Script) -> list[_Step]:
    return [script] if isinstance(script, str) or not isinstance(script, Sequence) else list(script)


class HashEmbedder:
    """Embeds by hashing words: texts are close when they share words, whatever they mean."""

    def __init__(self, dimensions: int = 256) -> None:
        self.name = f"hash-{dimensions}"
        self._dimensions = dimensions

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.zeros((len(texts), self._dimensions), dtype=np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall(r"\w+", text.casefold()) or [text]:
                vector[zlib.crc32(word.encode()) % self._dimensions] += len(word) or 1
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


class FakeClock:
    """A clock that moves only when told to. Pass it as `clock=`, and set `now` or `advance` it."""

    def __init__(self, now: datetime = datetime(2026, 1, 5, 9, tzinfo=UTC)) -> None:
        self.now = check_time(now, "now")

    def __call__(self) -> datetime:
        return self.now

    def advance(self, span: timedelta = timedelta(0), **units: float) -> None:
        """Move on by a `timedelta`, or by its keywords: `advance(days=90)`."""
        self.now += span + timedelta(**units)
