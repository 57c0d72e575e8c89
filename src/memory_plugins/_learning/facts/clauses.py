"""What a turn states, as against what it asks or supposes, and about whom."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memory_plugins._learning import lexicon
from memory_plugins._learning.facts.prompt import TURN_BYTES
from memory_plugins._learning.prompting import clipped
from memory_plugins._learning.words import (
    content,
    expanded,
    gist,
    is_foreign,
    shared,
    stems,
    tokens,
)
from memory_plugins._text.passages import sentences
from memory_plugins._text.statements import statements
from memory_plugins._text.words import STOP_WORDS
from memory_plugins._vocabulary.entry import Entry

_ASIDE = re.compile(r"[,;:—]|\b(?:because|since|given)\b")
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
    clauses = [c for sentence in sentences(text, TURN_BYTES) for c in _clauses(sentence, questions)]
    if not content(joined(clauses)) - _FILLER:
        clauses = []
    return clauses + (_agreed(expanded(text), previous) if previous else [])


def joined(clauses: Iterable[Clause]) -> str:
    return ". ".join(clause.text for clause in clauses)


def bearing_on(fact: str, clauses: Iterable[Clause]) -> list[str]:
    """Return the texts of the clauses that share a telling word with a fact."""
    words = gist(fact)
    return [clause.text for clause in clauses if shared(words, content(clause.text))]


def may_state_indirectly(text: str) -> bool:
    """Whether a message with no plain statement could still hold a fact, for the model to judge."""
    if is_foreign(text) or STOP_WORDS.isdisjoint(tokens(text)) or statements(text):
        return bool(content(text) - _FILLER)
    for sentence in map(expanded, sentences(text, TURN_BYTES)):
        if lexicon.ASKING_TO_BEHAVE.match(sentence):
            return True
        parts = [part.strip() for part in _ASIDE.split(sentence)]
        if len(parts) > 1 and not lexicon.TAG_QUESTION.search(sentence):
            asides = (part for part in parts if not lexicon.ASKING.match(part))
            if content(" ".join(asides)) - _FILLER and not lexicon.SUPPOSING.match(sentence):
                return True
    return False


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
    said = list(map(expanded, sentences(clipped(previous.content, TURN_BYTES))))
    asked = [sentence for sentence in said if _QUESTION_MARK.search(sentence)]
    if lexicon.POINTING.search(answer):
        return [Clause(sentence) for sentence in said]
    if lexicon.NO.match(answer):
        return [Clause(f"not {question}") for question in asked]
    return [Clause(question) for question in asked] if lexicon.YES.match(answer) else []
