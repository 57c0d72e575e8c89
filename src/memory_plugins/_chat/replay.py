"""Writing a stored block again, with the same text as when it was first shown."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from memory_plugins._chat.layout import Layout, fill_in, lay_out, source_of
from memory_plugins._memory import listing
from memory_plugins._memory.caching import Cache
from memory_plugins._memory.recalling import View
from memory_plugins._recall.features import code_of
from memory_plugins._types.entry import Entry, digest, to_micros
from memory_plugins._types.policy import Policy
from memory_plugins._types.records import Context, Hit

_NEVER = 2**63
_SPARE_RESULTS = 100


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

    @classmethod
    def of(cls, view: View, context: Context, **fields: Any) -> "Block":
        source = source_of(hit.record for hit in context.hits)
        return cls(
            checksum=checksums(view, context.text, source)[0],
            ids=[hit.record.id for hit in context.hits],
            sources=[(round(hit.score, 3), hit.record.shared) for hit in context.hits],
            layout=lay_out(context.text, source),
            **fields,
        )

    def to_json(self) -> str:
        fields = {name: value for name, value in asdict(self).items() if name != "ids"}
        return json.dumps(fields, separators=(",", ":"))


class Shown(NamedTuple):
    """A block with its text.

    Attributes:
        after: The checksum of the request up to and including the block.
    """

    block: Block
    text: str
    hits: list[Hit]
    lines: list[str]
    tokens: int
    after: str

    @classmethod
    def of(cls, view: View, block: Block, text: str, hits: list[Hit]) -> "Shown":
        after = digest(block.before, block.checksum, block.unsigned)
        return cls(block, text, hits, text.splitlines(), view.core.hooks.count(text), after)


def checksums(view: View, text: str, source: str) -> list[str]:
    """Return the checksums that a block may have. They are keyed, as they outlast its words.

    They cover the whole records, since an edit may lie outside the excerpt that was shown.
    """
    return [each[:8] for each in view.core.ids_from_text(digest(text, source))]


class _Written(NamedTuple):
    shown: Shown
    entries: list[tuple[str | None, Entry]]
    expires_at: int


class _Results:
    """What a thread's earlier requests worked out. Each result is kept with what it rests on."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.checksums: dict[tuple[str, str], list[str]] = {}
        self.codes: dict[str, int] = {}
        self.blocks: dict[str, tuple[Entry, Block]] = {}
        self.written: dict[str, _Written] = {}


_results: Cache[_Results] = Cache()


class Replay:
    """Does for one request only the work that the thread's earlier requests have not done."""

    def __init__(self, view: View, scope: str, length: int) -> None:
        self._view = view
        self._entries: dict[str | None, Mapping[str, Entry]] = {}
        for name, owner in view.sources.items():
            with view.core.users.read(owner, fresh=name is not None) as memory:
                self._entries[name], self._now = memory.entries, memory.now
        results = _results.get(view.core, scope)
        # Results for messages that the request no longer holds must not pile up.
        most = 2 * length + _SPARE_RESULTS
        if not results or results.policy != memory.policy or len(results.checksums) > most:
            results = _Results(memory.policy)
        _results.put(view.core, scope, results)
        self._results = results

    def checksum_with(self, state: str, text: str, block: Block | None) -> str:
        """Return the checksum of a request that goes on from `state` with a user's message.

        If the message's block has that checksum under another key, that one is returned.
        """
        core, known = self._view.core, self._results.checksums
        if (forms := known.get((state, text))) is None:
            ids = core.ids_from_text(digest(state, core.hooks.redacted_text(text)))
            forms = known[state, text] = [id[:16] for id in ids]
        return block.before if block and block.before in forms else forms[0]

    def codes(self, texts: Sequence[str]) -> list[int]:
        """Return the codes by which the index knows the turns that have these words."""
        codes, redacted = self._results.codes, self._view.core.hooks.redacted_text
        for text in set(texts).difference(codes):
            codes[text] = code_of(redacted(text).strip())
        return list(map(codes.__getitem__, texts))

    def block_of(self, id: str | None) -> Block | None:
        """Return the block that is stored with a turn."""
        turn = self._entries[None].get(id or "")
        if not (turn and turn.block):
            return None
        known = self._results.blocks.get(turn.id)
        if not known or known[0] is not turn:
            block = Block(ids=turn.shown, **json.loads(turn.block))
            known = self._results.blocks[turn.id] = turn, block
        return known[1]

    def again(self, block: Block) -> Shown | None:
        """Write a block again, unless one of its records has gone or changed."""
        known = self._results.written.get(block.before)
        if known and known.shown.block is block and self._now < known.expires_at:
            for name, entry in known.entries:
                if name not in self._entries or self._entries[name].get(entry.id) is not entry:
                    break
            else:
                return known.shown
        if written := self._write(block):
            self._results.written[block.before] = written
        return written.shown if written else None

    def _write(self, block: Block) -> _Written | None:
        hits, entries, owners = [], [], self._view.sources
        for id, (score, shared) in zip(block.ids, block.sources, strict=True):
            if shared not in owners:
                return None
            with self._view.core.users.read(owners[shared], fresh=False) as memory:
                record = listing.get(memory, id)
                if record is None or (record.kind == "turn" and record.superseded_by):
                    return None
                entries.append((shared, memory.entries[id]))
            importance, passage = record.importance, record.content
            hits.append(
                Hit(record=record, score=score, importance=importance, why={}, passage=passage)
            )
        source = source_of(hit.record for hit in hits)
        text = fill_in(block.layout, source)
        if block.checksum not in checksums(self._view, text, source):
            return None
        ends = [to_micros(hit.record.expires_at) for hit in hits if hit.record.expires_at]
        return _Written(Shown.of(self._view, block, text, hits), entries, min(ends, default=_NEVER))
