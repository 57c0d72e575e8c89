"""What the turns around a turn say about it."""

import numpy as np

from memory_plugins._recall.index import Index
from memory_plugins._recall.matching import Scores
from memory_plugins._recall.selecting import Mask, Rows

_REACH = 10
_STEPS = np.arange(-_REACH, _REACH + 1)[:, None]
_BEFORE = slice(_REACH - 1, None, -1)
# In characters, the distances over which a turn's bearing falls to 1/e.
_WORDS_CARRY, _TOPIC_CARRIES, _OPENING_LASTS = 800, 4000, 300


class Surroundings:
    """A window on the session around each of some rows. Its arrays are by step and by row.

    Distance is counted in text and not in turns. So a burst of short messages hangs together,
    while the turns on either side of a long reply have little to do with each other.
    """

    def __init__(self, index: Index, rows: Rows, admitted: Mask) -> None:
        self._index, self._rows = index, rows
        places = np.empty_like(index.order)
        places[index.order] = np.arange(len(places))
        wanted = places[rows] + _STEPS
        self._window = index.order.take(wanted, mode="clip")
        self._in_session = (wanted >= 0) & (wanted < len(places))
        self._in_session &= index["thread"][self._window] == index["thread"][rows]
        self._counted = self._in_session & admitted[self._window]
        self._chars = (index["chars"][self._window] * self._in_session).astype(np.float32)
        middles = self._chars.cumsum(axis=0) - self._chars / 2
        ahead = middles - middles[_REACH]
        # What follows a turn says less about it than what led to it.
        self._distance = np.maximum(-ahead, 2 * ahead)
        self._near = self._bearing(_WORDS_CARRY)

    def missing_words(self, by_term: Scores) -> Scores:
        """Return the score of the query's terms that the turn lacks and a neighbour has."""
        scores = by_term.take(self._window, axis=1)
        nearest = (scores * self._near).max(axis=1)
        return np.asarray((nearest * (scores[:, _REACH] == 0)).sum(axis=0))

    def topic(self, strength: Scores) -> Scores:
        """Return the best match in this part of the conversation, the turn itself included."""
        return np.asarray((strength[self._window] * self._bearing(_TOPIC_CARRIES)).max(axis=0))

    def question_answered(self, strength: Scores) -> Scores:
        """Return the best match in what the last other speaker said, if that held a question."""
        index, earlier = self._index, self._window[_BEFORE]
        speakers = index["speaker"][earlier]
        other = speakers != index["speaker"][self._rows]
        handed_back = np.logical_or.accumulate(other) & ~other
        prompt = other & ~np.logical_or.accumulate(handed_back)
        asked = (prompt & self._counted[_BEFORE] & index["asks"][earlier]).any(axis=0)
        matches = strength[earlier] * self._near[_BEFORE]
        return np.asarray((matches * prompt).max(axis=0) * asked)

    def opening(self) -> Scores:
        """Return how near the turn is to the start of its session, where people bring news."""
        said_before = self._chars[_BEFORE].sum(axis=0)
        return np.asarray(np.exp(-said_before / _OPENING_LASTS) * ~self._in_session[0])

    def _bearing(self, carries: int) -> Scores:
        return np.asarray(np.exp(self._distance / -carries) * self._counted)
