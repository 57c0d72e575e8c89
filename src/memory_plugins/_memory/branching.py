"""A session as a tree of turns: where a client's history stands in it, and changing branch.

A client's history is evidence, not a command. It may be a window, a summary or another chat in
the same session, so a turn is superseded only where the history shows what took its place.
Without a session's name, one chat cannot be told from another that began alike. There a history
is only recognised, and nothing is superseded unless the client names it by an id.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from memory_plugins._memory import lineage
from memory_plugins._memory.backlog import role_of
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text import roles
from memory_plugins._types.entry import Change, Entry, fingerprint, to_micros

_TURNS_SEARCHED = 2000  # Beyond the length of the history.
_MESSAGES_COMPARED = 24
_CANDIDATES = 20  # For each message.
_TELLING_WORDS = 3  # "Yes, please" may well be said twice. A longer first message is being resent.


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


@dataclass
class Position:
    """Where a history stands.

    Attributes:
        turns: For each message, the id of its turn, or `None` if it is not stored.
        asked: The places of the user's last run of messages.
        after: The turn that they directly follow, if the history shows one.
        may_branch: Whether the history shows enough to tell an edit from a new message.
    """

    turns: list[str | None]
    asked: range
    after: str | None = None
    may_branch: bool = False


class Tree:
    """The recent turns of one session that have the same tags, on every branch."""

    def __init__(
        self, memory: WorkingSet, session_id: str | None, tags: Collection[str], length: int
    ) -> None:
        self._memory, self.is_named = memory, session_id is not None
        self._people = {"user", *memory.policy.user_roles}

        def belongs(turn: Entry) -> bool:
            # A chat without a session id goes on when its automatic session has lapsed.
            automatic = session_id is None and (turn.session_id or "").startswith("auto-")
            return (automatic or turn.session_id == session_id) and set(turn.tags) == set(tags)

        timeline = (
            memory.timeline.sessions.get(session_id, []) if session_id else memory.timeline.turns
        )
        live = timeline[-(_TURNS_SEARCHED + length) :]
        hidden = [entry for entry in memory.notes.values() if entry.kind == "turn"]
        discarded = [turn for turn in hidden if turn.origin != "edit" and self.is_named]
        turns = sorted(filter(belongs, [*live, *discarded]), key=ORDER)
        self._turns = {turn.id: turn for turn in turns if role_of(turn) not in roles.MACHINES}
        self._live = [turn for turn in self._turns.values() if turn.recallable]
        self._worded: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._wordings: dict[str, set[str]] = defaultdict(set)
        # A client still sends the wording that a turn had before `update` changed it.
        for version in (*self._turns.values(), *(e for e in hidden if e.origin == "edit")):
            id = lineage.owner(memory, version).id
            if id in self._turns:
                self._worded[self.side(id), version.content.strip()].append(id)
                self._wordings[id].add(version.content.strip())
        # It also sends words that forgetting took out, of which only a fingerprint is left.
        self._former: dict[str, list[str]] = {}
        for turn in self._turns.values():
            for former in turn.former:
                self._former.setdefault(former, []).append(turn.id)
        self._previous: dict[str, str] = {}
        self._next: dict[str, list[str]] = defaultdict(list)
        self._children: dict[str, list[str]] = defaultdict(list)
        self._connect(turns)

    def _connect(self, turns: Sequence[Entry]) -> None:
        """A turn from `add_turn` or an import is presumed to follow the one before it in time.

        That is enough to recognise it. Only a reply is also superseded on that presumption.
        """
        last = last_live = None
        for turn in turns:
            parent = turn.follows if turn.follows in self._turns else None
            if turn.id in self._turns:
                if previous := parent or (last_live if turn.recallable else last):
                    self._previous[turn.id] = previous
                    self._next[previous].append(turn.id)
                    if (self.side(previous), self.side(turn.id)) == ("user", "assistant"):
                        parent = previous
                last, last_live = turn.id, turn.id if turn.recallable else last_live
            if parent:
                self._children[parent].append(turn.id)

    def locate(self, history: Sequence[Utterance], *, answering: bool) -> Position:
        """Find the turns of a history. `answering` says that its question has been sent before."""
        end = max((n + 1 for n, said in enumerate(history) if said.role == "user"), default=0)
        start = end
        while start and history[start - 1].role == "user":
            start -= 1
        position = Position([None] * len(history), range(start, end))
        # A client that builds its history from the store names the turns, so nothing is guessed.
        if history and all(
            said.turn_id in self._turns and self._holds(str(said.turn_id), said) for said in history
        ):
            position.turns = [said.turn_id for said in history]
            position.after = position.turns[start - 1] if start else None
            return position
        self._locate_earlier(history, position)
        last = position.after
        for n in range(start, len(history)):
            found = self._following(last, history[n], position.turns)
            if found and n < end and not (answering or self._is_current(found)):
                found = None  # The same words are being said again, in a later chat.
            if not found and n < end:
                found = self._sent_before(history[n:end], position, answering)
            position.turns[n] = last = found
        return position

    def _locate_earlier(self, history: Sequence[Utterance], position: Position) -> None:
        start = position.asked.start
        first = max(start - _MESSAGES_COMPARED, 0)

        def merit(candidate: tuple[int, str]) -> tuple[object, ...]:
            n, id = candidate
            matched = [place for place, _ in self._walk(history, n, id, first)]
            asked = self._following(id, history[start], ())
            is_retry, is_tip = bool(asked and self._is_tip(asked)), self._is_tip(id)
            # If the last exchange is also where a chat stands, the history may be a window on it.
            goes_on = (is_retry or is_tip) and matched[:2] == [start - 1, start - 2]
            turn = self._turns[id]
            rest = bool(asked), turn.recallable, turn.order
            return goes_on and turn.recallable, len(matched), n, is_retry, is_tip, *rest

        candidates = [
            (n, id) for n in range(first, start) for id in self._alike(history[n])[-_CANDIDATES:]
        ]
        if not candidates:
            return
        anchor, id = max(candidates, key=merit)
        for n, found in self._walk(history, anchor, id, 0):
            position.turns[n] = found
        unknown = history[anchor + 1 : start]
        if any(said.role == "user" for said in unknown):
            return
        # A client may keep a reply in other words than the model's, such as a parsed answer.
        if unknown and self.side(id) == "user":
            id = next((reply for reply in self._live_next(id) if self.side(reply) != "user"), id)
        position.after = id
        position.may_branch = self.is_named and any(
            position.turns[n] and history[n].role == "user" for n in range(first, start)
        )

    def _walk(
        self, history: Sequence[Utterance], n: int, id: str | None, first: int
    ) -> Iterator[tuple[int, str]]:
        """Yield the matches from a turn backwards. Either side may lack or reword a message."""
        while id and n >= first:
            if self._holds(id, history[n]):
                yield n, id
                n, id = n - 1, self._previous.get(id)
            elif self.side(id) == "assistant" and history[n].role == "user":
                # The user's message may be a forgotten one, whose earlier reply comes next.
                if n > first and self._holds(id, history[n - 1]):
                    n -= 1
                else:
                    id = self._previous.get(id)
            else:
                n -= 1

    def _following(
        self, id: str | None, said: Utterance, taken: Collection[str | None]
    ) -> str | None:
        options = self._next.get(id, []) if id else []
        found = [self._turns[each] for each in options if self._holds(each, said)]
        found = [turn for turn in found if turn.id not in taken]
        return max(found, key=lambda t: (t.recallable, t.order)).id if found else None

    def _sent_before(
        self, asked: Sequence[Utterance], position: Position, answering: bool
    ) -> str | None:
        """Recognise the first of these messages where the history before it is of no help."""
        said = asked[0]
        same = [id for id in self._alike(said) if id not in position.turns]
        # Middleware may have reworded the question on its way to the model, and so to the store.
        for id in reversed([*(turn.id for turn in self._live if answering), *same]):
            has_id = said.message_id and self._turns[id].message_id == said.message_id
            if has_id and (self._is_current(id) or (answering and id in same)):
                return id
        waiting = [turn.id for turn in self._last_questions()]
        is_answered = bool(waiting) and waiting[-1] != self._live[-1].id
        for count in range(min(len(asked), len(waiting)), 0, -1):
            run = waiting[-count:]
            if run[0] not in same or not all(map(self._holds, run, asked)):
                continue
            is_opening = run[0] == self._live[0].id and not any(position.turns)
            is_long = len(said.text.split()) >= _TELLING_WORDS
            is_telling = self.is_named and is_long and self._is_recent(run[0])
            if answering or not is_answered or (is_opening and is_telling):
                return run[0]
        # Another request in the session may have come between a question and its reply.
        unanswered = (id for id in reversed(same) if not self._children.get(id))
        return next(unanswered, None) if answering else None

    def _last_questions(self) -> list[Entry]:
        """Return the user's last run of turns, unless their automatic session has lapsed."""
        run: list[Entry] = []
        for turn in reversed(self._live):
            if self.side(turn.id) == "user":
                run.append(turn)
            elif run:
                break
        return run[::-1] if run and self._is_current(run[0].id) else []

    def edited(self, said: Utterance, after: str | None) -> str | None:
        """Return the turn that has this message's id and other words.

        Some clients number each chat's messages anew. So outside a named session, it must also
        follow the same turn as this message does.
        """
        for turn in reversed(self._live if said.message_id else []):
            if turn.message_id == said.message_id and not self._holds(turn.id, said):
                is_in_place = after and self.parent(turn.id) == after and self._is_current(turn.id)
                return turn.id if self.is_named or is_in_place else None
        return None

    def is_resent(self, id: str, said: Utterance) -> bool:
        """Whether a message that has a turn's words is known to be that very turn."""
        turn = self._turns.get(id)
        has_id = turn and said.message_id and turn.message_id == said.message_id
        return self.is_named or said.turn_id == id or bool(has_id)

    def reply_to(self, id: str, said: Utterance) -> str | None:
        """Return a turn's reply, on any branch, that has these words."""
        return self._following(id, said, ())

    def rivals(self, parent: str, side: str) -> list[str]:
        """Return the live turns of one side that are known to follow a turn."""
        children = (id for id in self._children.get(parent, []) if id in self._turns)
        return [id for id in children if self._turns[id].recallable and self.side(id) == side]

    def parent(self, id: str) -> str | None:
        """Return the turn that this one is known to follow."""
        previous = self._previous.get(id)
        return previous if previous and id in self._children.get(previous, ()) else None

    def tool_turns(self, id: str) -> list[str]:
        return [child for child in self._children.get(id, []) if child not in self._turns]

    def descendants(self, ids: Iterable[str]) -> set[str]:
        found: set[str] = set()
        stack = list(ids)
        while stack:
            new = set(self._children.get(stack.pop(), ())) - found
            found |= new
            stack += new
        return found

    def later(self, id: str) -> list[str]:
        """Return a named session's live turns after this one."""
        order = self._memory.entries[id].order
        return [turn.id for turn in self._live if turn.order > order and self.is_named]

    def side(self, id: str) -> str:
        return "user" if role_of(self._memory.entries[id]) in self._people else "assistant"

    def _holds(self, id: str, said: Utterance) -> bool:
        wordings = self._wordings[id]
        has_words = said.text in wordings or not wordings.isdisjoint(said.also)
        has_words = has_words or bool(self._turns[id].former and id in self._trimmed(said))
        return has_words and self.side(id) == said.role

    def _alike(self, said: Utterance) -> list[str]:
        texts = (*said.also, said.text)
        same = (id for text in texts for id in self._worded.get((said.role, text), ()))
        return [*same, *(id for id in self._trimmed(said) if self.side(id) == said.role)]

    def _trimmed(self, said: Utterance) -> list[str]:
        texts = (said.text, *said.also) if self._former else ()
        return [id for text in texts for id in self._former.get(fingerprint(text), ())]

    def _is_current(self, id: str) -> bool:
        """Whether a turn is of this session, and not of an automatic one that has lapsed."""
        return self.is_named or self._is_recent(id)

    def _is_recent(self, id: str) -> bool:
        return self._memory.now - self._turns[id].at < to_micros(self._memory.policy.idle_after)

    def _live_next(self, id: str) -> list[str]:
        return [each for each in self._next.get(id, []) if self._turns[each].recallable]

    def _is_tip(self, id: str) -> bool:
        return self._turns[id].recallable and not (
            self.rivals(id, "user") or self.rivals(id, "assistant")
        )


def follow(
    memory: WorkingSet, tree: Tree, path: Sequence[str], replaced: dict[str, str] | None = None
) -> None:
    """Make the turns of `path` live, and supersede what they take the place of.

    Args:
        memory: The user's entries.
        tree: The session, from before the path's new turns were added or after.
        path: The turns of the client's history, oldest first.
        replaced: The turns that begin a discarded branch, each with the turn that replaces it.
    """
    path = [id for id in path if id in memory.entries]
    replaced = dict(replaced or {})
    returning: set[str] = set()
    for last in path:
        id: str | None = last
        while id and id not in returning and not memory.entries[id].recallable:
            returning.update([id, *tree.tool_turns(id)] if tree.side(id) != "user" else [id])
            parent = tree.parent(id)
            if parent:
                replaced |= dict.fromkeys(tree.rivals(parent, tree.side(id)), id)
            elif (successor := memory.entries[id].superseded_by) in memory.entries:
                replaced[str(successor)] = id
            id = parent
    staying = {*path, *returning}
    staying.update(tool for id in path for tool in tree.tool_turns(id))
    successors: dict[str, str | None] = dict.fromkeys(returning)
    for old, new in replaced.items():
        if old in memory.entries and old not in staying:
            for id in {old, *tree.descendants([old])} - staying:
                turn = memory.entries.get(id)
                if turn and turn.recallable and turn.session_id == memory.entries[old].session_id:
                    successors[id] = new
    turns = [replace(memory.entries[id], superseded_by=new) for id, new in successors.items()]
    if going := [turn.id for turn in turns if turn.superseded_by]:
        memory.change(lineage.withdrawal(memory, going))
    memory.change(Change([memory.with_vectors(turn) for turn in turns]))


def amend(memory: WorkingSet, id: str, **fields: object) -> None:
    """Set a turn's bookkeeping, if the turn is still there and that changes anything."""
    if (turn := memory.entries.get(id)) and (new := replace(turn, **fields)) != turn:  # type: ignore[arg-type]
        memory.change(Change([memory.with_vectors(new)]))
