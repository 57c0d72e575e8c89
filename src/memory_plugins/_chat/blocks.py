"""Which memory goes where in a request, so that a thread's requests only grow.

Each of the user's messages keeps its block, with a checksum of the request before it. A block is
shown again while that checksum holds and its records are unchanged. When one fails, so do all
those after it: the request is rewritten once, and grows again from there.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import attrgetter

import numpy as np

from memory_plugins._chat.history import Stored
from memory_plugins._chat.messages import Message
from memory_plugins._chat.news import arrival, what_is_new
from memory_plugins._chat.options import ThreadOptions
from memory_plugins._chat.replay import Block, Replay, Shown
from memory_plugins._memory import branching, lineage, recalling
from memory_plugins._memory.caching import Cache
from memory_plugins._memory.recalling import View
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.lines import Line
from memory_plugins._types.entry import digest
from memory_plugins._types.records import Context, Hit

_UNSTORED_BLOCKS = 10_000
_RECENT_MESSAGES = 50  # Recall reads fewer than these. Older ones only keep their turns out.


@dataclass
class Additions:
    """What to change in a request. The numbers are places in it.

    Attributes:
        blocks: The memory for each of the user's messages that has some.
        apart: The messages whose block is a message of its own, before them.
        lessons: What goes after each tool's error that has some.
        system: The memory for the system prompt.
        unsigned: The replies whose signed reasoning must be dropped.
        hits: All the memories in the request, those of the newest block first.
    """

    blocks: dict[int, str] = field(default_factory=dict)
    apart: set[int] = field(default_factory=set)
    lessons: dict[int, str] = field(default_factory=dict)
    system: str = ""
    unsigned: set[int] = field(default_factory=set)
    hits: list[Hit] = field(default_factory=list)


# Messages that have no turn, such as those of a read-only thread, keep their blocks here.
_unstored: Cache[Block] = Cache(_UNSTORED_BLOCKS)


class Request:
    """One request's messages, to which memory is added."""

    def __init__(
        self, view: View, options: ThreadOptions, messages: Sequence[Message], stored: Stored
    ) -> None:
        self._view, self._options, self._messages, self._stored = view, options, messages, stored
        self._core = view.core
        self._asked = [n for n, message in enumerate(messages) if message.role == "user"]
        self._is_signed = any(map(attrgetter("reasoning"), messages))
        self._unsaved: dict[str, Block] = {}
        self._voided: set[int] = set()
        scope = view.owner, options.session_id, sorted(options.tags or ())
        self._scope = digest(scope, options.placement)
        self._replay = Replay(view, self._scope, len(messages))

    def additions(self, *, is_under_way: bool, apart: bool = False) -> Additions:
        """Return the earlier blocks and the newest, which is recalled now unless it is in use."""
        if not self._asked:
            return Additions()
        shown, unsigned, before = self._earlier_blocks(is_under_way)
        newest = self._asked[-1]
        if not (newest in shown and is_under_way):
            # A question that is asked again gets what is known now.
            earlier = shown.pop(newest, None)
            context, latest = self._recall(shown.values())
            if (outdated := self._outdated(shown, context)) is not None:
                self._save(outdated, replace(shown[outdated].block, checksum=""))
                self._voided.add(outdated)
                return self.additions(is_under_way=False, apart=apart)
            same = earlier if earlier and earlier.text == context.text else None
            shown[newest] = same or self._new_block(context, before, apart, latest)
            unsigned |= self._reasoning_after(newest, shown[newest].block.unsigned)
        self._commit()
        hits = [hit for each in reversed(shown.values()) for hit in each.hits]
        if self._options.placement == "system":
            return Additions(system=shown[newest].text, unsigned=unsigned, hits=hits)
        blocks = {place: each.text for place, each in shown.items() if each.text}
        separate = {place for place, each in shown.items() if each.block.apart}
        return Additions(blocks, separate, unsigned=unsigned, hits=hits)

    def keep_blocks(self) -> None:
        """Store the blocks that were shown before their messages were stored."""
        self._earlier_blocks(is_under_way=True)
        self._commit()

    def _earlier_blocks(self, is_under_way: bool) -> tuple[dict[int, Shown], set[int], str]:
        """Return the blocks that still hold, the reasoning that does not, and the last checksum."""
        shown: dict[int, Shown] = {}
        replay, turns, read_only = self._replay, self._stored.turns, self._options.read_only
        shows_all = self._options.placement == "user"
        state, before, had_memory, unsigned = self._scope, "", False, set[int]()
        for place in self._asked:
            block = replay.block_of(turns.get(place))
            state = before = replay.checksum_with(state, self._messages[place].text, block)
            is_newest = place == self._asked[-1]
            if (read_only or not block) and (is_under_way or not is_newest):
                block = self._unstored_block(place, before) or block
            is_wanted = (is_newest or shows_all) and place not in self._voided
            found = block and is_wanted and block.before == before and replay.again(block)
            if found:
                shown[place], state = found, found.after
            if self._is_signed:
                had_memory = had_memory or bool(block) or self._lost_its_block(place)
                if found:
                    unsigned |= self._reasoning_after(place, found.block.unsigned)
                elif had_memory and not is_newest:
                    unsigned |= self._reasoning_after(place)
        return shown, unsigned, before

    def _unstored_block(self, place: int, before: str) -> Block | None:
        if block := _unstored.get(self._core, before):
            self._save(place, block)
        return block

    def _lost_its_block(self, place: int) -> bool:
        """Tell a message whose block is lost from one that came before the thread had memory."""
        if self._options.read_only or not self._messages[place].is_said:
            return True
        with self._core.users.read(self._view.owner, fresh=False) as memory:
            turn = memory.entries.get(self._stored.turns.get(place, ""))
        # A turn that was exported and imported has its `shown`, but not its block.
        return place in self._stored.forgotten or bool(turn and turn.shown)

    def _recall(self, shown: Collection[Shown]) -> tuple[Context, int]:
        options, messages, newest = self._options, self._messages, self._asked[-1]
        query = messages[newest].text
        said = [m.text for m in (*messages[:newest], *messages[newest + 1 :]) if m.is_said]
        earlier = {line for each in shown for line in each.lines}
        arrivals = [max((each.block.latest for each in shown), default=0)]

        def keep(lines: Sequence[Line]) -> Sequence[Line]:
            arrivals.extend(map(arrival, lines))
            return what_is_new(lines, earlier, arrivals[0]) if earlier else lines

        context = recalling.context(
            self._view,
            query if query.strip() else None,
            max_tokens=min(options.max_tokens, options.thread_tokens),
            top_k=options.top_k,
            # The question is left out as the others are. The last ones explain a follow-up.
            history=[query, *said[-_RECENT_MESSAGES:]],
            filters=options.filters,
            hidden=self._hidden() | self._turns_that_say(said[:-_RECENT_MESSAGES]),
            keep=keep,
        )
        return context, max(arrivals)

    def _hidden(self) -> set[str]:
        """Return what the request holds or is about to discard, with the summaries of it."""
        present, discarded = set(self._stored.turns.values()), self._stored.discarded
        with self._core.users.read(self._view.owner, fresh=False) as memory:
            hidden = present | discarded
            if discarded:
                hidden |= lineage.derived_from(memory, discarded)
            summaries = [entry for entry in memory.notes.values() if entry.kind == "summary"]
            # An overview's sources are summaries, so it is judged after them.
            for summary in sorted(summaries, key=lambda entry: entry.origin == "overview"):
                if summary.sources and hidden.issuperset(summary.sources):
                    hidden.add(summary.id)
        return hidden

    def _turns_that_say(self, texts: Sequence[str]) -> set[str]:
        """Return the turns of any session that have the words of one of these messages."""
        if not (codes := self._replay.codes(texts)):
            return set()
        with self._core.users.read(self._view.owner, fresh=False) as memory:
            rows = np.isin(memory.index["content"], codes).nonzero()[0].tolist()
            entries = map(memory.index.entries.__getitem__, rows)
            return {entry.id for entry in entries if entry.kind == "turn"}

    def _outdated(self, shown: Mapping[int, Shown], context: Context) -> int | None:
        """Return the place of the first block that must go, for the budget or for a correction."""
        written = {place: each for place, each in shown.items() if each.text}
        tokens = sum(each.tokens for each in written.values())
        if written and tokens + self._core.hooks.count(context.text) > self._options.thread_tokens:
            return next(iter(written))
        records = [(place, hit.record) for place, each in written.items() for hit in each.hits]
        # A lesson that is learned again, or put in other words, is still true.
        replaced = [(n, old) for n, old in records if old.superseded_by and old.kind != "lesson"]
        if not replaced:
            return None
        known = {hit.record.id for hit in context.hits} | {record.id for _, record in records}
        present = set(self._stored.turns.values())
        with self._core.users.read(self._view.owner, fresh=False) as memory:
            for place, record in replaced:
                old = None if record.shared else memory.entries.get(record.id)
                new = old and lineage.live_version(memory, old)
                if not new or (new.id not in known and present.isdisjoint(new.grounds)):
                    return place
        return None

    def _new_block(self, context: Context, before: str, apart: bool, latest: int) -> Shown:
        place = self._asked[-1]
        # The client may yet go on from a reply that is being regenerated.
        with self._core.users.read(self._view.owner, fresh=False) as memory:
            question = self._stored.turns.get(place)
            later = filter(None, map(memory.entries.get, sorted(self._stored.discarded)))
            replies = [turn.id for turn in later if turn.follows == question]
        block = Block.of(
            self._view,
            context,
            before=before,
            unsigned=[*(m.reasoning for m in self._messages[place:] if m.reasoning), *replies],
            apart=apart,
            latest=latest,
        )
        self._save(place, block)
        return Shown.of(self._view, block, context.text, context.hits)

    def _reasoning_after(self, place: int, only: Sequence[str] | None = None) -> set[int]:
        """Return the places of the signed replies between a user's message and their next."""
        later = range(place + 1, len(self._messages))
        places = takewhile(lambda n: self._messages[n].role != "user", later)
        replies = {n: self._messages[n].reasoning for n in places}
        if only is not None and not any(self._stored.turns.get(n) in only for n in replies):
            return {n for n, reasoning in replies.items() if reasoning in only}
        return {n for n, reasoning in replies.items() if reasoning}

    def _save(self, place: int, block: Block) -> None:
        if not self._options.read_only and (id := self._stored.turns.get(place)):
            self._unsaved[id] = block
        else:
            _unstored.put(self._core, block.before, block)

    def _commit(self) -> None:
        def store(memory: WorkingSet) -> None:
            for id, block in self._unsaved.items():
                branching.amend(memory, id, shown=tuple(block.ids), block=block.to_json())

        if self._unsaved:
            self._core.users.write(self._view.owner, store)
