"""A session as a tree of turns, which is built once and then grows with the session."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, count
from operator import attrgetter, is_not
from typing import Literal, NamedTuple

from memory_plugins._memory import lineage
from memory_plugins._memory.backlog import role_of
from memory_plugins._memory.caching import Cache
from memory_plugins._memory.core import Core
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text import roles
from memory_plugins._types.entry import Entry, fingerprints

_TURNS_SEARCHED = 2000  # That many are searched beyond the length of the history.
_STEP = 500  # The start of that stretch moves in steps, because each move builds a new tree.
# A turn's place in the tree depends on these fields alone.
_SHAPE = attrgetter("order", "content", "role", "follows", "former", "session_id", "tags")


class Utterance(NamedTuple):
    """One message of a client's history, with its text redacted as the store would.

    Attributes:
        message_id: A digest of the client's id for it.
        turn_id: That id itself, which may be a record's.
        also: The text as other policies and earlier releases stored it.
    """

    role: Literal["user", "assistant"]
    text: str
    message_id: str | None = None
    turn_id: str | None = None
    also: tuple[str, ...] = ()


class Tree:
    """The recent turns of one session that have the same tags, on every branch.

    It changes only under its user's lock.

    Attributes:
        turns: What the user and the assistant said, by id. Tool turns are only among the children.
        live: The ids of those that are not superseded, oldest first.
        previous: For each turn, the one that it follows or is presumed to follow.
        next: The reverse of `previous`.
        children: For each turn, those that are known to follow it.
        last_match: The history that was located last, and the turns that were found for it.
    """

    def __init__(self, session_id: str | None, tags: Collection[str], people: set[str]) -> None:
        self.is_named = session_id is not None
        self._session_id, self._tags, self._people = session_id, set(tags), people
        self.turns: dict[str, Entry] = {}
        self.live: list[str] = []
        self.previous: dict[str, str] = {}
        self.next: dict[str, list[str]] = defaultdict(list)
        self.children: dict[str, list[str]] = defaultdict(list)
        self.last_match: tuple[Sequence[Utterance], list[str | None]] = [], []
        self._by_words: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._wordings: dict[str, set[str]] = defaultdict(set)
        self._by_fingerprint: dict[str, list[str]] = defaultdict(list)
        self._id_keys = ""
        self._missing_parents: set[str | None] = set()
        self._last: Entry | None = None
        self._timeline: list[Entry] = []
        self._superseded: list[Entry] = []

    @classmethod
    def of(
        cls,
        core: Core,
        memory: WorkingSet,
        session_id: str | None,
        tags: Collection[str],
        length: int,
    ) -> "Tree":
        """Return a session's tree as it is now, for a history of `length` messages."""
        timeline = memory.timeline
        turns = timeline.sessions.get(session_id, []) if session_id else timeline.turns
        turns = turns[max(len(turns) - _TURNS_SEARCHED - length, 0) // _STEP * _STEP :]
        superseded = [entry for entry in memory.notes.values() if entry.kind == "turn"]
        people = {"user", *memory.policy.user_roles}
        key = memory.user_id, session_id, frozenset(tags), frozenset(people)
        tree = _trees.get(core, key)
        if tree is None or not tree._catch_up(turns, superseded):
            tree = cls(session_id, tags, people)
            tree._build(memory, turns, superseded)
        tree._id_keys = memory.id_keys
        _trees.put(core, key, tree)
        return tree

    def _build(self, memory: WorkingSet, timeline: list[Entry], superseded: list[Entry]) -> None:
        self._timeline, self._superseded = timeline, superseded
        discarded = [turn for turn in superseded if turn.origin != "edit" and self.is_named]
        self._add(sorted(filter(self._belongs, [*timeline, *discarded]), key=ORDER))
        # A client still sends the wording that a turn had before `update` changed it.
        for version in (entry for entry in superseded if entry.origin == "edit"):
            if turn := self.turns.get(lineage.owner(memory, version).id):
                self._add_wording(turn, version.content)

    def _catch_up(self, timeline: list[Entry], superseded: list[Entry]) -> bool:
        """Take in the new turns. Return False if anything else has changed the tree's shape."""
        old = self._timeline
        if len(timeline) < len(old) or superseded != self._superseded:
            return False
        changed = list(compress(count(), map(is_not, old, timeline)))
        new = list(filter(self._belongs, timeline[len(old) :]))
        if (
            any(_SHAPE(old[n]) != _SHAPE(timeline[n]) for n in changed)
            or any(turn.id in self._missing_parents for turn in new)
            or (new and self._last and new[0].order < self._last.order)
        ):
            return False
        self.turns |= {timeline[n].id: timeline[n] for n in changed if old[n].id in self.turns}
        self._timeline = timeline
        self._add(new)
        return True

    def _belongs(self, turn: Entry) -> bool:
        # A chat without a session id goes on when its automatic session has lapsed.
        automatic = not self.is_named and (turn.session_id or "").startswith("auto-")
        return (automatic or turn.session_id == self._session_id) and set(turn.tags) == self._tags

    def _add(self, turns: Sequence[Entry]) -> None:
        self.turns |= {turn.id: turn for turn in turns if role_of(turn) not in roles.MACHINES}
        for turn in turns:
            parent = turn.follows if turn.follows in self.turns else None
            if not parent:
                self._missing_parents.add(turn.follows)
            if turn.id in self.turns:
                parent = self._add_spoken(turn, parent)
            if parent:
                self.children[parent].append(turn.id)

    def _add_spoken(self, turn: Entry, parent: str | None) -> str | None:
        """Add a turn of the user's or the assistant's, and return the turn whose child it is.

        A turn from `add_turn` or an import is presumed to follow the one before it in time.
        That is enough to recognise it. Only a reply is also superseded on that presumption.
        """
        last_live = self.live[-1] if self.live else None
        last = self._last.id if self._last else None
        if previous := parent or (last_live if turn.recallable else last):
            self.previous[turn.id] = previous
            self.next[previous].append(turn.id)
            if (self.side(self.turns[previous]), self.side(turn)) == ("user", "assistant"):
                parent = previous
        self._last = turn
        if turn.recallable:
            self.live.append(turn.id)
        self._add_wording(turn, turn.content)
        # A client also sends words that forgetting took out, of which only a fingerprint is left.
        for former in turn.former:
            self._by_fingerprint[former].append(turn.id)
        return parent

    def _add_wording(self, turn: Entry, text: str) -> None:
        self._by_words[self.side(turn), text.strip()].append(turn.id)
        self._wordings[turn.id].add(text.strip())

    def side(self, turn: Entry) -> str:
        return "user" if role_of(turn) in self._people else "assistant"

    def says(self, id: str, said: Utterance) -> bool:
        """Whether a turn has, or once had, the speaker and the words of a message."""
        turn, wordings = self.turns[id], self._wordings[id]
        has_words = said.text in wordings or not wordings.isdisjoint(said.also)
        has_words = has_words or bool(turn.former and id in self._trimmed(said))
        return has_words and self.side(turn) == said.role

    def alike(self, said: Utterance) -> list[str]:
        """Return all the turns that say a message."""
        texts = (*said.also, said.text)
        same = (id for text in texts for id in self._by_words.get((said.role, text), ()))
        trimmed = (id for id in self._trimmed(said) if self.side(self.turns[id]) == said.role)
        return [*same, *trimmed]

    def _trimmed(self, said: Utterance) -> list[str]:
        texts = (said.text, *said.also) if self._by_fingerprint else ()
        sent = (each for text in texts for each in fingerprints(text, self._id_keys))
        return [id for each in sent for id in self._by_fingerprint.get(each, ())]

    def following(
        self, id: str | None, said: Utterance, taken: Collection[str | None] = ()
    ) -> str | None:
        """Return the turn after this one, on any branch, that says a message."""
        options = self.next.get(id, []) if id else []
        found = [self.turns[each] for each in options if self.says(each, said)]
        found = [turn for turn in found if turn.id not in taken]
        return max(found, key=lambda t: (t.recallable, t.order)).id if found else None

    def is_resent(self, id: str, said: Utterance) -> bool:
        """Whether a message that has a turn's words is known to be that very turn."""
        turn = self.turns.get(id)
        has_id = turn and said.message_id and turn.message_id == said.message_id
        return self.is_named or said.turn_id == id or bool(has_id)

    def rivals(self, parent: str, side: str) -> list[str]:
        """Return the live turns of one side that are known to follow a turn."""
        children = filter(None, map(self.turns.get, self.children.get(parent, [])))
        return [turn.id for turn in children if turn.recallable and self.side(turn) == side]

    def is_tip(self, id: str) -> bool:
        """Whether a turn is live, and no live turn is known to follow it."""
        is_followed = self.rivals(id, "user") or self.rivals(id, "assistant")
        return self.turns[id].recallable and not is_followed

    def parent(self, id: str) -> str | None:
        """Return the turn that this one is known to follow."""
        previous = self.previous.get(id)
        return previous if previous and id in self.children.get(previous, ()) else None

    def tool_turns(self, id: str) -> list[str]:
        return [child for child in self.children.get(id, []) if child not in self.turns]

    def descendants(self, ids: Iterable[str]) -> set[str]:
        return lineage.reachable(ids, lambda id: self.children.get(id, ()))

    def later(self, turn: Entry) -> list[str]:
        """Return a named session's live turns after this one."""
        return [id for id in self.live if self.is_named and self.turns[id].order > turn.order]


_trees: Cache[Tree] = Cache()
