"""The summariser that needs no LLM: it keeps the sentences that say the most."""

from collections.abc import Sequence

from memory_plugins._entry import Entry
from memory_plugins._recall.passages import SENTENCE_END
from memory_plugins._recall.words import terms


def summarize(turns: Sequence[Entry]) -> str:
    """Return about a third of the turns' text, in order, with who said it."""
    sentences = [
        (turn.name or turn.role, sentence.strip()[:400])
        for turn in turns
        for sentence in SENTENCE_END.split(turn.content)
        if sentence.strip()
    ]
    left = min(max(sum(len(turn.content) for turn in turns) // 3, 400), 3000)
    kept = []
    for at in sorted(range(len(sentences)), key=lambda at: -len(set(terms(sentences[at][1])))):
        if len(sentences[at][1]) <= left:
            kept.append(at)
            left -= len(sentences[at][1])
    return (
        "\n".join("{}: {}.".format(*sentences[at]) for at in sorted(kept)) or turns[0].content[:400]
    )
