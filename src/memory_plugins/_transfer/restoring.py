"""Storing our own export as it was, with the marks and tombstones that callers never see."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from operator import methodcaller

from memory_plugins._memory.backlog import is_learnable
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._transfer import costs
from memory_plugins._transfer.formats import native
from memory_plugins._transfer.run import BATCH, FORGOTTEN, ImportRun
from memory_plugins._types.entry import Change, Entry, Tombstone
from memory_plugins._types.errors import again_after_a_move
from memory_plugins._types.limits import check_tags
from memory_plugins._types.owners import name_of
from memory_plugins._types.policy import Policy

_MOST_KEYS = 64  # They are one value of a Chroma row, and each is tried for every new id.


class Restorer:
    """Gathers one user's lines at a time, since they refer to each other."""

    def __init__(self, run: ImportRun, file_name: str) -> None:
        self._run = run
        self._file_name = file_name
        self._open = False
        self._user_id = ""
        self._entries: dict[str, Entry] = {}
        self._tombstones: list[Tombstone] = []

    def begin(self, header: native.Header) -> None:
        self._open = True
        self._adopt_keys(header.id_keys)
        self._adopt_policy(header.policy)

    def _adopt_keys(self, given: list[str]) -> None:
        """An agent that has never stored anything has no use for its own key."""
        run = self._run
        is_used = bool(run.core.heads())
        own = run.core.settings.id_keys.split()
        keys = list(dict.fromkeys([*own, *given] if is_used else given or own))
        if len(keys) > _MOST_KEYS:
            run.warn(
                f"This agent holds the exports of {_MOST_KEYS} others. "
                "A chat from this one that is imported again may be stored twice."
            )
        elif keys != own and not run.dry_run:
            run.core.change_settings(id_keys=" ".join(keys))

    def _adopt_policy(self, policy: Policy) -> None:
        """Another agent's policy could expire or prune the records that are here already."""
        core = self._run.core
        wanted, current = policy.model_dump(), core.read_policy().model_dump()
        if current["redact_secrets"] and not wanted["redact_secrets"] and not core.owners():
            self._run.warn("The export's policy keeps secrets, so this agent now does too.")
        if not (differing := [name for name in wanted if wanted[name] != current[name]]):
            return
        if core.owners():
            self._run.warn(
                "This agent already has records, so it keeps its own policy. "
                f"The export's differs in: {', '.join(differing)}."
            )
        elif not self._run.dry_run:
            core.change_policy(policy)

    def end(self) -> None:
        self._open = False

    def add(self, user_id: str, line: native.Line | native.Deleted) -> None:
        if user_id != self._user_id:
            self._restore()
            self._user_id = user_id
        if isinstance(line, native.Deleted):
            self._tombstones.append(line.tombstone())
        else:
            self._entries[line.id] = line.entry()

    def finish(self) -> None:
        self._restore()
        if self._open:
            self._run.warn(f"{self._file_name} is cut short: its last line is missing.")

    def _restore(self) -> None:
        run, entries, tombstones = self._run, self._entries, self._tombstones
        self._entries, self._tombstones = {}, []
        if not (entries or tombstones):
            return
        with run.core.users.read(self._user_id) as memory:
            gone = _forgotten(entries, memory.tombstones) - memory.entries.keys()
            stored = [memory.entries[id] for id in entries if id in memory.entries]
            unknown = [stone for stone in tombstones if stone.id not in memory.tombstones]
            buried = [stone for stone in unknown if stone.id not in memory.entries]
            new = [e for id, e in entries.items() if id not in memory.entries and id not in gone]
        if buried and not run.dry_run:
            run.core.users.write(self._user_id, partial(_bury, tombstones=buried))
        run.imported += sum(entry.is_record for entry in new)
        run.already_stored += sum(entry.is_record for entry in stored)
        run.skipped.update(FORGOTTEN for id in gone if entries[id].is_record)
        if len(buried) < len(unknown):
            run.warn(
                f"The export had deleted records that {name_of(self._user_id)!r} has here. "
                "An import deletes nothing, so forget them here too."
            )
        resumed = [replace(e, learn=True, paused=False) for e in stored if e.paused and run.learn]
        wanted = [*map(self._prepared, new), *resumed]
        if not run.dry_run:
            self._write(wanted)
        elif run.learn:
            run.llm_calls += self._cost(wanted, entries.values())

    def _prepared(self, entry: Entry) -> Entry:
        run = self._run
        if entry.is_record and entry.learn and not run.learn:
            entry = replace(entry, learn=False, paused=True)
        if entry.is_record and run.tags:
            entry = replace(entry, tags=check_tags(entry.tags + run.tags))
        return run.core.hooks.redacted(entry)

    def _write(self, entries: list[Entry]) -> None:
        # Turns go last, so that a worker never finds one without what was learned from it.
        entries.sort(key=lambda entry: entry.kind == "turn")
        for start in range(0, len(entries), BATCH):
            self._write_batch(entries[start : start + BATCH])

    @again_after_a_move
    def _write_batch(self, entries: list[Entry]) -> None:
        core = self._run.core
        with core.users.using():
            embedded = core.embed(entries)
            core.users.write(self._user_id, methodcaller("change", Change(put=embedded)))
        self._run.wrote(len(embedded))

    def _cost(self, wanted: list[Entry], everything: Iterable[Entry]) -> int:
        done = {(entry.kind, source) for entry in everything for source in entry.sources}
        sessions = defaultdict(list)
        for turn in filter(is_learnable, wanted):
            sessions[turn.session_id].append(turn)
        policy = self._run.core.read_policy()
        return sum(
            costs.of_summaries([t for t in turns if ("summary", t.id) not in done], policy)
            + costs.of_facts([t for t in turns if ("mark", t.id) not in done], policy)
            for turns in sessions.values()
        )


def _bury(memory: WorkingSet, tombstones: Iterable[Tombstone]) -> None:
    memory.change(Change(buried=[stone for stone in tombstones if stone.id not in memory.entries]))


def _forgotten(entries: Mapping[str, Entry], tombstones: Mapping[str, Tombstone]) -> set[str]:
    """Return the ids that were deleted here, and of all that comes from a forgotten one."""
    offspring = defaultdict(list)
    for entry in entries.values():
        sources = () if entry.origin == "given" else entry.sources
        for parent in (*sources, entry.superseded_by):
            offspring[parent].append(entry.id)
    gone = {id for id, entry in entries.items() if entry.buried_by(tombstones)}
    spreading = [id for id in gone if tombstones[id].reason == "forgotten"]
    reached = set(spreading)
    while spreading:
        children = set(offspring[spreading.pop()]) - reached
        reached |= children
        spreading += children
    return gone | reached
