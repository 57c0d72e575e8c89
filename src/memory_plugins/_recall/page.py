"""Records as lines of a prompt: dated, escaped, cut to fit, and with nothing said twice."""

from collections.abc import Collection, Sequence
from html import escape

from memory_plugins._entry import to_datetime
from memory_plugins._recall.passages import sentences
from memory_plugins._recall.quoting import Said, label, quoted, read_summary, written
from memory_plugins._recall.ranking import Match
from memory_plugins._recall.tokens import estimate
from memory_plugins._recall.words import terms

LEAST_LINE_TOKENS = 16
_RECENT_MESSAGES = 30
_WHOLE_CHARS = 1500
_CLIPPED_CHARS = (400, 80, 20)


class Page:
    """The records chosen so far, and the tokens that are left.

    An extractive summary repeats its turns, so it shows only what no other line does.
    """

    def __init__(self, room: int, wanted: Collection[int], history: Sequence[str]) -> None:
        self.room = room
        self._wanted = wanted
        self._history = "\n".join(history[-_RECENT_MESSAGES:])
        self._chosen: dict[str, tuple[Match, list[Said]]] = {}
        self._told: set[Said] = set()

    def fill(self, matches: Sequence[Match], most: int | None = None, leaving: int = 0) -> None:
        """Take those that fit, in order."""
        taken = 0
        for match in matches:
            room = self.room - leaving
            if taken == most or room < LEAST_LINE_TOKENS:
                return
            said = _content(match)
            if match.entry.kind == "summary":
                said = self._rest([s for s in said if s.sentence not in self._history], self._told)
            if match.entry.id in self._chosen or self._told.issuperset(said):
                continue
            # The best match is worth cutting down. A lesser one gives way to one that fits.
            if (cost := _cost(match, said)) > room and not taken:
                said = self._clipped(match, said, room)
                cost = _cost(match, said)
            if said and cost <= room:
                self._chosen[match.entry.id] = match, said
                self._told.update(said)
                self.room -= cost
                taken += 1

    def lines(self) -> list[tuple[Match, str]]:
        """Return the chosen records with their lines, in the order in which they were taken."""
        chosen = self._chosen.values()
        elsewhere = {s for match, said in chosen if match.entry.kind != "summary" for s in said}
        lines = []
        for match, said in chosen:
            if match.entry.kind == "summary":
                said = self._rest(said, elsewhere)
            if said:
                lines.append((match, _line(match, said)))
        return lines

    def _rest(self, summary: list[Said], told: set[Said]) -> list[Said]:
        """Once its turns are shown, a summary stays only if the rest of it bears on the query."""
        rest = [said for said in summary if said not in told]
        return rest if rest == summary or any(map(self._hits, rest)) else []

    def _hits(self, said: Said) -> int:
        return len(set(terms(said.sentence)).intersection(self._wanted))

    def _clipped(self, match: Match, said: list[Said], room: int) -> list[Said]:
        """Return the longest stretch around the query's words that fits, or nothing."""
        for longest in _CLIPPED_CHARS:
            pieces = [Said(who, part) for who, text in said for part in sentences(text, longest)]
            hits = list(map(self._hits, pieces))
            best = hits.index(max(hits))
            fitting: list[Said] = []
            for at in sorted(range(len(pieces)), key=lambda at: abs(at - best - 0.25)):
                wider = [pieces[at], *fitting] if at < best else [*fitting, pieces[at]]
                if _cost(match, wider) > room:
                    break
                fitting = wider
            if fitting:
                return fitting
        return []


def full_cost(match: Match) -> int:
    return _cost(match, _content(match))


def _content(match: Match) -> list[Said]:
    """A long record gives the passage that matched. Facts and most summaries are given whole."""
    entry = match.entry
    is_whole = entry.kind != "turn" and len(entry.content) <= _WHOLE_CHARS
    text = entry.content if is_whole else match.passage
    if entry.kind != "summary":
        return quoted(entry, text)
    # A passage can start in mid-line, after the name of its speaker.
    start = entry.content.index(text)
    line = entry.content[entry.content.rfind("\n", 0, start) + 1 : start]
    speaker = "".join(f"{said.speaker}: " for said in read_summary(line)[:1] if said.speaker)
    return read_summary(speaker + text)


def _cost(match: Match, said: Sequence[Said]) -> int:
    return estimate(_line(match, said)) + 1


def _line(match: Match, said: Sequence[Said]) -> str:
    entry = match.entry
    if entry.kind == "summary":
        speaker, text = "summary", " ".join(written(said))
    else:
        speaker, text = label(entry) or entry.kind, " ".join(s.sentence for s in said)
        if len(entry.content) > _WHOLE_CHARS or _letters(text) < _letters(entry.content):
            speaker += " (excerpt)"
    return f"- [{to_datetime(entry.at).date()}] " + escape(f"{speaker}: {text}", quote=False)


def _letters(text: str) -> int:
    return sum(map(len, text.split()))
