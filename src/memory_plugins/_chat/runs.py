"""The runs of tools in a request, and the turns that record them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from memory_plugins._chat.messages import Message, ToolCall, ToolResult, mended
from memory_plugins._chat.options import ThreadOptions
from memory_plugins._memory import branching, lessons, writing
from memory_plugins._memory.core import Core
from memory_plugins._memory.recalling import View
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text.encoded import without_files
from memory_plugins._text.runs import RESULT_CHARS, Run, as_arguments, clipped
from memory_plugins._types.entry import digest
from memory_plugins._types.limits import MAX_LABEL_CHARS, MAX_MESSAGE_CHARS
from memory_plugins._types.records import Turn

_OWN_TOOLS = ("search_memory", "save_memory", "update_memory", "forget_memory", "get_profile")
_REDACTED_CHARS = 20_000  # Far more is redacted than is kept, so that no secret is cut first.


class Ran(NamedTuple):
    """A call with its result.

    Attributes:
        place: Where the result stands among the messages.
        round: The first of the calls that were made side by side with it, and that call's id.
    """

    call: ToolCall
    result: ToolResult
    place: int = 0
    round: tuple[str, ToolCall] | None = None

    def id(self, core: Core, memory: WorkingSet, question: str) -> str:
        arguments, output = _text(self.call), clipped(self.result.text, RESULT_CHARS)
        return core.id_from_text(
            memory, digest(question, self.result.call_id, self.call.name, arguments, output)
        )

    def redacted(self, core: Core) -> Run:
        """Return it without files and secrets. The caller's own `redact` is left to the write."""
        output = without_files(self.result.text[:MAX_MESSAGE_CHARS])
        output = core.hooks.without_secrets(mended(clipped(output, _REDACTED_CHARS)))
        arguments = core.hooks.json_without_secrets(as_arguments(self.call.arguments))
        return Run(mended(self.call.name[:MAX_LABEL_CHARS]), arguments, output)


def _text(call: ToolCall) -> str:
    """Frameworks hand the same arguments back as JSON or parsed, and in any order."""
    return repr(sorted(as_arguments(call.arguments).items()))


def runs_in(messages: Sequence[Message]) -> Iterator[Ran]:
    """Pair each result with its call. Some servers use the same ids in every round."""
    calls: dict[str, ToolCall] = {}
    first, is_answered = None, True
    for place, message in enumerate(messages):
        if message.calls:
            calls |= message.calls
            first, is_answered = next(iter(message.calls.items())) if is_answered else first, False
        for result in message.results:
            call, is_answered = calls.get(str(result.call_id)) or ToolCall(result.name or ""), True
            if isinstance(call.name, str) and call.name.strip():
                yield Ran(call, result, place, first)


def is_recorded(name: str, wanted: Collection[str] | None) -> bool:
    """The star leaves out this package's own tools, whose results are copies of memories."""
    return bool(wanted and (name in wanted or ("*" in wanted and name not in _OWN_TOOLS)))


class ToolTurns:
    """The runs that one write records.

    Attributes:
        ids: The ids of their turns, stored or not.
    """

    def __init__(self, view: View, options: ThreadOptions) -> None:
        self._view, self._options = view, options
        self.ids: list[str] = []
        self._new: dict[str, Ran] = {}

    def gather(
        self,
        memory: WorkingSet,
        question: str | None,
        rounds: Sequence[Message],
        *,
        only_latest: bool = False,
    ) -> list[str]:
        """Take in the recorded runs of some messages, or those after the last that is stored."""
        if not (self._options.record_tools and question):
            return []
        found = {}
        for ran in reversed(list(runs_in(rounds))):
            if is_recorded(ran.call.name, self._options.record_tools):
                id = ran.id(self._view.core, memory, question)
                if only_latest and _is_known(memory, id):
                    break
                found[id] = ran
        for id in reversed(found):
            self.add(memory, id, found[id])
        return list(reversed(found))

    def add(self, memory: WorkingSet, id: str, ran: Ran) -> None:
        self.ids.append(id)
        if not _is_known(memory, id):
            self._new[id] = ran

    def turns(self, ids: Sequence[str] | None = None) -> list[Turn]:
        """Write out those that are not stored yet. It can be slow, so hold no user's lock."""
        turns = []
        for id in filter(self._new.__contains__, self.ids if ids is None else ids):
            run = self._new[id].redacted(self._view.core)
            turns.append(
                Turn(
                    role="tool",
                    content=mended(run.written(failed=self._new[id].result.failed)),
                    name=run.name,
                    id=id,
                    session_id=self._options.session_id,
                    tags=self._options.tags,
                )
            )
        return turns

    def note(self, memory: WorkingSet) -> None:
        """In the commit that adds the turns, say which failed, and weigh the lessons by them."""
        for id, ran in self._new.items():
            # A turn with a round has been noted already, by a request that crossed this one.
            if id in memory.entries and not memory.entries[id].message_id:
                round = digest(ran.round[0], _text(ran.round[1])) if ran.round else id
                keyed = self._view.core.ids_from_text(round)[0][:16]
                branching.amend(memory, id, failed=ran.result.failed, message_id=keyed)
                lessons.weigh(memory, memory.entries[id])

    def learn(self) -> None:
        if self._new:
            lessons.learn(self._view.core, self._view.owner, list(self._new))

    def store(self) -> None:
        """Store the runs by themselves, where there is no history to connect them to."""
        core, owner, zone = self._view.core, self._view.owner, self._view.zone
        writing.add_turns(
            core, owner, self.turns(), learn=True, revive=False, zone=zone, then=self.note
        )
        self.learn()


def _is_known(memory: WorkingSet, id: str) -> bool:
    return id in memory.entries or memory.is_forgotten(id)
