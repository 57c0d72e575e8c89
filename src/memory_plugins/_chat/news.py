"""What a thread's next block adds to the memory that its earlier blocks have shown."""

from collections.abc import Sequence

from memory_plugins._recall.lines import Line

# These were chosen on LoCoMo with benchmarks/caching.py. Smaller blocks soon lose evidence.
_MOST_NEW = {"said": 5, "fact": 5, "statement": 2, "lesson": 3}
_ALWAYS_WORTH_IT, _SHARE_OF_BEST = 2, 0.85


def what_is_new(lines: Sequence[Line], earlier: set[str], latest: int) -> list[Line]:
    """Choose the lines that a thread's earlier blocks lack, and that are worth paying for again.

    Those are the profile, the best matches of each sort, and facts that have just been learned.
    """
    new = [line for line in lines if line.text not in earlier]
    chosen = [line for line in new if line.profile]
    learned = [line for line in new if line.kind == "fact" and arrival(line) > latest]
    chosen += learned[: _MOST_NEW["fact"]]
    for sort in dict.fromkeys(map(_sort, lines)):
        matches = [line for line in lines if _sort(line) == sort and not line.profile]
        matches.sort(key=lambda line: -line.score)
        best = [
            line
            for rank, line in enumerate(matches)
            if (line.related or sort == "statement")
            and (rank < _ALWAYS_WORTH_IT or line.score >= _SHARE_OF_BEST * matches[0].score)
        ]
        chosen += [line for line in best if line.text not in earlier][: _MOST_NEW[sort]]
    texts, corrections = {line.text for line in chosen}, {id for c in chosen for id in c.needs}
    return [line for line in new if line.text in texts or line.id in corrections]


def _sort(line: Line) -> str:
    """Scores can be compared only within these."""
    if "statement" in line.found.match.why:
        return "statement"
    return line.kind if line.kind in ("fact", "lesson") else "said"


def arrival(line: Line) -> int:
    return line.found.match.entry.seq
