"""Examples that are put together from others, to teach what a statement's company changes."""

import random
from collections.abc import Iterator
from dataclasses import replace

from examples import PROFILE, Example, ended, rows

_ROUNDS = 2500
_UNSPACED = ("zh", "ja")


class Parts:
    """What the mixtures of one language are made of."""

    def __init__(self, language: str, examples: list[Example], chance: random.Random) -> None:
        self.language, self.chance = language, chance
        own = [each for each in examples if each.language == language]
        self.stated = [each for each in own if each.marks and each.kinds & PROFILE]
        self.told = [each for each in own if each.marks and each.kinds <= {"news", "preference"}]
        self.idle = [
            Example("idle", language, each.text, marks=())
            for each in own
            if {"general", "pleasantry"} & {*each.asks}
        ]
        self.frames, self.lead_ins = (
            [text for its_language, text in rows(name) if its_language == language]
            for name in ("frames.tsv", "lead-ins.tsv")
        )

    def some(self, examples: list[Example], most: int) -> list[Example]:
        return [_as_sentences(each) for each in self.chance.sample(examples, most)]

    def among_sentences(self) -> Example:
        """A statement counts wherever it stands in a message."""
        pick = self.chance
        others = self.some(self.idle, pick.randrange(3)) + self.some(self.told, pick.randrange(4))
        parts = [_as_sentences(self.after_a_lead_in(self.stated, 0.4)), *others]
        return self.joined(*pick.sample(parts, len(parts)))

    def in_one_sentence(self) -> Example:
        """It also counts as one clause of a sentence that mostly asks for something."""
        pick = self.chance
        kind = pick.choices([self.stated, self.told, self.idle], [6, 1, 2])[0]
        first, second = pick.sample([pick.choice(kind), pick.choice(self.idle)], 2)
        joints = ["，", "、"] if self.language in _UNSPACED else [", ", " - ", " ", "; "]
        joints += [", and ", " so ", " and "] * (self.language == "en")
        return self.joined(
            replace(first, text=first.text.rstrip(".!?。！？")),
            pick.choice(joints),
            replace(second, text=_in_lower_case(second.text)),
        )

    def after_a_lead_in(self, examples: list[Example], share: float = 1) -> Example:
        one = self.chance.choice(examples)
        if self.chance.random() > share:
            return one
        space = "" if self.language in _UNSPACED else " "
        return self.joined(self.chance.choice(self.lead_ins), space, one)

    def pasted(self) -> Example:
        """Someone else's statement does not count."""
        pick = self.chance
        frame, text = pick.choice(self.frames), pick.choice(self.stated).text
        is_last = frame.endswith(("?", "？")) and pick.random() < 0.5
        gap = pick.choice([" ", "\n", "\n\n"] if frame[-1] in ":：" else ["\n", "\n\n"])
        return self.joined(gap.join([text, frame] if is_last else [frame, text]))

    def beside_a_paste(self) -> Example:
        """The writer's own statement counts before a paste, and after one that has an end."""
        pick = self.chance
        frame, own, other = pick.choice(self.frames), *pick.sample(self.stated, 2)
        if pick.random() < 0.5:
            return self.joined(_as_sentences(own), f"{frame}\n{other.text}")
        return self.joined(f'{frame} "{ended(other.text).strip()}" ', own)

    def joined(self, *parts: Example | str) -> Example:
        text, marks = "", []
        for part in parts:
            if isinstance(part, Example):
                marks += [(len(text) + start, kind) for start, kind in part.marks]
            text += part if isinstance(part, str) else part.text
        return Example("mixed", self.language, text.rstrip(), tuple(marks))


def mixtures(examples: list[Example]) -> Iterator[Example]:
    chance = random.Random(0)
    languages = sorted({language for language, _ in rows("lead-ins.tsv")})
    every = [Parts(language, examples, chance) for language in languages]
    for parts in chance.choices(every, [len(parts.stated) for parts in every], k=_ROUNDS):
        yield from (parts.in_one_sentence(), parts.in_one_sentence(), parts.pasted())
        yield parts.after_a_lead_in(chance.choice([parts.stated, parts.stated, parts.idle]))
        yield chance.choice([parts.among_sentences, parts.beside_a_paste])()


def _as_sentences(example: Example) -> Example:
    return replace(example, text=ended(example.text))


def _in_lower_case(text: str) -> str:
    """The start of a clause has no capital, but "I" and names in capitals keep theirs."""
    return text[0].lower() + text[1:] if text[1:2].islower() else text
