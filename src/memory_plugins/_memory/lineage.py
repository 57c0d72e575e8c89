"""What else must change when an entry goes: all that was derived from it, and its versions."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

from memory_plugins._memory.backlog import is_segment_summary, thread_of
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text.wording import Likeness, Wording, keys, without_subject
from memory_plugins._types.entry import Cause, Change, Entry, Reason, Tombstone


def tombstone(entry: Entry, reason: Reason) -> Tombstone:
    sources = entry.grounds or (entry.sources if entry.origin == "learned" else ())
    return Tombstone(
        id=entry.id,
        kind=entry.kind,
        generation=entry.generation,
        reason=reason,
        sources=() if reason == "dropped" else sources,
        at=entry.at if reason == "expired" else None,
    )


def derived_from(memory: WorkingSet, ids: Iterable[str]) -> set[str]:
    """Return the ids of what was learned from these entries, even by way of expired ones.

    A fact counts if it was said in one of them or holds its words, and not if the model merely
    saw the entry as background. What a person has pinned or edited counts only for its words.
    """
    stack = list(ids)
    gone, found = set(stack), set()
    while stack:
        source = stack.pop()
        for child in _children(memory, source):
            if child.id not in found and _depends(memory, child, source, gone):
                found.add(child.id)
                gone.add(child.id)
                stack.append(child.id)
    return {id for id in found if id in memory.entries}


def _children(memory: WorkingSet, source: str) -> list[Entry | Tombstone]:
    notes = (note for note in memory.citing(source) if source in note.sources)
    learned = (note for note in notes if owner(memory, note).origin in ("learned", "overview"))
    return [*memory.expired_citing(source), *learned]


def _depends(memory: WorkingSet, child: Entry | Tombstone, source: str, gone: set[str]) -> bool:
    """Whether a derived entry must go with one of its sources. `gone` are those that go so far."""
    if isinstance(child, Tombstone):
        return True
    record = owner(memory, child)
    grounds = record.grounds if record.kind == "fact" else record.sources
    if not is_by_hand(record) and (source in grounds or not grounds):
        return child is record
    others = [memory.entries[id] for id in grounds if id in memory.entries and id not in gone]
    learned = next(iter(edit_copies(memory, record)), record) if record.edited_at else record
    # A fact that was said nowhere else is the turn's words, however the LLM put them.
    is_its_own = source in grounds and not others
    if is_its_own and child is learned and record.kind == "fact":
        return True
    if source not in memory.entries:  # It has expired, so its words cannot be compared.
        return is_its_own or not is_by_hand(record) or record.kind != "fact"
    explained = keys("user").union(*(keys(other.content) for other in others))
    if source not in grounds:  # The words that an editor brought in were not taken from it.
        explained |= keys(child.content) - keys(learned.content)
    wording = Wording().add(_own_words(memory, memory.entries[source]), explained)
    if is_its_own and record.kind == "fact":
        wording.add(_own_words(memory, learned), explained)
    least = Likeness.WORD if child is learned and source in grounds else Likeness.PHRASE
    return bool(wording.find(child.content, least))


def _own_words(memory: WorkingSet, entry: Entry) -> str:
    said = [
        memory.entries[id].content for id in owner(memory, entry).grounds if id in memory.entries
    ]
    return without_subject(entry.content, " ".join(said)) if said else entry.content


def is_by_hand(entry: Entry) -> bool:
    """Whether a person has edited, pinned or restored it."""
    return entry.edited_at is not None or entry.pinned or entry.kept


def owner(memory: WorkingSet, entry: Entry) -> Entry:
    """Return the record whose earlier content an edit's copy keeps, or else the entry itself."""
    while entry.origin == "edit" and entry.superseded_by in memory.entries:
        entry = memory.entries[entry.superseded_by]
    return entry


def edit_copies(memory: WorkingSet, entry: Entry) -> list[Entry]:
    """Return what a record held before each edit, oldest first."""
    copies = (each for each in memory.predecessors(entry.id) if each.origin == "edit")
    return sorted(copies, key=attrgetter("seq"))


def replaced_by(entries: Iterable[Entry], id: str) -> list[Entry]:
    """Return the records that this one corrected, without its edits and its duplicates."""
    return [e for e in entries if e.superseded_by == id and e.origin != "edit" and not e.merged]


def live_version(memory: WorkingSet, entry: Entry) -> Entry:
    """Return the record at the end of an entry's chain of versions."""
    seen = {entry.id}  # Two processes on one server can each supersede the other's record.
    while entry.superseded_by in memory.entries and entry.superseded_by not in seen:
        entry = memory.entries[entry.superseded_by]
        seen.add(entry.id)
    return entry


def earlier_versions(memory: WorkingSet, ids: Iterable[str]) -> set[str]:
    return reachable(ids, lambda id: (entry.id for entry in memory.predecessors(id)))


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """Return the ids that one or more steps lead to."""
    found: set[str] = set()
    stack = list(starts)
    while stack:
        new = set(neighbours(stack.pop())) - found
        found |= new
        stack += new
    return found


def removal(
    memory: WorkingSet,
    chosen: Mapping[str, Reason],
    whole: Iterable[str] = (),
    spared: Collection[str] = (),
    cause: Cause = "forget",
) -> Change:
    """Return the change that deletes the chosen entries and leaves nothing pointing at them.

    Args:
        memory: The user's entries.
        chosen: What to delete, and why. Expiry leaves derived records alone.
        whole: Those among them that take their earlier versions along. The others give way to
            what they had replaced.
        spared: What stays although it was derived from them.
        cause: What the log gives as the cause.
    """
    going = dict(chosen)
    for reason in set(chosen.values()):
        versions = earlier_versions(memory, [id for id in whole if chosen[id] == reason])
        going = dict.fromkeys(versions, reason) | going
    erased = {id for id, reason in going.items() if reason != "expired"}
    for id in derived_from(memory, erased).difference(spared):
        going.setdefault(id, "dropped")
    # The turns that a dropped fact was said in may hold it still, so they are read again.
    reread = {g for id in going if going[id] == "dropped" for g in memory.entries[id].grounds}
    reread |= going.keys()
    marks = [note.id for id in reread for note in memory.citing(id) if note.kind == "mark"]
    copies = reachable(going, lambda id: (e.id for e in edit_copies(memory, memory.entries[id])))
    for id in (*marks, *copies):
        going.setdefault(id, "dropped")
    for entry in (memory.entries[id] for id in going if going[id] == "dropped"):
        # Reading its turn again must not bring back a fact that still stands corrected.
        if entry.grounds and _successor(memory, entry, going):
            going[entry.id] = "forgotten"
    erased = {id for id, reason in going.items() if reason != "expired"}
    linked = {e.id: e for id in going for e in (*memory.citing(id), *memory.predecessors(id))}
    survivors = sorted((e for e in linked.values() if e.id not in going), key=ORDER)
    relinked = [
        new for old in survivors if (new := _relinked(memory, old, going, erased)) is not old
    ]
    return Change(
        put=[memory.with_vectors(entry) for entry in relinked],
        buried=[tombstone(memory.entries[id], reason) for id, reason in going.items()],
        cause=cause,
    )


def withdrawal(memory: WorkingSet, turn_ids: Iterable[str]) -> Change:
    """Return the change that drops what was learned from turns which stay, but no longer count.

    Their marks go too, so that they are read again if they count once more. A lesson stays,
    because a tool behaves the same on every branch.
    """
    learned = derived_from(memory, turn_ids)
    records = {id: owner(memory, memory.entries[id]) for id in learned}
    spared = {id for id, record in records.items() if is_by_hand(record) or record.kind == "lesson"}
    return removal(memory, dict.fromkeys(learned - spared, "dropped"), (), spared, "branch")


def _successor(memory: WorkingSet, entry: Entry, going: Mapping[str, Reason]) -> str | None:
    successor = entry.superseded_by
    while successor is not None and successor in going:
        successor = memory.entries[successor].superseded_by
    return successor


def _relinked(
    memory: WorkingSet, entry: Entry, going: Mapping[str, Reason], erased: set[str]
) -> Entry:
    if entry.superseded_by in going:
        entry = replace(entry, superseded_by=_successor(memory, entry, going))
    if not erased.isdisjoint(entry.sources):  # It stays, so they were only background or repeats.
        entry = replace(
            entry,
            sources=tuple(id for id in entry.sources if id not in erased),
            grounds=tuple(id for id in entry.grounds if id not in erased),
            quotations=tuple(each for each in entry.quotations if each.turn not in erased),
        )
    return entry


def repairs(memory: WorkingSet, arrived: Change | None) -> Change:
    """Return what settles races between processes. Each of them comes to the same answer.

    Args:
        memory: The user's entries, with those that have just arrived.
        arrived: What other processes have changed; `None` if the whole user was just loaded.
    """
    if arrived is None or arrived.buried:
        suspects = list(memory.notes.values())
    else:
        suspects = [memory.notes[entry.id] for entry, _ in arrived.put if entry.id in memory.notes]
    losers = {entry.id for entry in suspects if _outlived_its_source(memory, entry)}
    for thread in {thread_of(entry) for entry in suspects if is_segment_summary(entry)}:
        covered: set[str] = set()
        summaries = [memory.entries[id] for id in memory.backlog.summaries[thread]]
        for summary in sorted(summaries, key=lambda entry: (-len(entry.sources), entry.id)):
            if summary.id in losers or not covered.isdisjoint(summary.sources):
                losers.add(summary.id)
            else:
                covered.update(summary.sources)
    return removal(memory, dict.fromkeys(losers, "dropped"), cause="race") if losers else Change()


def _outlived_its_source(memory: WorkingSet, entry: Entry) -> bool:
    links = [entry.superseded_by] if entry.origin == "edit" else entry.sources
    return entry.origin != "given" and any(
        id not in memory.entries
        and id in memory.tombstones
        and memory.tombstones[id].reason != "expired"
        for id in links
    )
