"""What people have put in the profile or taken out. It overrules the reader and the LLM."""

from collections.abc import Iterable, Iterator

import numpy as np

from memory_plugins._recall.corrections import unranked
from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.selecting import Mask, confirms
from memory_plugins._text.passages import Span, overlap, sentence_spans
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Entry
from memory_plugins._types.filters import Selection


class ByHand:
    """The choices in one index. `count` is how many there are."""

    def __init__(self, index: Index, selection: Selection) -> None:
        self._index, self._selection = index, selection
        self._rows = index["choices"].nonzero()[0]
        self.count = int(index["choices"][self._rows].sum())
        self._learned_from: dict[int, list[Entry]] = {}
        if self.count and index.grounds:
            for at, fact in zip(*index.grounds.pairs(index["id"][self._rows] >> 32), strict=True):
                self._learned_from.setdefault(fact, []).append(index.entries[self._rows[at]])

    def put_in(self, admitted: Mask, earnest: Mask) -> Iterator[Found]:
        """Yield the sentences that were put in. Only an `earnest` turn's can be a request."""
        rows = self._rows[np.argsort(self._index["seq"][self._rows])]
        for row in rows[admitted[rows]].tolist():
            entry = self._index.entries[row]
            asked = [each[:2] for each in entry.statements or () if each.kind == "request"]
            for start, end, shown in entry.choices if confirms(self._selection, entry) else ():
                if shown:
                    span = start, end
                    request = bool(earnest[row]) and any(overlap(span, each) for each in asked)
                    why = "request" if request else "profile"
                    found = unranked(self._index, row, self._selection, why)
                    match = found.match._replace(span=span)
                    yield found._replace(match=match, spans=(span,), request=request)

    def staying(self, offered: Iterable[Found]) -> Iterator[Found]:
        """Keep what was taken out only where it bears on the message, and never as a request."""
        for found in offered:
            if not any(map(self._is_out, (found, *found.needs))):
                later = (each for each in found.later if not self._is_out(each))
                yield found if found.match.related else found._replace(later=tuple(later))
            elif found.match.related:
                why = {name: part for name, part in found.match.why.items() if name != "request"}
                yield found._replace(match=found.match._replace(why=why), request=False)

    def _is_out(self, found: Found) -> bool:
        entry = found.match.entry
        turns = () if entry.pinned else self._learned_from.get(found.match.row, ())
        return any(_is_out(entry, span) for span in found.spans) or any(
            _is_out(turn, _said_at(entry, turn)) for turn in turns
        )


def _is_out(entry: Entry, span: Span) -> bool:
    """The choice for a sentence outweighs that for its whole record, and a pin outweighs both."""
    own = [shown for start, end, shown in entry.choices if overlap(span, (start, end))]
    whole = [shown for _, end, shown in entry.choices if not end]
    return not (entry.pinned or all(own or whole))


def _said_at(fact: Entry, turn: Entry) -> Span:
    """Return the one sentence that a fact rests on. An LLM may quote a whole message for it."""
    quoted = [(start, end) for id, start, end in fact.quotations if id == turn.id]
    spans, words = sentence_spans(turn.content), set(terms(fact.content))
    return max(
        spans,
        key=lambda span: (
            any(overlap(span, each) for each in quoted),
            len(words.intersection(terms(turn.content[slice(*span)]))),
        ),
        default=(0, 0),
    )
