"""Storing what other products wrote: conversations as turns, and mem0's memories as facts."""

from collections import Counter, defaultdict
from dataclasses import replace
from datetime import timedelta

from memory_plugins._memory import writing
from memory_plugins._transfer import costs
from memory_plugins._transfer.chats import Conversation, Skipped, Unreadable
from memory_plugins._transfer.formats import mem0
from memory_plugins._transfer.run import BATCH, FORGOTTEN, ImportRun
from memory_plugins._transfer.turns import Chat
from memory_plugins._types.entry import Entry, digest, to_datetime
from memory_plugins._types.records import Turn


class Storer:
    """Counts what one file holds, and writes what is new in batches."""

    def __init__(self, run: ImportRun) -> None:
        self._run = run
        self._openings: dict[str, Counter[str]] = defaultdict(Counter)
        self._batch: dict[tuple[str, str], Turn | writing.Fact] = {}

    def add_conversation(self, user_id: str, conversation: Conversation, where: str) -> None:
        run = self._run
        run.conversations += bool(conversation.messages)
        chat = Chat(run.core, conversation)
        with run.core.users.read(user_id) as memory:
            session_id = conversation.id or chat.name(memory, self._openings[user_id])
            items = [*chat.left_out, *chat.turns(memory, session_id, run.tags)]
        turns: dict[str, Turn] = {}
        for item in items:
            if isinstance(item, Skipped):
                run.skipped[item.reason] += 1
            elif isinstance(item, Unreadable):
                run.fault(where, item.reason)
            else:
                turns[item.id or ""] = item
        if run.learn and turns:
            run.sessions[user_id, session_id] = None
        new, stored = self._new_and_stored(user_id, list(turns))
        wanted = {id: turns[id] for id in new}
        if run.learn:  # A turn may have been edited since, and other words would be a conflict.
            unlearned = (entry for entry in stored if not entry.learn)
            wanted |= {e.id: replace(turns[e.id], content=e.content) for e in unlearned}
            if run.dry_run:
                run.llm_calls += costs.of_turns(list(wanted.values()), run.core.read_policy())
        for id, turn in wanted.items():
            self._queue(user_id, id, turn)

    def add_memory(self, user_id: str, given: mem0.Memory) -> None:
        now = to_datetime(self._run.core.hooks.now())
        at, ttl = given.updated_at or given.created_at or now, None
        if last_day := given.expiration_date:
            ttl = last_day - at + timedelta(days=1)
            if ttl <= max(now - at, timedelta(0)):
                self._run.skipped["expired memory"] += 1
                return
        core = self._run.core
        forms = core.hooks.wordings(given.memory, rewrite=False).forms
        with core.users.read(user_id) as memory:
            id = core.id_from_text(memory, *(digest("mem0", given.id, form) for form in forms))
        fact = writing.Fact(
            content=given.memory,
            tags=self._run.tags,
            metadata=given.metadata,
            session_id=given.run_id,
            at=at,
            ttl=ttl,
            id=id,
        )
        if self._new_and_stored(user_id, [id])[0]:
            self._queue(user_id, id, fact)

    def flush(self) -> None:
        run, batch, self._batch = self._run, self._batch, {}
        for user_id in () if run.dry_run else dict.fromkeys(owner for owner, _ in batch):
            items = [item for (owner, _), item in batch.items() if owner == user_id]
            if turns := [item for item in items if isinstance(item, Turn)]:
                writing.add_turns(run.core, user_id, turns, learn=run.learn, revive=False)
            if facts := [item for item in items if isinstance(item, writing.Fact)]:
                writing.add_facts(run.core, user_id, facts, learn=run.learn, revive=False)
            run.wrote(len(items))

    def _new_and_stored(self, user_id: str, ids: list[str]) -> tuple[list[str], list[Entry]]:
        """Count the ids, and return the new ones and the entries of the stored ones."""
        new, stored = [], []
        with self._run.core.users.read(user_id, fresh=False) as memory:
            for id in ids:
                if (user_id, id) in self._batch:
                    self._run.already_stored += 1
                elif id in memory.entries:
                    stored.append(memory.entries[id])
                elif id in memory.tombstones:
                    self._run.skipped[FORGOTTEN] += 1
                else:
                    new.append(id)
        self._run.imported += len(new)
        self._run.already_stored += len(stored)
        return new, stored

    def _queue(self, user_id: str, id: str, item: Turn | writing.Fact) -> None:
        self._batch[user_id, id] = item
        if len(self._batch) >= BATCH:
            self.flush()
