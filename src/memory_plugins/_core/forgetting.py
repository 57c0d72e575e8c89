"""Deleting: on request, at the end of a lifetime, or once faded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from memory_plugins._core import echoes, lineage
from memory_plugins._core.backlog import role_of
from memory_plugins._core.timeline import ORDER
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._vocabulary.entry import Change, Entry, Reason, to_micros
from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.limits import check_tags, check_text, check_time
from memory_plugins._vocabulary.owners import LANGGRAPH, name_in
from memory_plugins._vocabulary.policy import Policy
from memory_plugins._vocabulary.records import Forgotten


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
        session_id: str | None,
        tags: Sequence[str] | None,
        until: datetime | None,
        replies: bool,
    ) -> Self:
        selector = cls(
            frozenset(check_text(id, "An id") for id in ids),
            None if session_id is None else check_text(session_id, "session_id"),
            check_tags(tags),
            None if until is None else to_micros(check_time(until, "until")),
        )
        if selector == cls() or (tags is not None and not selector.tags):
            raise InvalidInputError(
                "Say what to forget: ids, session_id, tags (at least one) or until. "
                "To delete everything, call forget_all()."
            )
        return replace(selector, replies=bool(replies))

    def matches(self, entry: Entry) -> bool:
        return (
            (not self.ids or entry.id in self.ids)
            and self.session_id in (None, entry.session_id)
            and all(tag in entry.tags for tag in self.tags)
            and (self.until is None or entry.at <= self.until)
        )


def forget(held: WorkingSet, selector: Selector, dry_run: bool) -> Forgotten:
    return delete(held, _removal(held, selector), dry_run)


def _removal(held: WorkingSet, selector: Selector) -> Change:
    everything = selector == Selector()
    matched = (e for e in held.entries.values() if everything or e.kind != "mark")
    ids = {entry.id for entry in matched if selector.matches(entry)}
    whole = ids & selector.ids
    if selector.replies:
        said = {id for id in ids if role_of(held.entries[id]) in ("", *held.policy.user_roles)}
        ids |= echoes.repeating(held, said | whole | lineage.earlier_versions(held, whole))
    # What goes along with its source may be derived again from the turns that are left.
    along = (lineage.derived_from(held, ids) | _outliving(held, selector)) - selector.ids
    chosen: dict[str, Reason] = {
        id: "dropped" if id in along else "forgotten" for id in ids | along
    }
    return lineage.removal(held, chosen, whole)


def _outliving(held: WorkingSet, selector: Selector) -> set[str]:
    """Return what still holds the words of records that would match, had they not expired."""
    if not selector.ids and selector.until is None:
        return set()
    gone = [
        tombstone.id
        for tombstone in held.expired()
        if (not selector.ids or tombstone.id in selector.ids)
        and (selector.until is None or (tombstone.at or 0) <= selector.until)
    ]
    rest = Selector(session_id=selector.session_id, tags=selector.tags)
    return {id for id in lineage.derived_from(held, gone) if rest.matches(held.entries[id])}


def expire(held: WorkingSet, unlearned: set[str], dry_run: bool) -> tuple[int, int]:
    """Delete and count what is too old, and the faded turns that learning is done with."""
    policy, now = held.policy, held.now
    if name_in(LANGGRAPH, held.user_id) is not None:
        policy = Policy()  # An application's own items end only by their own ttl.
    old = Change()
    if policy.retention:
        old = _removal(held, Selector(until=now - to_micros(policy.retention)))
    forgotten = delete(held, old, dry_run)
    gone = {tombstone.id for tombstone in old.buried}
    expired = {entry.id for entry in held.entries.values() if entry.expired(policy, now)} - gone
    faded: set[str] = set()
    if policy.prune_below is not None:
        summaries = set[str]().union(*held.backlog.summaries.values()) - expired - gone
        covered = {turn for id in summaries for turn in held.entries[id].sources} - expired
        faded = {
            turn.id
            for turn in held.timeline.turns
            if turn.id in covered
            and not (turn.pinned or turn.id in unlearned)
            and turn.importance_at(policy, now) < policy.prune_below
        }
    change = lineage.removal(held, dict.fromkeys(expired | faded, "expired"), expired | faded)
    aged = [record for record in delete(held, change, dry_run).records if record.id not in gone]
    return forgotten + len(aged) - len(faded), len(faded)


def delete(held: WorkingSet, change: Change, dry_run: bool) -> Forgotten:
    going = sorted((held.entries[tombstone.id] for tombstone in change.buried), key=ORDER)
    count = Forgotten([held.record(entry) for entry in going if entry.is_record])
    if not dry_run:
        held.change(change)
    return count
