"""One agent's users, each read and committed to by version. Nothing above knows where they are."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any, ClassVar, NamedTuple
from uuid import uuid4

from memory_plugins._storage import codec, heads
from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.collection import Collection, Row
from memory_plugins._storage.database import Write
from memory_plugins._storage.heads import Head, Spent
from memory_plugins._storage.snapshots import Snapshot
from memory_plugins._types.entry import NO_VECTORS, Change, Embedded, Entry, latest_tombstones
from memory_plugins._types.errors import StorageError


class Version(NamedTuple):
    """A state of one user. Only the repository looks inside.

    Attributes:
        collection: The id of the collection that was read.
        stamp: The values of the user's head that every commit changes.
        writer: On a server, the key under which this reader counts its own commits.
        head: What the head says of the user.
    """

    collection: str
    stamp: Mapping[str, Any]
    writer: str
    head: Head


class Update(NamedTuple):
    """What brings a reader to `version`: a change, on top of a snapshot if there is one."""

    version: Version
    change: Change
    snapshot: Snapshot | None = None


class Commit(NamedTuple):
    """A change, with the user's head after it and the entries that it replaces or buries."""

    change: Change
    head: Head
    displaced: Sequence[Entry] = ()

    @property
    def overwrites(self) -> bool:
        """Whether a LangGraph item gets another value. Unlike an edit, that keeps no version."""
        before = {entry.id: entry.item["value"] for entry in self.displaced if entry.item}
        now = ((entry.id, entry.item["value"]) for entry, _ in self.change.put if entry.item)
        return any(before.get(id, value) != value for id, value in now)


class Repository(ABC):
    """What a folder and a server have in common.

    Attributes:
        agent: The collection and the agent's settings.
        refuses_stale_commits: Where it is False, two commits to one version can both land, and
            readers must settle the result.
    """

    refuses_stale_commits: ClassVar[bool]
    _seconds_to_finish_a_write: ClassVar[int]

    def __init__(self, agent: AgentCollection) -> None:
        self.agent = agent
        self.close = agent.connection.close

    @property
    def closed(self) -> bool:
        """Whether the folder was deleted, and so closed under this repository."""
        folder = self.agent.connection.folder
        return bool(folder and folder.closed)

    def lock(self, user_id: str) -> AbstractContextManager[None]:
        """Keep other processes from committing to a user, where that is possible."""
        return self.agent.lock(self._name(user_id))

    def read(self, user_id: str) -> Update:
        """Return all of a user. Hold their lock."""
        return self.agent.use(lambda collection: self._read(collection, codec.user_key(user_id)))

    def changes_since(self, user_id: str, version: Version) -> Update | None:
        """Return what others have committed, or `None` if the user must be read anew."""
        head = self._head(user_id)
        if self.agent.current.id != version.collection:
            return None
        if heads.stamp_of(head.metadata if head else {}) == version.stamp:
            return Update(version, Change())
        now = _version_of(self.agent.current, head)._replace(writer=version.writer)
        change = self._changes(user_id, version, now)
        return None if change is None else Update(now, change)

    def commit(self, user_id: str, commit: Commit, expected: Version) -> Version:
        """Store a change, and then delete the rows that it has made needless. Hold the lock.

        Raises:
            StaleVersionError: The user is no longer at the expected version.
        """
        key, agent = codec.user_key(user_id), self.agent
        how, rows = _encode(key, commit)
        obsolete = agent.use(lambda collection: _obsolete_rows(collection, key, commit, how, rows))
        if commit.change or commit.head != expected.head:
            agent.check_not_fenced()
            batches = list(_batches(rows, agent.current.batch - 1)) or [[]]
            expected = self._write(user_id, commit, expected, how, batches)._replace(
                head=commit.head
            )
            # If `reembed` began meanwhile, its copy may lack this write.
            written_to = agent.current
            agent.read_state()
            agent.check_not_fenced()
            if agent.current.id != written_to.id and not self.refuses_stale_commits:
                raise StorageError("The agent was moved to another embedder. Repeat the call.")
        agent.use(lambda collection: collection.delete(obsolete))
        return expected

    def erase(self) -> None:
        """Take forgotten text out of a folder's files, if any is there."""
        if folder := self.agent.connection.folder:
            folder.erase()

    def keep_snapshot(  # noqa: B027 (only a folder has a place for snapshots)
        self, user_id: str, version: Version, take: Callable[[], Snapshot], *, replace: bool
    ) -> None:
        """Save a snapshot if one is due. `replace` also erases the earlier ones. Hold the lock."""

    def heads(self, owing: Sequence[str] = ()) -> Iterator[Head]:
        """Yield the users who have records, or only those who are owed some kinds of learning."""
        found = (head for head in map(heads.decode, self._head_rows(owing)) if head.user_id)
        return (head for head in found if not owing or head.owes.intersection(owing))

    def spent(self, user_id: str) -> Spent:
        return heads.decode_spent(self._head(user_id))

    def all_spent(self) -> list[tuple[str | None, Spent]]:
        return [(heads.decode(row).user_id, heads.decode_spent(row)) for row in self._head_rows(())]

    def write_spent(self, user_id: str, spent: Spent) -> None:
        row = heads.encode_spent(codec.user_key(user_id), spent)
        self.agent.use(lambda collection: collection.write([row], "update"))

    @abstractmethod
    def _head_rows(self, owing: Sequence[str]) -> Iterable[Row]:
        """Return all heads. Those that owe none of `owing` may be left out, if it names any."""

    @abstractmethod
    def lease(self, *work: str, costly: bool) -> AbstractContextManager[bool]:
        """Claim some work, and yield whether it is ours. Only cost depends on the answer."""

    @abstractmethod
    def _changes(self, user_id: str, since: Version, until: Version) -> Change | None: ...

    @abstractmethod
    def _write(
        self,
        user_id: str,
        commit: Commit,
        expected: Version,
        how: Write,
        batches: list[Sequence[Row]],
    ) -> Version:
        """Write each batch together with the head, so that the head never lags behind the rows."""

    def _name(self, user_id: str) -> str:
        return f"{self.agent.name}-{codec.user_key(user_id)}"

    def _version(self, user_id: str) -> Version:
        head = self._head(user_id)  # Reading it may lead to another collection.
        return _version_of(self.agent.current, head)

    def _head(self, user_id: str) -> Row | None:
        return self.agent.read_state(heads.head_id(codec.user_key(user_id)))

    def _read(self, collection: Collection, key: str) -> Update:
        """Read a user from Chroma. The head comes first, so that no later change can be missed."""
        head = collection.fetch_one(heads.head_id(key))
        rows = [row for page in collection.scan({"user": key}) for row in page] if head else []
        items = codec.gather(collection, rows)
        stored = codec.decode(items)
        tombstones = latest_tombstones(stored.buried)
        dead = {codec.row_id(key, e) for e, _ in stored.put if e.buried_by(tombstones)}
        used = {row.id for item in items if item[0].id not in dead for row in item}
        # Delete what a crash left behind, but not a write that another process may yet finish.
        before = time.time() - self._seconds_to_finish_a_write
        unused = (row for row in rows if row.id not in used)
        with suppress(StorageError):  # A full disk must not keep a user from being read.
            collection.delete(
                [
                    r.id
                    for r in unused
                    if codec.first_id(r.id) in dead or r.metadata.get("written", 0) < before
                ]
            )
        return Update(_version_of(collection, head), Change.joined([stored]))


def _version_of(collection: Collection, head: Row | None) -> Version:
    stamp = heads.stamp_of(head.metadata if head else {})
    return Version(collection.id, stamp, heads.WRITER + uuid4().hex[:16], heads.decode(head))


def _encode(key: str, commit: Commit) -> tuple[Write, list[Row]]:
    """Return a commit's rows, and how to write them.

    If only small fields change, only they are written, so that no other process's edit is undone.
    """
    change = commit.change
    displaced = {(entry.id, entry.generation): entry for entry in commit.displaced}
    pairs = [(item, displaced.get((item.entry.id, item.entry.generation))) for item in change.put]
    patches = [codec.encode_patch(key, item.entry, earlier) for item, earlier in pairs]
    if all(patches) and not change.buried:
        return "update", list(filter(None, patches))
    items = [codec.encode_tombstones(key, change.buried)] if change.buried else []
    items += [codec.encode_entry(key, item, earlier) for item, earlier in pairs]
    return "upsert", [row for first, *parts in items for row in (*parts, first)]


def _batches(rows: list[Row], size: int) -> Iterator[Sequence[Row]]:
    """End each batch with a whole item where one fits, since erasure drops parts that are alone."""
    start = 0
    while some := rows[start : start + size]:
        ends = (n for n in range(len(some), 0, -1) if codec.is_first(some[n - 1]))
        count = next(ends, size)
        yield some[:count]
        start += count


def _obsolete_rows(
    collection: Collection, key: str, commit: Commit, how: Write, new: list[Row]
) -> list[str]:
    """Return the ids of the displaced entries' rows that the new rows do not overwrite."""
    if how == "update" and new:
        return []
    items = [codec.encode_entry(key, Embedded(entry, NO_VECTORS)) for entry in commit.displaced]
    ids = [row.id for item in items for row in item]
    # After a patch, the stored parts have other ids than encoding the entry would give them.
    for first in collection.fetch([item[0].id for item in items if len(item) > 1], vectors=False):
        ids += codec.part_ids(first.id, first.metadata.get("parts"))
    kept = {row.id for row in new}
    return [id for id in dict.fromkeys(ids) if id not in kept]
