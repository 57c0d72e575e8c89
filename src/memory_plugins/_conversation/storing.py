"""What of a conversation is stored: each thing that was said, once, on its branch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from memory_plugins._conversation.messages import Message, mended
from memory_plugins._conversation.settings import Settings
from memory_plugins._core import branching, listing, writing
from memory_plugins._core.branching import Position, Tree, Utterance
from memory_plugins._core.working_set import WorkingSet
from memory_plugins._vocabulary.entry import digest
from memory_plugins._vocabulary.errors import InvalidInputError
from memory_plugins._vocabulary.limits import MAX_CONTENT_CHARS
from memory_plugins._vocabulary.records import Record, Turn

if TYPE_CHECKING:
    from memory_plugins._user import UserMemory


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


class History:
    """A client's messages, to be compared with the session and added to it."""

    def __init__(self, user: "UserMemory", settings: Settings, messages: Sequence[Message]) -> None:
        self._user, self._settings, self._messages = user, settings, messages
        self._core, self._owner = user._core, user._owner
        self._places = [n for n, message in enumerate(messages) if message.is_said]
        self._said = [self._utterance(messages[n]) for n in self._places]
        self._ids = self._first_ids()
        asked = (n for n in self._places if messages[n].role == "user")
        self._rounds = messages[max(asked, default=-1) + 1 :]
        self.is_under_way = any(m.role == "assistant" or m.calls or m.results for m in self._rounds)

    def find(self, *, answering: bool = True) -> Stored:
        with self._core.users.read(self._owner) as held:
            tree = self._tree(held)
            return self._stored(held, tree, tree.locate(self._said, answering=answering))

    def store_question(self, replaces: str | None = None) -> Stored:
        """Store the user's last messages, unless they are being sent again."""
        with self._core.users.read(self._owner) as held:
            tree = self._tree(held)
            regenerating = replaces is not None and self._side(held, tree, replaces) != "user"
            position = tree.locate(self._said, answering=self.is_under_way or regenerating)
            new = self._new_ids(held, position)
            replaced = self._edited(tree, position, new, None if regenerating else replaces)
            role = self._user_role(held)
        turns = [self._turn(role, self._messages[self._places[n]], id) for n, id in new.items()]
        position.turns = [new.get(n, id) for n, id in enumerate(position.turns)]
        tools = self._tool_turns(self._question(position), self._rounds)

        def connect(held: WorkingSet) -> None:
            self._link(held, position)
            for tool in tools:
                if (entry := held.entries.get(str(tool.id))) and not entry.follows:
                    branching.amend(held, entry.id, follows=self._question(position))
            branching.follow(held, tree, self._path(position), replaced)

        self._add([*turns, *tools], connect)
        with self._core.users.read(self._owner, fresh=False) as held:
            return self._stored(held, tree, position)

    def return_to_branch(self) -> None:
        """Bring back the superseded turns that the history holds."""

        def connect(held: WorkingSet) -> None:
            tree = self._tree(held)
            branching.follow(held, tree, self._path(tree.locate(self._said, answering=False)))

        self._add([], connect)

    def store_reply(
        self, reply: Message, *, id: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> Record | None:
        """Store the reply to these messages, in the place of any that they had before."""
        said = self._utterance(reply)
        with self._core.users.read(self._owner) as held:
            tree = self._tree(held)
            position = tree.locate(self._said, answering=True)
            parent = position.turns[-1] if position.turns else None
            known = tree.reply_to(parent, said) if parent and id is None else None
            own = id or known or self._reply_id(said, parent)
            if id is None and held.is_forgotten(own):
                return None
        tools = self._tool_turns(self._question(position), self._rounds)
        turns = [] if known else [self._turn("assistant", reply, own, metadata)]

        def connect(held: WorkingSet) -> None:
            self._link(held, position)
            branching.amend(held, own, cut_off=reply.cut_off)
            if parent and not known:
                branching.amend(held, own, follows=parent)
            used = [str(tool.id) for tool in tools]
            now = self._tree(held) if parent else tree
            rivals = [*now.rivals(parent, "assistant"), *now.tool_turns(parent)] if parent else []
            for tool in used:
                branching.amend(held, tool, follows=own, superseded_by=None)
            replaced = {old: own for old in rivals if old not in used}
            now = self._tree(held) if used or replaced.keys() - {own} else now
            branching.follow(held, now, [*self._path(position), own], replaced)

        self._add([*tools, *turns], connect, revive=id is not None)
        with self._core.users.read(self._owner, fresh=False) as held:
            return listing.get(held, own)

    def store_all(self, ids: Sequence[str] | None) -> None:
        """Store a stretch of history under the given ids, which recognise it if it comes again."""
        with self._core.users.read(self._owner) as held:
            role = self._user_role(held)
        path = ids or [uuid4().hex for _ in self._places]
        said = [self._messages[n] for n in self._places]
        turns: list[Turn] = []
        used: dict[str, str] = {}
        for (before, place), message, id in zip(
            pairwise([-1, *self._places]), said, path, strict=True
        ):
            tools = self._tool_turns(id, self._messages[before + 1 : place])
            used |= {str(tool.id): id for tool in tools}
            turns += [
                *tools,
                self._turn(role if message.role == "user" else "assistant", message, id),
            ]

        def connect(held: WorkingSet) -> None:
            for tool, id in used.items():
                branching.amend(held, tool, follows=id)
            tree, replaced = self._tree(held), dict[str, str]()
            for message, id in zip(said, path, strict=True):
                branching.amend(held, id, cut_off=message.cut_off)
            for parent, id in pairwise(path):
                if parent in held.entries and id in held.entries and not held.entries[id].follows:
                    replaced |= dict.fromkeys(tree.rivals(parent, tree.side(id)), id)
                    branching.amend(held, id, follows=parent)
            branching.follow(held, tree, path, replaced)

        self._add(turns, connect)

    def _add(
        self, turns: Sequence[Turn], then: Callable[[WorkingSet], None], *, revive: bool = False
    ) -> None:
        core, owner, zone = self._core, self._owner, self._user._zone
        writing.add_turns(core, owner, turns, learn=True, revive=revive, zone=zone, then=then)

    def _tree(self, held: WorkingSet) -> Tree:
        settings = self._settings
        return Tree(held, settings.session_id, settings.tags or (), len(self._said))

    def _utterance(self, message: Message) -> Utterance:
        return Utterance(
            "user" if message.role == "user" else "assistant",
            self._core.hooks.redacted_text(message.text).strip(),
            message.id and digest(message.id)[:16],
            message.id,
        )

    def _first_ids(self) -> list[str]:
        """Give each message an id that is the same when it comes again, to keep it forgotten."""
        scope = before = digest(self._settings.session_id, sorted(self._settings.tags or ()))
        ids = []
        for said in self._said:
            before = digest(before, said.role, said.text)
            ids.append(digest(scope, said.message_id, said.text) if said.message_id else before)
        return ids

    def _new_ids(self, held: WorkingSet, position: Position) -> dict[int, str]:
        new: dict[int, str] = {}
        for n in position.asked:
            if position.turns[n]:
                continue
            is_resent = self.is_under_way or position.after or self._said[n].message_id
            used = None
            for id in (digest(self._ids[n], k) if k else self._ids[n] for k in count()):
                if not (id in held.entries or held.is_forgotten(id) or id in new.values()):
                    break
                used = id
            if not (used and is_resent and held.is_forgotten(used)):
                new[n] = id
        return new

    def _edited(
        self, tree: Tree, position: Position, new: Mapping[int, str], named: str | None
    ) -> dict[str, str]:
        """Return the turns that the user's messages take the place of."""
        ids = {n: id for n in position.asked if (id := new.get(n, position.turns[n]))}
        replaced = {old: ids[n] for n in ids if (old := tree.edited(self._said[n]))}
        if named and ids:
            replaced |= dict.fromkeys([named, *tree.later(named)], ids[max(ids)])
        # Of several new messages, the first may be the client's summary of what it left out.
        last = position.asked.stop - 1
        if position.may_branch and last in ids:
            parent = position.after if len(position.asked) == 1 else position.turns[last - 1]
            if parent and ids[last] not in tree.descendants([parent]):
                replaced |= dict.fromkeys(tree.rivals(parent, "user"), ids[last])
        return replaced

    def _link(self, held: WorkingSet, position: Position) -> None:
        """Note which turn follows which, where the history shows it for the first time."""
        previous = None
        for n, id in enumerate(position.turns):
            if n == position.asked.start:
                previous = position.after
            if id in held.entries:
                turn = held.entries[str(id)]
                if turn.follows not in held.entries and previous in held.entries:
                    branching.amend(held, turn.id, follows=previous)
                if n in position.asked and not turn.message_id:
                    branching.amend(held, turn.id, message_id=self._said[n].message_id)
                previous = id

    def _stored(self, held: WorkingSet, tree: Tree, position: Position) -> Stored:
        found = list(zip(self._places, position.turns, self._ids, strict=True))
        last = position.turns[-1] if position.turns else None
        return Stored(
            {place: id for place, id, _ in found if id and id in held.entries},
            frozenset(place for place, id, first in found if not id and held.is_forgotten(first)),
            frozenset(tree.descendants([last]) if last else ()),
        )

    def _reply_id(self, said: Utterance, parent: str | None) -> str:
        # A cached model repeats its reply's id for another question.
        if said.message_id and self._ids:
            return digest(self._ids[-1], said.message_id, said.text)
        return digest(parent, said.text) if parent else uuid4().hex

    def _tool_turns(self, question: str | None, rounds: Sequence[Message]) -> list[Turn]:
        """Return the results of the tools that are recorded."""
        if not (self._settings.record_tools and question):
            return []
        names = {id: name for m in rounds for id, name in (m.calls or {}).items()}
        turns = []
        for result in (result for message in rounds for result in message.results):
            name = names.get(str(result.call_id)) or result.name
            text = mended(result.text)[:MAX_CONTENT_CHARS]
            if name in self._settings.record_tools and text.strip():
                id = digest(question, result.call_id, name, text)
                turns.append(self._turn("tool", Message("other", text, name), id))
        return turns

    def _turn(
        self, role: str, message: Message, id: str, metadata: Mapping[str, Any] | None = None
    ) -> Turn:
        return Turn(
            role=role,
            content=message.text,
            name=message.name,
            id=id,
            session_id=self._settings.session_id,
            tags=self._settings.tags,
            metadata=metadata,
        )

    def _side(self, held: WorkingSet, tree: Tree, id: str) -> str:
        turn = listing.existing(held, id)
        if turn.kind != "turn" or self._settings.session_id not in (None, turn.session_id):
            raise InvalidInputError(f"replaces={id!r} is not a turn of this conversation.")
        return tree.side(id)

    @staticmethod
    def _user_role(held: WorkingSet) -> str:
        """One whose turns yield facts, in a store that calls its users something else."""
        roles = held.policy.user_roles
        return roles[0] if roles and "user" not in roles else "user"

    @staticmethod
    def _question(position: Position) -> str | None:
        return position.turns[position.asked[-1]] if position.asked else None

    @staticmethod
    def _path(position: Position) -> list[str]:
        return list(filter(None, [*position.turns, position.after]))
