"""The records that are offered to a prompt: the profile, and those that bear on a query."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

import numpy as np

from memory_plugins._recall.corrections import Corrections, unranked
from memory_plugins._recall.features import code_of
from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import Found
from memory_plugins._recall.matching import closeness
from memory_plugins._recall.query import Query
from memory_plugins._recall.ranking import SHORTLIST, Match, Search
from memory_plugins._recall.selecting import Rows, admitted, confirms, importance, of_user
from memory_plugins._recall.shared import behind_own
from memory_plugins._text import roles
from memory_plugins._text.boilerplate import body
from memory_plugins._text.passages import Span, passage_span
from memory_plugins._text.quoting import read_summary
from memory_plugins._text.statements import Standing, withdraws
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Entry
from memory_plugins._vocabulary.filters import Selection
from memory_plugins._vocabulary.records import KINDS, MEMORY_TYPES

_WHOLE_CHARS = 1500
_MOST_PREFERENCES = 8
# A preference shares few words with the request that it should shape, so a faint match counts.
_FAINT, _CLEAR, _CLEAR_FOR_ANYONE = 0.12, 0.22, 0.27
_TURN, _FACT = KINDS.index("turn"), KINDS.index("fact")


@dataclass
class Offer:
    """What could go into a prompt. Each list has the most useful first.

    Attributes:
        core: Facts and statements on health, diet and identity.
        known: The other facts of the profile.
        facts: Facts by their match with the query, related or not.
        said: Related turns and summaries.
    """

    pinned: list[Found] = field(default_factory=list)
    requests: list[Found] = field(default_factory=list)
    core: list[Found] = field(default_factory=list)
    known: list[Found] = field(default_factory=list)
    facts: list[Found] = field(default_factory=list)
    preferences: list[Found] = field(default_factory=list)
    said: list[Found] = field(default_factory=list)

    def add_shared(self, name: str, other: "Offer") -> None:
        """Take in a shared memory's records: as data, and only what is pinned or related."""

        def labelled(found: Found) -> Found:
            needs = tuple(map(labelled, found.needs))
            return found._replace(shared=name, request=False, needs=needs)

        self.pinned += map(labelled, other.pinned)
        own = [found for found in self.facts if found.shared is None and found.match.related]
        self.facts += behind_own((labelled(f) for f in other.facts if f.match.related), own)
        self.said += behind_own(map(labelled, other.said), own)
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
        query: Query | None,
        history: Sequence[str] = (),
        hidden: Collection[str] = (),
    ) -> None:
        self._index, self._selection, self._query = index, selection, query
        self._is_turn, self._is_fact = index["kind"] == _TURN, index["kind"] == _FACT
        self._passing = admitted(index, selection)
        self._admitted = self._passing.copy()
        if history:
            codes = np.sort([code_of(message.strip()) for message in history])
            in_prompt = codes.take(codes.searchsorted(index["content"]), mode="clip")
            self._admitted &= ~((in_prompt == index["content"]) & self._is_turn)
        if hidden:
            self._admitted[index.rows_of(hidden)] = False
        self._current = self._admitted & (index["valid_until"] > selection.moment)
        self._of_user = of_user(index, selection)
        self._search = query and Search(index, query, selection, among=self._admitted)

    def offer(self, most: int, in_profile: int) -> Offer:
        """Offer enough for the most lines that could fit, in all and in the profile."""
        offer = Offer()
        statements, replaced = self._statements()
        if in_profile:
            rows = (self._current & (self._index["pinned"] | self._is_fact)).nonzero()[0]
            if len(rows):
                self._offer_records(offer, rows, most, in_profile)
            self._offer_statements(offer, statements, in_profile)
        if self._search:
            self._offer_matches(offer, self._search, most, most // 3 + 4)
            self._offer_preferences(offer, self._search.query, statements)
        self._attach_corrections(offer)
        if replaced:
            offer.said = [self._with_last_word(found, replaced) for found in offer.said]
        return offer

    def _statements(self) -> tuple[Rows, dict[int, int]]:
        """Return the places of the user's statements, newest first, with the last of each topic.

        With them comes, for the row of each earlier one on a topic, the place of the last.
        """
        index, statements = self._index, self._index.statements
        is_own = (self._passing & self._of_user)[statements["row"]]
        places = (is_own & (statements["standing"] != Standing.NEWS)).nonzero()[0]
        rows = statements["row"][places]
        places = places[np.lexsort((places, index["seq"][rows], index["at"][rows]))[::-1]]
        topics = statements["topic"][places]
        is_last = topics == 0
        last: dict[int, int] = {}
        replaced = {}
        for at in topics.nonzero()[0].tolist():
            is_last[at] = (place := last.setdefault(topics[at], places[at])) == places[at]
            if not is_last[at]:
                replaced[statements["row"].item(places[at])] = place
        return places[is_last], replaced

    def _with_last_word(self, found: Found, replaced: dict[int, int]) -> Found:
        if found.needs or (place := replaced.get(found.match.row)) is None:
            return found
        is_request = self._index.statements["standing"][place] == Standing.REQUEST
        later = self._sentences(np.array([place]), "request" if is_request else "corrects")
        return found._replace(needs=tuple(e for e in later if e.match.row != found.match.row))

    def _offer_records(self, offer: Offer, rows: Rows, most_pinned: int, most: int) -> None:
        index, policy = self._index, self._selection.policy
        stored, states = index["importance"][rows], index["states"][rows]
        # A fact that was stored with no thought for its importance is judged by its wording.
        is_core = (states > Standing.PREFERENCE) & (stored >= policy.fact_importance)
        weights = np.where(is_core, np.maximum(stored, policy.core_importance), stored)
        urgency = np.where(states == Standing.HEALTH, len(Standing), states * is_core)
        order = np.lexsort((index["seq"][rows], index["at"][rows], weights, urgency * is_core))[
            ::-1
        ]
        rows, is_core = rows[order], (weights >= policy.core_importance)[order]
        pinned = index["pinned"][rows]
        asked = self._is_fact[rows] & (
            index["memory_type"][rows] == MEMORY_TYPES.index("procedural")
        )
        offer.pinned = self._records(rows[pinned][:most_pinned])
        offer.requests = self._records(rows[asked & ~pinned][:most])
        offer.core = self._records(rows[is_core & ~asked & ~pinned][:most])
        offer.known = self._records(rows[~is_core & ~asked & ~pinned][: most - len(offer.core)])

    def _offer_statements(self, offer: Offer, statements: Rows, most: int) -> None:
        index = self._index
        standing = index.statements["standing"][statements]
        requests = self._not_withdrawn(statements[standing == Standing.REQUEST][: 2 * most])
        offer.requests += self._sentences(requests, "request")
        health = self._sentences(statements[standing == Standing.HEALTH][:most], "profile")
        urgent = sum(index["states"][each.match.row] == Standing.HEALTH for each in offer.core)
        offer.core[urgent:urgent] = health
        offer.core += self._sentences(statements[standing == Standing.IDENTITY][:most], "profile")

    def _not_withdrawn(self, newest_first: Rows) -> Rows:
        index, kept = self._index, dict[int, tuple[str | None, str]]()
        for place in newest_first.tolist():
            entry = index.entries[index.statements["row"].item(place)]
            words = entry.content[slice(*index.statements.at(place)[:2])]
            if not any(who == entry.name and withdraws(new, words) for who, new in kept.values()):
                kept[place] = entry.name, words
        return np.array([*kept], np.intp)

    def _records(self, rows: Rows) -> list[Found]:
        index, found = self._index, []
        weights = importance(index, rows, self._selection).tolist() if len(rows) else []
        for row, weight in zip(rows.tolist(), weights, strict=True):
            if confirms(self._selection, entry := index.entries[row]):
                is_request = _is_request(entry)
                why = "request" if is_request else "profile"
                each = unranked(index, row, self._selection, why, weight)
                found.append(each._replace(request=is_request, spans=(_shown(each.match),)))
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
        columns = rows, statements["start"][places], statements["end"][places]
        for at, (row, start, end) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
            entry = index.entries[row]
            if not confirms(self._selection, entry) or not self._admitted[row]:
                continue
            if index.dismissed and index["id"].item(row) >> 32 in index.dismissed:
                continue
            if any(
                self._stands_for(fact, entry.content[start:end]) for fact in learned.get(at, ())
            ):
                continue
            score = scores[at] if scores else weights[at]
            match = Match(entry, score, weights[at], {why: score}, (start, end), bool(scores), row)
            found.append(Found(match, (match.span,), request=why == "request"))
        return found

    def _stands_for(self, fact: int, sentence: str) -> bool:
        entry = self._index.entries[fact]
        if self._index["amended"][fact] or entry.superseded_by or self._passing[fact]:
            return not set(terms(entry.content)).isdisjoint(terms(sentence))
        return False

    def _offer_matches(self, offer: Offer, search: Search, most_facts: int, most: int) -> None:
        index, query = self._index, search.query
        facts = (self._admitted if query.about_past else self._current) & self._is_fact
        rows = [search.shortlist(most_facts, facts)]
        if not query.is_pleasantry:
            rows.append(search.shortlist(max(most, SHORTLIST), self._admitted & ~self._is_fact))
        ranking = search.rank(np.concatenate(rows))
        is_fact, is_ended = self._is_fact[ranking.rows], ~self._current[ranking.rows]
        wanted = is_fact & (ranking.related | ~is_ended)
        for match in search.matches(ranking, wanted.nonzero()[0][:most_facts]):
            is_current = bool(self._current[match.row])
            is_request = is_current and _is_request(match.entry)
            offer.facts.append(Found(match, (_shown(match),), is_request, not is_current))
        places = (~is_fact & ranking.related).nonzero()[0]
        pairs = zip(places.tolist(), ranking.rows[places].tolist(), strict=True)
        new = (at for at, row in pairs if self._is_turn[row] or not self._repeats_turns(row))
        for match in search.matches(ranking, np.fromiter(islice(new, most), np.intp)):
            start, end = _shown(match)
            if query.boilerplate and self._of_user[match.row]:
                first, last = body(match.entry.content, query.boilerplate)
                start, end = (first, last) if last - first < end - start else (start, end)
            offer.said.append(Found(match, ((start, end),)))
        # An old question tells little, so it does not take the place of an answer.
        offer.said.sort(key=lambda found: bool(index["only_asks"][found.match.row]))

    def _repeats_turns(self, row: int) -> bool:
        """Whether it is an extractive summary of turns that can be shown themselves."""
        index = self._index
        if not (entry := index.entries[row]).sources:
            return False
        speaker = _first_speaker(entry.content[:100])
        known = (*self._selection.policy.user_roles, *roles.ASSISTANT)
        is_known = speaker in index.names or speaker.casefold() in known
        if not (is_known or (speaker and code_of(speaker.casefold()) in index["role"])):
            return False
        source = index.row_of(code_of(entry.sources[-1 if entry.origin == "overview" else 0]))
        return source is not None and bool(self._passing[source])

    def _offer_preferences(self, offer: Offer, query: Query, places: Rows) -> None:
        statements = self._index.statements
        places = places[statements["standing"][places] != Standing.REQUEST]
        if query.is_pleasantry or query.is_open or not len(places):
            return
        close = closeness(self._index, query.vector, statements["vector"][places])
        best = np.argsort(-close, kind="stable")[:_MOST_PREFERENCES]
        top = close[best[0]]
        if query.is_personal:
            least = max(_FAINT, top / 3) if offer.said or top > _CLEAR else _CLEAR
        else:
            least = _CLEAR if top > _CLEAR_FOR_ANYONE else _CLEAR_FOR_ANYONE
        best = best[close[best] > least]
        scores = np.minimum(close[best], 1).tolist()
        offer.preferences = self._sentences(places[best], "statement", scores)

    def _attach_corrections(self, offer: Offer) -> None:
        index = self._index
        people = self._is_turn & index["by_a_person"]
        strength = self._search.matching.strength if self._search else None
        corrections = Corrections(index, self._selection, self._admitted, people, strength)
        lists = [offer.requests, offer.core, offer.preferences, offer.said]
        checked = iter(corrections.attach([found for some in lists for found in some]))
        for some in lists:
            some[:] = [found for _ in range(len(some)) if (found := next(checked))]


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
