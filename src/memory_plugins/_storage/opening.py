"""From a location to a repository."""

from contextlib import ExitStack

from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.connection import Location, connect
from memory_plugins._storage.copying import Vectorizer
from memory_plugins._storage.folder_repository import FolderRepository
from memory_plugins._storage.repository import Repository
from memory_plugins._storage.server_repository import ServerRepository


def open_repository(
    location: Location, agent_id: str, vectorizer: Vectorizer, *, create: bool, layout: str
) -> Repository:
    """Open one agent. `layout` changes whenever the meaning of a snapshot's contents does."""
    connection = connect(location, create=create)
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        agent = AgentCollection(connection, agent_id, vectorizer, create=create)
        on_failure.pop_all()
    return FolderRepository(agent, layout) if connection.folder else ServerRepository(agent)
