"""Which memory goes where in a request, so that a thread's requests only grow.

Each of the user's messages keeps its block, with a checksum of the request before it. A block is
shown again while that checksum holds and its records are unchanged. When one fails, so do all
those after it: the request is rewritten once, and grows again from there.
"""

import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

from memory_plugins._chat.history import Stored
from memory_plugins._chat.layout import Layout, fill_in, lay_out, source_of
from memory_plugins._chat.messages import Message
from memory_plugins._chat.options import ThreadOptions
from memory_plugins._memory import branching, lineage, listing, recalling
from memory_plugins._memory.core import Core
from memory_plugins._memory.recalling import View
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.lines import Line
from memory_plugins._types.entry import digest
from memory_plugins._types.records import Context, Hit, Record

_UNSTORED_BLOCKS = 10_000
# Chosen on LoCoMo, where smaller blocks soon lose evidence. See benchmarks/caching.py.
_MOST_NEW = {"said": 5, "fact": 5, "statement": 2}
_ALWAYS_WORTH_IT, _SHARE_OF_BEST = 2, 0.85


@dataclass
class Additions:
    """What to change in a request. The numbers are places in it.

    Attributes:
        blocks: The memory for each of the user's messages that has some.
        apart: The messages whose block is a message of its own, before them.
        system: The memory for the system prompt.
        unsigned: The replies whose signed reasoning must be dropped.
        hits: All the memories in the request, those of the newest block first.
    """

    blocks: dict[int, str] = field(default_factory=dict)
    apart: set[int] = field(default_factory=set)
    system: str = ""
    unsigned: set[int] = field(default_factory=set)
    hits: list[Hit] = field(default_factory=list)


@dataclass(frozen=True)
class Block:
    """The memory that was shown with one message.

    Attributes:
        before: The checksum of the request up to and including the message's own words.
        checksum: That of the block's text.
        sources: For each of `ids`, its score and the name of its shared memory, if any.
        unsigned: The reasoning, or the turns, of replies that were written before this block was.
        apart: It is a message of its own.
        latest: When the newest of the records that it was chosen from arrived.
    """

    before: str
    checksum: str
    ids: Sequence[str]
    sources: Sequence[tuple[float, str | None]]
    layout: Layout
    unsigned: Sequence[str]
    apart: bool
    latest: int = 0

    def to_json(self) -> str:
        fields = {name: value for name, value in asdict(self).items() if name != "ids"}
        return json.dumps(fields, separators=(",", ":"))


class _Shown(NamedTuple):
    place: int
    block: Block
    text: str
    hits: list[Hit]


class _Unstored:
    """The blocks of messages that have no turn: pictures, and those of a read-only thread."""

    def __init__(self) -> None:
        self._blocks: WeakKeyDictionary[Core, OrderedDict[str, Block]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def get(self, core: Core, before: str) -> Block | None:
        with self._lock:
            return self._blocks.get(core, OrderedDict()).get(before)

    def put(self, core: Core, block: Block) -> None:
        with self._lock:
            blocks = self._blocks.setdefault(core, OrderedDict())
            blocks[block.before] = block
            blocks.move_to_end(block.before)
            if len(blocks) > _UNSTORED_BLOCKS:
                blocks.popitem(last=False)


_unstored = _Unstored()


class Request:
    """One request's messages, to which memory is added."""

    def __init__(
        self, view: View, options: ThreadOptions, messages: Sequence[Message], stored: Stored
    ) -> None:
        self._view, self._options, self._messages, self._stored = view, options, messages, stored
        self._core = view.core
        self._asked = [n for n, message in enumerate(messages) if message.role == "user"]
        self._unsaved: dict[str, Block] = {}
        self._voided: set[int] = set()
        with self._core.users.read(view.owner, fresh=False) as memory:
            turns = stored.turns.items()
            self._turns = {n: memory.entries[id] for n, id in turns if id in memory.entries}

    def additions(self, *, is_under_way: bool, apart: bool = False) -> Additions:
        """Return the earlier blocks and the newest, which is recalled now unless it is in use."""
        if not self._asked:
            return Additions()
        shown, unsigned, before = self._replay(is_under_way)
        newest = self._asked[-1]
        earlier = shown.pop() if shown and shown[-1].place == newest else None
        if earlier and is_under_way:
            shown.append(earlier)
        else:  # A question that is asked again gets what is known now.
            context, latest = self._recall(shown)
            if outdated := self._outdated(shown, context):
                self._save(outdated.place, replace(outdated.block, checksum=""))
                self._voided.add(outdated.place)
                return self.additions(is_under_way=False, apart=apart)
            same = earlier if earlier and earlier.text == context.text else None
            shown.append(same or self._new_block(context, before, apart, latest))
            unsigned |= self._reasoning_after(newest, shown[-1].block.unsigned)
        self._commit()
        hits = [hit for each in reversed(shown) for hit in each.hits]
        if self._options.placement == "system":
            return Additions(system=shown[-1].text, unsigned=unsigned, hits=hits)
        blocks = {each.place: each.text for each in shown if each.text}
        separate = {each.place for each in shown if each.block.apart}
        return Additions(blocks, separate, unsigned=unsigned, hits=hits)

    def keep_blocks(self) -> None:
        """Store the blocks that were shown before their messages were stored."""
        self._replay(is_under_way=True)
        self._commit()

    def _replay(self, is_under_way: bool) -> tuple[list[_Shown], set[int], str]:
        """Return the blocks that still hold, the reasoning that does not, and the last checksum."""
        options, shown, unsigned = self._options, [], set[int]()
        scope = self._view.owner, options.session_id, sorted(options.tags or ())
        state, before, had_memory = digest(scope, options.placement), "", False
        for place in self._asked:
            text = self._core.hooks.redacted_text(self._messages[place].text)
            state = before = digest(state, text)[:16]
            is_newest = place == self._asked[-1]
            block = self._block(place, before, may_be_unstored=is_under_way or not is_newest)
            is_wanted = (is_newest or options.placement == "user") and place not in self._voided
            found = block and is_wanted and block.before == before and self._again(place, block)
            # With no block on record, a message is from before the thread had memory, or else
            # its block was lost.
            is_lost = options.read_only or not self._messages[place].is_said
            had_memory = had_memory or is_lost or bool(block) or self._was_shown(place)
            if found:
                shown.append(found)
                unsigned |= self._reasoning_after(place, found.block.unsigned)
                state = digest(state, found.block.checksum, found.block.unsigned)
            elif had_memory and not is_newest:
                unsigned |= self._reasoning_after(place)
        return shown, unsigned, before

    def _block(self, place: int, before: str, *, may_be_unstored: bool) -> Block | None:
        turn = self._turns.get(place)
        own = Block(ids=turn.shown, **json.loads(turn.block)) if turn and turn.block else None
        if own and not self._options.read_only:
            return own
        unstored = _unstored.get(self._core, before) if may_be_unstored else None
        if unstored:
            self._save(place, unstored)
        return unstored or own

    def _was_shown(self, place: int) -> bool:
        """A turn that was exported and imported has its `shown`, but not its block."""
        turn = self._turns.get(place)
        return place in self._stored.forgotten or bool(turn and turn.shown)

    def _again(self, place: int, block: Block) -> _Shown | None:
        """Write a block again, unless one of its records has gone or changed."""
        hits, own = [], {}
        if block.ids:
            with self._core.users.read(self._view.owner, fresh=False) as memory:
                own = {id: listing.get(memory, id) for id in block.ids}
        for id, (score, shared) in zip(block.ids, block.sources, strict=True):
            record = self._shared_record(shared, id) if shared else own[id]
            if record is None or (record.kind == "turn" and record.superseded_by):
                return None
            importance, passage = record.importance, record.content
            hits.append(
                Hit(record=record, score=score, importance=importance, why={}, passage=passage)
            )
        source = source_of(hit.record for hit in hits)
        text = fill_in(block.layout, source)
        return (
            _Shown(place, block, text, hits) if _checksum(text, source) == block.checksum else None
        )

    def _shared_record(self, name: str, id: str) -> Record | None:
        if name not in self._view.shared:
            return None
        with self._core.users.read(self._view.sources[name]) as memory:
            return listing.get(memory, id)

    def _recall(self, shown: Sequence[_Shown]) -> tuple[Context, int]:
        options, newest = self._options, self._asked[-1]
        query = self._messages[newest].text
        said = [m.text for n, m in enumerate(self._messages) if m.is_said and n != newest]
        earlier = {line for each in shown for line in each.text.splitlines()}
        arrivals = [max((each.block.latest for each in shown), default=0)]

        def keep(lines: Sequence[Line]) -> Sequence[Line]:
            arrivals.extend(map(_arrival, lines))
            return _what_is_new(lines, earlier, arrivals[0]) if earlier else lines

        context = recalling.context(
            self._view,
            query if query.strip() else None,
            max_tokens=min(options.max_tokens, options.thread_tokens),
            top_k=options.top_k,
            # The question is left out as the others are. The last ones explain a follow-up.
            history=[query, *said],
            filters=options.filters,
            hidden=self._hidden(),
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

    def _outdated(self, shown: Sequence[_Shown], context: Context) -> _Shown | None:
        """Return the first block that must go: for the budget, or as it lacks a correction."""
        written = [each for each in shown if each.text]
        texts = [*(each.text for each in written), context.text]
        if written and sum(map(self._core.hooks.count, texts)) > self._options.thread_tokens:
            return written[0]
        hits = [*context.hits, *(hit for each in written for hit in each.hits)]
        known = {hit.record.id for hit in hits}
        present = set(self._stored.turns.values())
        with self._core.users.read(self._view.owner, fresh=False) as memory:
            for each in written:
                for record in (hit.record for hit in each.hits if hit.record.superseded_by):
                    old = None if record.shared else memory.entries.get(record.id)
                    new = old and lineage.live_version(memory, old)
                    if not new or (new.id not in known and present.isdisjoint(new.grounds)):
                        return each
        return None

    def _new_block(self, context: Context, before: str, apart: bool, latest: int) -> _Shown:
        place, records = self._asked[-1], [hit.record for hit in context.hits]
        source = source_of(records)
        # The client may yet go on from a reply that is being regenerated.
        with self._core.users.read(self._view.owner, fresh=False) as memory:
            question = self._stored.turns.get(place)
            later = filter(None, map(memory.entries.get, sorted(self._stored.discarded)))
            replies = [turn.id for turn in later if turn.follows == question]
        block = Block(
            before=before,
            checksum=_checksum(context.text, source),
            ids=[record.id for record in records],
            sources=[(round(hit.score, 3), hit.record.shared) for hit in context.hits],
            layout=lay_out(context.text, source),
            unsigned=[*(m.reasoning for m in self._messages[place:] if m.reasoning), *replies],
            apart=apart,
            latest=latest,
        )
        self._save(place, block)
        return _Shown(place, block, context.text, context.hits)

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
            _unstored.put(self._core, block)

    def _commit(self) -> None:
        def store(memory: WorkingSet) -> None:
            for id, block in self._unsaved.items():
                branching.amend(memory, id, shown=tuple(block.ids), block=block.to_json())

        if self._unsaved:
            self._core.users.write(self._view.owner, store)


def _checksum(text: str, source: str) -> str:
    """It covers the whole records, since an edit may lie outside the excerpt that was shown."""
    return digest(text, source)[:8]


def _what_is_new(lines: Sequence[Line], earlier: set[str], latest: int) -> list[Line]:
    """Choose the lines that a thread's earlier blocks lack, and that are worth paying for again.

    Those are the profile, the best matches of each sort, and facts that have just been learned.
    """
    new = [line for line in lines if line.text not in earlier]
    chosen = [line for line in new if line.profile]
    learned = [line for line in new if line.kind == "fact" and _arrival(line) > latest]
    chosen += learned[: _MOST_NEW["fact"]]
    for sort in dict.fromkeys(map(_sort, lines)):
        matches = [line for line in lines if _sort(line) == sort and not line.profile]
        matches.sort(key=lambda line: -line.score)
        best = [
            line
            for rank, line in enumerate(matches)
            if (line.related or sort == "statement")
            and (rank < _ALWAYS_WORTH_IT or line.score >= _SHARE_OF_BEST * matches[0].score)
        ]
        chosen += [line for line in best if line.text not in earlier][: _MOST_NEW[sort]]
    texts, corrections = {line.text for line in chosen}, {id for c in chosen for id in c.needs}
    return [line for line in new if line.text in texts or line.id in corrections]


def _sort(line: Line) -> str:
    """Scores can be compared only within these."""
    if "statement" in line.found.match.why:
        return "statement"
    return "fact" if line.kind == "fact" else "said"


def _arrival(line: Line) -> int:
    return line.found.match.entry.seq
