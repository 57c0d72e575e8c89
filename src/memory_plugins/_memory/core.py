"""One open agent: its users, its embedder and its settings."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from memory_plugins._memory.embedding import EntryEmbedder
from memory_plugins._memory.hooks import Hooks
from memory_plugins._memory.unconfirmed import Unconfirmed
from memory_plugins._memory.users import Users
from memory_plugins._memory.working_set import LAYOUT, WorkingSet
from memory_plugins._models.embedders import CheckedEmbedder
from memory_plugins._models.reader import Reader
from memory_plugins._recall.scale import Scale
from memory_plugins._storage.agent_collection import AgentCollection
from memory_plugins._storage.backup import back_up
from memory_plugins._storage.connection import Location
from memory_plugins._storage.heads import Head
from memory_plugins._storage.opening import open_repository
from memory_plugins._storage.settings import Settings
from memory_plugins._text.redaction import redact_secrets
from memory_plugins._types.entry import Embedded, Entry, Vectors, keyed
from memory_plugins._types.errors import EmbedderError
from memory_plugins._types.owners import is_user, name_in
from memory_plugins._types.policy import Policy, merged
from memory_plugins._types.questions import Asks

_log = logging.getLogger("memory_plugins")


class Core:
    """What an operation needs beyond one user's working set.

    Attributes:
        users: Gives out working sets, and stores the changes made to them.
    """

    def __init__(
        self,
        location: Location,
        agent_id: str,
        embedder: CheckedEmbedder,
        hooks: Hooks,
        *,
        reader: Reader | None,
        policy: Policy | None,
        create: bool,
        cache_bytes: int,
    ) -> None:
        self.agent_id = agent_id
        self.embedder = EntryEmbedder(embedder, reader)
        self.unconfirmed = Unconfirmed()
        self.repository = open_repository(
            location, agent_id, self.embedder, create=create, layout=LAYOUT
        )
        self.users = Users(self.repository, self.embedder.name, hooks.now, cache_bytes)
        self.users.on_move = self._follow_move
        self._agent = self.repository.agent
        self.hooks = replace(hooks, hides_secrets=partial(_hides_secrets, self.users, self._agent))
        self._settings_lock = threading.Lock()
        self._redactor = _name_of(hooks.redact)
        self._is_warned = False
        with ExitStack() as on_failure:
            on_failure.callback(self.users.close)
            if policy is not None:
                self.change_policy(policy)
            if self._redactor and not self.settings.redactor:
                self.change_settings(redactor=self._redactor)
            on_failure.pop_all()

    @property
    def settings(self) -> Settings:
        """As last read. Opening a user reads them."""
        return self._agent.settings

    def embed(self, entries: Sequence[Entry]) -> list[Embedded]:
        """Cut, read and embed entries. It can be slow, so hold no user's lock."""
        if entries:
            self._check_redactor()
        return [Embedded(e, self._fitting(vectors)) for e, vectors in self.embedder.embed(entries)]

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        return self._fitting(self.embedder.documents(texts))

    def embed_queries(self, texts: Sequence[str]) -> Vectors:
        self._agent.check_embedder(self.embedder.name)
        return self._fitting(self.embedder.queries(texts))

    def id_from_text(self, memory: WorkingSet, *digests: str) -> str:
        """Return an id for something that is known by a digest of its words.

        It is keyed, so that whoever sees it cannot test a guess at those words. If the user has,
        or once had, an entry under another of its possible ids, that one is returned.

        Args:
            memory: The user's entries.
            *digests: The digest, and then those that the same words had in other forms.
        """
        ids = [id for each in dict.fromkeys(digests) for id in self.ids_from_text(each)]
        return next((id for id in ids if id in memory.entries or id in memory.tombstones), ids[0])

    def ids_from_text(self, digest: str) -> list[str]:
        """Return a digest under each of the store's keys, and then bare, as format 2 has it."""
        return [*keyed(digest, self.settings.id_keys), digest]

    def question(self, text: str) -> tuple[dict[Asks, float], Vectors]:
        self._agent.check_embedder(self.embedder.name)
        asks, vector = self.embedder.question(text)
        return asks, self._fitting(vector[None])[0]

    def scale(self) -> Scale:
        return self.embedder.scale()

    def heads(self, owing: Sequence[str] = ()) -> list[Head]:
        """List the users with records, or those who are owed some kinds of learning."""
        with self.users.using():
            self._agent.read_state()
            return sorted(self.repository.heads(owing), key=lambda head: head.user_id or "")

    def owners(self) -> list[str]:
        """List the ids of the users, and of the hidden owners, that have records."""
        return [head.user_id for head in self.heads() if head.user_id]

    def user_ids(self) -> list[str]:
        return list(filter(is_user, self.owners()))

    def hidden_names(self, space: str) -> list[str]:
        return sorted(filter(None, (name_in(space, owner) for owner in self.owners())))

    def read_policy(self) -> Policy:
        with self.users.using():
            self._agent.read_state()
            return self.settings.policy.model_copy(deep=True)

    def change_policy(self, changes: Policy) -> Policy:
        with self.users.using(), self._settings_lock, self._agent.lock(self._agent.name):
            stored = self.read_policy()
            policy = merged(stored, changes)
            if (policy, policy.model_fields_set) != (stored, stored.model_fields_set):
                self._agent.check_not_fenced()
                self._agent.write_settings(policy)
            return policy

    def change_settings(self, **state: int | str) -> None:
        with self.users.using():
            self._agent.write_settings(None, **state)

    def check_index(self) -> None:
        with self.users.using():
            self._agent.check_index()

    def backup(self, folder: object) -> None:
        with self.users.using():
            self._agent.check_index()
            back_up(self._agent.catalog, self._agent.lock, folder)

    def reembed(self, embedder: CheckedEmbedder, progress: bool) -> None:
        new = EntryEmbedder(embedder, self.embedder.reader)

        @contextmanager
        def changing_over() -> Iterator[None]:
            with self.users.gate.alone():
                self.users.check_open()
                yield
                self.embedder, self.users.embedder_name = new, new.name

        with self.users.using():
            self._agent.reembed(new, progress, changing_over())

    def _follow_move(self) -> None:
        """Change over once no call holds vectors of the old embedder."""
        moved = self._agent.current
        if successor := self.embedder.successor(moved.embedder, moved.source):
            with self.users.gate.alone():
                if self.embedder.name != successor.name == self._agent.current.embedder:
                    self.embedder.take(successor)
                    self.users.embedder_name = successor.name
                    _log.info("The agent has moved to the embedder %s.", successor.source)

    def _check_redactor(self) -> None:
        """A function cannot be stored, so a process that lacks the store's can only be told."""
        had = self.settings.redactor
        is_covered = had == _name_of(redact_secrets) and self.settings.policy.redact_secrets
        if self._is_warned or had in ("", self._redactor):
            return
        self._is_warned = True
        if not is_covered:
            _log.warning(
                "This store has been written with redact=%s, and this process writes without it. "
                "Whatever that function hides is being stored.",
                had,
            )
        if self._redactor and self.hooks.redact is not redact_secrets:
            self.change_settings(redactor=self._redactor)

    def _fitting(self, vectors: Vectors) -> Vectors:
        if len(vectors) and vectors.shape[1] != (stored := self._agent.current.dimensions):
            self._agent.check_embedder(self.embedder.name)
            raise EmbedderError(
                f"The embedder {self.embedder.name} gave {vectors.shape[1]} dimensions, and the "
                f"store has {stored}. Use the model that wrote it, or call store.reembed(embedder)."
            )
        return vectors


def _hides_secrets(users: Users, agent: AgentCollection) -> bool:
    """Read the policy anew, since another process may just have changed it."""
    with users.using():
        agent.read_state()
        return agent.settings.policy.redact_secrets


def _name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))[:100] if function else ""
