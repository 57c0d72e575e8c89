"""Which older facts a message ends. Code only chooses what to ask about, and the LLM decides."""

from collections.abc import Callable, Collection, Sequence
from statistics import fmean, pstdev

from memory_plugins._learning.facts.checks import Support
from memory_plugins._learning.facts.prompt import EXAMPLE_FACTS
from memory_plugins._learning.facts.questions import FORGETS, REPLACES
from memory_plugins._learning.words import content, shared
from memory_plugins._models.chat import Complete

_MOST_NAMED = 8
_STANDS_OUT = 4.8  # In standard deviations of the yardsticks' likeness.
_ON_THE_SUBJECT = 3  # The nearest yardsticks may be on the same subject, which is not chance.

YARDSTICKS = list(dict.fromkeys([*EXAMPLE_FACTS, *(fact for fact, _, _ in REPLACES.examples)]))
"""A stranger's facts. They show how near an unrelated fact comes by chance, with any embedder."""

Likeness = Callable[[str, Sequence[str]], dict[str, float]]
"""Gives the cosine of a text with each of some facts."""


def ended(
    llm: Complete,
    likeness: Likeness,
    new: Support,
    older: Sequence[str],
    named: Collection[str],
    warnings: list[str],
) -> list[str]:
    """Return the older facts that a new one makes untrue, or that the user wants forgotten.

    `named` are those that the LLM gave with it. A small model gives wrong numbers, so it is asked
    about each. It also misses some, so where none holds it is asked about the nearest.
    """
    question = FORGETS if new.kind == "forget" else REPLACES
    # A small model judges best by the user's words alone, but "the second one" needs its meaning.
    words = content(new.text)
    is_said = 2 * len(shared(words, content(new.said))) >= len(words) - 1
    said = new.said if is_said else f"{new.said} ({new.text})"

    def is_ended(old: str) -> bool:
        answer = question.ask(llm, old, said, named=old in named)
        if answer is None:
            warnings.append("The LLM did not say yes or no to a replacement, so both were kept.")
        return bool(answer)

    claimed = [old for old in older if old in named]
    if len(claimed) > _MOST_NAMED and new.kind != "forget":
        warnings.append(f"One fact can retire {_MOST_NAMED} others, so the rest were kept.")
        claimed = claimed[:_MOST_NAMED]
    if found := list(filter(is_ended, claimed)):
        return found
    return list(
        filter(is_ended, _suspect(likeness, new, [old for old in older if old not in named]))
    )


def _suspect(likeness: Likeness, new: Support, older: Sequence[str]) -> list[str]:
    """Return the nearest fact, if it is far nearer than a stranger's, or shares a rare word.

    A small model says that one near fact in five has changed, so it is asked about few.
    """
    if not older:
        return []
    # The fact may leave out the half of the sentence that bears on an old one.
    by_fact, by_words = (likeness(text, [*older, *YARDSTICKS]) for text in (new.text, new.said))
    near = {fact: by_fact[fact] + by_words[fact] for fact in by_fact}
    nearest = max(older, key=near.__getitem__)
    chance = sorted(near[fact] for fact in YARDSTICKS)[:-_ON_THE_SUBJECT]
    stands_out = near[nearest] > fmean(chance) + _STANDS_OUT * pstdev(chance)
    common = content(" ".join(fact for fact in near if fact != nearest))
    return [nearest] if stands_out or (content(nearest) - common) & content(new.said) else []
