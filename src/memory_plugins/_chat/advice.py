"""The lessons that are shown with a tool's error. They stay there, so that requests only grow."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from memory_plugins._chat.blocks import Additions
from memory_plugins._chat.history import Stored, latest_question
from memory_plugins._chat.messages import Message
from memory_plugins._chat.options import ThreadOptions
from memory_plugins._chat.replay import Block, Replay, Shown
from memory_plugins._chat.runs import Ran, is_recorded, runs_in
from memory_plugins._memory import branching, recalling
from memory_plugins._memory.caching import Cache
from memory_plugins._memory.recalling import View
from memory_plugins._types.entry import digest
from memory_plugins._types.records import Context

_UNSTORED_BLOCKS = 10_000

# An error that has no turn, as in a read-only thread, keeps its block here.
_unstored: Cache[Block] = Cache(_UNSTORED_BLOCKS)


class _Errors(NamedTuple):
    """The failed runs of one message.

    Attributes:
        id: The first one's turn, which keeps the block.
        had_lessons: It may have had a block, which is lost if it was forgotten or imported.
    """

    id: str
    question: str
    runs: list[Ran]
    had_lessons: bool


def lessons_for(
    view: View, options: ThreadOptions, failures: Sequence[Ran], shown: Collection[str] = ()
) -> Context:
    runs = [ran.redacted(view.core) for ran in failures]
    return recalling.lessons_after(view, runs, options.max_tokens, options.filters, shown)


class Advice:
    """Adds to one request the block of each message that holds an error."""

    def __init__(
        self, view: View, options: ThreadOptions, messages: Sequence[Message], stored: Stored
    ) -> None:
        self._view, self._options, self._messages, self._stored = view, options, messages, stored
        self._scope = digest("advice", view.owner, options.session_id, sorted(options.tags or ()))

    def add_to(self, additions: Additions) -> None:
        options, messages = self._options, self._messages
        failures = [
            ran
            for ran in (runs_in(messages) if options.record_tools or options.read_only else ())
            if ran.result.failed
            and (options.read_only or is_recorded(ran.call.name, options.record_tools))
        ]
        if not failures:
            return
        replay = Replay(self._view, self._scope, len(messages))
        replies = (n for n, said in enumerate(messages) if said.role == "assistant" or said.calls)
        answered = max(replies, default=-1)
        told: dict[str, set[str]] = {}
        for id, question, some, had_lessons in self._by_message(failures):
            place, earlier = some[0].place, told.setdefault(question, set())
            block = None if options.read_only else replay.block_of(id)
            block = block or _unstored.get(self._view.core, self._scope + id)
            if place > answered:  # The model has yet to see this error.
                context = lessons_for(self._view, options, some, earlier)
                shown = self._new_block(id, place, context) if context or block else None
            else:
                shown = replay.again(block) if block else None
                if not shown and (block or had_lessons):
                    shown = self._new_block(id, place, Context(text="", hits=[]))
            if shown:
                earlier.update(hit.record.id for hit in shown.hits)
                additions.lessons |= {place: shown.text} if shown.text else {}
                additions.hits += shown.hits
                if unsigned := shown.block.unsigned:
                    later = range(place, len(messages))
                    additions.unsigned |= {n for n in later if messages[n].reasoning in unsigned}

    def _by_message(self, failures: Sequence[Ran]) -> Iterable[_Errors]:
        view, found = self._view, dict[str, _Errors]()
        asked = [n for n, said in enumerate(self._messages) if said.role == "user" and said.is_said]
        with view.core.users.read(view.owner, fresh=False) as memory:
            latest = None if asked else latest_question(memory, self._options)
            for place, group in groupby(failures, lambda ran: ran.place):
                at = max((n for n in asked if n < place), default=-1)
                question, some = self._stored.turns.get(at, latest or str(at)), list(group)
                turn = memory.entries.get(id := some[0].id(view.core, memory, question))
                had_lessons = bool(turn.shown) if turn else memory.is_forgotten(id)
                found.setdefault(id, _Errors(id, question, some, had_lessons))
        return found.values()

    def _new_block(self, id: str, place: int, context: Context) -> Shown:
        """The reasoning that follows its place was signed without it, and is left out from now."""
        core, owner = self._view.core, self._view.owner
        block = Block.of(
            self._view,
            context,
            before=self._scope + id,
            unsigned=[m.reasoning for m in self._messages[place:] if m.reasoning],
            apart=False,
        )
        _unstored.put(core, block.before, block)
        if not self._options.read_only:
            fields = {"shown": tuple(block.ids), "block": block.to_json()}
            core.users.write(owner, lambda memory: branching.amend(memory, id, **fields))
        return Shown.of(self._view, block, context.text, context.hits)
