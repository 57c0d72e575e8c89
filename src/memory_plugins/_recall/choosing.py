"""The records that are offered to a prompt: the profile, and those that bear on a query."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from memory_plugins._recall import later
from memory_plugins._recall.corrections import Corrections, unranked
from memory_plugins._recall.features import code_of
from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.matching import closeness
from memory_plugins._recall.query import Query
from memory_plugins._recall.ranking import SHORTLIST, Match, Search
from memory_plugins._recall.scale import Scale
from memory_plugins._recall.selecting import Rows, admitted, confirms, importance, of_user, played
from memory_plugins._recall.shared import behind_own
from memory_plugins._recall.statements import HEALTH, IDENTITY, NEWS, REQUEST
from memory_plugins._text import roles
from memory_plugins._text.boilerplate import body
from memory_plugins._text.passages import Span, passage_span, sentence_spans
from memory_plugins._text.quoting import read_summary
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Entry
from memory_plugins._types.filters import Selection
from memory_plugins._types.records import KINDS, MEMORY_TYPES

_WHOLE_CHARS, _BRIEF_CHARS = 1500, 170
_WORTH_OF_A_WORD = 0.15
_MOST_STATEMENTS, _MOST_BACKGROUND = 8, 20
_FAINT, _CLEAR, _WORTH_OF_CONFIDENCE = 0.12, 0.3, 0.15
_WHOLE_TURN_CHARS = 140
_ANSWERED = 0.7
_MOST_LINKED = 12
SURE = 0.6  # A statement with less confidence is shown only where it bears on the message.
_TURN, _FACT = KINDS.index("turn"), KINDS.index("fact")


@dataclass
class Offer:
    """What could go into a prompt. Each list has the most useful first.

    Attributes:
        core: Facts and statements on health, diet and identity.
        known: The other facts of the profile.
        facts: Facts by their match with the query, related or not.
        statements: What the user stated that bears on the query.
        background: Their other statements, for a message that anything about them may shape.
        said: Related turns and summaries.
        related: How many records are related, be they offered or not.
        wants_all: The query counts or lists, so it needs every match and little of each.
    """

    pinned: list[Found] = field(default_factory=list)
    requests: list[Found] = field(default_factory=list)
    core: list[Found] = field(default_factory=list)
    known: list[Found] = field(default_factory=list)
    facts: list[Found] = field(default_factory=list)
    statements: list[Found] = field(default_factory=list)
    background: list[Found] = field(default_factory=list)
    said: list[Found] = field(default_factory=list)
    related: int = 0
    wants_all: bool = False

    def add_shared(self, name: str, other: "Offer") -> None:
        """Take in a shared memory's records: as data, and only what is pinned or related."""

        def labelled(found: Found) -> Found:
            needs = tuple(map(labelled, found.needs))
            return found._replace(shared=name, request=False, needs=needs)

        self.pinned += map(labelled, other.pinned)
        own = [found for found in self.facts if found.shared is None and found.match.related]
        self.facts += behind_own((labelled(f) for f in other.facts if f.match.related), own)
        self.said += behind_own(map(labelled, other.said), own)
        self.related += other.related
        for ranked in self.facts, self.said:
            ranked.sort(key=lambda found: -found.match.score)


class Chooser:
    """Makes an offer from one index, which must not change meanwhile.

    Args:
        history: The messages that the prompt already holds.
        hidden: The ids of other records to leave out.
    """

    def __init__(
        self,
        index: Index,
        selection: Selection,
        scale: Scale,
        query: Query | None,
        history: Sequence[str] = (),
        hidden: Collection[str] = (),
    ) -> None:
        self._index, self._selection, self._scale = index, selection, scale
        self._is_turn, self._is_fact = index["kind"] == _TURN, index["kind"] == _FACT
        self._passing = admitted(index, selection)
        self.admitted = self._passing.copy()
        if history:
            codes = np.sort([code_of(message.strip()) for message in history])
            in_prompt = codes.take(codes.searchsorted(index["content"]), mode="clip")
            self.admitted &= ~((in_prompt == index["content"]) & self._is_turn)
        if hidden:
            self.admitted[index.rows_of(hidden)] = False
        self._current = self.admitted & (index["valid_until"] > selection.moment)
        self._of_user, self._played = of_user(index, selection), played(index, selection)
        self._search = query and Search(index, query, selection, among=self.admitted)

    def offer(self, most: int, in_profile: int) -> Offer:
        """Offer enough for the most lines that could fit, in all and in the profile."""
        offer = Offer()
        statements = self._statements()
        if in_profile:
            rows = (self._current & (self._index["pinned"] | self._is_fact)).nonzero()[0]
            if len(rows):
                self._offer_records(offer, rows, most, in_profile)
            self._offer_profile(offer, statements, in_profile)
        if self._search:
            self._offer_matches(offer, self._search, most, most // 3 + 4)
            self._offer_closest(offer, self._search.query, statements, bool(in_profile))
        corrections = Corrections(self._index, self._selection, self.admitted)
        for some in offer.requests, offer.core, offer.statements, offer.background, offer.said:
            some[:] = corrections.attach(some)
        self._attach_later(offer, corrections)
        return offer

    def _statements(self) -> Rows:
        """Return the places of what the user stated in earnest, newest first."""
        index, statements = self._index, self._index.statements
        is_own = (self.admitted & self._of_user & ~self._played)[statements["row"]]
        places = (is_own & (statements["kind"] <= NEWS)).nonzero()[0]
        rows = statements["row"][places]
        return np.asarray(places[np.lexsort((places, -index["seq"][rows], -index["at"][rows]))])

    def _offer_records(self, offer: Offer, rows: Rows, most_pinned: int, most: int) -> None:
        index, policy = self._index, self._selection.policy
        stored, states = index["importance"][rows], index["states"][rows]
        # A fact that was stored with no thought for its importance is judged by its wording.
        is_core = (states <= IDENTITY) & (stored >= policy.fact_importance)
        weights = np.where(is_core, np.maximum(stored, policy.core_importance), stored)
        urgency = is_core & (states == HEALTH)
        order = np.lexsort((index["seq"][rows], index["at"][rows], weights, urgency))[::-1]
        rows, is_core = rows[order], (weights >= policy.core_importance)[order]
        pinned = index["pinned"][rows]
        asked = self._is_fact[rows] & (
            index["memory_type"][rows] == MEMORY_TYPES.index("procedural")
        )
        offer.pinned = self._records(rows[pinned][:most_pinned])
        offer.requests = self._records(rows[asked & ~pinned][:most])
        offer.core = self._records(rows[is_core & ~asked & ~pinned][:most])
        offer.known = self._records(rows[~is_core & ~asked & ~pinned][: most - len(offer.core)])

    def _offer_profile(self, offer: Offer, places: Rows, most: int) -> None:
        """Once an LLM has read a turn, its facts stand for it here, also if it found none."""
        index, statements = self._index, self._index.statements
        places = places[~index["learned"][statements["row"][places]]]
        # Confidence counts in steps, so that among the surest the newest lead.
        confidence = statements["confidence"][places]
        order = np.argsort(-(confidence * 5).round(), kind="stable")
        places = places[order[confidence[order] >= SURE]]
        requests, health, identity = (
            self._sentences(self._distinct(places[statements["kind"][places] == kind], most), why)
            for kind, why in ((REQUEST, "request"), (HEALTH, "profile"), (IDENTITY, "profile"))
        )
        offer.requests += requests
        urgent = sum(each.urgent for each in offer.core)
        offer.core[urgent:urgent] = health
        offer.core += identity

    def _distinct(self, places: Rows, most: int) -> Rows:
        """Return the first statements, so that copies of one message do not take all the room."""
        statements = self._index.statements
        wordings = self._index["wording"][statements["row"][places]] ^ statements["start"][places]
        return np.asarray(places[np.sort(np.unique(wordings, return_index=True)[1])[:most]])

    def _records(self, rows: Rows) -> list[Found]:
        index, found = self._index, []
        weights = importance(index, rows, self._selection).tolist() if len(rows) else []
        for row, weight in zip(rows.tolist(), weights, strict=True):
            if confirms(self._selection, entry := index.entries[row]):
                is_request = _is_request(entry)
                why = "request" if is_request else "profile"
                each = unranked(index, row, self._selection, why, weight)
                spans, urgent = (_shown(each.match),), bool(index["states"][row] == HEALTH)
                found.append(each._replace(request=is_request, spans=spans, urgent=urgent))
        return found

    def _sentences(self, places: Rows, why: str, scores: Sequence[float] = ()) -> list[Found]:
        """Return statements as excerpts of their turns, but for those that a fact stands for."""
        if not len(places):
            return []
        index, statements, found = self._index, self._index.statements, []
        rows = statements["row"][places]
        weights = importance(index, rows, self._selection).tolist()
        learned: dict[int, list[int]] = {}
        if len(index.grounds.keys):
            for at, fact in zip(*index.grounds.pairs(index["id"][rows] >> 32), strict=True):
                learned.setdefault(at, []).append(fact)
        columns = (statements[name][places].tolist() for name in ("row", "start", "end", "kind"))
        for at, (row, start, end, kind) in enumerate(zip(*columns, strict=True)):
            entry = index.entries[row]
            if not confirms(self._selection, entry):
                continue
            if any(
                self._stands_for(fact, entry.content[start:end]) for fact in learned.get(at, ())
            ):
                continue
            score = scores[at] if scores else weights[at]
            match = Match(
                entry, score, weights[at], {why: score}, (start, end), why == "statement", row
            )
            # A later request stands beside the one that it follows, under the same heading.
            is_request = kind == REQUEST and not index["learned"][row]
            is_request = is_request and statements["confidence"][places[at]] >= SURE
            # Beside a query, a short turn is given whole: its other sentence may be the point.
            is_whole = why not in ("request", "profile") and len(entry.content) <= _WHOLE_TURN_CHARS
            span = (0, len(entry.content)) if is_whole and not is_request else match.span
            found.append(Found(match, (span,), bool(is_request), urgent=kind == HEALTH))
        return found

    def _stands_for(self, fact: int, sentence: str) -> bool:
        entry = self._index.entries[fact]
        if self._index["amended"][fact] or entry.superseded_by or self._passing[fact]:
            return not set(terms(entry.content)).isdisjoint(terms(sentence))
        return False

    def _offer_matches(self, offer: Offer, search: Search, most_facts: int, most: int) -> None:
        index, query = self._index, search.query
        facts = (self.admitted if query.about_past else self._current) & self._is_fact
        rows = [search.shortlist(most_facts, facts)]
        if not query.asks("pleasantry"):
            rows.append(search.shortlist(max(most, SHORTLIST), self.admitted & ~self._is_fact))
        ranking = search.rank(np.concatenate(rows))
        is_fact, is_ended = self._is_fact[ranking.rows], ~self._current[ranking.rows]
        wanted = is_fact & (ranking.related | ~is_ended)
        for match in search.matches(ranking, wanted.nonzero()[0][:most_facts]):
            is_current = bool(self._current[match.row])
            is_request = is_current and _is_request(match.entry)
            found = Found(match, (_shown(match),), is_request, not is_current)
            offer.facts.append(found._replace(corrected=index.is_corrected(match.row)))
        places = (~is_fact & ranking.related).nonzero()[0]
        pairs = zip(places.tolist(), ranking.rows[places].tolist(), strict=True)
        new = [at for at, row in pairs if self._is_turn[row] or not self._repeats_turns(row)]
        offer.related = len(new) + int(np.count_nonzero(is_fact & ranking.related))
        offer.wants_all = query.asks("many")
        most = most_facts if offer.wants_all else most
        for match in search.matches(ranking, np.array(new[:most], np.intp)):
            start, end = self._brief(match, query) if offer.wants_all else _shown(match)
            if query.boilerplate and self._of_user[match.row]:
                first, last = body(match.entry.content, query.boilerplate)
                start, end = (first, last) if last - first < end - start else (start, end)
            offer.said.append(Found(match, ((start, end),), played=bool(self._played[match.row])))
        # An old question tells little, so it does not take the place of an answer.
        offer.said.sort(key=lambda found: bool(index["only_asks"][found.match.row]))

    def _brief(self, match: Match, query: Query) -> Span:
        """Return the sentences of a match that hold the query's words, or state what is closest."""
        (first, last), content = match.span, match.entry.content
        if last - first <= _BRIEF_CHARS or match.entry.kind != "turn":
            return _shown(match)
        spans = [(first + a, first + b) for a, b in sentence_spans(content[first:last])]
        worth = [_WORTH_OF_A_WORD * len(query.terms.keys() & terms(content[a:b])) for a, b in spans]
        statements = self._index.statements
        for place in statements.of_row(match.row):
            [close] = closeness(self._index, query, statements["vector"][[place]])
            for at, (start, end) in enumerate(spans):
                worth[at] += (close + _WORTH_OF_A_WORD) * (
                    start <= statements["start"][place] < end
                )
        best = low = high = worth.index(max(worth))
        for at in sorted(range(len(spans)), key=lambda at: (-worth[at], abs(at - best))):
            if spans[max(high, at)][1] - spans[min(low, at)][0] <= _BRIEF_CHARS:
                low, high = min(low, at), max(high, at)
        return spans[low][0], spans[high][1]

    def _repeats_turns(self, row: int) -> bool:
        """Whether it is an extractive summary of turns that can be shown themselves."""
        index = self._index
        if not (entry := index.entries[row]).sources:
            return False
        speaker = _first_speaker(entry.content[:100])
        known = (*self._selection.policy.user_roles, *roles.ASSISTANT, *index.roles)
        if not (speaker in index.names or speaker.casefold() in known):
            return False
        source = index.row_of(code_of(entry.sources[-1 if entry.origin == "overview" else 0]))
        return source is not None and bool(self._passing[source])

    def _offer_closest(self, offer: Offer, query: Query, places: Rows, at_large: bool) -> None:
        """A statement often shares no word with the message that it should shape."""
        if query.asks("pleasantry") or query.asks("open") or not len(places):
            return
        close = closeness(self._index, query, self._index.statements["vector"])[places]
        sure = self._index.statements["confidence"][places]
        scores = close + _WORTH_OF_CONFIDENCE * (sure - 1)
        best = np.argsort(-scores, kind="stable")[: _MOST_STATEMENTS + _MOST_BACKGROUND]
        top, is_personal = scores[best[0]], query.asks("personal")
        least = max(_FAINT, top / 3) if is_personal else _CLEAR
        clear = min(np.count_nonzero(scores[best] > least), _MOST_STATEMENTS)
        found = (places[best], scores[best].clip(0.001, 1).tolist())
        offer.statements = self._sentences(found[0][:clear], "statement", found[1][:clear])
        is_answered = bool(offer.said) and offer.said[0].match.score > _ANSWERED
        if at_large and is_personal and not (is_answered or query.asks("many")):
            offer.background = self._sentences(found[0][clear:], "background", found[1][clear:])

    def _attach_later(self, offer: Offer, corrections: Corrections) -> None:
        """Give what the user told their later remarks on its subject."""
        index = self._index
        told = self.admitted & self._of_user & ~self._played
        told &= (index["tells"] > 0) | ~index["only_asks"]
        lists = [offer.requests, offer.core, offer.statements, offer.background]
        lists += [] if offer.wants_all else [offer.said]
        places = [
            (some, at)
            for some in lists
            for at, e in enumerate(some[:_MOST_LINKED])
            if told[e.match.row]
        ]
        if not places:
            return
        strength = self._search.matching.strength if self._search else None
        remarks = later.candidates(index, told, strength)
        shown = [some[at] for some, at in places]
        linked = later.on_the_same_subject(index, self._scale, shown, remarks)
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
        found = corrections.attach([*found, *self._sentences(places[places >= 0], "later")])
        by_start = {(each.match.row, each.match.span[0]): each for each in found if not each.needs}
        starts = (0 if place < 0 else index.statements["start"].item(place) for place in places)
        keys = zip(numbers, zip(remarks.rows[numbers].tolist(), starts, strict=True), strict=True)
        return {number: by_start[key] for number, key in keys if key in by_start}


@lru_cache(maxsize=1024)
def _first_speaker(summary: str) -> str:
    return "".join(said.speaker for said in read_summary(summary)[:1])


def _is_request(entry: Entry) -> bool:
    return entry.kind == "fact" and entry.memory_type == "procedural"


def _shown(match: Match) -> Span:
    """A long record gives the passage that matched. Facts and most summaries are given whole."""
    entry = match.entry
    if entry.kind != "turn" and len(entry.content) <= _WHOLE_CHARS:
        return 0, len(entry.content)
    return match.span if match.span[1] - match.span[0] <= _WHOLE_CHARS else passage_span(entry, 0)
