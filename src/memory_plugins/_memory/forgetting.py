"""Deleting: on request, at the end of a lifetime, or once faded."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Self

from memory_plugins._memory import applying, echoes, lineage
from memory_plugins._memory.core import Core
from memory_plugins._memory.tracing import traced
from memory_plugins._memory.trimming import Trimming
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._types.entry import Change, Entry, Reason, to_micros
from memory_plugins._types.errors import InvalidInputError, NotFoundError
from memory_plugins._types.limits import check_tags, check_text, check_time
from memory_plugins._types.owners import LANGGRAPH, is_user, name_in
from memory_plugins._types.policy import Policy
from memory_plugins._types.records import Forgotten, Record

log = logging.getLogger("memory_plugins")

_USUAL_LABEL = "memories"  # LangGraph's own namespaces have it beside every user's id.


@dataclass(frozen=True)
class Selector:
    """Which entries to forget. With no field set, all of them."""

    ids: frozenset[str] = frozenset()
    session_id: str | None = None
    tags: tuple[str, ...] = ()
    until: int | None = None
    replies: bool = False

    @classmethod
    def checked(
        cls,
        ids: Sequence[str],
        session_id: str | None = None,
        tags: Sequence[str] | None = None,
        until: datetime | None = None,
        replies: bool = True,
    ) -> Self:
        selector = cls(
            frozenset(check_text(id, "An id") for id in ids),
            None if session_id is None else check_text(session_id, "session_id"),
            check_tags(tags),
            None if until is None else to_micros(check_time(until, "until")),
        )
        if selector == cls() or (tags is not None and not selector.tags):
            raise InvalidInputError(
                "Say what to forget: ids, session_id, tags (at least one) or until.",
                in_python="To delete everything, call forget_all().",
            )
        return replace(selector, replies=bool(replies))

    def matches(self, entry: Entry) -> bool:
        return (
            (not self.ids or entry.id in self.ids)
            and self.session_id in (None, entry.session_id)
            and all(tag in entry.tags for tag in self.tags)
            and (self.until is None or entry.at <= self.until)
        )


def forget(core: Core, user_id: str, selector: Selector, dry_run: bool) -> Forgotten:
    """Delete what a selector matches. An empty one also reaches the user's LangGraph items."""
    with traced(core, user_id, "delete_memory", "forget") as step:
        step.about(list(selector.ids))
        gone = applying.carry_out(core, user_id, partial(_forgetting, selector=selector), dry_run)
        if selector == Selector():
            items = _forget_items(core, user_id, dry_run)
            gone = Forgotten([*gone.records, *items.records], (), items.left, gone.analyses)
        step.count(0 if dry_run else int(gone))  # Forgotten text is never put in a span.
    return gone


def _forgetting(memory: WorkingSet, selector: Selector) -> Change:
    for id in sorted(selector.ids):
        if id not in memory.entries and id not in memory.tombstones:
            raise NotFoundError(
                f"This user has no record with the id {id!r:.80}, so nothing was forgotten. "
                "Forgetting takes ids, and not a record's text: recall and records list them."
            )
    chosen, whole = _chosen(memory, selector)
    change = lineage.removal(memory, chosen, whole)
    going = {tombstone.id for tombstone in change.buried}
    if going >= memory.entries.keys():
        return change
    wanted = {id for id in chosen if chosen[id] == "forgotten"}
    wanted |= lineage.earlier_versions(memory, whole)
    entries = [memory.entries[id] for id in sorted(going)]
    trimming = Trimming(memory, going)
    facts = [trimming.subject(e) for e in entries if e.id in wanted and _is_a(e, "fact")]
    for fact in facts:
        trimming.take_from_grounds(fact)
    if selector.replies:
        said = [e for e in entries if e.id in wanted and _is_a(e, "turn")]
        learned = [e for e in entries if e.grounds and going.issuperset(e.grounds)]
        subjects = [*facts, *map(trimming.subject, [*said, *learned])]
        for echo in echoes.find(memory, subjects, going, anywhere=facts, spared=trimming.spared):
            if echo.direct:
                chosen[echo.reply.id] = "forgotten"
            else:
                trimming.take(echo)
    chosen |= dict.fromkeys(trimming.take_from_summaries(), "dropped")
    if not going.issuperset(chosen):
        change = lineage.removal(memory, chosen, whole)
    return applying.amended(memory, change, trimming.trimmed())


def _is_a(entry: Entry, kind: str) -> bool:
    return entry.kind == kind and entry.origin != "edit"


def _chosen(memory: WorkingSet, selector: Selector) -> tuple[dict[str, Reason], set[str]]:
    """Return what a selector deletes and why, and those among them that it names by id."""
    everything = selector == Selector()
    named = filter(None, map(memory.entries.get, selector.ids))
    candidates = named if selector.ids else memory.entries.values()
    matched = (entry for entry in candidates if everything or entry.kind != "mark")
    ids = {entry.id for entry in matched if selector.matches(entry)}
    # What goes along with its source may be derived again from the turns that are left.
    along = (lineage.derived_from(memory, ids) | _outliving(memory, selector)) - selector.ids
    return {id: "dropped" if id in along else "forgotten" for id in ids | along}, ids & selector.ids


def _forget_items(core: Core, user_id: str, dry_run: bool) -> Forgotten:
    """Delete the LangGraph items in namespaces that name a user."""
    records: list[Record] = []
    left: set[tuple[str, ...]] = set()
    owners = core.owners() if is_user(user_id) else []
    others = set(filter(is_user, owners)) - {user_id}

    def items(memory: WorkingSet) -> Change:
        ids = []
        for entry in memory.notes.values():
            if entry.item and user_id in (labels := entry.item["namespace"]):
                if user_id == _USUAL_LABEL or others.intersection(labels) - {_USUAL_LABEL}:
                    left.add(tuple(map(str, labels)))
                else:
                    ids.append(entry.id)
        return lineage.removal(memory, dict.fromkeys(ids, "forgotten"), ids)

    for owner in (owner for owner in owners if name_in(LANGGRAPH, owner) is not None):
        with core.users.read(owner) as memory:
            has_some = bool(items(memory))
        if has_some:
            records += applying.carry_out(core, owner, items, dry_run).records
    if left and not dry_run:
        log.warning(
            "forget_all left the LangGraph items in %d namespaces that may be another user's. "
            "The result's `left` lists them.",
            len(left),
        )
    return Forgotten(records, left=sorted(left))


def _outliving(memory: WorkingSet, selector: Selector) -> set[str]:
    """Return what still holds the words of records that would match, had they not expired."""
    if not selector.ids and selector.until is None:
        return set()
    gone = [
        tombstone.id
        for tombstone in memory.expired(selector.ids or None)
        if selector.until is None or (tombstone.at or 0) <= selector.until
    ]
    rest = Selector(session_id=selector.session_id, tags=selector.tags)
    return {id for id in lineage.derived_from(memory, gone) if rest.matches(memory.entries[id])}


def expire(memory: WorkingSet, unlearned: set[str], dry_run: bool) -> tuple[int, int]:
    """Delete and count what is too old, and the faded turns that learning is done with."""
    policy, now = memory.policy, memory.now
    if name_in(LANGGRAPH, memory.user_id) is not None:
        policy = Policy()  # An application's own items end only by their own ttl.
    old = Change()
    if policy.retention:
        chosen, _ = _chosen(memory, Selector(until=now - to_micros(policy.retention)))
        old = lineage.removal(memory, chosen, cause="retention")
    forgotten = applying.apply(memory, old, dry_run)
    gone = {tombstone.id for tombstone in old.buried}
    expired = {entry.id for entry in memory.entries.values() if entry.expired(policy, now)} - gone
    faded: set[str] = set()
    if policy.prune_below is not None:
        summaries = set[str]().union(*memory.backlog.summaries.values()) - expired - gone
        covered = {turn for id in summaries for turn in memory.entries[id].sources} - expired
        faded = {
            turn.id
            for turn in memory.timeline.turns
            if (turn.id in covered or turn.role == "tool")
            and not (turn.pinned or turn.id in unlearned)
            and turn.importance_at(policy, now) < policy.prune_below
        }
    over = expired | faded
    change = lineage.removal(memory, dict.fromkeys(over, "expired"), over, cause="expiry")
    aged = [r for r in applying.apply(memory, change, dry_run).records if r.id not in gone]
    return forgotten + len(aged) - len(faded), len(faded)
