"""What of a conversation is stored: each thing that was said, once, on its branch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any
from uuid import uuid4

from memory_plugins._chat.messages import Message
from memory_plugins._chat.options import ThreadOptions
from memory_plugins._chat.runs import ToolTurns
from memory_plugins._chat.transcript import Forms, Transcript, wording_of
from memory_plugins._memory import branching, listing, writing
from memory_plugins._memory.branching import Locator, Position
from memory_plugins._memory.recalling import View
from memory_plugins._memory.session_tree import Tree
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._recall.features import is_by_a_person
from memory_plugins._types.entry import digest
from memory_plugins._types.errors import InvalidInputError
from memory_plugins._types.records import Record, Turn


@dataclass(frozen=True)
class Stored:
    """What the store has of a request.

    Attributes:
        turns: The ids of the messages' turns, by their places in the request.
        forgotten: The places of the user's messages whose turns were forgotten.
        discarded: The turns that a reply to this request will supersede.
    """

    turns: Mapping[int, str]
    forgotten: frozenset[int] = frozenset()
    discarded: frozenset[str] = frozenset()


def latest_question(memory: WorkingSet, options: ThreadOptions) -> str | None:
    """Return the id of the last turn that a person has in a thread."""
    turns = memory.timeline.sessions.get(options.session_id or listing.current_session(memory), [])
    tags = set(options.tags or ())
    return next((t.id for t in reversed(turns) if is_by_a_person(t) and set(t.tags) == tags), None)


class History:
    """A client's messages, to be compared with the session and added to it."""

    def __init__(self, view: View, options: ThreadOptions, messages: Sequence[Message]) -> None:
        self._view, self._options, self._messages = view, options, messages
        self._core, self._owner = view.core, view.owner
        self._tools = ToolTurns(view, options)
        self._scope = digest(options.session_id, sorted(options.tags or ()))
        self._transcript = transcript = Transcript.of(view, self._scope, messages)
        self._places, self._said = transcript.places, transcript.said
        asked = (n for n in reversed(self._places) if messages[n].role == "user")
        self._rounds = messages[next(asked, -1) + 1 :]
        self.is_under_way = any(m.role == "assistant" or m.calls or m.results for m in self._rounds)

    def find(self, *, answering: bool = True) -> Stored:
        with self._core.users.read(self._owner) as memory:
            tree = self._tree(memory)
            return self._stored(
                memory, tree, Locator(memory, tree).locate(self._said, answering=answering)
            )

    def store_question(self, replaces: str | None = None) -> Stored:
        """Store the user's last messages, unless they are being sent again."""
        with self._core.users.read(self._owner) as memory:
            tree = self._tree(memory)
            regenerating = replaces is not None and self._side(memory, tree, replaces) != "user"
            position = Locator(memory, tree).locate(
                self._said, answering=self.is_under_way or regenerating
            )
            new = self._new_ids(memory, position)
            replaced = self._edited(memory, tree, position, new, None if regenerating else replaces)
            role = self._user_role(memory)
            for n, id in new.items():
                position.turns[n] = id
            question = self._question(memory, position)
            self._tools.gather(memory, question, self._rounds, only_latest=True)
        turns = [
            self._turn(role, self._transcript.wordings[n].to_store, id) for n, id in new.items()
        ]

        def connect(memory: WorkingSet) -> None:
            self._link(memory, position)
            for tool in self._tools.ids:
                if (entry := memory.entries.get(tool)) and not entry.follows:
                    branching.amend(memory, tool, follows=question)
            branching.follow(memory, tree, self._path(position), replaced)

        self._add([*turns, *self._tools.turns()], connect)
        with self._core.users.read(self._owner, fresh=False) as memory:
            return self._stored(memory, tree, position)

    def return_to_branch(self) -> None:
        """Bring back the superseded turns that the history holds."""

        def connect(memory: WorkingSet) -> None:
            tree = self._tree(memory)
            branching.follow(
                memory, tree, self._path(Locator(memory, tree).locate(self._said, answering=False))
            )

        self._add([], connect)

    def store_reply(
        self,
        reply: Message,
        *,
        id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        is_regenerated: bool = False,
    ) -> Record | None:
        """Store the reply to these messages, in the place of any that they are known to have had.

        `is_regenerated` says that the client named the earlier reply.
        """
        previous = self._messages[self._places[-1]].text if self._places else ""
        reply, forms, said = wording_of(self._core.hooks, reply, previous)
        with self._core.users.read(self._owner) as memory:
            tree = self._tree(memory)
            position = Locator(memory, tree).locate(self._said, answering=True)
            parent = position.turns[-1] if position.turns else None
            known = tree.following(parent, said) if parent and id is None else None
            own = id or known or self._reply_id(memory, forms, said.message_id, parent)
            if id is None and memory.is_forgotten(own):
                return None
            used = self._tools.gather(memory, self._question(memory, position), self._rounds)
            is_stored = known or (id is None and own in memory.entries)
        turns = [] if is_stored else [self._turn("assistant", reply, own, metadata)]
        takes_over = parent and (is_regenerated or tree.is_resent(parent, self._said[-1]))

        def connect(memory: WorkingSet) -> None:
            self._link(memory, position)
            branching.amend(memory, own, cut_off=reply.cut_off)
            if parent and not known:
                branching.amend(memory, own, follows=parent)
            now = self._tree(memory) if parent else tree
            rivals = []
            if parent and takes_over:
                rivals = [*now.rivals(parent, "assistant"), *now.tool_turns(parent)]
            for tool in used:
                branching.amend(memory, tool, follows=own, superseded_by=None)
            replaced = {old: own for old in rivals if old not in (*used, own)}
            now = self._tree(memory) if used or replaced else now
            branching.follow(memory, now, [*self._path(position), own], replaced)

        self._add([*self._tools.turns(), *turns], connect, revive=id is not None)
        with self._core.users.read(self._owner, fresh=False) as memory:
            return listing.get(memory, own)

    def store_all(self, ids: Sequence[str] | None = None) -> None:
        """Store a stretch of history. Given ids, those that are stored already are left alone."""
        path = ids or [uuid4().hex for _ in self._places]
        said = [wording.to_store for wording in self._transcript.wordings]
        new: list[tuple[list[str], Turn]] = []
        used: dict[str, str] = {}
        with self._core.users.read(self._owner) as memory:
            role = self._user_role(memory)
            for (before, place), message, id in zip(
                pairwise([-1, *self._places]), said, path, strict=True
            ):
                if id not in memory.entries and not memory.is_forgotten(id):
                    tools = self._tools.gather(memory, id, self._messages[before + 1 : place])
                    used |= dict.fromkeys(tools, id)
                    speaker = role if message.role == "user" else "assistant"
                    new.append((tools, self._turn(speaker, message, id)))
        turns = [turn for tools, said in new for turn in (*self._tools.turns(tools), said)]

        def connect(memory: WorkingSet) -> None:
            for tool, id in used.items():
                branching.amend(memory, tool, follows=id)
            tree, replaced = self._tree(memory), dict[str, str]()
            for message, id in zip(said, path, strict=True):
                if message.cut_off:
                    branching.amend(memory, id, cut_off=True)
            for parent, id in pairwise(path):
                if (
                    parent in memory.entries
                    and id in memory.entries
                    and not memory.entries[id].follows
                ):
                    rivals = (
                        tree.rivals(parent, tree.side(memory.entries[id])) if tree.is_named else []
                    )
                    replaced |= dict.fromkeys(rivals, id)
                    branching.amend(memory, id, follows=parent)
            branching.follow(memory, tree, path, replaced)

        self._add(turns, connect)

    def _add(
        self, turns: Sequence[Turn], then: Callable[[WorkingSet], None], *, revive: bool = False
    ) -> None:
        core, owner, zone = self._core, self._owner, self._view.zone

        def finish(memory: WorkingSet) -> None:
            self._tools.note(memory)
            then(memory)

        writing.add_turns(core, owner, turns, learn=True, revive=revive, zone=zone, then=finish)
        self._tools.learn()
        self._tools = ToolTurns(self._view, self._options)

    def _tree(self, memory: WorkingSet) -> Tree:
        options = self._options
        return Tree.of(self._core, memory, options.session_id, options.tags or (), len(self._said))

    def _digests(self, n: int) -> Forms:
        return self._transcript.digests[n]

    def _ids(self, memory: WorkingSet, n: int) -> Iterator[str]:
        """Yield a message's id for each time that it may be said at the same point."""
        for k in count():
            digests = (digest(first, k) if k else first for first in self._digests(n))
            yield self._core.id_from_text(memory, *digests)

    def _new_ids(self, memory: WorkingSet, position: Position) -> dict[int, str]:
        new: dict[int, str] = {}
        for n in position.asked:
            if position.turns[n]:
                continue
            is_resent = self.is_under_way or position.asked.start or self._said[n].message_id
            used = None
            for id in self._ids(memory, n):
                if not (id in memory.entries or memory.is_forgotten(id) or id in new.values()):
                    break
                used = id
            if not (used and is_resent and memory.is_forgotten(used)):
                new[n] = id
        return new

    def _edited(
        self,
        memory: WorkingSet,
        tree: Tree,
        position: Position,
        new: Mapping[int, str],
        named: str | None,
    ) -> dict[str, str]:
        """Return the turns that the user's messages take the place of."""
        ids = {n: id for n in position.asked if (id := new.get(n, position.turns[n]))}
        edited = Locator(memory, tree).edited
        replaced = {old: ids[n] for n in ids if (old := edited(self._said[n], position.after))}
        if named and ids:
            replaced |= dict.fromkeys([named, *tree.later(memory.entries[named])], ids[max(ids)])
        # Of several new messages, the first may be the client's summary of what it left out.
        last = position.asked.stop - 1
        if position.may_branch and last in ids:
            parent = position.after if len(position.asked) == 1 else position.turns[last - 1]
            if parent and ids[last] not in tree.descendants([parent]):
                replaced |= dict.fromkeys(tree.rivals(parent, "user"), ids[last])
        return replaced

    def _link(self, memory: WorkingSet, position: Position) -> None:
        """Note which turn follows which, where the history shows it for the first time."""
        previous, entries, asked = None, memory.entries, position.asked
        for n, id in enumerate(position.turns):
            if n == asked.start:
                previous = position.after
            if id and (turn := entries.get(id)):
                if turn.follows not in entries and previous in entries:
                    branching.amend(memory, id, follows=previous)
                if n in asked and not turn.message_id:
                    branching.amend(memory, id, message_id=self._said[n].message_id)
                previous = id

    def _stored(self, memory: WorkingSet, tree: Tree, position: Position) -> Stored:
        entries, found = memory.entries, position.turns
        last = position.turns[-1] if position.turns else None
        discarded = set(tree.rivals(last, "assistant") if last else ())
        if last and tree.is_resent(last, self._said[-1]):
            discarded = tree.descendants([last])
        return Stored(
            {
                place: id
                for place, id in zip(self._places, found, strict=True)
                if id and id in entries
            },
            frozenset(
                self._places[n]
                for n, id in enumerate(found)
                if not id and memory.is_forgotten(next(self._ids(memory, n)))
            ),
            frozenset(discarded),
        )

    def _reply_id(
        self, memory: WorkingSet, forms: Forms, message_id: str | None, parent: str | None
    ) -> str:
        # A cached model repeats its reply's id for another question.
        if message_id and self._said:
            pairs = zip(self._digests(-1), forms, strict=True)
            return self._core.id_from_text(memory, *(digest(q, message_id, t) for q, t in pairs))
        if parent is None:
            return uuid4().hex
        return self._core.id_from_text(memory, *(digest(parent, text) for text in forms))

    def _turn(
        self, role: str, message: Message, id: str, metadata: Mapping[str, Any] | None = None
    ) -> Turn:
        return Turn(
            role=role,
            content=message.text,
            name=message.name,
            id=id,
            session_id=self._options.session_id,
            tags=self._options.tags,
            metadata=metadata,
        )

    def _side(self, memory: WorkingSet, tree: Tree, id: str) -> str:
        turn = listing.existing(memory, id)
        if turn.kind != "turn" or self._options.session_id not in (None, turn.session_id):
            raise InvalidInputError(f"replaces={id!r} is not a turn of this conversation.")
        return tree.side(turn)

    @staticmethod
    def _user_role(memory: WorkingSet) -> str:
        """Return a role whose turns yield facts, even if the store has no role named "user"."""
        roles = memory.policy.user_roles
        return roles[0] if roles and "user" not in roles else "user"

    def _question(self, memory: WorkingSet, position: Position) -> str | None:
        """In a long run, a framework may have put a summary in the question's place."""
        if position.asked:
            return position.turns[position.asked[-1]]
        return latest_question(memory, self._options) if self._options.record_tools else None

    @staticmethod
    def _path(position: Position) -> list[str]:
        return list(filter(None, [*position.turns, position.after]))
