"""Storing a chat that is seen through a short-term memory: each message once, however it is seen.

A message is seen while it is in the window, and again when it leaves. By then the messages before
it are gone, so here an id depends on the session and the words alone.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from memory_plugins._chat.history import History
from memory_plugins._chat.messages import Message
from memory_plugins._chat.transcript import Forms
from memory_plugins._memory.branching import Locator
from memory_plugins._memory.session_tree import Tree
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._types.entry import digest


class Window(History):
    def store_latest(self) -> None:
        """Store the last question, and the replies that have come since the one before it."""
        with self._core.users.read(self._owner) as memory:
            position = Locator(memory, self._tree(memory)).locate(
                self._said, answering=self.is_under_way
            )
        asked, turns = position.asked, position.turns
        if not all(turns[n] for n in asked):
            earlier = range(asked.start - 1, -1, -1)
            question = next((n for n in earlier if self._said[n].role == "user"), None)
            if question is not None and turns[question]:
                self._store_replies(range(question + 1, asked.start), turns)
            self.store_question()
        if asked:
            self._store_replies(range(asked.stop, len(turns)), turns)

    def store_leaving(self) -> None:
        """Store those of the messages that were not stored while they were in the window."""
        ids: dict[str, None] = {}
        with self._core.users.read(self._owner) as memory:
            tree = self._tree(memory)
            unkeyed = self._unkeyed_ids()
            for n, place in enumerate(self._places):
                id = next(unkeyed) if self._messages[place].text.strip() else ""
                if _is_known(memory, id):
                    ids[id] = None
                elif self._said[n].role == "user":
                    ids[self._question_id(memory, tree, n, ids)] = None
                else:
                    parent = next(reversed(ids), self._scope)
                    ids[
                        self._reply_id(memory, self._transcript.wordings[n].forms, None, parent)
                    ] = None
        self.store_all(list(ids))

    def _store_replies(self, replies: range, turns: list[str | None]) -> None:
        for place in (self._places[n] for n in replies if not turns[n]):
            before = Window(self._view, self._options, self._messages[:place])
            before.store_reply(self._messages[place])

    def _question_id(self, memory: WorkingSet, tree: Tree, n: int, taken: dict[str, None]) -> str:
        """Of the times that these words were said, choose the one with the reply that follows."""
        ids = (id for id in self._ids(memory, n) if id not in taken)
        known = list(takewhile(lambda id: _is_known(memory, id), ids))
        if n + 1 < len(self._said) and self._said[n + 1].role != "user":
            forms = self._transcript.wordings[n + 1].forms
            same = [
                id for id in known if _is_known(memory, self._reply_id(memory, forms, None, id))
            ]
            known = same or [id for id in known if not tree.rivals(id, "assistant")][-1:]
        unused = (
            id for id in self._ids(memory, n) if id not in taken and not _is_known(memory, id)
        )
        return known[0] if known else next(unused)

    def _digests(self, n: int) -> Forms:
        return tuple(digest(self._scope, text) for text in self._transcript.wordings[n].forms)

    def _unkeyed_ids(self) -> Iterator[str]:
        """Yield the ids that the messages with words have in a store of format 2."""
        exchanges: list[list[Message]] = []
        for said in (each for each in self._messages if each.is_said and each.text.strip()):
            if not exchanges or (said.role == "user" and exchanges[-1][-1].role != "user"):
                exchanges.append([])
            exchanges[-1].append(said)
        seen: Counter[str] = Counter()
        for exchange in exchanges:
            key = digest(self._options.session_id, [(m.role, m.with_files) for m in exchange])
            seen[key] += 1
            yield from (digest(key, seen[key], n) for n in range(len(exchange)))


def _is_known(memory: WorkingSet, id: str) -> bool:
    return id in memory.entries or memory.is_forgotten(id)
