"""Which of a user's own statements are offered to a prompt: for the profile, or for a query."""

from collections.abc import Sequence

import numpy as np

from memory_plugins._recall import later
from memory_plugins._recall.corrections import Corrections, unranked
from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.matching import Scores, closeness
from memory_plugins._recall.ranking import Match, Search
from memory_plugins._recall.scale import Scale
from memory_plugins._recall.selecting import Mask, Rows, confirms, importance
from memory_plugins._recall.statements import HEALTH, NEWS, REQUEST
from memory_plugins._text.words import terms
from memory_plugins._types.filters import Selection

SURE = 0.6
"""A statement with less confidence is shown only where it bears on the message."""

_MOST_CLOSE, _MOST_LINKED, _MOST_AWAITING = 14, 6, 6
# A preference shares few words with the request that it should shape, so a faint match counts.
_LEAST, _FAINT, _FAINT_OF_MEMORY, _CLEAR = -0.06, 0.1, 0.13, 0.3
_SHARE_OF_TURN, _WORTH_OF_WORDS, _WORTH_OF_CONFIDENCE = 0.15, 0.01, 0.1
_WHOLE_TURN_CHARS = 140


class Stated:
    """The statements in some of the user's turns.

    Args:
        turns: The rows that the user said in earnest, and that may be shown.
        passing: The rows that pass the filters, whether or not the prompt already holds them.
    """

    def __init__(self, index: Index, selection: Selection, turns: Mask, passing: Mask) -> None:
        self._index, self._selection, self._turns, self._passing = index, selection, turns, passing
        statements = index.statements
        places = (turns[statements["row"]] & (statements["kind"] <= NEWS)).nonzero()[0]
        rows = statements["row"][places]
        self._newest_first = places[np.lexsort((places, -index["seq"][rows], -index["at"][rows]))]

    def of_profile(self, kind: int, most: int) -> list[Found]:
        """Return the surest of a kind. Once an LLM has read a turn, its facts stand for it here."""
        index, statements, places = self._index, self._index.statements, self._newest_first
        places = places[(statements["kind"][places] == kind) & self._is_of_profile(places)]
        # Confidence counts in steps, so that among the surest the newest lead.
        places = places[np.argsort(-(statements["confidence"][places] * 5).round(), kind="stable")]
        # Copies of one message must not take all the room.
        wordings = index["wording"][statements["row"][places]] ^ statements["start"][places]
        places = places[np.sort(np.unique(wordings, return_index=True)[1])[:most]]
        return self._found(places, "request" if kind == REQUEST else "profile")

    def awaiting_llm(self) -> list[Found]:
        """Return the newest since an LLM last read a turn, as they may correct its facts."""
        index, places = self._index, self._newest_first
        if not (learned := index["learned"]).any():
            return []
        is_new = index["seq"][index.statements["row"][places]] > index["seq"][learned].max()
        is_new &= index.statements["confidence"][places] >= SURE / 2
        return self._found(places[is_new][:_MOST_AWAITING], "profile")

    def closest(self, search: Search, *, with_background: bool) -> tuple[list[Found], list[Found]]:
        """Return those that bear on a query, and then others that might, closest first."""
        query, statements, places = search.query, self._index.statements, self._newest_first
        if query.asks("pleasantry") or query.asks("open") or not len(places):
            return [], []
        rows, matching = statements["row"][places], search.matching
        scores = closeness(self._index, query, statements["vector"])[places]
        scores += _SHARE_OF_TURN * (matching.closeness[rows] - scores)
        scores += _WORTH_OF_WORDS * matching.words[rows]
        scores += _WORTH_OF_CONFIDENCE * (statements["confidence"][places] - 1)
        best = np.argsort(-scores, kind="stable")[:_MOST_CLOSE]
        faint = _FAINT if query.wants_advice > 0.5 else _FAINT_OF_MEMORY
        least = max(faint, scores.max() / 3) if query.asks("personal") else _CLEAR
        close = best[scores[best] > least]
        rest = best[len(close) :] if with_background else best[:0]
        rest = rest[scores[rest] > _LEAST]
        return (
            self._found(places[close], "statement", scores[close].clip(0, 1).tolist()),
            self._found(places[rest], "background"),
        )

    def bring_later(
        self,
        offered: Sequence[list[Found]],
        scale: Scale,
        strength: Scores | None,
        corrections: Corrections,
    ) -> None:
        """Give what the user told, in each of some lists, their later remarks on its subject."""
        index = self._index
        told = self._turns & ((index["tells"] > 0) | ~index["only_asks"])
        places = [(some, at) for some in offered for at in range(min(len(some), _MOST_LINKED))]
        if not (places := [(some, at) for some, at in places if told[some[at].match.row]]):
            return
        remarks = later.candidates(index, told, strength)
        linked = later.on_the_same_subject(
            index, scale, [some[at] for some, at in places], remarks, [at for _, at in places]
        )
        found = self._remarks(remarks, sorted(set().union(*linked)), corrections)
        for (some, at), numbers in zip(places, linked, strict=True):
            if brought := tuple(found[number] for number in numbers if number in found):
                some[at] = some[at]._replace(later=brought)

    def _remarks(
        self, remarks: later.Remarks, numbers: Sequence[int], corrections: Corrections
    ) -> dict[int, Found]:
        """Return some remarks by their number, without those that have since been corrected."""
        index, places = self._index, remarks.places[numbers]
        plain = remarks.rows[numbers][places < 0].tolist()
        turns = (unranked(index, row, self._selection, "later") for row in plain)
        found = [each for each in turns if confirms(self._selection, each.match.entry)]
        found = corrections.attach([*found, *self._found(places[places >= 0], "later")])
        by_start = {(each.match.row, each.match.span[0]): each for each in found if not each.needs}
        starts = (0 if place < 0 else index.statements["start"].item(place) for place in places)
        keys = zip(numbers, zip(remarks.rows[numbers].tolist(), starts, strict=True), strict=True)
        return {number: by_start[key] for number, key in keys if key in by_start}

    def _is_of_profile(self, places: Rows) -> Mask:
        statements = self._index.statements
        is_sure = statements["confidence"][places] >= SURE
        return np.asarray(is_sure & ~self._index["learned"][statements["row"][places]])

    def _found(self, places: Rows, why: str, scores: Sequence[float] = ()) -> list[Found]:
        """Return statements as excerpts of their turns, but for those that a fact stands for."""
        if not len(places):
            return []
        index, statements, found = self._index, self._index.statements, []
        rows = statements["row"][places]
        weights = importance(index, rows, self._selection).tolist()
        facts: dict[int, list[int]] = {}
        if index.grounds:
            for at, fact in zip(*index.grounds.pairs(index["id"][rows] >> 32), strict=True):
                facts.setdefault(at, []).append(fact)
        # A request stands under its own heading, whatever brought it into the prompt.
        requests = ((statements["kind"][places] == REQUEST) & self._is_of_profile(places)).tolist()
        columns = (statements[name][places].tolist() for name in ("row", "start", "end", "kind"))
        for at, (row, start, end, kind) in enumerate(zip(*columns, strict=True)):
            entry = index.entries[row]
            has_a_fact = any(
                self._stands_for(f, entry.content[start:end]) for f in facts.get(at, ())
            )
            if has_a_fact or not confirms(self._selection, entry):
                continue
            score, reason = (
                scores[at] if scores else weights[at],
                "request" if requests[at] else why,
            )
            match = Match(
                entry, score, weights[at], {reason: score}, (start, end), bool(scores), row
            )
            # Beside a query, a short turn is given whole: its other sentence may be the point.
            # What stands on another line may be a paste or a header.
            is_short = len(entry.content) <= _WHOLE_TURN_CHARS and "\n" not in entry.content
            is_whole = is_short and reason not in ("request", "profile")
            span = (0, len(entry.content)) if is_whole else match.span
            found.append(Found(match, (span,), requests[at], urgent=kind == HEALTH))
        return found

    def _stands_for(self, fact: int, sentence: str) -> bool:
        entry = self._index.entries[fact]
        if self._index["amended"][fact] or entry.superseded_by or self._passing[fact]:
            return not set(terms(entry.content)).isdisjoint(terms(sentence))
        return False
