"""The records that are offered to a prompt: the profile, and those that bear on a query."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from memory_plugins._recall import lessons
from memory_plugins._recall.by_hand import ByHand
from memory_plugins._recall.corrections import Corrections, unranked
from memory_plugins._recall.features import code_of
from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.matching import closeness, usual_vector
from memory_plugins._recall.query import Query
from memory_plugins._recall.ranking import SHORTLIST, Match, Ranking, Search
from memory_plugins._recall.scale import Scale
from memory_plugins._recall.selecting import Rows, admitted, confirms, importance, of_user, played
from memory_plugins._recall.shared import behind_own
from memory_plugins._recall.stated import Stated
from memory_plugins._recall.statements import HEALTH, IDENTITY, REQUEST
from memory_plugins._text import roles
from memory_plugins._text.boilerplate import body
from memory_plugins._text.passages import Span, is_only_a_question, passage_span, sentence_spans
from memory_plugins._text.quoting import read_summary
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Entry
from memory_plugins._types.filters import Selection
from memory_plugins._types.records import KINDS, MEMORY_TYPES

_WHOLE_CHARS, _BRIEF_CHARS = 1500, 170
_WORTH_OF_A_WORD = 0.15
_EXAMPLES, _FOR_TELLING, _MAY_COUNT = 5, 0.15, 0.1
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
        lessons: Those that were learned on tasks like the query.
        runs: The few tool turns that match it best.
        related: How many records are related, be they offered or not.
        wants_all: The query counts or lists, so it needs every match and little of each.
        days_apart: The same words on another day are another answer to it.
        asks_memory: It asks what was said, so its matches matter more than who the user is.
    """

    pinned: list[Found] = field(default_factory=list)
    requests: list[Found] = field(default_factory=list)
    core: list[Found] = field(default_factory=list)
    known: list[Found] = field(default_factory=list)
    facts: list[Found] = field(default_factory=list)
    statements: list[Found] = field(default_factory=list)
    background: list[Found] = field(default_factory=list)
    said: list[Found] = field(default_factory=list)
    lessons: list[Found] = field(default_factory=list)
    runs: list[Found] = field(default_factory=list)
    related: int = 0
    wants_all: bool = False
    days_apart: bool = False
    asks_memory: bool = False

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
        # What tools did is chosen apart, so that it never takes the place of what was said.
        self._runs = self.admitted & (index["role"] == code_of("tool"))
        self._is_work = self._runs | (index["kind"] == lessons.LESSON)
        self._current = self.admitted & (index["valid_until"] > selection.moment)
        self._of_user, self._played = of_user(index, selection), played(index, selection)
        self._search = query and Search(index, query, selection, among=self.admitted)

    def offer(self, most: int, in_profile: int) -> Offer:
        """Offer enough for the most lines that could fit, in all and in the profile."""
        offer = Offer()
        index, search = self._index, self._search
        earnest = self.admitted & self._of_user & ~self._played
        stated = Stated(index, self._selection, earnest, self._passing)
        by_hand = ByHand(index, self._selection)
        if in_profile:
            in_profile += by_hand.count
            rows = (self._current & (index["pinned"] | self._is_fact)).nonzero()[0]
            if len(rows):
                self._offer_records(offer, rows, most, in_profile)
            offer.requests += stated.of_profile(REQUEST, in_profile)
            urgent = sum(each.urgent for each in offer.core)
            offer.core[urgent:urgent] = stated.of_profile(HEALTH, in_profile)
            offer.core += stated.of_profile(IDENTITY, in_profile)
            offer.known[:0] = stated.awaiting_llm()
            for found in by_hand.put_in(self.admitted, earnest):
                (offer.requests if found.request else offer.core).insert(0, found)
        if search:
            self._offer_matches(offer, search, most, most // 3 + 4)
            offer.runs = lessons.runs_like(search, self._runs)
            is_open_ended = search.query.asks("personal") and not (offer.asks_memory and offer.said)
            offer.statements, offer.background = stated.closest(
                search, with_background=is_open_ended and in_profile > 0
            )
        corrections = Corrections(index, self._selection, self.admitted)
        lists = [offer.requests, offer.core, offer.statements, offer.background, offer.said]
        for some in lists:
            some[:] = corrections.attach(some)
        strength = search.matching.strength if search else None
        # A count, or a question about some days, is not about what holds now.
        is_of_then = offer.wants_all or (search and search.query.periods and offer.asks_memory)
        scale = self._scale
        if search and search.query.boilerplate:
            # A header makes all of a user's messages alike, however few they are.
            scale = scale._replace(usual=index.mean_vector)
        stated.bring_later(lists[:2] if is_of_then else lists, scale, strength, corrections)
        for some in (*lists, offer.known, offer.facts) if by_hand.count else ():
            some[:] = by_hand.staying(some)
        return offer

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

    def _offer_matches(self, offer: Offer, search: Search, most_facts: int, most: int) -> None:
        index, query = self._index, search.query
        facts = (self.admitted if query.about_past else self._current) & self._is_fact
        rows = [search.shortlist(most_facts, facts)]
        if not query.asks("pleasantry"):
            said = self.admitted & ~self._is_fact & ~self._is_work
            rows.append(search.shortlist(max(most, SHORTLIST), said))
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
        offer.wants_all, offer.days_apart = query.asks("many"), query.tells_days_apart
        offer.asks_memory = query.asks("personal") and query.wants_advice < 0.5
        most = most_facts if offer.wants_all else most
        if offer.wants_all and offer.asks_memory:
            new += self._might_count(search, ranking).tolist()
        for match in search.matches(ranking, np.array(new[:most], np.intp)):
            start, end = self._brief(match, query) if offer.wants_all else _shown(match)
            if query.boilerplate and self._of_user[match.row]:
                first, last = body(match.entry.content, query.boilerplate)
                start, end = (first, last) if last - first < end - start else (start, end)
            offer.said.append(Found(match, ((start, end),), played=bool(self._played[match.row])))
        # An old question tells little, so it does not take the place of an answer.
        is_idle = index["only_asks"] & (index["tells"] == 0)
        if search.query.asks("me") and offer.wants_all:
            is_idle |= ~self._of_user
        offer.said.sort(key=lambda found: (not found.match.related, is_idle.item(found.match.row)))

    def _might_count(self, search: Search, ranking: Ranking) -> Rows:
        """Return the places of the unrelated turns that might be occasions too, likeliest first.

        A count is wrong if one is missed. They are often more like each other than like the query.
        """
        index, rows = self._index, ranking.rows
        own = self._of_user[rows] & self._is_turn[rows]
        vectors = index["vector"][index["first_passage"][rows]]
        vectors = vectors - usual_vector(index, search.query.scale)
        best = vectors[own][:_EXAMPLES]
        alike = np.vecdot(vectors, best.sum(axis=0)) / max(len(best), 1)
        worth = search.matching.closeness[rows] + alike + _FOR_TELLING * index["tells"][rows]
        places = (own & ~ranking.related & (worth > _MAY_COUNT)).nonzero()[0]
        return np.asarray(places[np.argsort(-worth[places], kind="stable")])

    def _brief(self, match: Match, query: Query) -> Span:
        """Return the sentences of a match that hold the query's words, or state what is closest."""
        (first, last), content = match.span, match.entry.content
        if match.entry.kind != "turn":
            return _shown(match)
        spans = [(first + a, first + b) for a, b in sentence_spans(content[first:last])]
        while spans[1:] and is_only_a_question(content[slice(*spans[-1])]):
            spans.pop()
        if not spans or spans[-1][1] - first <= _BRIEF_CHARS:
            return first, spans[-1][1] if spans else last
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
