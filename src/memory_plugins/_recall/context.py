"""Fitting what is offered into a token budget."""

from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from math import inf

from memory_plugins._recall import lines
from memory_plugins._recall.choosing import Offer
from memory_plugins._recall.lines import Found, Line
from memory_plugins._text.dates import local
from memory_plugins._text.passages import Span, passage_span, sentence_spans
from memory_plugins._text.words import terms

_PROFILE_TOKENS = 300
_RECENT_MESSAGES = 30
_CLIPPED_CHARS = (400, 80, 20)
_ROOM_FOR_A_WARNING = 6  # In a smaller budget it would take the place of the answer.
# These many matches go before the statements: for a question about memory, and for any other.
_FIRST_OF_MEMORY, _FIRST = 12, 2
_STATEMENTS_SHARE = 0.9
_MOST_MISSES, _SEARCHED = 4, 50


def profile_share(max_tokens: int) -> int:
    """Return the part of a context's budget that its profile may take."""
    return max(min(_PROFILE_TOKENS, max_tokens * 3 // 4), max_tokens * 3 // 10, 1)


def least_line(count: Callable[[str], int]) -> int:
    return count("- [2000-01-01] fact: a") + 1


def most_lines(count: Callable[[str], int], *budgets: int) -> list[int]:
    """Return how many lines each budget could hold at the most."""
    return [-(-tokens // least_line(count)) for tokens in budgets]


class Page:
    """The lines chosen so far, and the tokens that they take with their frame.

    Args:
        wanted: The query's terms, around which a long record is cut.
        history: The messages that the prompt already holds.
        hide: Takes out secrets, which a record has if it was stored before they were hidden.
    """

    def __init__(
        self,
        count: Callable[[str], int],
        zone: tzinfo,
        *,
        wanted: Iterable[int] = (),
        history: Sequence[str] = (),
        with_ids: bool = False,
        hide: Callable[[str], str] = str,
    ) -> None:
        self._hide = hide
        self._count, self._zone, self._with_ids = count, zone, with_ids
        self._wanted = frozenset(wanted)
        self._history = "\n".join(history[-_RECENT_MESSAGES:])
        self._frame = count(f"{lines.OPEN}\n{lines.DATA}\n{lines.CLOSE}") - count(lines.DATA) - 1
        self._headings = {heading: count(heading) + 1 for heading in lines.HEADINGS}
        self._least = least_line(count)
        self._spans: dict[object, list[Span]] = {}
        self._places: dict[object, int] = {}
        self._told: set[object] = set()
        self.lines: list[Line] = []
        self.used = self._frame
        self.omitted = self.noted = 0
        self._days_apart = False

    def write(
        self, offer: Offer, share: int, limit: int, top_k: int | None, *, only_profile: bool
    ) -> None:
        """Fill the page: the profile in its `share` of the budget, and then the matches."""
        self._days_apart = offer.days_apart
        warning = self._count(lines.omission(offer.related)) + 1
        kept_free = warning if offer.related > 1 and limit > _ROOM_FOR_A_WARNING * warning else 0
        self.add_profile(
            offer, share, limit, share if only_profile else min(share, limit * 3 // 10)
        )
        self.add_matches(offer, limit - kept_free, top_k)
        offered = [found for found in (*offer.facts, *offer.said) if found.match.related]
        told = sum(found.key in self._spans or not self._unsaid(found) for found in offered)
        self.omitted = max(offer.related - told, 0)
        self.noted = self.omitted if self.used + warning <= limit else 0

    def add_profile(self, offer: Offer, limit: int, most: int, for_details: int) -> None:
        """Pinned records may take `most` tokens, and facts that are not core only `for_details`."""
        self.fill(offer.pinned, most, profile=True)
        # However much is pinned or requested, an allergy has room too.
        share, limit = limit, min(max(limit, self.used + limit // 2), most)
        health = [found._replace(later=()) for found in offer.core if found.urgent]
        self.fill(health, (self.used + limit) // 2, profile=True, clip=False)
        self.fill(health[:1], limit, profile=True)
        self.fill(offer.requests[:1], limit, profile=True)
        self.fill(offer.requests, (self.used + limit) // 2, profile=True, clip=False)
        # Where a question is answered from memory, who the user is waits for the room that is left.
        waits = offer.asks_memory and offer.said
        core = [each for each in offer.core if each.urgent or _is_a_fact(each) or not waits]
        self.fill(core, min(max(limit, self.used + share // 3), most), profile=True)
        self.fill(offer.requests, limit, profile=True, clip=False)
        self.fill(offer.known, for_details, profile=True, clip=False)

    def add_matches(self, offer: Offer, limit: int, top_k: int | None) -> None:
        """Facts and statements leave room for turns, and take what those leave."""
        related = [found for found in offer.facts if found.match.related]
        said, statements = offer.said, offer.statements
        self.fill(related, (self.used + limit) // 2 if said or statements else limit)
        self.fill(offer.lessons, (self.used + 3 * limit) // 4, clip=False)
        first = _FIRST_OF_MEMORY if offer.asks_memory else _FIRST
        places = len(self.lines) + top_k if top_k else None
        taken = self.fill(said if offer.wants_all else said[:first], limit, places=places)
        share = self.used + int((limit - self.used) * _STATEMENTS_SHARE) if said[first:] else limit
        self.fill(statements, share, places=places, clip=False)
        self.fill(said[first:], limit, places=places, clip=not taken)
        self.fill(related, limit, clip=False)
        # What the profile had no room for follows, and first facts and later remarks on health.
        left = (f for f in offer.core if _is_a_fact(f) or (f.urgent and f.key in self._spans))
        self.fill([*left], limit, clip=False)
        self.fill(offer.runs, limit, places=places, clip=not said)
        room = min(limit, self.used + _PROFILE_TOKENS // 2)
        self.fill(offer.requests, room, profile=True, clip=False)
        if offer.asks_memory or offer.background:
            self.fill(offer.core, room, profile=True, clip=False)
        self.fill(offer.facts, limit, clip=False)
        self.fill(offer.background, limit, places=places, clip=False)

    def fill(
        self,
        offered: Sequence[Found],
        limit: int,
        *,
        places: int | None = None,
        profile: bool = False,
        clip: bool = True,
    ) -> int:
        """Take those that fit, in order, and return how many. `places` caps the page's lines."""
        taken = misses = 0
        for found in offered:
            room = limit - self.used
            if len(self.lines) == places or room < self._least or misses == _MOST_MISSES:
                break
            if not (new := self._unsaid(found)):
                self.fill(found.later, limit, places=places, profile=profile, clip=False)
                continue
            needed, later = (
                [self._line(each, profile) for each in map(self._unsaid, some) if each]
                for some in (found.needs, found.later)
            )
            line, free = self._line(new, profile), places - len(self.lines) if places else inf
            may_clip = clip and not taken
            if needed and (len(needed) >= free or self._cost([line, *needed]) > room):
                line, needed = needed[-1], []  # With room for only one, the correction gets it.
            elif later:
                while later[1:] and (len(later) >= free or self._cost([line, *later]) > room):
                    later.pop()
                if len(later) < free and self._cost([line, *needed, *later]) <= room:
                    needed += later
                elif may_clip and free > 1 and not needed and self._cost(later) <= room // 2:
                    needed = later
                elif not (found.urgent or needed) and (may_clip or self._cost([line]) <= room):
                    line = later[0]
            # The best match is worth cutting down. A lesser one gives way to one that fits.
            if (cost := self._cost([line, *needed])) > room and may_clip:
                line = self._clipped(line, needed, room)
                cost = self._cost([line, *needed])
            if cost > room:
                misses += 1
                continue
            self.used += cost
            taken += 1
            for each in line, *needed:
                self._add(each)
        return taken

    def _add(self, line: Line) -> None:
        found = line.found
        self._headings[found.heading] = 0
        self._join(line)
        self._spans.setdefault(found.key, []).extend(found.spans)
        self._told.add(self._saying(found))

    def _join(self, line: Line) -> None:
        """Two parts of one turn share a line, but the profile's lines stay as they are."""
        found, place = line.found, (line.found.key, line.found.heading, line.profile)
        if found.match.entry.kind != "turn" or place not in self._places:
            self._places[place] = len(self.lines)
            self.lines.append(line)
            return
        first = self.lines[self._places[place]]
        both = first.found._replace(
            spans=_joined(found.match.entry.content, sorted(first.found.spans + found.spans)),
            needs=first.found.needs + found.needs,
            later=first.found.later + found.later,
        )
        self.lines[self._places[place]] = joined = self._line(both, line.profile)
        self.used += self._cost([joined]) - self._cost([first, line])

    def _line(self, found: Found, profile: bool) -> Line:
        return Line(
            found, lines.written(found, self._zone, self._hide, with_id=self._with_ids), profile
        )

    def _cost(self, added: Sequence[Line]) -> int:
        headings = sum(self._headings[kind] for kind in {line.found.heading for line in added})
        return headings + sum([self._count(line.text) + 1 for line in added])

    def _unsaid(self, found: Found) -> Found | None:
        """Return what the page and the prompt do not hold of it yet."""
        entry, shown = found.match.entry, self._spans.get(found.key)
        if shown and (found.spans[0] in shown or not (entry.kind == "turn" or entry.cuts)):
            return None
        if shown and entry.kind != "turn":
            # A long fact gets a second line only for words of the query that its first one lacks.
            said = terms(found._replace(spans=tuple(shown)).words)
            if not self._wanted.intersection(terms(found.words)).difference(said):
                return None
        if shown or (entry.kind == "summary" and self._history):
            rest = [
                (start, end)
                for start, end in _sentences(found)
                if not any(first < end and start < last for first, last in shown or ())
                and (shown or entry.content[start:end].split(": ", 1)[-1] not in self._history)
            ]
            found = found._replace(spans=_joined(entry.content, rest))
        return found if found.spans and self._saying(found) not in self._told else None

    def _saying(self, found: Found) -> object:
        """For a count, the same words on another day are another occasion."""
        entry = found.match.entry
        day = local(entry.at, self._zone).date() if self._days_apart else None
        return entry.name, found.words.casefold(), day

    def _clipped(self, line: Line, needed: Sequence[Line], room: int) -> Line:
        """Return the longest stretch around the query's words that fits, or else the same line."""
        found, content = line.found, line.found.match.entry.content
        if self._wanted.isdisjoint(terms(found.words)) and len(found.spans) == 1:
            # With none of the query's words to cut around, a passage that has one serves better.
            entry = found.match.entry
            others = (passage_span(entry, at) for at in range(min(len(entry.cuts) + 1, _SEARCHED)))
            holding = (at for at in others if self._wanted & set(terms(content[slice(*at)])))
            if found.match.why.get("words"):
                found = found._replace(spans=(next(holding, found.spans[0]),))
        for longest in () if found.request else _CLIPPED_CHARS:
            pieces = _sentences(found, longest)
            hits = [len(self._wanted.intersection(terms(content[a:b]))) for a, b in pieces]
            best, fitting, chosen = hits.index(max(hits)), None, []
            for at in sorted(range(len(pieces)), key=lambda at: abs(at - best - 0.25)):
                chosen.append(pieces[at])
                spans = _joined(content, sorted(chosen))
                wider = self._line(found._replace(spans=spans), line.profile)
                if self._cost([wider, *needed]) > room:
                    break
                fitting = wider
            if fitting:
                return fitting
        return line


def _is_a_fact(found: Found) -> bool:
    return found.match.entry.kind == "fact"


def _sentences(found: Found, longest: int = 400) -> list[Span]:
    content = found.match.entry.content
    return [
        (first + start, first + end)
        for first, last in found.spans
        for start, end in sentence_spans(content[first:last], longest)
    ]


def _joined(content: str, spans: Iterable[Span]) -> tuple[Span, ...]:
    """Join the spans that have only space between them."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and not content[joined[-1][1] : start].strip():
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return tuple(joined)
