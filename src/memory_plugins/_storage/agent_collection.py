"""An agent's collection, kept usable through crashes and changes of embedder."""

from contextlib import ExitStack
from typing import Any

from memory_plugins._storage import catalog, header, repair
from memory_plugins._storage.connection import Connection
from memory_plugins._storage.failures import CollectionGoneError, using_chroma
from memory_plugins._storage.header import Header
from memory_plugins._storage.reembed import Vectorizer, copy_with_new_vectors
from memory_plugins._storage.table import Row, Table
from memory_plugins._vocabulary.errors import NotFoundError, OtherEmbedderError, StorageError
from memory_plugins._vocabulary.policy import Policy


class AgentCollection:
    """Opens the collection, creating or repairing it if need be, and owns the connection.

    Attributes:
        shared: Whether other processes may write to it.
        table: Becomes another object when the collection is replaced.
        header: As last read or written.
    """

    table: Table
    header: Header

    def __init__(
        self, connection: Connection, agent_id: str, vectorizer: Vectorizer, *, create: bool
    ) -> None:
        self.connection = connection
        self.shared = connection.folder is None
        self._name = catalog.name_for(agent_id)
        with ExitStack() as self._opened, using_chroma(connection.place):
            self._opened.callback(connection.close)
            found = catalog.find(connection.client, self._name) or self._finish_move(None)
            if not found and not create:
                raise NotFoundError(
                    f"There is no agent {agent_id!r} in {connection.place}. Check the agent's id."
                )
            self.table = self._table(found) if found else self._create(self._name, vectorizer)
            if connection.folder:
                self._recover(repair.Watch(connection.folder, self.table), vectorizer)
            else:
                self.read_header()
            self.check_embedder(vectorizer.name)
            self._opened = self._opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    def check_embedder(self, name: str) -> None:
        if (stored := self.table.embedder) != name:
            raise OtherEmbedderError(
                f"This agent's memory is stored with the embedder {stored!r}, not {name!r}. Open "
                "it with that one; to change it, then call store.reembed(new_embedder).",
                stored,
            )

    def check_not_fenced(self, written_to: Table | None = None) -> None:
        if self.header.fenced or written_to not in (None, self.table):
            raise StorageError(
                "The agent is being moved to another embedder, and takes no writes meanwhile. "
                "Repeat the call when that is done."
            )

    def read_header(self) -> Header:
        if self.shared:
            self.read_with_header(header.ID)
        return self.header

    def read_with_header(self, id: str) -> Row | None:
        """Fetch a row. Where others can change the header, it comes along in the same request."""
        if not self.shared:
            return self.table.fetch_one(id)
        try:
            rows = {row.id: row for row in self.table.fetch([*{id, header.ID}], vectors=False)}
        except CollectionGoneError:
            if not self._follow(None):
                raise
        else:
            self.header = Header.from_row(rows.get(header.ID))
            if not self.header.moved or not self._follow(self.table):
                return rows.get(id)
        return self.read_with_header(id)

    def write_header(self, policy: Policy | None = None, **state: Any) -> None:
        header.write(self.table, policy, **state)
        self.header = header.read(self.table)

    def copy(self, vectorizer: Vectorizer, progress: bool) -> None:
        """Fill a second collection with new vectors, and leave the first fenced for `move`."""
        self.read_header()
        self.check_not_fenced()
        with using_chroma(self.connection.place), ExitStack() as undo:
            self._finish_move(None)
            catalog.drop(self.connection.client, self._name + catalog.NEXT)
            target = self._create(self._name + catalog.NEXT, vectorizer)
            undo.callback(catalog.drop, self.connection.client, self._name + catalog.NEXT)
            undo.callback(self.write_header, fenced_until=None)
            copy_with_new_vectors(
                self.table,
                target,
                vectorizer,
                self.write_header,
                shared=self.shared,
                progress=progress,
            )
            undo.pop_all()

    def move(self) -> None:
        """Make the copy the agent's collection. From the first write on, there is no way back."""
        self.write_header(moved=True)
        self._follow(self.table)
        self.header = header.read(self.table)

    def _recover(self, watch: repair.Watch, vectorizer: Vectorizer) -> None:
        """Clear up after whatever stopped the folder's last owner."""
        damaged = watch.finds_damage()
        if damaged:
            self.check_embedder(vectorizer.name)
            watch.set_index_aside()
        self.header = header.read(self.table)
        if self.header.moved:
            self.move()
            damaged = False
        elif self.header.fenced_until:
            self.write_header(fenced_until=None)
        self._finish_move(None)
        catalog.drop(self.connection.client, self._name + catalog.NEXT)
        if damaged:
            self.copy(vectorizer, progress=True)
            self.move()
        self._opened.enter_context(watch.while_open())

    def _follow(self, moved: Table | None) -> bool:
        """Go to the collection that now has the agent's name, if it is another."""
        with using_chroma(self.connection.place):
            found = self._finish_move(moved)
        if not found or found.id == self.table.collection.id:
            return False
        self.table = self._table(found)
        return True

    def _finish_move(self, moved: Table | None) -> Any:
        collection = moved.collection if moved else None
        return catalog.finish_move(self.connection.client, self._name, collection)

    def _create(self, name: str, vectorizer: Vectorizer) -> Table:
        client, in_folder = self.connection.client, self.connection.folder is not None
        return self._table(
            catalog.create(
                client, name, vectorizer.name, vectorizer.dimensions(), in_folder=in_folder
            )
        )

    def _table(self, collection: Any) -> Table:
        return Table(collection, self.connection.place, self.connection.page)
