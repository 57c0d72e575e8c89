"""Code's check on the model: did the user say this?

The model decides what words mean. Code refuses only the ways in which models go wrong: a copy from
elsewhere in the prompt, another name or number, a lost negation, or someone else's fact given to
the user. A fact that comes with no true quotation must also share words with what was said.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise
from typing import Literal, NamedTuple

from memory_plugins._learning import lexicon
from memory_plugins._learning.facts.clauses import Clause, joined, may_state_indirectly, stated
from memory_plugins._learning.facts.prompt import EXAMPLE_FACTS, TURN_BYTES
from memory_plugins._learning.prompting import clipped
from memory_plugins._learning.words import (
    content,
    expanded,
    gist,
    is_foreign,
    is_negative,
    names,
    numbers,
    shared,
    stem,
    stems,
    tokens,
    widened,
)
from memory_plugins._text.passages import sentences
from memory_plugins._text.pasted import own_words
from memory_plugins._text.statements import is_request
from memory_plugins._text.words import fold
from memory_plugins._vocabulary.entry import Entry

_MOODS = stems(lexicon.MOODS | lexicon.FILLER)
_SMALL_TALK = _MOODS | stems(lexicon.CHAT)
_DENIAL = re.compile(f"{lexicon.ENDING.pattern}|{lexicon.NEGATION.pattern}")
_ABBREVIATION = re.compile(r"\b[A-Z]{2,4}\b")  # NYC may become New York.
_LIKING = stems(("like", "love", "enjoy", "prefer"))


class Support(NamedTuple):
    """The text to store, with the turns, the sentences and the clauses that it rests on."""

    text: str
    turns: list[Entry]
    said: str
    clauses: list[Clause]


class Evidence:
    """What the user stated in some turns, and what else the model was shown.

    Attributes:
        turns: Those that may state something, so that a fact could rest on them.
        questions: Whether questions and tasks can yield facts too.
    """

    def __init__(
        self,
        turns: Sequence[Entry],
        exchange: Sequence[Entry],
        known: Sequence[Entry],
        *,
        questions: bool,
    ) -> None:
        speakers = {(turn.role or "").casefold() for turn in turns}
        others = [e for e in exchange if (e.role or "").casefold() not in speakers]
        before = {b.id: a for a, b in pairwise(exchange) if a in others}
        self._clauses = {t.id: stated(t, before.get(t.id), questions=questions) for t in turns}
        self.turns = [
            turn
            for turn in turns
            if (self._clauses[turn.id] or may_state_indirectly(_text([turn])))
            and (questions or not lexicon.HANDLING_TEXT.match(expanded(_text([turn]))))
        ]
        self._words = {turn.id: content(joined(self._said([turn]))) for turn in self.turns}
        self.questions = questions
        self._speakers = content(" ".join(turn.name or "" for turn in turns))
        self._suggested = content(_text(others))
        self._shown = content(_text([*exchange, *known]))
        self._copies = [content(text) for text in (*EXAMPLE_FACTS, *(f.content for f in known))]

    def check(self, fact: str, quote: str) -> Support | None:
        """Return what a fact rests on, or `None` if the user's words do not support it."""
        undated = lexicon.DATE.sub(" ", fact)
        passing = gist(undated) <= _MOODS or lexicon.SMALL_TALK.search(expanded(fact))
        if (passing or re.search(r"\w\?\Z", fact)) and not self.questions:
            return None
        heard = widened(set().union(*self._words.values()))
        # A date that the model worked out, or the speaker's name, disproves nothing.
        claim = (gist(undated) - self._speakers) | shared(gist(fact), heard)
        turns = self._covering(claim)
        if quoted := self._quoted(quote):
            turn, said = quoted
            words = widened(self._words[turn.id] | content(said))
            if shared(claim, words) == claim or turn not in turns:
                turns = [turn]
            own = shared(claim, words)
            if not own and is_foreign(said) and fact.startswith(("User", "The user")):
                # A translation cannot be checked, but the user's own words need no check.
                return Support(quote.strip(), [turn], said, self._said([turn]))
            is_idle = self._is_idle(turn, said, claim, own)
            is_supposed = lexicon.SUPPOSING.match(expanded(said)) and not self.questions
            enough = not (is_idle or is_supposed) and not self._is_a_copy(undated, claim, own)
        else:
            said = _text(turns)
            enough = bool(turns) and self._mostly_said(undated, claim, shared(claim, heard))
        clauses = self._said(turns) or [Clause(expanded(said))]
        relevant = [clause for clause in clauses if shared(claim, content(clause.text))]
        supported = (
            enough
            and not self._invents_a_name(fact, turns)
            and not _changes_a_number(fact, [*relevant, Clause(expanded(quote if quoted else ""))])
            and not (quoted and _swaps_a_name(undated, quote, _text(turns)))
            and not _drops_a_negation(fact, clauses)
            and not _is_someone_elses(fact, claim, clauses, self._speakers)
        )
        if quoted:  # The rest of a long turn has no bearing on what this fact changes.
            clauses = [c for c in clauses if c.text in expanded(said)] or clauses
        return Support(fact, turns, said, clauses) if supported else None

    def voice(self, support: Support) -> Literal["own", "suggested", "pasted"]:
        """Tell whose words a fact is made of: the user's, the assistant's, or a pasted text's."""
        whole = _text(support.turns)
        own = content("\n".join(own_words(_text([turn])) for turn in support.turns))
        claim = gist(support.text)
        borrowed = claim - shared(claim, own)
        if own != content(whole) and (borrowed == claim or shared(borrowed, content(whole))):
            return "pasted"
        suggested = shared(borrowed, self._suggested)
        return "suggested" if len(suggested) > len(claim - borrowed) else "own"

    def _said(self, turns: Sequence[Entry]) -> list[Clause]:
        return [clause for turn in turns for clause in self._clauses[turn.id]]

    def _quoted(self, quote: str) -> tuple[Entry, str] | None:
        """Return the last turn that has the quotation, and the sentences that it spans."""
        wanted = _bare(quote)
        for turn in reversed(self.turns if wanted.strip() else []):
            said = sentences(_text([turn]), TURN_BYTES)
            bare = list(map(_bare, said))
            if (start := "".join(bare).find(wanted)) >= 0:
                spans = pairwise(accumulate(map(len, bare), initial=0))
                inside = (a < start + len(wanted) and b > start for a, b in spans)
                return turn, " ".join(compress(said, inside))
        return None

    def _covering(self, claim: set[str]) -> list[Entry]:
        """The turn that says the most of it, those that add to that, and those that say it all."""
        exact = {id: shared(claim, words) for id, words in self._words.items()}
        covered: set[str] = set()
        chosen = set()
        for id in sorted(exact, key=lambda id: -len(exact[id])):
            found = shared(claim, widened(self._words[id]))
            if found - covered or (claim and exact[id] == claim):
                covered |= found
                chosen.add(id)
        return [turn for turn in self.turns if turn.id in chosen]

    def _is_idle(self, turn: Entry, said: str, claim: set[str], own: set[str]) -> bool:
        """Whether the sentence is small talk, and does not answer what the assistant asked."""
        words = content(said)
        if not own and words <= _MOODS and not self._words[turn.id] - words:
            return True
        is_lasting = lexicon.LASTING.search(expanded(said).replace("never mind", ""))
        may_tell = is_lasting or is_request(said) or shared(claim - words, self._suggested)
        return words <= _SMALL_TALK and not (may_tell or self.questions)

    def _is_a_copy(self, fact: str, claim: set[str], own: set[str]) -> bool:
        return claim != own and not is_negative(fact) and content(fact) in self._copies

    def _mostly_said(self, fact: str, claim: set[str], own: set[str]) -> bool:
        if self._is_a_copy(fact, claim, own):
            return False
        rest = claim - own
        borrowed = shared(rest, self._suggested)
        novel = rest - shared(rest, self._shown)
        return len(borrowed) < 2 * len(own) and len(novel) <= 2 * len(own)

    def _invents_a_name(self, fact: str, turns: Sequence[Entry]) -> bool:
        named = names(lexicon.DATE.sub("x", fact))
        abbreviates = _ABBREVIATION.search(_text(turns))
        return bool(named and not abbreviates and not shared(named, self._shown | self._speakers))


def _text(entries: Sequence[Entry]) -> str:
    return "\n".join(clipped(entry.content, TURN_BYTES) for entry in entries)


def _bare(text: str) -> str:
    """Models tidy the case, accents and punctuation of what they quote."""
    return re.sub(r"[\W_]+", "", fold(text))


def _swaps_a_name(fact: str, quote: str, message: str) -> bool:
    """Whether a name from an old note stands in for the quoted one. An ending may name either."""
    quoted = names(lexicon.DATE.sub("x", quote))
    if not quoted or _DENIAL.search(expanded(fact)) or _ABBREVIATION.search(quote):
        return False
    unsaid = names(fact) - shared(names(fact), content(message))
    return bool(unsaid) and not shared(quoted, content(fact)) and not is_foreign(quote)


def _changes_a_number(fact: str, clauses: Sequence[Clause]) -> bool:
    said = joined(clauses)
    gave_a_day = re.search(rf"{lexicon.MONTH} \d|\d\w* (?:of )?{lexicon.MONTH}", said)
    claimed = numbers(fact if gave_a_day else lexicon.DATE.sub(" ", fact))
    thousands = {f"{n}000" for n in re.findall(r"(\d+) ?(?:k|thousand|grand)\b", said)}
    given = numbers(said) | thousands
    return bool(claimed and given) and claimed.isdisjoint(given)


def _drops_a_negation(fact: str, clauses: Sequence[Clause]) -> bool:
    """Whether it is the very words that follow a "not": "avoids meat" is a fair paraphrase."""
    words = content(fact) - _LIKING
    if not words or _DENIAL.search(expanded(fact)) or lexicon.PAST.search(expanded(fact)):
        return False
    denied, affirmed = False, set()
    for clause in clauses:
        before, *after = _DENIAL.split(clause.text, maxsplit=1)
        affirmed |= content(before)
        rest = [stem(w) for w in tokens("".join(after)) if w not in lexicon.GRAMMAR]
        # "I never miss my run" denies the missing, and not the run.
        head = [word for word in rest if word not in _LIKING | {"stand"}][:1]
        denied |= bool(shared(set(head), words)) and shared(words, set(rest)) == words
    return denied and shared(words, affirmed) != words


def _is_someone_elses(
    fact: str, claim: set[str], clauses: Sequence[Clause], speakers: set[str]
) -> bool:
    named = lexicon.NAMED_SUBJECT.match(fact)
    if lexicon.RELATION.search(expanded(fact)) or (named and content(named[1]) - speakers):
        return False
    own: set[str] = set()
    others: set[str] = set()
    for text, about in clauses:
        credited = about is None or content(about) & (content(fact) | speakers)
        (own if credited else others).update(content(text))
    return shared(claim, others) == claim and shared(claim, own) != claim
