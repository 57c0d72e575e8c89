"""What must be shown with a record, because an LLM or a person has corrected what it says."""

from collections.abc import Sequence

import numpy as np

from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.ranking import Match
from memory_plugins._recall.selecting import Mask, confirms, importance, overruled
from memory_plugins._text.passages import passage_span
from memory_plugins._text.words import terms
from memory_plugins._types.filters import Selection
from memory_plugins._types.records import KINDS


def unranked(
    index: Index, row: int, selection: Selection, why: str, weight: float | None = None
) -> Found:
    """Return a record that is shown for another reason than its match with a query."""
    entry = index.entries[row]
    if weight is None:
        weight = importance(index, np.array([row]), selection).item()
    span = (0, len(entry.content)) if entry.kind == "fact" else passage_span(entry, 0)
    match = Match(entry, weight, weight, {why: weight}, span, False, row)
    ended = bool(index["valid_until"][row] <= selection.moment)
    return Found(match, (span,), ended=ended, corrected=index.is_corrected(row))


class Corrections:
    """Finds them by the facts that were learned from turns. `admitted` rows may be shown."""

    def __init__(self, index: Index, selection: Selection, admitted: Mask) -> None:
        self._index, self._selection, self._admitted = index, selection, admitted

    def attach(self, found: Sequence[Found]) -> list[Found]:
        """Return each with what it needs, and leave it out where that cannot be shown."""
        by_facts = self._by_facts(found)
        return [
            each._replace(needs=needs) if needs else each
            for at, each in enumerate(found)
            if (needs := by_facts.get(at, ())) is not None
        ]

    def _by_facts(self, found: Sequence[Found]) -> dict[int, tuple[Found, ...] | None]:
        index = self._index
        if not (found and index.grounds):
            return {}
        turns = [(at, row) for at, each in enumerate(found) for row in self._turns_behind(each)]
        rows = np.array([row for _, row in turns], np.intp)
        needs: dict[int, tuple[Found, ...] | None] = {}
        for turn, old, live in overruled(index, np.unique(rows), self._selection):
            stale = set(terms(index.entries[old].content))
            for at in (at for at, row in turns if row == turn):
                each = found[at]
                is_the_turn = each.match.row == turn and each.spans == ((0, index["chars"][turn]),)
                if not is_the_turn and stale.isdisjoint(terms(each.words)):
                    continue
                shown = self._showing(live, turn)
                so_far = needs.get(at, ())
                needs[at] = None if shown is None or so_far is None else (*so_far, shown)
        return needs

    def _turns_behind(self, found: Found) -> list[int]:
        """A reply repeats what it answers, and a summary what it covers."""
        index, entry, row = self._index, found.match.entry, found.match.row
        if entry.kind == "summary":
            rows = index.rows_of(entry.sources)
            folded = (row for row in rows if index["kind"][row] == KINDS.index("summary"))
            return rows + index.rows_of(id for row in folded for id in index.entries[row].sources)
        if entry.kind != "turn":
            return []
        return [row] if index["by_a_person"][row] else index.turn_before(row)

    def _showing(self, fact: int | None, turn: int) -> Found | None:
        """Return a live fact or, where facts are filtered out, the turn that it was said in."""
        if fact is None:
            return None
        index = self._index
        for row in fact, *index.rows_of(index.entries[fact].grounds):
            if (
                row != turn
                and self._admitted[row]
                and confirms(self._selection, index.entries[row])
            ):
                return unranked(index, row, self._selection, "corrects")
        return None
