"""The store: one agent's memory of all its users."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import partial
from typing import Any, Literal, Self, Unpack

from memory_plugins._api.user import UserMemory
from memory_plugins._learning.engine import Engine
from memory_plugins._memory import operators
from memory_plugins._memory.asynchronous import async_version
from memory_plugins._memory.core import Core
from memory_plugins._memory.hooks import Hooks
from memory_plugins._models.embedders import as_embedder
from memory_plugins._models.llms import as_complete
from memory_plugins._models.local_embedder import LocalEmbedder
from memory_plugins._models.reader import as_reader
from memory_plugins._recall.rerank import Reranker
from memory_plugins._storage.connection import Location, folder_of
from memory_plugins._types.analysis import ConversationSummary
from memory_plugins._types.filters import Filters, check_timezone
from memory_plugins._types.limits import check_count, check_text
from memory_plugins._types.notebook import Listing
from memory_plugins._types.owners import SHARED, hidden_owner
from memory_plugins._types.policy import Policy, check_policy
from memory_plugins._types.records import Hit, Maintenance, Status, Turn


class MemoryStore:
    """Long-term memory for one agent. Threads can share it, and any number of processes a location.

    Args:
        location: A folder, the URL of a Chroma server, or a `chromadb` client.
        agent_id: Agents in one location share nothing.
        llm: `OpenAIChat`, a LangChain or LlamaIndex model, or an `LLM`. Without one, summaries
            are extractive and no facts are extracted.
        embedder: An `Embedder`, or LangChain's or LlamaIndex's. By default `LocalEmbedder()`.
        reader: Finds requests, health and identity in what people write. `None` turns it off, and
            a `LocalEmbedder(folder)` holds its model on a machine with no internet.
        policy: Changes the fields that it sets in the agent's stored policy.
        clock: Returns the time now.
        redact: Rewrites content, queries and the strings in metadata before they are stored,
            embedded or sent to a model.
        scorer: Rates a turn that has no importance, from 0 to 1, or returns `None` to pass.
        reranker: Scores a query's best passages again; higher is better.
        timezone: An IANA name or a `tzinfo`, for users who are given none of their own.
        count_tokens: Returns the number of tokens in a text, in place of the estimate.
        background: False leaves all learning to `flush`, `end_session` and `maintain`.
        create: False makes a missing folder or agent a `NotFoundError`.
        cache_bytes: The memory budget for the users that are kept ready for recall.

    Raises:
        StoreLockedError: The folder is held by a process that cannot share it.
        EmbedderError: The agent was stored with another embedder.
    """

    def __init__(
        self,
        location: Location,
        *,
        agent_id: str = "default",
        llm: Any = None,
        embedder: Any = None,
        reader: LocalEmbedder | Literal["auto"] | None = "auto",
        policy: Policy | None = None,
        clock: Callable[[], datetime] | None = None,
        redact: Callable[[str], str] | None = None,
        scorer: Callable[[Turn], float | None] | None = None,
        reranker: Reranker | None = None,
        timezone: str | tzinfo | None = None,
        count_tokens: Callable[[str], int] | None = None,
        background: bool = True,
        create: bool = True,
        cache_bytes: int = 512 * 2**20,
    ) -> None:
        self._agent_id = check_text(agent_id, "agent_id")
        self._zone = check_timezone(timezone)
        complete = None if llm is None else as_complete(llm)
        self._open_core = partial(
            Core,
            agent_id=self._agent_id,
            reader=as_reader(reader, embedder),
            hooks=Hooks(
                clock=clock,
                redact=redact,
                scorer=scorer,
                reranker=reranker,
                count_tokens=count_tokens,
            ),
            cache_bytes=check_count(cache_bytes, "cache_bytes"),
        )
        self._start = partial(Engine, llm=complete, background=background)
        self._embedder = as_embedder(embedder)
        policy = None if policy is None else check_policy(policy)
        core = self._open_core(location, embedder=self._embedder, policy=policy, create=create)
        self._after_a_fork = folder_of(location) or (
            location if isinstance(location, str) else None
        )
        self._engines = {os.getpid(): self._start(core, owner=self)}
        self._closed = False

    @property
    def _engine(self) -> Engine:
        """A forked process has none of its parent's threads, so it opens the location again."""
        if (process := os.getpid()) not in self._engines:
            if self._closed or not self._after_a_fork:
                return next(iter(self._engines.values()))  # Its calls say what is wrong.
            embedder = replace(self._embedder, gives_way=True)  # The agent may have moved since.
            core = self._open_core(self._after_a_fork, embedder=embedder, policy=None, create=False)
            engine = self._start(core, owner=self)
            if self._engines.setdefault(process, engine) is not engine:
                engine.close()
        return self._engines[process]

    @property
    def _core(self) -> Core:
        return self._engine.core

    @property
    def agent_id(self) -> str:
        """The agent whose memory this is."""
        return self._agent_id

    def __repr__(self) -> str:
        return f"MemoryStore(agent_id={self.agent_id!r})"

    def user(
        self,
        user_id: str,
        *,
        timezone: str | tzinfo | None = None,
        shared: Sequence[str] | None = None,
    ) -> UserMemory:
        """Return the handle on one user's memory.

        Args:
            user_id: Any text. Users share nothing.
            timezone: An IANA name or a `tzinfo`, in which dates are read and written. Without it,
                the store's applies, then the offset of the user's latest turn, then UTC.
            shared: The names of shared memories to recall along with the user's own.
        """
        user = UserMemory(lambda: self._engine, check_text(user_id, "user_id"), self._zone)
        return user._with(timezone=timezone, shared=shared)

    def shared(self, name: str) -> UserMemory:
        """Return the handle on what a team or an application knows. It is not among `users()`.

        Users recall it through `user(..., shared=[name])`. Only calls on this handle change it.
        """
        owner = hidden_owner(SHARED, check_text(name, "A shared memory's name"))
        return UserMemory(lambda: self._engine, owner, self._zone)

    def shared_names(self) -> list[str]:
        """List the names of the shared memories that have records, sorted."""
        return self._core.hidden_names(SHARED)

    def users(self) -> list[str]:
        """List the ids of the users who have records, sorted."""
        return self._core.user_ids()

    @property
    def policy(self) -> Policy:
        """The agent's policy, which is stored with its data."""
        return self._core.read_policy()

    def set_policy(self, policy: Policy) -> Policy:
        """Change the fields that `policy` sets, and return the whole policy."""
        changed = self._core.change_policy(check_policy(policy))
        self._engine.worker.look_again()
        return changed

    def flush(self, timeout: float | None = None) -> Status:
        """Run the learning that is due, and wait up to `timeout` seconds.

        Failed work is tried again, and turns that wait for a batch are read now. The daily cap
        still holds. A failure or a timeout does not raise: it shows in the status that is returned.
        """
        self._engine.worker.flush(timeout)
        return self.status()

    def status(self, user_id: str | None = None) -> Status:
        """Return the learning that is due, what failed and why, and all processes' LLM use.

        With `user_id`, the work and the failures are that user's, and there are no warnings.
        """
        only = None if user_id is None else check_text(user_id, "user_id")
        return self._engine.worker.status(only)

    def maintain(self, dry_run: bool = False) -> Maintenance:
        """For every user, finish overdue learning, merge duplicates and delete what has expired.

        Then erase forgotten text from a folder's files.
        A dry run changes nothing and calls no LLM, so it counts only the plain duplicates.
        """
        return self._engine.worker.maintain(dry_run)

    def search(self, query: str, *, top_k: int = 5, **filters: Unpack[Filters]) -> list[Hit]:
        """Find records across all users by similarity. For operators: never put it in a prompt."""
        return Listing(operators.search(self._core, query, top_k, filters, zone=self._zone))

    def analyses(
        self,
        query: str | None = None,
        *,
        user_id: str | None = None,
        min_frustration: int | None = None,
        min_concern: int | None = None,
        topic: str | None = None,
        top_k: int | None = None,
    ) -> list[ConversationSummary]:
        """List the stored results of `analyze` across users. Each has `user_id` in its metadata.

        Args:
            query: Puts the most similar first. Without it the most frustrated come first.
            user_id: Only this user's.
            min_frustration: From 1 to 5.
            min_concern: From 1 to 5.
            topic: Text that the topic must contain, in any case.
            top_k: The most to return.
        """
        wanted = operators.AnalysisFilter(user_id, min_frustration, min_concern, topic)
        return operators.analyses(self._core, query, wanted, top_k)

    def reembed(self, embedder: Any, *, progress: bool = True) -> None:
        """Move this agent to another embedder. Until it is done, writes are refused.

        If it is interrupted, the agent is whole on one embedder or the other. Other processes
        change over by themselves, if they can load it.
        """
        checked = as_embedder(embedder)
        self._core.reembed(checked, progress)
        self._embedder = checked

    def backup(self, folder: str | os.PathLike[str]) -> None:
        """Copy every agent in this location to a new folder, which opens as any store does.

        The stores stay in use meanwhile. Each user is copied as they stood at one moment, without
        what had been forgotten. The folder appears only once the copy is whole.
        """
        self._core.backup(folder)

    def close(self) -> None:
        """Release the folder and the threads. Unfinished learning resumes at the next open."""
        self._closed = True
        self._engine.close()

    def __copy__(self) -> Self:
        """A store stands for data outside the process, so its copies are the store itself."""
        return self

    def __deepcopy__(self, copied: object) -> Self:
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    aflush = async_version(flush, slow=True)
    asearch = async_version(search)
    aclose = async_version(close)
