"""A user's turns in the order in which they were said."""

import re
from bisect import bisect_left, bisect_right, insort
from operator import attrgetter

from memory_plugins._types.entry import Entry, to_datetime

ORDER = attrgetter("order")
_AUTOMATIC = re.compile(r"auto-\d+T\d{6}")


class Timeline:
    """`turns` and `sessions` hold only the live turns, and not those that were superseded."""

    def __init__(self) -> None:
        self.turns: list[Entry] = []
        self.sessions: dict[str | None, list[Entry]] = {}
        self._superseded: dict[str | None, dict[str, Entry]] = {}

    def add(self, turn: Entry) -> None:
        if not turn.recallable:
            self._superseded.setdefault(turn.session_id, {})[turn.id] = turn
            return
        for turns in (self.turns, self.sessions.setdefault(turn.session_id, [])):
            if turns and turns[-1].order > turn.order:
                insort(turns, turn, key=ORDER)
            else:
                turns.append(turn)

    def remove(self, turn: Entry) -> None:
        if not turn.recallable:
            del self._superseded[turn.session_id][turn.id]
            return
        for turns in (self.turns, self.sessions[turn.session_id]):
            del turns[bisect_left(turns, turn.order, key=ORDER)]
        if not self.sessions[turn.session_id]:
            del self.sessions[turn.session_id]

    def all_sessions(self) -> set[str | None]:
        return {*self.sessions, *self._superseded}

    def all_versions(self, session_id: str | None) -> list[Entry]:
        """Return a session's live turns, and then its discarded branches and earlier wordings."""
        return [*self.sessions.get(session_id, ()), *self._superseded.get(session_id, {}).values()]

    def quiet_since(self, session_id: str | None) -> int:
        """Return when a session's last turn was said, or arrived if it is dated later than that."""
        last = self.sessions[session_id][-1]
        return min(last.at, last.seq)

    def open_session(self, at: int, idle: int) -> str | None:
        """Return the automatic session that had a turn less than `idle` before `at`."""
        for index in reversed(range(bisect_right(self.turns, at, key=attrgetter("at")))):
            turn = self.turns[index]
            if at - turn.at >= idle:
                break
            if _AUTOMATIC.fullmatch(turn.session_id or ""):
                return turn.session_id
        return None


def new_session(at: int) -> str:
    return f"auto-{to_datetime(at):%Y%m%dT%H%M%S}"
