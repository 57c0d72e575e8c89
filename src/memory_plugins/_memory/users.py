"""The working sets of the users served most recently, kept in step with the repository."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from memory_plugins._memory import lineage
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._storage.codec import user_key
from memory_plugins._storage.failures import StaleVersionError
from memory_plugins._storage.gate import Gate
from memory_plugins._storage.repository import Commit, Repository, Update
from memory_plugins._types.entry import Change, Entry
from memory_plugins._types.errors import OtherEmbedderError, StorageError, again_after_a_move
from memory_plugins._types.owners import is_user

log = logging.getLogger("memory_plugins")

Result = TypeVar("Result")


class Users:
    """Gives out one user's working set at a time, to `read` or to `write`.

    Attributes:
        on_change: Called with a user's id after this store has changed that user.
        on_move: Called before a call, if the agent is known to have another embedder by now.
    """

    def __init__(
        self, repository: Repository, embedder_name: str, now: Callable[[], int], budget: int
    ) -> None:
        self.embedder_name = embedder_name
        self.on_change: Callable[[str], None] = lambda user_id: None
        self.on_move: Callable[[], None] = lambda: None
        self.gate = Gate()
        self._repository = repository
        self._now = now
        self._process = os.getpid()
        self._closed = False
        # A user who is larger than the whole budget is still kept, as the only one.
        self._cache: LRUCache[str, WorkingSet] = LRUCache(
            max(budget, 1), lambda memory: min(memory.nbytes, max(budget, 1))
        )
        self._user_locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._recalled: dict[str, dict[str, int]] = {}
        self._without_snapshot: set[str] = set()
        self._lock = threading.Lock()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._process

    @property
    def closed(self) -> bool:
        return self._closed or (self._repository.closed and not self.forked)

    def check_open(self) -> None:
        if self.closed:
            raise StorageError("This store is closed, or its folder was deleted. Open it again.")
        if self.forked:
            raise StorageError(
                "This store was given a Chroma client before the process forked, and would hang. "
                "Pass a folder or a URL instead, or open the store in each worker."
            )

    @contextmanager
    def using(self) -> Iterator[None]:
        """Keep the store from being closed, or from changing embedder, for a few steps."""
        self.check_open()
        with self.gate as is_outermost:
            if is_outermost and self._repository.agent.current.embedder != self.embedder_name:
                self.on_move()
            self.check_open()
            yield

    @contextmanager
    def read(self, user_id: str, *, fresh: bool = True) -> Iterator[WorkingSet]:
        """Yield a user's working set. `fresh=False` may leave out other processes' changes."""
        for is_last_try in False, True:
            with self.using(), self._user_lock(user_id):
                try:
                    memory = self._current(user_id, fresh)
                except OtherEmbedderError:
                    if is_last_try:
                        raise
                    continue
                try:
                    yield memory
                finally:
                    self._return_to_cache(memory)
                return

    @again_after_a_move
    def write(self, user_id: str, step: Callable[[WorkingSet], Result]) -> Result:
        """Run a step on a user's working set, and store what it changes as one commit.

        If another commit comes first, the step is run again. So it must change nothing else.
        """
        while True:
            with (
                suppress(StaleVersionError),
                self.using(),
                self._user_lock(user_id),
                self._repository.lock(user_id),
            ):
                memory = self._current(user_id, fresh=True)
                try:
                    result = step(memory)
                    changed = self._save(memory)
                finally:
                    self._return_to_cache(memory)
                break
        if changed and is_user(user_id):
            self.on_change(user_id)
        return result

    def renew_snapshot(self, memory: WorkingSet, *, replace: bool = True) -> None:
        """Save what was worked out while reading a user, so that no other process repeats it."""
        with self._repository.lock(memory.user_id):
            latest = self._repository.changes_since(memory.user_id, memory.version)
            if latest and not latest.change:
                self._repository.keep_snapshot(
                    memory.user_id, memory.version, memory.snapshot, replace=replace
                )

    def renew_snapshots(self) -> None:
        """Replace the snapshots that forgetting has erased, so that the next load is quick."""
        with self._lock:
            user_ids, self._without_snapshot = self._without_snapshot, set()
        for user_id in user_ids:
            with self.read(user_id) as memory:
                self.renew_snapshot(memory, replace=False)

    def note_recalled(self, user_id: str, ids: Sequence[str]) -> None:
        """Note that records were recalled. It is written later, so that no request waits for it."""
        if ids and is_user(user_id) and self._repository.agent.settings.policy.reinforce_on_recall:
            times = dict.fromkeys(ids, self._now())
            with self._lock:
                self._recalled.setdefault(user_id, {}).update(times)

    def take_recalled(self) -> dict[str, dict[str, int]]:
        """Return, by user and id, when records were recalled since the last call."""
        with self._lock:
            recalled, self._recalled = self._recalled, {}
        return recalled

    def close(self, timeout: float | None = None) -> None:
        """Wait for the calls in progress, and let go of the repository."""
        if self._closed or self.forked:
            self._closed = True
            return
        with self.gate.alone(timeout):
            closed, self._closed = self._closed, True
        if not closed:
            with self._lock:
                self._cache.clear()
            self._repository.close()

    def _user_lock(self, user_id: str) -> threading.RLock:
        """Each user has a lock of their own, so that nobody waits while another user loads."""
        with self._lock:
            return self._user_locks.setdefault(user_id, threading.RLock())

    def _current(self, user_id: str, fresh: bool) -> WorkingSet:
        with self._lock:
            memory = self._cache.get(user_id)
        update = None
        if memory and fresh:
            update = self._repository.changes_since(user_id, memory.version)
        elif memory and memory.version.collection == self._repository.agent.current.id:
            update = Update(memory.version, Change())
        self._repository.agent.check_embedder(self.embedder_name)
        # It leaves the cache while it is in use, so that an error in updating it discards it.
        with self._lock:
            self._cache.pop(user_id, None)
        if memory is None or update is None:
            del memory
            return self._load(user_id)
        settings = self._repository.agent.settings
        memory.policy, memory.id_keys, memory.now = settings.policy, settings.id_keys, self._now()
        memory.version, dead = update.version, memory.absorb(update.change)
        if update.change and not self._repository.refuses_stale_commits:
            self._repair(memory, update.change, dead)
        return memory

    def _load(self, user_id: str) -> WorkingSet:
        repository = self._repository
        with repository.lock(user_id):
            version, change, snapshot = repository.read(user_id)
            repository.agent.check_embedder(self.embedder_name)
            memory = WorkingSet(user_id, version, repository.agent.settings, self._now(), snapshot)
            memory.absorb(change)
            if snapshot is None:
                self._repair(memory, None, [])
            if not memory.unsaved:
                # A kill just after forgetting can leave files that still hold the text.
                outdated = snapshot is None or bool(change.buried)
                repository.keep_snapshot(user_id, memory.version, memory.snapshot, replace=outdated)
        return memory

    def _repair(self, memory: WorkingSet, arrived: Change | None, dead: list[Entry]) -> None:
        """Clear up after races on a server, and after crashes."""
        memory.change(lineage.repairs(memory, arrived))
        memory.displaced += dead
        with suppress(StorageError):  # A full disk must not keep a user from being read.
            self._save(memory, always=True)

    def _save(self, memory: WorkingSet, *, always: bool = False) -> bool:
        change = Change.joined(memory.unsaved)
        if change or always:
            commit = Commit(change, memory.head(), memory.displaced)
            memory.version = self._repository.commit(memory.user_id, commit, memory.version)
            _log_deletions(memory)
        memory.unsaved, memory.displaced = [], []
        if change.cause == "forget":
            # The commit has erased the snapshot. A new one costs as much as the user is large, so
            # it waits for `renew_snapshots` or the next write, and several deletions can share it.
            with self._lock:
                self._without_snapshot.add(memory.user_id)
        elif change:
            self._repository.keep_snapshot(
                memory.user_id, memory.version, memory.snapshot, replace=bool(change.buried)
            )
        return bool(change)

    def _return_to_cache(self, memory: WorkingSet) -> None:
        """A working set with unsaved changes is dropped, as it is unknown which of them landed."""
        if not memory.unsaved:
            with self._lock:
                self._cache[memory.user_id] = memory


def _log_deletions(memory: WorkingSet) -> None:
    """Log what was deleted. The log names the user by a hash, since an id can be personal too."""
    for change in memory.unsaved:
        counts = Counter(gone.kind for gone in change.buried if gone.kind != "mark")
        if counts and change.cause:
            before = {entry.id: entry.content for entry in memory.displaced}
            reworded = sum(before.get(e.id, e.content) != e.content for e, _ in change.put)
            log.info(
                "Deleted records: cause=%s user=%s %s reworded=%d",
                change.cause,
                user_key(memory.user_id),
                " ".join(f"{kind}={count}" for kind, count in sorted(counts.items())),
                reworded,
            )
