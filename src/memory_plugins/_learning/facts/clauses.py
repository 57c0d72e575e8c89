"""What a turn states, as against what it asks or supposes, and about whom."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memory_plugins._learning import lexicon
from memory_plugins._learning.facts.prompt import TURN_BYTES
from memory_plugins._learning.prompting import clipped
from memory_plugins._learning.words import content, expanded, gist, stems
from memory_plugins._vocabulary.entry import Entry

_SENTENCE_END = re.compile(r"(?<=[.!?…؟।])\s+|(?<=[。！？])|\n+")
_QUESTION_MARK = re.compile(r"[?？؟]\W*\Z")
_FILLER = stems(lexicon.FILLER)


class Clause(NamedTuple):
    """Text, as `expanded` gives it. `about` is its subject, unless that is the speaker."""

    text: str
    about: str | None = None


def stated(turn: Entry, previous: Entry | None, *, questions: bool) -> list[Clause]:
    """Return the clauses that a fact may rest on.

    Args:
        turn: A user's turn.
        previous: Someone else's turn just before it, which a "yes" makes the user's own.
        questions: Whether questions and requests count as well.
    """
    text = clipped(turn.content, TURN_BYTES)
    clauses = [c for sentence in _sentences(text) for c in _clauses(sentence, questions)]
    if not content(joined(clauses)) - _FILLER:
        clauses = []
    return clauses + (_agreed(expanded(text), previous) if previous else [])


def joined(clauses: Iterable[Clause]) -> str:
    return ". ".join(clause.text for clause in clauses)


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def _clauses(sentence: str, questions: bool) -> Iterator[Clause]:
    sentence = sentence.replace("，", ",")
    parts = [part.strip() for part in lexicon.CONJUNCTION.split(sentence) if part.strip()]
    is_question = bool(_QUESTION_MARK.search(sentence))
    if not questions and lexicon.SUPPOSING.match(expanded(sentence)):
        return
    questions = questions or bool(lexicon.LASTING.search(expanded(sentence)))
    asking, about = bool(lexicon.TAG_QUESTION.search(expanded(sentence))), None
    for index, part in enumerate(parts, start=1):
        text = expanded(part)
        asking = asking or bool(lexicon.ASKING.match(text)) or (is_question and index == len(parts))
        if asking and not questions:
            text = lexicon.NONCOMMITTAL.sub("", text)
            if not (aside := lexicon.ABOUT_SELF.search(text)):
                continue
            text = text[aside.start() :]
        about = _subject(part, text, about)
        yield Clause(text, about)


def _subject(written: str, text: str, before: str | None) -> str | None:
    if lexicon.SPEAKER.search(text):
        return None
    if other := lexicon.OTHER_PERSON.match(text):
        return other[0]
    if (named := lexicon.NAMED_SUBJECT.match(written)) and content(named[1]) & gist(written):
        return None if lexicon.ABOUT_SELF.match(text) else expanded(named[1])
    return before if lexicon.THIRD_PERSON_VERB.match(text) else None


def _agreed(answer: str, previous: Entry) -> list[Clause]:
    sentences = _sentences(expanded(clipped(previous.content, TURN_BYTES)))
    asked = [sentence for sentence in sentences if _QUESTION_MARK.search(sentence)]
    if lexicon.POINTING.search(answer):
        return [Clause(sentence) for sentence in sentences]
    if lexicon.NO.match(answer):
        return [Clause(f"not {question}") for question in asked]
    return [Clause(question) for question in asked] if lexicon.YES.match(answer) else []
