"""One open store's way to its agent: what every operation starts from."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Protocol
from uuid import uuid4

from memory_plugins._core.agent import Agent
from memory_plugins._core.hooks import Hooks
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._models.embedders import CheckedEmbedder
from memory_plugins._storage import heads
from memory_plugins._storage.connection import Location
from memory_plugins._text import passages
from memory_plugins._text.passages import texts_to_embed
from memory_plugins._vocabulary.entry import Embedded, Entry, Vectors, digest
from memory_plugins._vocabulary.errors import EmbedderError, StorageError
from memory_plugins._vocabulary.policy import Policy, merged


class EntryEmbedder:
    def __init__(self, embedder: CheckedEmbedder) -> None:
        self.name = embedder.name
        self.queries = embedder.queries
        self._documents = embedder.documents

    def dimensions(self) -> int:
        return int(self._documents(["memory"]).shape[1])

    def vectors(self, entries: Sequence[Entry]) -> list[Vectors]:
        """Return one vector for each passage of each entry. A mark has none."""
        texts = [texts_to_embed(entry) if entry.content else [] for entry in entries]
        rows = self._documents([text for some in texts for text in some])
        return [rows[a:b] for a, b in pairwise(accumulate(map(len, texts), initial=0))]


_SECONDS = 600  # Later than this, the same words are more likely being said again.
_MOST = 10_000


class _Given(Protocol):
    @property
    def id(self) -> str | None: ...


class Unconfirmed:
    def __init__(self) -> None:
        self._failed: OrderedDict[str, tuple[float, list[str]]] = OrderedDict()

    @contextmanager
    def ids(self, user_id: str, given: Sequence[_Given]) -> Iterator[list[str]]:
        """Yield an id for each turn or fact: its own, that of a failed attempt, or a new one."""
        failed = self._failed.pop(digest(user_id, repr(given)), None) if self._failed else None
        repeated = failed[1] if failed and time.monotonic() < failed[0] else None
        ids = repeated or [each.id or uuid4().hex for each in given]
        try:
            yield ids
        except StorageError:
            self._failed[digest(user_id, repr(given))] = time.monotonic() + _SECONDS, ids
            if len(self._failed) > _MOST:
                self._failed.popitem(last=False)
            raise


class Runtime:
    """The agent, seen through one store's embedder and hooks.

    Attributes:
        on_change: Called with a user's id after this store has changed that user.
    """

    def __init__(
        self,
        location: Location,
        agent_id: str,
        embedder: CheckedEmbedder,
        hooks: Hooks,
        *,
        policy: Policy | None,
        create: bool,
        cache_bytes: int,
    ) -> None:
        self.hooks = hooks
        self.now = hooks.now
        self.redacted = hooks.redacted
        self.on_change: Callable[[str], None] = lambda user_id: None
        self.unconfirmed = Unconfirmed()
        self.closed = False
        self._recalled: dict[str, dict[str, int]] = {}
        self._recalled_lock = threading.Lock()
        self._process = os.getpid()
        self.embedder = EntryEmbedder(embedder)
        self.agent = Agent.open(location, agent_id, self.embedder, create, cache_bytes)
        self.collection = self.agent.collection
        try:
            if policy is not None:
                self.change_policy(policy)
        except BaseException:
            self.close()
            raise

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    @property
    def policy(self) -> Policy:
        """As last read. Opening a user reads it."""
        return self.collection.header.policy

    def check_open(self) -> None:
        if self.forked:
            raise StorageError(
                "This store was opened before the process forked, and would hang. "
                "Open the store in each worker, after the fork (no gunicorn --preload)."
            )
        if self.closed or self.agent.closed:
            raise StorageError("This store is closed, or its folder was deleted. Open it again.")

    @contextmanager
    def using(self) -> Iterator[None]:
        """Keep the store from being closed, or from changing embedder, for a few steps."""
        self.check_open()
        with self.agent.gate:
            self.check_open()
            yield

    @contextmanager
    def user(self, user_id: str, *, ask: bool = True) -> Iterator[WorkingSet]:
        """Lock a user. `ask=False` skips asking a server what other processes have changed."""
        with self.using(), self.agent.user(user_id, ask=ask) as held:
            self.collection.check_embedder(self.embedder.name)
            commits = held.commits
            yield held
            changed = held.commits != commits
        if changed:
            self.on_change(user_id)

    def embed(self, entries: Sequence[Entry]) -> list[Embedded]:
        """Cut entries into passages and embed them. It can be slow, so hold no user's lock."""
        cut = [replace(entry, cuts=passages.split(entry.content)) for entry in entries]
        return list(map(Embedded, cut, map(self._fitting, self.embedder.vectors(cut))))

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        self.collection.check_embedder(self.embedder.name)
        return self._fitting(self.embedder.queries(texts))

    def _fitting(self, vectors: Vectors) -> Vectors:
        if len(vectors) and vectors.shape[1] != (stored := self.collection.table.dimensions):
            self.collection.check_embedder(self.embedder.name)
            raise EmbedderError(
                f"The embedder {self.embedder.name} gave {vectors.shape[1]} dimensions, and the "
                f"store has {stored}. Use the model that wrote it, or call store.reembed(embedder)."
            )
        return vectors

    def note_recalled(self, user_id: str, ids: Sequence[str]) -> None:
        """Reinforcement is written later, off the request's path."""
        if ids and self.policy.reinforce_on_recall:
            times = dict.fromkeys(ids, self.now())
            with self._recalled_lock:
                self._recalled.setdefault(user_id, {}).update(times)

    def take_recalled(self) -> dict[str, dict[str, int]]:
        """Return, by user and id, when records were recalled since the last call."""
        with self._recalled_lock:
            recalled, self._recalled = self._recalled, {}
        return recalled

    def users(self, owing: str | None = None) -> list[str]:
        """List the users with records, or those whose turns a lane of learning has yet to see."""
        with self.using():
            self.collection.read_header()
            return sorted(heads.users(self.collection.table, owing))

    def read_policy(self) -> Policy:
        with self.using():
            return self.collection.read_header().policy.model_copy(deep=True)

    def change_policy(self, changes: Policy) -> Policy:
        with self.using(), self.agent.header_lock:
            stored = self.collection.read_header().policy
            policy = merged(stored, changes)
            if (policy, policy.model_fields_set) != (stored, stored.model_fields_set):
                self.collection.check_not_fenced()
                self.collection.write_header(policy)
            return policy

    def note_in_header(self, **state: int) -> None:
        with self.using(), self.agent.header_lock:
            self.collection.write_header(None, **state)

    def reembed(self, embedder: CheckedEmbedder, progress: bool) -> None:
        new = EntryEmbedder(embedder)
        with self.using():
            self.collection.copy(new, progress)
        with self.agent.gate.alone():
            self.check_open()
            self.collection.move()
            self.embedder = new

    def close(self, timeout: float | None = None) -> None:
        """Wait for the calls in progress, and let go of the agent."""
        if self.closed or self.forked:
            return
        with self.agent.gate.alone(timeout):
            closed, self.closed = self.closed, True
        if not closed:
            self.agent.release()
