"""Changing a record that is already stored."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import uuid4

from memory_plugins._memory import applying, branching, echoes, lineage, trimming
from memory_plugins._memory.core import Core
from memory_plugins._memory.listing import existing
from memory_plugins._memory.session_tree import Tree
from memory_plugins._memory.tracing import traced
from memory_plugins._memory.trimming import Trimming
from memory_plugins._memory.users import Users
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text.passages import overlap, places_of, sentence_spans
from memory_plugins._text.wording import keys
from memory_plugins._types.entry import Change, Choice, Embedded, Entry, Reason, to_micros
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.items import edited
from memory_plugins._types.limits import MAX_CONTENT_CHARS, check_text
from memory_plugins._types.policy import HOUR
from memory_plugins._types.records import Forgotten, Record, check_field

_FEEDBACK_STEP = 0.1
_MAX_STRENGTH = 10


def update(
    core: Core, user_id: str, id: str, given: Mapping[str, Any], *, replies: bool = False
) -> Record:
    """Replace the given fields, and return the record as it is afterwards."""
    with traced(core, user_id, "update_memory", "update") as step:
        record, _ = _store_edit(core, user_id, id, _checked(core, given), replies, dry_run=False)
        step.records([record])
    return record


def dry_run_update(
    core: Core, user_id: str, id: str, given: Mapping[str, Any], *, replies: bool
) -> Forgotten:
    """Return all that `update` would delete and change."""
    return _store_edit(core, user_id, id, _checked(core, given), replies, dry_run=True)[1]


def _store_edit(
    core: Core, user_id: str, id: str, fields: Mapping[str, Any], replies: bool, dry_run: bool
) -> tuple[Record, Forgotten]:
    before: list[Record] = []

    def plan(memory: WorkingSet) -> Change:
        before[:] = [memory.record(old := existing(memory, id))]
        return _edit(memory, old, fields, replies)

    done = applying.carry_out(core, user_id, plan, dry_run)
    return next(record for record in (*done.changed, *before) if record.id == id), done


def _checked(core: Core, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return a caller's fields as an entry holds them."""
    if not given:
        raise InvalidInputError("Nothing to update. Pass content, or another field.")
    fields = {name: check_field(name, value) for name, value in given.items()}
    if "content" in fields:
        fields["content"] = core.hooks.redacted_text(fields["content"])
    if "metadata" in fields:
        fields["metadata"] = core.hooks.redacted_json(fields["metadata"]) or None
    if "valid_until" in fields:
        end = fields["valid_until"]
        fields.update(valid_until=to_micros(end) if end else None, end_by_hand=True)
    return fields


def _edit(
    memory: WorkingSet, old: Entry, fields: Mapping[str, Any], replies: bool = False
) -> Change:
    new = _with_fields(old, fields, memory.id_keys)
    if new == old:
        return Change()
    reworded, retagged = new.content != old.content, set(new.tags) != set(old.tags)
    was, is_now = (
        (e.memory_type, e.valid_until, e.choices, e.pinned or old.pinned) for e in (old, new)
    )
    if reworded or retagged or was != is_now:
        new = replace(new, edited_at=_edit_time(memory))
    # An edited fact changes nothing that the user said, so the facts after it stand.
    is_outdated = retagged or (reworded and old.kind != "fact")
    derived = lineage.derived_from(memory, [old.id]) if is_outdated else set()
    spared = {old.id, *_by_hand(memory)} if derived or replies else set()
    if derived and not retagged:
        spared |= _irreplaceable(memory) | _still_said(memory, old, new)
    going: dict[str, Reason] = dict.fromkeys(derived - spared, "dropped")
    if replies and reworded and old.kind in ("turn", "fact"):
        going |= dict.fromkeys(_repeating(memory, old, new) - spared, "forgotten")
    change = lineage.removal(memory, going, spared=spared, cause="edit") if going else Change()
    # Tags keep cases apart, so a fact that stays follows the one turn that said it.
    facts = (fact for fact in memory.notes.values() if retagged and fact.grounds == (old.id,))
    following = [replace(fact, tags=new.tags) for fact in facts if fact.tags == old.tags]
    change = applying.amended(memory, change, [*following, new])
    if not reworded:
        return change
    links: dict[str, Any] = {"superseded_by": old.id, "grounds": (), "quotations": ()}
    copy = replace(old, id=uuid4().hex, origin="edit", item=None, **links)
    return replace(
        change, put=[Embedded(memory.stamped(copy), memory.vectors(old.id)), *change.put]
    )


def _with_fields(old: Entry, fields: Mapping[str, Any], id_keys: str) -> Entry:
    if "valid_until" in fields and old.kind != "fact":
        raise InvalidInputError(f"Only a fact has a valid_until, and this is a {old.kind}.")
    new = replace(old, **{name: value for name, value in fields.items() if name != "content"})
    new = trimming.with_new_content(new, fields.get("content", old.content), id_keys)
    if new.content == old.content:
        new = replace(new, removed=old.removed, former=old.former)
    elif old.origin == "learned" and not (new.end_by_hand or "valid_until" in fields):
        new = replace(new, valid_until=None)
    return replace(new, item=edited(old.item, old.content, new.content))


def _still_said(memory: WorkingSet, old: Entry, new: Entry) -> set[str]:
    """Return the facts of a turn whose sentences the edit has left as they were."""
    facts = [fact for fact in memory.notes.values() if old.id in fact.grounds]
    left = {new.content[start:end] for start, end in sentence_spans(new.content)}
    finder = Trimming(memory, ())
    return {fact.id for fact in facts if (said := finder.sentences_of(fact, old)) and said <= left}


def _repeating(memory: WorkingSet, old: Entry, new: Entry) -> set[str]:
    """Return the replies that repeat the words which the edit takes away."""
    subject = Trimming(memory, ()).subject(old)
    subject.without = {*subject.without, *keys(new.content)}
    anywhere = [subject] if old.kind == "fact" else []
    return {echo.reply.id for echo in echoes.find(memory, [subject], (), anywhere=anywhere)}


def _edit_time(memory: WorkingSet) -> int:
    """Return the time, or just after the last arrival if the clock has not moved since then."""
    return max(memory.now, max(entry.seq for entry in memory.entries.values()) + 1)


def _by_hand(memory: WorkingSet) -> set[str]:
    """Return what a person has pinned, edited or restored, which no other edit deletes."""
    reworded = {entry.superseded_by for entry in memory.notes.values() if entry.origin == "edit"}
    return {
        entry.id
        for entry in memory.entries.values()
        if lineage.is_by_hand(entry) or entry.origin == "edit" or entry.id in reworded
    }


def _irreplaceable(memory: WorkingSet) -> set[str]:
    """Return what cannot be derived again, since it is all that is left of some turns."""
    expired = {tombstone.id for tombstone in memory.expired()}
    return {entry.id for entry in memory.notes.values() if expired.intersection(entry.sources)}


def restore(core: Core, user_id: str, id: str) -> Record:
    """Make a version the live one. What had replaced it becomes its earlier version."""
    with traced(core, user_id, "update_memory", "restore") as step:
        live, version = core.users.write(user_id, partial(_make_live, core, id=id))
        fields: dict[str, Any] = {"content": version.content}
        if version.kind == "fact":
            fields |= {"valid_until": version.valid_until, "end_by_hand": version.end_by_hand}
        record, _ = _store_edit(core, user_id, live, fields, replies=False, dry_run=False)
        step.records([record])
    return record


def _make_live(core: Core, memory: WorkingSet, id: str) -> tuple[str, Entry]:
    """Return the id of the record that a version belongs to, and the version.

    A merged duplicate was not contradicted by the record that was kept, so then both stay live.
    """
    version = existing(memory, id)
    record = lineage.owner(memory, version)
    if record.superseded_by is not None and record.kind == "turn":
        _return_to_branch(core, memory, record)
    elif record.superseded_by is not None:
        live = record if record.merged else lineage.live_version(memory, record)
        # The versions before it move up, so that the history stays one line.
        before = [] if live is record else lineage.replaced_by(memory.notes.values(), record.id)
        moved = [replace(entry, superseded_by=record.superseded_by) for entry in before]
        record = replace(
            record,
            superseded_by=None,
            merged=False,
            kept=True,
            pinned=record.pinned or live.pinned,
            edited_at=_edit_time(memory),
        )
        swapped = {live.id: replace(live, superseded_by=record.id), record.id: record}
        memory.change(Change([memory.with_vectors(entry) for entry in (*moved, *swapped.values())]))
    return record.id, version


def _return_to_branch(core: Core, memory: WorkingSet, turn: Entry) -> None:
    """Bring back a turn with those that were superseded along with it, in place of their rivals."""
    tree = Tree.of(core, memory, turn.session_id, turn.tags, len(memory.entries))
    after = map(memory.entries.__getitem__, tree.descendants([turn.id]))
    path = [turn.id, *(each.id for each in after if each.superseded_by == turn.superseded_by)]
    branching.follow(memory, tree, path)


def set_in_profile(core: Core, user_id: str, id: str, shown: bool, passage: str | None) -> Record:
    if not isinstance(shown, bool):
        raise InvalidInputError(f"shown must be True or False, not {shown!r}.")
    if passage is not None:
        passage = check_text(passage, "passage", MAX_CONTENT_CHARS)

    def choose(memory: WorkingSet) -> Record:
        entry = existing(memory, id)
        memory.change(_edit(memory, entry, _choose(entry, shown, passage)))
        return memory.record(memory.entries[id])

    with traced(core, user_id, "update_memory", "set_in_profile") as step:
        step.records([record := core.users.write(user_id, choose)])
    return record


def _choose(entry: Entry, shown: bool, passage: str | None) -> dict[str, Any]:
    """A whole record is put in by a pin. Only a turn has sentences that stand by themselves."""
    if not entry.recallable:
        raise InvalidInputError("That record has been replaced. Choose the one that replaced it.")
    if passage is None or entry.kind != "turn":
        return {"pinned": shown, "choices": () if shown else (Choice(0, 0, False),)}
    places = places_of(passage, entry.content)
    spans = [s for s in sentence_spans(entry.content) if any(overlap(s, at) for at in places)]
    if not spans:
        raise InvalidInputError("That passage is not in the record. Give its words exactly.")
    others = [each for each in entry.choices if not any(overlap(each[:2], s) for s in spans)]
    choices = sorted([*others, *(Choice(*span, shown) for span in spans)])
    return {"pinned": entry.pinned and shown, "choices": tuple(choices)}


def feedback(core: Core, user_id: str, id: str, useful: bool) -> Record:
    with traced(core, user_id, "update_memory", "feedback") as step:
        record = core.users.write(user_id, partial(_move_importance, id=id, useful=useful))
        step.records([record])
    return record


def _move_importance(memory: WorkingSet, id: str, useful: bool) -> Record:
    if not isinstance(useful, bool):
        raise InvalidInputError(f"useful must be True or False, not {useful!r}.")
    entry = existing(memory, id)
    moved = entry.importance + (_FEEDBACK_STEP if useful else -_FEEDBACK_STEP)
    memory.change(_edit(memory, entry, {"importance": round(min(max(moved, 0.0), 1.0), 6)}))
    return memory.record(memory.entries[id])


def reinforce(users: Users) -> None:
    """Strengthen the records that were recalled, so that they fade more slowly.

    A recall counts only after a wait, which is an hour at first and doubles each time.
    """
    for user_id, recalled in users.take_recalled().items():
        users.write(user_id, partial(_reinforce, recalled=recalled))


def _reinforce(memory: WorkingSet, recalled: Mapping[str, int]) -> None:
    put = []
    for id, at in recalled.items():
        entry = memory.entries.get(id)
        if entry and at - entry.fades_from >= HOUR * 2**entry.strength:
            strength = min(entry.strength + 1, _MAX_STRENGTH)
            put.append(memory.with_vectors(replace(entry, reinforced_at=at, strength=strength)))
    memory.change(Change(put))
