"""Where a client's history stands in a session's tree of turns, and changing branch.

A client's history is evidence, not a command. It may be a window, a summary or another chat in
the same session, so a turn is superseded only where the history shows what took its place.
Without a session's name, one chat cannot be told from another that began alike. There a history
is only recognised, and nothing is superseded unless the client names it by an id.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from memory_plugins._memory import lineage
from memory_plugins._memory.caching import common_start
from memory_plugins._memory.session_tree import Tree, Utterance
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._types.entry import Change, to_micros

_MESSAGES_COMPARED = 24
_CANDIDATES = 20  # That many turns are tried for each message.
_TELLING_WORDS = 3  # "Yes, please" may well be said twice. A longer first message is being resent.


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


class Locator:
    """Finds a client's messages in a session's tree."""

    def __init__(self, memory: WorkingSet, tree: Tree) -> None:
        self._memory, self._tree, self._turns = memory, tree, tree.turns

    def locate(self, history: Sequence[Utterance], *, answering: bool) -> Position:
        """Find the turns of a history. `answering` says that its question has been sent before."""
        end = next((n + 1 for n in reversed(range(len(history))) if history[n].role == "user"), 0)
        start = end
        while start and history[start - 1].role == "user":
            start -= 1
        position = Position([None] * len(history), range(start, end))
        # A client that builds its history from the store names the turns, so nothing is guessed.
        if history and all(
            said.turn_id in self._turns and self._tree.says(str(said.turn_id), said)
            for said in history
        ):
            position.turns = [said.turn_id for said in history]
            position.after = position.turns[start - 1] if start else None
            return position
        self._locate_earlier(history, position)
        last = position.after
        for n in range(start, len(history)):
            found = self._tree.following(last, history[n], position.turns)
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
            asked = self._tree.following(id, history[start])
            is_retry, is_tip = bool(asked and self._tree.is_tip(asked)), self._tree.is_tip(id)
            # If the last exchange is also where a chat stands, the history may be a window on it.
            goes_on = (is_retry or is_tip) and matched[:2] == [start - 1, start - 2]
            turn = self._turns[id]
            rest = bool(asked), turn.recallable, turn.order
            return goes_on and turn.recallable, len(matched), n, is_retry, is_tip, *rest

        candidates = [
            (n, id)
            for n in range(first, start)
            for id in self._tree.alike(history[n])[-_CANDIDATES:]
        ]
        if not candidates:
            return
        anchor, id = max(candidates, key=merit)
        last_history, last_turns = self._tree.last_match
        known = min(common_start(last_history, history), len(last_turns))
        for n, found in self._walk(history, anchor, id, 0):
            if n < known and last_turns[n] == found:  # From here the walk would repeat the last.
                position.turns[: n + 1] = last_turns[: n + 1]
                break
            position.turns[n] = found
        self._tree.last_match = history, position.turns[: anchor + 1]
        unknown = history[anchor + 1 : start]
        if any(said.role == "user" for said in unknown):
            return
        # A client may keep a reply in other words than the model's, such as a parsed answer.
        if unknown and self._side(id) == "user":
            live = (each for each in self._tree.next.get(id, []) if self._turns[each].recallable)
            id = next((reply for reply in live if self._side(reply) != "user"), id)
        position.after = id
        position.may_branch = self._tree.is_named and any(
            position.turns[n] and history[n].role == "user" for n in range(first, start)
        )

    def _walk(
        self, history: Sequence[Utterance], n: int, id: str | None, first: int
    ) -> Iterator[tuple[int, str]]:
        """Yield the matches from a turn backwards. Either side may lack or reword a message."""
        while id and n >= first:
            if self._tree.says(id, history[n]):
                yield n, id
                n, id = n - 1, self._tree.previous.get(id)
            elif self._side(id) == "assistant" and history[n].role == "user":
                # The user's message may be a forgotten one, whose earlier reply comes next.
                if n > first and self._tree.says(id, history[n - 1]):
                    n -= 1
                else:
                    id = self._tree.previous.get(id)
            else:
                n -= 1

    def _sent_before(
        self, asked: Sequence[Utterance], position: Position, answering: bool
    ) -> str | None:
        """Recognise the first of these messages where the history before it is of no help."""
        said, live, taken = asked[0], self._tree.live, set(position.turns)
        same = [id for id in self._tree.alike(said) if id not in taken]
        # Middleware may have reworded the question on its way to the model, and so to the store.
        candidates: list[str] = [*live, *same] if answering else same
        for id in reversed(candidates if said.message_id else []):
            has_id = self._turns[id].message_id == said.message_id
            if has_id and (self._is_current(id) or (answering and id in same)):
                return id
        waiting = self._last_questions()
        is_answered = bool(waiting) and waiting[-1] != live[-1]
        for count in range(min(len(asked), len(waiting)), 0, -1):
            run = waiting[-count:]
            if run[0] not in same or not all(map(self._tree.says, run, asked)):
                continue
            is_opening = run[0] == live[0] and not any(position.turns)
            is_long = len(said.text.split()) >= _TELLING_WORDS
            is_telling = self._tree.is_named and is_long and self._is_recent(run[0])
            if answering or not is_answered or (is_opening and is_telling):
                return run[0]
        # Another request in the session may have come between a question and its reply.
        unanswered = (id for id in reversed(same) if not self._tree.children.get(id))
        return next(unanswered, None) if answering else None

    def _last_questions(self) -> list[str]:
        """Return the user's last run of turns, unless their automatic session has lapsed."""
        run: list[str] = []
        for id in reversed(self._tree.live):
            if self._side(id) == "user":
                run.append(id)
            elif run:
                break
        return run[::-1] if run and self._is_current(run[0]) else []

    def edited(self, said: Utterance, after: str | None) -> str | None:
        """Return the turn that has this message's id and other words.

        Some clients number each chat's messages anew. So outside a named session, it must also
        follow the same turn as this message does.
        """
        for id in reversed(self._tree.live if said.message_id else []):
            turn = self._turns[id]
            if turn.message_id == said.message_id and not self._tree.says(turn.id, said):
                is_in_place = (
                    after and self._tree.parent(turn.id) == after and self._is_current(turn.id)
                )
                return turn.id if self._tree.is_named or is_in_place else None
        return None

    def _side(self, id: str) -> str:
        return self._tree.side(self._turns[id])

    def _is_current(self, id: str) -> bool:
        """Whether a turn is of this session, and not of an automatic one that has lapsed."""
        return self._tree.is_named or self._is_recent(id)

    def _is_recent(self, id: str) -> bool:
        return self._memory.now - self._turns[id].at < to_micros(self._memory.policy.idle_after)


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
    entries, superseded = memory.entries, memory.notes
    path = list(filter(entries.__contains__, path))
    replaced = dict(replaced or {})
    returning: set[str] = set()
    for last in filter(superseded.__contains__, path):
        id: str | None = last
        while id and id not in returning and not entries[id].recallable:
            side = tree.side(entries[id])
            returning.update([id, *tree.tool_turns(id)] if side != "user" else [id])
            parent = tree.parent(id)
            if parent:
                replaced |= dict.fromkeys(tree.rivals(parent, side), id)
            elif entries[id].superseded_by in entries:
                replaced[lineage.live_version(memory, entries[id]).id] = id
            id = parent
    if not (returning or replaced):
        return
    staying = {*path, *returning}
    staying.update(tool for id in path for tool in tree.tool_turns(id))
    successors: dict[str, str | None] = dict.fromkeys(returning)
    for old, new in replaced.items():
        if old in entries and old not in staying:
            for id in {old, *tree.descendants([old])} - staying:
                turn = entries.get(id)
                if turn and turn.recallable and turn.session_id == entries[old].session_id:
                    successors[id] = new
    turns = [replace(entries[id], superseded_by=new) for id, new in successors.items()]
    if going := [turn.id for turn in turns if turn.superseded_by]:
        memory.change(lineage.withdrawal(memory, going))
    memory.change(Change([memory.with_vectors(turn) for turn in turns]))


def amend(memory: WorkingSet, id: str, **fields: object) -> None:
    """Set a turn's bookkeeping, if the turn is still there and that changes anything."""
    if (turn := memory.entries.get(id)) and (new := replace(turn, **fields)) != turn:  # type: ignore[arg-type]
        memory.change(Change([memory.with_vectors(new)]))
