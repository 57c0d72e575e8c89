"""The handle on one user's memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from types import EllipsisType
from typing import Any, Literal, Self, Unpack, overload

from memory_plugins._api.conversation import Conversation
from memory_plugins._chat.options import ConversationOptions, ThreadOptions, check_names
from memory_plugins._chat.thread import Thread
from memory_plugins._learning.engine import Engine
from memory_plugins._memory import (
    browsing,
    editing,
    forgetting,
    lessons,
    listing,
    recalling,
    writing,
)
from memory_plugins._memory.asynchronous import async_version
from memory_plugins._memory.core import Core
from memory_plugins._text.roles import MACHINES
from memory_plugins._types.analysis import ConversationSummary, GeneratedSummary
from memory_plugins._types.entry import Statement
from memory_plugins._types.errors import checking_input
from memory_plugins._types.filters import Filters, check_timezone, last_moment
from memory_plugins._types.limits import MAX_QUERY_CHARS, check_list, check_text
from memory_plugins._types.notebook import Listing
from memory_plugins._types.owners import SHARED, hidden_owner, name_of
from memory_plugins._types.records import (
    Context,
    Forgotten,
    Hit,
    MemoryType,
    Page,
    Record,
    Session,
    Turn,
)

_MOST_SHARED = 32


class UserMemory:
    """One user's memory, from `MemoryStore.user`. No call on it reaches another user's records.

    It is cheap to make and safe to share between threads. Each method has an async version,
    such as `arecall`, that never blocks the event loop.
    """

    def __init__(
        self,
        engine: Callable[[], Engine],
        owner: str,
        zone: tzinfo | None = None,
        shared: tuple[str, ...] = (),
    ) -> None:
        self._owner, self._zone, self._shared = owner, zone, shared
        self._engine = engine  # It refers to the store, which closes itself once nothing does.

    @property
    def _core(self) -> Core:
        return self._engine().core

    def _view(self) -> recalling.View:
        return recalling.View(self._core, self._owner, self._zone, self._shared)

    def _with(
        self, timezone: str | tzinfo | None = None, shared: Sequence[str] | None = None
    ) -> "UserMemory":
        """Return a handle on the same memory. `None` keeps this one's setting."""
        names = self._shared if shared is None else check_list(shared, "shared", _MOST_SHARED)
        names = tuple(dict.fromkeys(check_text(name, "A shared memory's name") for name in names))
        return UserMemory(self._engine, self._owner, check_timezone(timezone) or self._zone, names)

    def __deepcopy__(self, copied: object) -> Self:
        return self

    @property
    def user_id(self) -> str:
        """The id that this handle is bound to, or a shared memory's name."""
        return name_of(self._owner)

    def __repr__(self) -> str:
        return f"UserMemory({self.user_id!r})"

    def add_turn(
        self,
        role: str,
        content: str,
        *,
        session_id: str | None = None,
        name: str | None = None,
        importance: float | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        at: datetime | None = None,
        id: str | None = None,
        revive: bool = False,
    ) -> Record | Any:  # Any stands for a rare None, which most callers need not check for.
        """Store one turn. On return it is on disk and recallable.

        Args:
            role: Who spoke, as free text: "user", "assistant", "attorney".
            content: What was said. It comes back exactly as given.
            session_id: The conversation. Without one, the user's automatic session.
            name: The speaker's name.
            importance: From 0 to 1. Without one, the store's scorer or the policy decides.
            tags: Labels to filter by. Turns with different tags are never summarised together.
            metadata: Any JSON-able mapping.
            at: When it was said; by default now. A naive time is read as UTC.
            id: Your own id for it. Adding the same id and content again stores nothing.
            revive: Store it even if this id was forgotten.

        Returns:
            Its record, or `None` if `id` was forgotten and so nothing was stored.

        Raises:
            ConflictError: `id` belongs to a record with other content.
        """
        turn = Turn(
            role=role,
            content=content,
            session_id=session_id,
            name=name,
            importance=importance,
            tags=tags,
            metadata=metadata,
            at=at,
            id=id,
        )
        return next(iter(self.add_turns([turn], revive=revive)), None)

    def add_turns(
        self, turns: Iterable[Turn | Mapping[str, Any]], *, learn: bool = True, revive: bool = False
    ) -> list[Record]:
        """Store many turns. If one is refused, none is stored.

        Args:
            turns: The turns, in the order in which they were said, each a `Turn` or a dict.
            learn: False keeps them out of summaries and facts, until added again with True.
            revive: Also store turns whose ids were forgotten.

        Returns:
            Their records, in order, without those whose ids were forgotten.
        """
        added = writing.add_turns(
            self._core, self._owner, turns, learn=learn, revive=revive, zone=self._zone
        )
        return Listing(added.records)

    def remember(
        self,
        content: str,
        *,
        importance: float | None = None,
        memory_type: MemoryType = "semantic",
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        ttl: timedelta | None = None,
        pinned: bool = False,
        session_id: str | None = None,
        at: datetime | None = None,
        id: str | None = None,
        revive: bool = False,
        valid_until: datetime | None = None,
    ) -> Record | Any:
        """Store a fact as given, with no LLM, and return its record as `add_turn` does.

        Args:
            memory_type: Chooses the policy's decay curve and lifetime.
            ttl: How long after `at` it expires.
            pinned: Whether it never fades and always leads `context`.
            valid_until: When it stops being true. After that it is recalled only as history.

        The other arguments are those of `add_turn`.
        """
        fact = writing.Fact(
            content=content,
            importance=importance,
            memory_type=memory_type,
            tags=tags,
            metadata=metadata,
            ttl=ttl,
            pinned=pinned,
            session_id=session_id,
            at=at,
            id=id,
            valid_until=valid_until,
        )
        added = writing.add_facts(self._core, self._owner, [fact], revive=revive)
        return next(iter(added.records), None)

    def recall(
        self,
        query: str,
        *,
        top_k: int = 5,
        history: Sequence[str] = (),
        as_of: datetime | None = None,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """Return the records that best answer `query`, best first.

        Args:
            query: A question, a message or a few words.
            top_k: The most hits to return.
            history: The messages before `query`, oldest first, to make sense of a follow-up.
            as_of: Read memory as it stood at this time.
            **filters: See `Filters`.
        """
        return Listing(recalling.recall(self._view(), query, top_k, history, filters, as_of))

    def context(
        self,
        query: str,
        *,
        max_tokens: int = 1000,
        top_k: int | None = None,
        history: Sequence[str] = (),
        profile: bool = True,
        as_of: datetime | None = None,
        ids: bool = False,
        **filters: Unpack[Filters],
    ) -> Context:
        """Write memory for a prompt: the profile, what bears on `query`, then other facts.

        Args:
            query: The message to be answered.
            max_tokens: The budget for the whole text.
            top_k: The most summaries and turns to include. Facts and the profile do not count.
            history: The messages that the prompt already holds, oldest first. They are left out.
            profile: False leaves the profile out.
            as_of: Read memory as it stood at this time.
            ids: Start each line with its record's id, for a model that may edit memory.
            **filters: See `Filters`.
        """
        return recalling.context(
            self._view(),
            check_text(query, "query", MAX_QUERY_CHARS),
            max_tokens=max_tokens,
            top_k=top_k,
            history=history,
            filters=filters,
            profile=profile,
            as_of=as_of,
            ids=ids,
        )

    def profile(
        self,
        max_tokens: int = 300,
        *,
        as_of: datetime | None = None,
        ids: bool = False,
        **filters: Unpack[Filters],
    ) -> Context:
        """Write what holds whatever the question: pinned records, standing requests, then facts.

        The same records give the same text. A hit that is a standing request has the key "request"
        in its `why`. The arguments are those of `context`.
        """
        return recalling.context(
            self._view(),
            None,
            max_tokens=max_tokens,
            top_k=None,
            history=(),
            filters=filters,
            as_of=as_of,
            ids=ids,
        )

    def records(
        self,
        *,
        last: int | None = None,
        include_superseded: bool = False,
        as_of: datetime | None = None,
        **filters: Unpack[Filters],
    ) -> list[Record]:
        """List every record that passes the filters, oldest first, or only the `last` so many.

        With `as_of`, they are the records that stood at that time, in the words that they had then.
        """
        with self._core.users.read(self._owner) as memory:
            return Listing(
                listing.records(memory, last, include_superseded, filters, as_of, zone=self._zone)
            )

    def browse(
        self,
        query: str | None = None,
        *,
        limit: int = 50,
        offset: int = 0,
        ahead: timedelta = timedelta(0),
        **filters: Unpack[Filters],
    ) -> Page:
        """List records for a person to look through, a page at a time. It reinforces nothing.

        Args:
            query: Only records that hold this text, and after them those related to it.
                Without it, the newest come first.
            limit: The most records on the page.
            offset: How many records come before the page.
            ahead: Weigh and expire records as if this much time had passed.
            **filters: See `Filters`.
        """
        return browsing.browse(self._view(), query, limit, offset, ahead, filters)

    def sessions(self) -> list[Session]:
        """List the user's conversations, the one with the latest turn first."""
        return browsing.sessions(self._core, self._owner)

    def get(self, id: str) -> Record | None:
        """Return the record with this id, superseded or not, or `None` if there is none."""
        with self._core.users.read(self._owner) as memory:
            return listing.get(memory, id)

    def versions(self, id: str) -> list[Record]:
        """List what a record replaced, and its content before each edit, oldest first."""
        with self._core.users.read(self._owner) as memory:
            return Listing(listing.versions(memory, id))

    @overload
    def update(
        self,
        id: str,
        content: str | None = None,
        *,
        importance: float | None = None,
        memory_type: MemoryType | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        valid_until: datetime | EllipsisType | None = ...,
        replies: bool = False,
        dry_run: Literal[False] = False,
    ) -> Record: ...

    @overload
    def update(
        self,
        id: str,
        content: str | None = None,
        *,
        importance: float | None = None,
        memory_type: MemoryType | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        valid_until: datetime | EllipsisType | None = ...,
        replies: bool = False,
        dry_run: Literal[True],
    ) -> Forgotten: ...

    def update(
        self,
        id: str,
        content: str | None = None,
        *,
        importance: float | None = None,
        memory_type: MemoryType | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        valid_until: datetime | EllipsisType | None = ...,
        replies: bool = False,
        dry_run: bool = False,
    ) -> Record | Forgotten:
        """Replace the fields that are given, and return the record, which keeps its id.

        The earlier content stays in `versions`. An edited turn is learned again. What a person
        has pinned or edited is never deleted by it.

        Args:
            valid_until: When a fact stops being true, or `None` for never. A new wording
                removes an end that was learned from the old one.
            replies: Also delete the replies that repeat the words which the edit takes away.
            dry_run: Change nothing, and return what would be deleted and changed.
        """
        fields = {
            "content": content,
            "importance": importance,
            "memory_type": memory_type,
            "tags": tags,
            "metadata": metadata,
            "pinned": pinned,
        }
        given: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
        if valid_until is not ...:
            given["valid_until"] = valid_until
        edit = editing.dry_run_update if dry_run else editing.update
        return edit(self._core, self._owner, id, given, replies=bool(replies))

    def restore(self, id: str) -> Record:
        """Undo a supersession or an edit, given an id from `versions`. Returns the live record.

        What had replaced it becomes its earlier version. A message that was edited or regenerated
        in a chat brings back its whole branch.
        """
        return editing.restore(self._core, self._owner, id)

    def set_in_profile(self, id: str, shown: bool, passage: str | None = None) -> Record:
        """Put a record in the profile or take it out, and return the record.

        What is taken out is still recalled when it bears on a question. Neither the reader nor
        the LLM undoes the choice. Putting a whole record in pins it, and taking out unpins it.

        Args:
            passage: For a turn, only these sentences of it, such as a profile hit's `passage`.
        """
        return editing.set_in_profile(self._core, self._owner, id, shown, passage)

    def _statements(self, ids: Iterable[str]) -> dict[str, list[tuple[str, Statement]]]:
        """Return what the reader found in each of these turns, with its words."""
        with self._core.users.read(self._owner) as memory:
            return {
                turn.id: [(turn.content[s.start : s.end], s) for s in turn.statements or ()]
                for turn in filter(None, map(memory.entries.get, ids))
                if turn.kind == "turn"
            }

    def feedback(self, id: str, useful: bool) -> Record:
        """Raise or lower a record's importance by 0.1, and return the record."""
        return editing.feedback(self._core, self._owner, id, useful)

    def share(self, id: str, name: str) -> Record:
        """Copy a lesson to the shared memory with this name, and return the copy.

        The copy holds the arguments of its calls, and stays when this user's lesson is forgotten.
        """
        target = hidden_owner(SHARED, check_text(name, "A shared memory's name"))
        return lessons.share(self._core, self._owner, id, target)

    def current_session(self) -> str | None:
        """Return the id of the automatic session, or `None` if it has gone quiet or never began."""
        with self._core.users.read(self._owner) as memory:
            return listing.current_session(memory)

    def conversation(self, session_id: str | None = None, **options: Any) -> Conversation:
        """Return a chat whose `prepare` and `record` give memory to calls of a model's own SDK.

        Args:
            session_id: Where turns are written. Without one, the user's automatic session.
            **options: See `ConversationOptions`.
        """
        check_names(options, ConversationOptions)
        with checking_input():
            checked = ThreadOptions(session_id=session_id, **options)
        user = self._with(timezone=checked.timezone, shared=checked.shared)
        return Conversation(self.user_id, Thread(user._view, checked))

    def end_session(self, session_id: str) -> list[Record]:
        """Summarise the turns that no summary covers yet, and return the summaries written.

        Raises:
            LLMError: The LLM failed. The work stays pending.
        """
        session_id = check_text(session_id, "session_id")
        return Listing(self._engine().learner.end_session(self._owner, session_id))

    def consolidate(self) -> int:
        """Merge duplicate facts and summaries, and return how many were superseded."""
        return self._engine().learner.consolidate(self._owner)

    def analyze(
        self, session_id: str, schema: type[GeneratedSummary] = GeneratedSummary
    ) -> ConversationSummary:
        """Write, store and return a session's summary for operators. It is never recalled.

        Args:
            session_id: Becomes the `chat_id`.
            schema: A subclass of `GeneratedSummary`, whose extra fields go to `metadata`.

        Raises:
            LLMError: The store has no LLM, or it failed.
            NotFoundError: The session has no turns.
        """
        session_id = check_text(session_id, "session_id")
        return self._engine().learner.analyze(self._owner, session_id, schema)

    def _has_outgrown(self, analysis: ConversationSummary) -> bool:
        """Whether a conversation has changed since it was analysed."""
        turns = self.records(kinds=["turn"], session_id=analysis.chat_id)
        spoken = {turn.id for turn in turns if (turn.role or "").casefold() not in MACHINES}
        return spoken != set(analysis.sources)

    def forget(
        self,
        *ids: str,
        session_id: str | None = None,
        tags: Sequence[str] | None = None,
        until: datetime | date | None = None,
        replies: bool = True,
        dry_run: bool = False,
    ) -> Forgotten:
        """Delete records, their earlier versions and everything derived from them.

        A record must match every selector that is given, and at least one must be. A turn takes
        along the replies that repeat it. A fact's words are taken out of the turns that said it,
        and out of summaries and replies. `replies=False` leaves all replies as they are.

        Returns:
            How many records went or, with `dry_run`, would go. Its `records` lists them, and its
            `changed` those that stay and change.

        Raises:
            NotFoundError: This user has never had one of the ids. Nothing was forgotten.
        """
        if until is not None:
            until = last_moment(until, self._view().find_zone)
        selector = forgetting.Selector.checked(ids, session_id, tags, until, replies)
        return forgetting.forget(self._core, self._owner, selector, dry_run)

    def forget_all(self, *, dry_run: bool = False) -> Forgotten:
        """Delete all of this user's records, and return how many went or would go.

        LangGraph items go too if their namespace has the user's id as a part. Those whose
        namespace also names another user stay, and the result's `left` lists them.
        """
        return forgetting.forget(self._core, self._owner, forgetting.Selector(), dry_run)

    aadd_turn = async_version(add_turn)
    aadd_turns = async_version(add_turns)
    aremember = async_version(remember)
    arecall = async_version(recall)
    acontext = async_version(context)
    aprofile = async_version(profile)
    abrowse = async_version(browse)
    asessions = async_version(sessions)
    arecords = async_version(records)
    aget = async_version(get)
    aversions = async_version(versions)
    aupdate = async_version(update)
    arestore = async_version(restore)
    aset_in_profile = async_version(set_in_profile)
    afeedback = async_version(feedback)
    ashare = async_version(share)
    acurrent_session = async_version(current_session)
    aend_session = async_version(end_session, slow=True)
    aconsolidate = async_version(consolidate, slow=True)
    aanalyze = async_version(analyze, slow=True)
    aforget = async_version(forget)
    aforget_all = async_version(forget_all)
