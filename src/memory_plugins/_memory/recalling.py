"""Recall, context and the profile: the steps around the search."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from itertools import islice
from typing import Any

import numpy as np

from memory_plugins._memory import catching_up
from memory_plugins._memory.core import Core
from memory_plugins._memory.tracing import traced
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall import lessons
from memory_plugins._recall.choosing import Chooser, Offer
from memory_plugins._recall.context import Page, most_lines, profile_share
from memory_plugins._recall.lines import Found, Line, block
from memory_plugins._recall.query import Query, prepare
from memory_plugins._recall.ranking import Search
from memory_plugins._recall.rerank import RERANKED, rerank, with_turn_before
from memory_plugins._recall.selecting import latest_turns
from memory_plugins._recall.shared import behind_own
from memory_plugins._text.boilerplate import may_have_a_header, usual_words
from memory_plugins._text.dates import names_a_time
from memory_plugins._text.runs import Run
from memory_plugins._types.entry import to_micros
from memory_plugins._types.errors import EmbedderError, StorageError, again_after_a_move
from memory_plugins._types.filters import Filters, Selection, check_filters
from memory_plugins._types.limits import MAX_QUERY_CHARS, check_count, check_list, check_text
from memory_plugins._types.owners import SHARED, hidden_owner
from memory_plugins._types.policy import Policy
from memory_plugins._types.records import Context, Hit

_FEW_STATEMENTS = 10  # Embedding these again costs less than writing a snapshot.
_LOOK_BACK, _EARLIER_MESSAGES, _USUAL_MESSAGES = 200, 6, 12

Keep = Callable[[Sequence[Line]], Sequence[Line]]


@dataclass(frozen=True)
class View:
    """Whose memory is read, in which time zone, and along with which shared memories."""

    core: Core
    owner: str
    zone: tzinfo | None = None
    shared: tuple[str, ...] = ()

    @property
    def sources(self) -> dict[str | None, str]:
        """The owners to read, by their shared name. The user's own is first, and has none."""
        return {None: self.owner, **{name: hidden_owner(SHARED, name) for name in self.shared}}

    def find_zone(self) -> tzinfo:
        """Return the zone that was given, or else the offset of the user's latest turn."""
        if self.zone:
            return self.zone
        with self.core.users.read(self.owner) as memory:
            return memory.latest_zone()


@again_after_a_move
def recall(
    view: View,
    text: str,
    top_k: int,
    history: Sequence[str],
    filters: Filters,
    as_of: datetime | None = None,
) -> list[Hit]:
    core, top_k = view.core, check_count(top_k, "top_k")
    checked = check_filters(filters, view.find_zone, as_of)
    text, history = _redacted(core, text), _redacted_history(core, history)
    reranker = core.hooks.reranker
    count = max(top_k, RERANKED) if reranker else top_k
    found: list[Found] = []
    with traced(core, view.owner, "search_memory", "recall") as step:
        with core.users.using():
            query = _query(view, text, history, checked)
            for name, owner in view.sources.items():
                with _with_statements(core, owner) as memory:
                    if memory.index.entries:
                        search = Search(memory.index, query, memory.selection(**checked))
                        best = [Found(match, shared=name) for match in search.best(count)]
                        found += (
                            with_turn_before(best, memory.index, search.admitted)
                            if reranker
                            else best
                        )
        if view.shared:
            own = [each for each in found if each.shared is None]
            found = [*own, *behind_own(found[len(own) :], own)]
            found = sorted(found, key=lambda each: -each.match.score)[:count]
        if reranker:
            found = rerank(reranker, text, found)
        hits = _hits(view, memory.policy, found[:top_k])
        step.records(hits, query=text)
    return _noted(view, hits)


@again_after_a_move
def context(
    view: View,
    text: str | None,
    *,
    max_tokens: int,
    top_k: int | None,
    history: Sequence[str],
    filters: Filters,
    profile: bool = True,
    as_of: datetime | None = None,
    ids: bool = False,
    hidden: Collection[str] = (),
    keep: Keep | None = None,
) -> Context:
    """Write memory for a prompt. With no `text` it is the profile alone, in the whole budget.

    Args:
        hidden: The ids of the user's records that are never chosen.
        keep: Is given the lines that fill the budget, and returns those to write.
    """
    core, max_tokens = view.core, check_count(max_tokens, "max_tokens")
    checked = check_filters(filters, view.find_zone, as_of)
    top_k = None if top_k is None else check_count(top_k, "top_k")
    history = _redacted_history(core, history)
    share = (max_tokens if text is None else profile_share(max_tokens)) if profile else 0
    offer, query, places = Offer(), None, most_lines(core.hooks.count, max_tokens, share)
    call = "profile" if text is None else "context"
    with traced(core, view.owner, "search_memory", call) as step:
        with core.users.using():
            if text is not None:
                query = _query(view, text := _redacted(core, text), history, checked)
            scale = core.scale()
            with _with_statements(core, view.owner) as memory:
                selection = memory.selection(**checked)
                zone = view.zone or memory.latest_zone()
                if memory.index.entries:
                    chooser = Chooser(memory.index, selection, scale, query, history, hidden)
                    offer = chooser.offer(*places)
                    if core.hooks.reranker:
                        offer.said = with_turn_before(offer.said, memory.index, chooser.admitted)
            for name in view.shared:
                with core.users.read(view.sources[name]) as memory:
                    if memory.index.entries:
                        chooser = Chooser(memory.index, memory.selection(**checked), scale, query)
                        offer.add_shared(name, chooser.offer(*places))
            if text and query and not query.asks("pleasantry"):
                offer.lessons = _lessons_before(view, text[: lessons.TASK_CHARS], query, checked)
        if text is not None and (reranker := core.hooks.reranker):
            offer.said[:RERANKED] = rerank(reranker, text, offer.said[:RERANKED])
        wanted = query.terms if query else ()
        page = Page(
            core.hooks.count,
            zone,
            wanted=wanted,
            history=history,
            with_ids=bool(ids),
            hide=core.hooks.without_secrets,
        )
        page.write(offer, share, max_tokens, top_k, only_profile=text is None)
        lines = keep(page.lines) if keep else page.lines
        # A thread's later blocks hold only what is new, so there only a count needs the warning.
        noted = page.noted if not keep or offer.wants_all else 0
        hits = _hits(view, memory.policy, _one_for_each_record(lines))
        step.records(hits, query=text)
    return Context(
        text=block(lines, noted),
        hits=hits if text is None else _noted(view, hits),
        omitted=page.omitted,
    )


def _lessons_before(view: View, task: str, query: Query, checked: Mapping[str, Any]) -> list[Found]:
    """A query's vector leans towards its answers. To find tasks like it, it is embedded as one."""
    found, as_a_task = [], None
    for name, owner in view.sources.items():
        with view.core.users.read(owner, fresh=False) as memory:
            if lessons.LESSON not in memory.index["kind"]:
                continue
        as_a_task = as_a_task or replace(query, vector=view.core.embed_texts([task])[0])
        with view.core.users.read(owner, fresh=False) as memory:
            some = lessons.for_task(memory.index, memory.selection(**checked), as_a_task, task)
        found += [each._replace(shared=name) for each in some]
    return sorted(found, key=lambda each: -each.match.score)[: lessons.MOST_FOR_A_TASK]


def lessons_after(
    view: View, failures: Sequence[Run], max_tokens: int, filters: Filters, shown: Collection[str]
) -> Context:
    """Write the lessons for some errors, without those that have been `shown` for earlier ones."""
    core, checked = view.core, check_filters(filters, view.find_zone)
    found: list[list[Found]] = [[] for _ in failures]
    for name, owner in view.sources.items():
        with core.users.read(owner) as memory:
            for run, some in zip(failures, found, strict=True):
                matches = lessons.for_error(memory.index, memory.selection(**checked), run)
                some += (each._replace(shared=name) for each in matches)
    best = [each for some in found for each in lessons.closest(some)]
    page = Page(core.hooks.count, view.find_zone(), hide=core.hooks.without_secrets)
    page.fill([each for each in best if each.match.entry.id not in shown], max_tokens)
    hits = _hits(view, memory.policy, _one_for_each_record(page.lines))
    return Context(text=block(page.lines), hits=_noted(view, hits))


@contextmanager
def _with_statements(core: Core, owner: str) -> Iterator[WorkingSet]:
    """Read a user whose statements have their vectors, which only a snapshot keeps.

    A few unread turns are read now, so that a script which ends at once still gets its profile.
    """
    can_read = core.embedder.reader and not core.embedder.reader_error
    with core.users.read(owner) as memory:
        is_behind = can_read and 0 < np.count_nonzero(memory.index["unread"]) <= catching_up.AT_ONCE
        unread = catching_up.unread(memory) if is_behind else []
        if not (waiting := memory.index.statements.waiting(memory.index.entries)) and not unread:
            yield memory
            return
    if unread:
        with suppress(EmbedderError, StorageError):  # They stay due, and `status` says why.
            catching_up.read(core, owner, unread)
    texts = list(dict.fromkeys(waiting.values()))
    vectors = dict(zip(texts, core.embed_texts(texts), strict=True))
    with core.users.read(owner) as memory:
        memory.index.statements.fill(memory.index.entries, vectors)
        if len(texts) > _FEW_STATEMENTS:
            core.users.renew_snapshot(memory)
        yield memory


def _redacted(core: Core, text: str, what: str = "query") -> str:
    return core.hooks.redacted_text(check_text(text, what, MAX_QUERY_CHARS))


def _redacted_history(core: Core, history: Sequence[str]) -> list[str]:
    before = (message for message in check_list(history, "history") if str(message).strip())
    return [_redacted(core, message, "A message in history") for message in before]


def _query(view: View, text: str, history: Sequence[str], checked: Mapping[str, Any]) -> Query:
    """Embedding can be slow, so the user is locked only to see who speaks and what came before."""
    core, usual = view.core, frozenset[str]()
    scope = {key: checked[key] for key in ("tags", "metadata", "as_of") if key in checked}
    is_dated = view.zone is None and names_a_time(text)
    with core.users.read(view.owner, fresh=may_have_a_header(text) or is_dated) as memory:
        names, selection = frozenset(memory.index.names), memory.selection(**scope)
        zone = memory.latest_zone() if is_dated else view.zone or UTC
        if may_have_a_header(text):
            roles = memory.policy.user_roles
            usual = usual_words([*_latest(memory, selection, _USUAL_MESSAGES, roles), text])

    def before() -> list[str]:
        if given := [message for message in history[-_EARLIER_MESSAGES:] if message != text]:
            return given
        with core.users.read(view.owner) as memory:
            since = selection.moment - to_micros(memory.policy.idle_after)
            recent = scope | {"since": since, "session_id": checked.get("session_id")}
            said = _latest(memory, memory.selection(**recent), _EARLIER_MESSAGES)
        return [message for message in reversed(said) if message != text]

    return prepare(text, before, names, selection.moment, core, zone, usual)


def _latest(
    memory: WorkingSet, selection: Selection, count: int, roles: Collection[str] = ()
) -> list[str]:
    """Return what was said last, newest first."""
    rows = latest_turns(memory.index, selection.since, selection.as_of, _LOOK_BACK)
    turns = filter(selection.admits, map(memory.index.entries.__getitem__, rows))
    wanted = (turn for turn in turns if not roles or (turn.role or "").casefold() in roles)
    return [turn.content for turn in islice(wanted, count)]


def _one_for_each_record(lines: Sequence[Line]) -> list[Found]:
    """A turn can give several lines. Its request stays a hit of its own, since it is no data."""
    found: dict[object, Found] = {}
    for line in lines:
        each, key = line.found, (line.found.key, line.found.request)
        if earlier := found.get(key):
            each = earlier._replace(spans=tuple(sorted(earlier.spans + each.spans)))
        found[key] = each
    return list(found.values())


def _hits(view: View, policy: Policy, found: Sequence[Found]) -> list[Hit]:
    owners = view.sources
    return [
        Hit(
            record=each.match.entry.to_record(owners[each.shared], policy),
            score=each.match.score,
            importance=each.match.importance,
            why=each.match.why,
            passage=each.passage,
        )
        for each in found
    ]


def _noted(view: View, hits: list[Hit]) -> list[Hit]:
    own = [hit.record.id for hit in hits if hit.record.shared is None]
    view.core.users.note_recalled(view.owner, own)
    return hits
