"""Code's check on the evidence for a fact. What the words mean is for the LLM to say."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from memory_plugins._learning.facts import doubts
from memory_plugins._learning.facts.prompt import EXAMPLE_FACTS
from memory_plugins._learning.facts.proposals import Proposal
from memory_plugins._learning.words import content, shared
from memory_plugins._text.passages import Span, sentence_spans
from memory_plugins._text.pasted import own_words
from memory_plugins._text.words import fold
from memory_plugins._types.entry import Entry, Quotation

_KINDS = ("core", "request", "detail", "forget")
_CONFIDENT = 0.5


class Support(NamedTuple):
    """A fact, with the turns and the sentences that it rests on.

    Attributes:
        quotations: Where the LLM's quotation stands, if it gave a true one.
        doubtful: Whether it seems to have another name, number or subject than those sentences.
    """

    text: str
    kind: str
    turns: list[Entry]
    said: str
    quotations: tuple[Quotation, ...]
    doubtful: bool


class _Turn:
    """A turn's sentences, made ready for comparing."""

    def __init__(self, entry: Entry) -> None:
        self.entry, self.own = entry, own_words(entry.content)
        self.words, self.own_words = content(entry.content), content(self.own)
        self._spans = sentence_spans(entry.content)
        bare = [_bare(entry.content[start:end]) for start, end in self._spans]
        self._bare, self._ends = "".join(bare), list(accumulate(map(len, bare), initial=0))

    def holding(self, quote: str) -> Span | None:
        """Return the stretch of whole sentences in which a quotation stands."""
        wanted = _bare(quote)
        if not wanted or (start := self._bare.find(wanted)) < 0:
            return None
        places = zip(self._spans, pairwise(self._ends), strict=True)
        inside = [span for span, (a, b) in places if a < start + len(wanted) and b > start]
        return inside[0][0], inside[-1][1]

    def place(self, quote: str, within: Span) -> tuple[Quotation, ...]:
        """Return the quotation's own place, which forgetting needs, unless its accents differ."""
        letters = re.findall(r"[^\W_]", quote)
        pattern = re.compile(r"[\W_]*".join(letters), re.IGNORECASE)
        found = pattern.search(self.entry.content, *within) if letters else None
        return (Quotation(self.entry.id, *found.span()),) if found else ()

    def saying(self, claim: set[str]) -> Span:
        """Return the sentence that has the most of some words."""
        text, heard = self.entry.content, shared(self.words, claim)
        return max(self._spans, key=lambda span: len(heard & content(text[slice(*span)])))


class Evidence:
    """What the user said in some turns, and what else the model was shown.

    With `instructed`, the application's own prompt says what counts, so a question or a pasted
    text can yield a fact too.
    """

    def __init__(
        self,
        turns: Sequence[Entry],
        exchange: Sequence[Entry],
        known: Sequence[Entry],
        *,
        instructed: bool,
    ) -> None:
        roles = {(turn.role or "").casefold() for turn in turns}
        others = [e for e in exchange if (e.role or "").casefold() not in roles]
        ids = {each.id for each in (*turns, *others)}
        self._background = [content(e.content) for e in exchange if e.id not in ids]
        self._turns, self._instructed = list(map(_Turn, turns)), instructed
        self._speakers = content(" ".join(["user", *(turn.name or "" for turn in turns)]))
        self._suggested = content(" ".join(entry.content for entry in others))
        self._heard = set[str]().union(*(turn.words for turn in self._turns))
        self._shown = content(" ".join(e.content for e in (*exchange, *known))) | self._speakers
        self._copies = [_bare(text) for text in (*EXAMPLE_FACTS, *(f.content for f in known))]

    def check(self, proposal: Proposal, reply: Sequence[Proposal] = ()) -> Support | None:
        """Return what a fact rests on, or `None` if the user's words are no evidence for it."""
        text, claim = proposal.text, content(proposal.text) - self._speakers
        is_a_question = re.search(r"\w[?？؟]\Z", text) and not self._instructed
        if (is_a_question or self.is_a_copy(proposal)) and proposal.kind != "forget":
            return None
        # The last turn with these words counts, unless it only repeats them to have them forgotten.
        requests = [each.quote for each in reply if each.kind == "forget"]
        latest = sorted(self._turns, key=lambda turn: not any(map(turn.holding, requests)))[::-1]
        quoted = ((t, span) for t in latest if (span := t.holding(proposal.quote)))
        turn, span = next(quoted, (None, None))
        turns, quote = self._covering(claim), proposal.quote if turn else ""
        if not (turn and span):
            if not (turns and self._is_mostly_said(claim)) or self._is_background(claim):
                return None
            turn = max(turns[::-1], key=lambda each: len(shared(claim, each.words)))
            span = turn.saying(claim)
        elif shared(claim, turn.words) == claim or turn not in turns:
            turns = [turn]
        turns = [each for each in turns if each.entry.session_id == turn.entry.session_id]
        if not (kind := self._kind(proposal, claim, turns, turn, span, quote)):
            return None
        said = turn.entry.content[slice(*span)]
        doubtful = kind != "forget" and (
            doubts.changes_a_name(text, said, self._heard, self._shown)
            or doubts.changes_a_number(text, said, self._heard)
            or doubts.is_said_of_another(text, said, quote)
        )
        entries = [each.entry for each in turns]
        return Support(text, kind, entries, said, turn.place(quote, span), doubtful)

    def is_a_copy(self, proposal: Proposal) -> bool:
        """Whether it is an old note or one of the prompt's examples, in words that nobody said."""
        claim = content(proposal.text) - self._speakers
        return _bare(proposal.text) in self._copies and shared(claim, self._heard) != claim

    def _covering(self, claim: set[str]) -> list[_Turn]:
        """Return the turn that says most of a claim, those that add to it, and any that say all."""
        found = {turn: shared(claim, turn.words) for turn in self._turns}
        covered: set[str] = set()
        chosen = set()
        for turn in sorted(found, key=lambda turn: -len(found[turn])):
            if found[turn] - covered or (claim and found[turn] == claim):
                covered |= found[turn]
                chosen.add(turn)
        return [turn for turn in self._turns if turn in chosen]

    def _is_mostly_said(self, claim: set[str]) -> bool:
        """Whether the user's words outweigh those from the assistant and those from nowhere."""
        own = shared(claim, self._heard)
        rest = claim - own
        borrowed, novel = shared(rest, self._suggested), rest - shared(rest, self._shown)
        return len(borrowed) < 2 * len(own) and len(novel) <= 3 * len(own)

    def _is_background(self, claim: set[str]) -> bool:
        """Whether an earlier turn of the user's says all that these turns say of it, and more.

        That turn was shown only to explain these. Its facts were stored when it was read, and a
        person may have corrected them since, so they must not count as said again.
        """
        said_now = shared(claim, self._heard)
        return any(said_now < shared(claim, words) for words in self._background)

    def _kind(
        self,
        proposal: Proposal,
        claim: set[str],
        turns: Sequence[_Turn],
        turn: _Turn,
        span: Span,
        quote: str,
    ) -> str | None:
        """Return the fact's kind, or `None` if it comes from quoted or pasted text alone."""
        kind = proposal.kind
        own = shared(claim, set[str]().union(*(each.own_words for each in turns)))
        pasted = shared(claim - own, set[str]().union(*(each.words for each in turns)))
        own_said = turn.own[slice(*span)]
        is_all_own = _bare(quote) in _bare(own_said) and own_said.strip()
        if pasted or not is_all_own:
            is_partly_own = own and content(own_said) & content(quote or own_said)
            counts = (is_partly_own or self._instructed) and kind not in ("request", "forget")
            return "detail" if counts else None
        if kind not in _KINDS:
            read = {
                each.kind
                for each in turn.entry.statements or ()
                if each.start < span[1] and each.end > span[0] and each.confidence >= _CONFIDENT
            }
            # The LLM's "other" says that it is no request, but a small model gives it to allergies.
            is_request = "request" in read and kind != "other"
            kind = (
                "core" if read & {"health", "identity"} else "request" if is_request else "detail"
            )
        is_suggested = len(shared(claim - own, self._suggested)) > len(own)
        return "detail" if kind == "request" and is_suggested else kind


def _bare(text: str) -> str:
    """Return only the letters and digits, since models tidy up what they quote."""
    return re.sub(r"[\W_]+", "", fold(text))
