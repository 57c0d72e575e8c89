"""What else must change when an entry goes: all that was derived from it, and its versions."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

from memory_plugins._core.backlog import is_segment_summary, thread_of
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._text.wording import Likeness, Wording, keys, without_subject
from memory_plugins._vocabulary.entry import Cause, Change, Entry, Reason, Tombstone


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


def derived_from(held: WorkingSet, ids: Iterable[str]) -> set[str]:
    """Return the ids of what was learned from these entries, even by way of expired ones.

    A fact counts if it was said in one of them or holds its words, and not if the model merely
    saw the entry as background. What a person has pinned or edited counts only for its words.
    """
    links: list[Entry | Tombstone] = [*held.expired()]
    links += (e for e in held.notes.values() if owner(held, e).origin in ("learned", "overview"))
    children = defaultdict(list)
    for child in links:
        for source in child.sources:
            children[source].append(child)
    stack = list(ids)
    gone, found = set(stack), set()
    while stack:
        source = stack.pop()
        for child in children.get(source, ()):
            if child.id not in found and _depends(held, child, source, gone):
                found.add(child.id)
                gone.add(child.id)
                stack.append(child.id)
    return found & held.entries.keys()


def _depends(held: WorkingSet, child: Entry | Tombstone, source: str, gone: set[str]) -> bool:
    if isinstance(child, Tombstone):
        return True
    record = owner(held, child)
    grounds = record.grounds if record.kind == "fact" else record.sources
    if not is_by_hand(record) and (source in grounds or not grounds):
        return child is record
    others = [held.entries[id] for id in grounds if id in held.entries and id not in gone]
    learned = next(iter(edit_copies(held, record)), record) if record.edited_at else record
    # A fact that was said nowhere else is the turn's words, however the LLM put them.
    is_its_own = source in grounds and not others
    if is_its_own and child is learned and record.kind == "fact":
        return True
    if source not in held.entries:  # It has expired, so its words cannot be compared.
        return is_its_own or not is_by_hand(record) or record.kind != "fact"
    explained = keys("user").union(*(keys(other.content) for other in others))
    if source not in grounds:  # The words that an editor brought in were not taken from it.
        explained |= keys(child.content) - keys(learned.content)
    wording = Wording().add(_own_words(held, held.entries[source]), explained)
    if is_its_own and record.kind == "fact":
        wording.add(_own_words(held, learned), explained)
    least = Likeness.WORD if child is learned and source in grounds else Likeness.PHRASE
    return bool(wording.find(child.content, least))


def _own_words(held: WorkingSet, entry: Entry) -> str:
    said = [held.entries[id].content for id in owner(held, entry).grounds if id in held.entries]
    return without_subject(entry.content, " ".join(said)) if said else entry.content


def is_by_hand(entry: Entry) -> bool:
    """Whether a person has edited, pinned or restored it."""
    return entry.edited_at is not None or entry.pinned or entry.kept


def owner(held: WorkingSet, entry: Entry) -> Entry:
    """Return the record whose earlier content an edit's copy keeps, or else the entry itself."""
    while entry.origin == "edit" and entry.superseded_by in held.entries:
        entry = held.entries[entry.superseded_by]
    return entry


def edit_copies(held: WorkingSet, entry: Entry) -> list[Entry]:
    """Return what a record held before each edit, oldest first."""
    copies = (e for e in held.notes.values() if e.origin == "edit" and e.superseded_by == entry.id)
    return sorted(copies, key=attrgetter("seq"))


def replaced_by(entries: Iterable[Entry], id: str) -> list[Entry]:
    """Return the records that this one corrected, without its edits and its duplicates."""
    return [e for e in entries if e.superseded_by == id and e.origin != "edit" and not e.merged]


def live_version(held: WorkingSet, entry: Entry) -> Entry:
    """Return the record at the end of an entry's chain of versions."""
    seen = {entry.id}  # Two processes on one server can each supersede the other's record.
    while entry.superseded_by in held.entries and entry.superseded_by not in seen:
        entry = held.entries[entry.superseded_by]
        seen.add(entry.id)
    return entry


def earlier_versions(held: WorkingSet, ids: Iterable[str]) -> set[str]:
    replaced = defaultdict(list)
    for entry in held.notes.values():
        if entry.superseded_by:
            replaced[entry.superseded_by].append(entry.id)
    return _reachable(ids, replaced)


def _reachable(starts: Iterable[str], links: Mapping[str, list[str]]) -> set[str]:
    found: set[str] = set()
    stack = list(starts)
    while stack:
        new = set(links.get(stack.pop(), ())) - found
        found |= new
        stack += new
    return found


def removal(
    held: WorkingSet,
    chosen: Mapping[str, Reason],
    whole: Iterable[str] = (),
    spared: Collection[str] = (),
    cause: Cause = "forget",
) -> Change:
    """Return the change that deletes the chosen entries and leaves nothing pointing at them.

    Args:
        held: The user's entries.
        chosen: What to delete, and why. Expiry leaves derived records alone.
        whole: Those among them that take their earlier versions along. The others give way to
            what they had replaced.
        spared: What stays although it was derived from them.
        cause: What the log gives as the cause.
    """
    going = dict(chosen)
    for reason in set(chosen.values()):
        versions = earlier_versions(held, [id for id in whole if chosen[id] == reason])
        going = dict.fromkeys(versions, reason) | going
    erased = {id for id, reason in going.items() if reason != "expired"}
    for id in derived_from(held, erased).difference(spared):
        going.setdefault(id, "dropped")
    # The turns that a dropped fact was said in may hold it still, so they are read again.
    reread = {g for id in going if going[id] == "dropped" for g in held.entries[id].grounds}
    reread |= going.keys()
    for entry in held.notes.values():
        is_copy = entry.origin == "edit" and (
            entry.superseded_by in going or owner(held, entry).id in going
        )
        if is_copy or (entry.kind == "mark" and entry.sources[0] in reread):
            going.setdefault(entry.id, "dropped")
    for entry in (held.entries[id] for id in going if going[id] == "dropped"):
        # Reading its turn again must not bring back a fact that still stands corrected.
        if entry.grounds and _successor(held, entry, going):
            going[entry.id] = "forgotten"
    erased = {id for id, reason in going.items() if reason != "expired"}
    survivors = (entry for entry in held.notes.values() if entry.id not in going)
    relinked = [new for old in survivors if (new := _relinked(held, old, going, erased)) is not old]
    return Change(
        put=[held.with_vectors(entry) for entry in relinked],
        buried=[tombstone(held.entries[id], reason) for id, reason in going.items()],
        cause=cause,
    )


def withdrawal(held: WorkingSet, turn_ids: Iterable[str]) -> Change:
    """Return the change that drops what was learned from turns which stay, but no longer count.

    Their marks go too, so that they are read again if they count once more.
    """
    learned = derived_from(held, turn_ids)
    spared = {id for id in learned if is_by_hand(owner(held, held.entries[id]))}
    return removal(held, dict.fromkeys(learned - spared, "dropped"), (), spared, "branch")


def _successor(held: WorkingSet, entry: Entry, going: Mapping[str, Reason]) -> str | None:
    successor = entry.superseded_by
    while successor is not None and successor in going:
        successor = held.entries[successor].superseded_by
    return successor


def _relinked(
    held: WorkingSet, entry: Entry, going: Mapping[str, Reason], erased: set[str]
) -> Entry:
    if entry.superseded_by in going:
        entry = replace(entry, superseded_by=_successor(held, entry, going))
    if not erased.isdisjoint(entry.sources):  # They were background, or merely repeated it.
        entry = replace(
            entry,
            sources=tuple(id for id in entry.sources if id not in erased),
            grounds=tuple(id for id in entry.grounds if id not in erased),
            quotations=tuple(each for each in entry.quotations if each.turn not in erased),
        )
    return entry


def repairs(held: WorkingSet, arrived: Change | None) -> Change:
    """Return what settles races between processes. Each of them comes to the same answer.

    Args:
        held: The user's entries, with those that have just arrived.
        arrived: What other processes have changed; `None` if the whole user was just loaded.
    """
    if arrived is None or arrived.buried:
        suspects = list(held.notes.values())
    else:
        suspects = [held.notes[entry.id] for entry, _ in arrived.put if entry.id in held.notes]
    losers = {entry.id for entry in suspects if _outlived_its_source(held, entry)}
    for thread in {thread_of(entry) for entry in suspects if is_segment_summary(entry)}:
        covered: set[str] = set()
        summaries = [held.entries[id] for id in held.backlog.summaries[thread]]
        for summary in sorted(summaries, key=lambda entry: (-len(entry.sources), entry.id)):
            if summary.id in losers or not covered.isdisjoint(summary.sources):
                losers.add(summary.id)
            else:
                covered.update(summary.sources)
    return removal(held, dict.fromkeys(losers, "dropped"), cause="race") if losers else Change()


def _outlived_its_source(held: WorkingSet, entry: Entry) -> bool:
    links = [entry.superseded_by] if entry.origin == "edit" else entry.sources
    return entry.origin != "given" and any(
        id not in held.entries and id in held.tombstones and held.tombstones[id].reason != "expired"
        for id in links
    )
