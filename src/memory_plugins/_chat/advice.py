"""The lessons that are shown with a tool's error. They stay there, so that requests only grow."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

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
        for id, question, some in self._by_message(failures):
            place, key = some[0].place, digest(self._scope, id)
            block = (not options.read_only and replay.block_of(id)) or _unstored.get(
                self._view.core, key
            )
            earlier = told.setdefault(question, set())
            if place > answered:  # The model has yet to see this error.
                context = lessons_for(self._view, options, some, earlier)
                shown = self._new_block(id, place, context) if context or block else None
            else:
                shown = replay.again(block) if block else None
                if not shown and (block or self._is_lost(id)):
                    shown = self._new_block(id, place, Context(text="", hits=[]))
            if shown:
                earlier.update(hit.record.id for hit in shown.hits)
                additions.lessons |= {place: shown.text} if shown.text else {}
                additions.hits += shown.hits
                if unsigned := shown.block.unsigned:
                    later = range(place, len(messages))
                    additions.unsigned |= {n for n in later if messages[n].reasoning in unsigned}

    def _by_message(self, failures: Sequence[Ran]) -> Iterator[tuple[str, str, list[Ran]]]:
        """Yield each message's errors, with the ids of the first one's turn and of the question."""
        view, seen = self._view, set()
        asked = [n for n, said in enumerate(self._messages) if said.role == "user" and said.is_said]
        found = []
        with view.core.users.read(view.owner, fresh=False) as memory:
            latest = "" if asked else latest_question(memory, self._options) or ""
            for place, group in groupby(failures, lambda ran: ran.place):
                at = max((n for n in asked if n < place), default=-1)
                question, some = self._stored.turns.get(at, latest or str(at)), list(group)
                if (id := some[0].id(view.core, memory, question)) not in seen:
                    seen.add(id)
                    found.append((id, question, some))
        return iter(found)

    def _is_lost(self, id: str) -> bool:
        """Whether a turn was forgotten, or exported and imported, and its block with that."""
        with self._view.core.users.read(self._view.owner, fresh=False) as memory:
            turn = memory.entries.get(id)
            return bool(turn.shown) if turn else memory.is_forgotten(id)

    def _new_block(self, id: str, place: int, context: Context) -> Shown:
        """The reasoning that follows its place was signed without it, and is left out from now."""
        core, owner = self._view.core, self._view.owner
        block = Block.of(
            self._view,
            context,
            before=digest(self._scope, id),
            unsigned=[m.reasoning for m in self._messages[place:] if m.reasoning],
            apart=False,
        )
        _unstored.put(core, block.before, block)
        if not self._options.read_only:
            fields = {"shown": tuple(block.ids), "block": block.to_json()}
            core.users.write(owner, lambda memory: branching.amend(memory, id, **fields))
        return Shown.of(self._view, block, context.text, context.hits)
