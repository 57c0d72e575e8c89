"""Taking forgotten words out of the turns and summaries that stay."""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from memory_plugins._memory.backlog import role_of
from memory_plugins._memory.echoes import Echo, Subject
from memory_plugins._memory.lineage import edit_copies
from memory_plugins._memory.timeline import ORDER
from memory_plugins._memory.working_set import WorkingSet
from memory_plugins._text.passages import Span, passage_span, sentence_spans
from memory_plugins._text.wording import (
    Likeness,
    Wording,
    clause_spans,
    cut,
    joined,
    keys,
    outside,
    words,
)
from memory_plugins._types.entry import Entry, Quotation, Tombstone, fingerprints, to_micros

_WORD_START = re.compile(r"(?<![0-9A-Za-z])\S|(?<=[0-9A-Za-z])[^\s0-9A-Za-z]")


class Trimming:
    """Gathers what to take out of one user's records. It changes nothing itself.

    Args:
        memory: The user's entries.
        going: The ids of those that are being deleted.
    """

    def __init__(self, memory: WorkingSet, going: Collection[str]) -> None:
        self._memory, self._going = memory, going
        self._spans: dict[str, list[Span]] = defaultdict(list)
        self._found: dict[str, set[Wording]] = defaultdict(set)
        self._quoted: dict[Wording, list[str]] = {}
        self._names = keys(f"user {memory.user_id}")

    def subject(self, record: Entry) -> Subject:
        versions = [*edit_copies(self._memory, record), record]
        if record.kind == "turn":
            return Subject(versions, [record], self._summaries_of(record.id))
        said_in = [self._memory.entries[id] for id in record.grounds if id in self._memory.entries]
        said_in = said_in if record.grounds else self._saved_from(record)
        summaries = [id for turn in said_in for id in self._summaries_of(turn.id)]
        return Subject(versions, said_in, summaries, self._names | keys(record.name or ""))

    def _summaries_of(self, id: str) -> list[str]:
        """Return the ids of the summaries, analyses and lessons made from it, expired or not."""
        made: list[Entry | Tombstone] = [*self._memory.citing(id), *self._memory.expired_citing(id)]
        return [each.id for each in made if each.kind in ("summary", "analysis", "lesson")]

    def _saved_from(self, fact: Entry) -> list[Entry]:
        """Return the user's turn just before a given fact, if it says it, as with `save_memory`."""
        memory, wording = self._memory, Wording().add(fact.content, self._names)
        turns = memory.timeline.sessions.get(fact.session_id, memory.timeline.turns)
        for place in reversed(range(bisect_right(turns, fact.order, key=ORDER))):
            if fact.at - (turn := turns[place]).at > to_micros(memory.policy.idle_after):
                break
            if role_of(turn) in memory.policy.user_roles:
                return [turn] if wording.find(turn.content, Likeness.MOST) else []
        return []

    @cached_property
    def _staying(self) -> dict[str, list[Wording]]:
        """The wordings of the facts that stay, by each of their words."""
        staying = defaultdict(list)
        for fact in self._memory.facts.values():
            if fact.recallable and fact.id not in self._going:
                wording = self._own_wording(fact)
                for key in wording.all:
                    staying[key].append(wording)
        return staying

    def _own_wording(self, fact: Entry) -> Wording:
        return (
            self.subject(fact).wording if fact.grounds else Wording().add(fact.content, self._names)
        )

    def spared(self, forgotten: Wording, key: str, sentence: set[str]) -> bool:
        """Whether a word stands in a sentence for another fact, as "allergic" may for two."""
        return any(
            other.telling < forgotten.telling
            or not sentence.isdisjoint(other.telling - forgotten.all)
            for other in self._staying.get(key, ())
        )

    def take_from_grounds(self, fact: Subject) -> None:
        """Take a fact out of the turns that said it. Call it before looking for its echoes."""
        for turn in fact.said_in:
            versions = [*edit_copies(self._memory, turn), turn]
            found = {each.id: self._places(fact, turn, each) for each in versions}
            if role_of(turn) in self._memory.policy.user_roles and not any(
                map(any, found.values())
            ):
                found = {each.id: ([], self._unclaimed(fact, turn, each)) for each in versions}
            for each in versions:
                own, quoted = found[each.id]
                self._spans[each.id] += [*own, *quoted]
                if text := " ".join(each.content[start:end] for start, end in quoted).strip():
                    fact.quoted.append(text)
        for text in fact.quoted:
            fact.wording.add(text, fact.without)
        self._quoted[fact.wording] = fact.quoted
        for id in {*fact.record.grounds, *(turn.id for turn in fact.said_in)}:
            self._found[id].add(fact.wording)

    def sentences_of(self, fact: Entry, turn: Entry) -> set[str]:
        """Return the sentences of a turn in which a fact was said, as far as that is known."""
        spans = self.subject(fact).wording.find(turn.content, Likeness.WORD) + _quoted(fact, turn)
        sentences = _touching(sentence_spans(turn.content), spans)
        return {turn.content[start:end] for start, end in sentences}

    def _places(self, fact: Subject, turn: Entry, version: Entry) -> tuple[list[Span], list[Span]]:
        """Return where a fact's own words stand, and what else the LLM quoted for it."""
        text, wording = version.content, fact.wording
        own = wording.find(text, Likeness.WORD, spared=self.spared)
        quotations = _quoted(fact.record, turn, version)
        quoted = quotations
        if wording.telling <= {w.key for span in own for w in wording.own(words(text, *span))}:
            # A model may quote a whole message for a fact that one clause of it says.
            quoted = _touching([c for span in quoted for c in clause_spans(text, *span)], own)
        claimed = [*self._claimed(turn, version, quotations)]
        return own, [part for span in quoted for part in outside(span, claimed)]

    def _claimed(self, turn: Entry, version: Entry, ours: Sequence[Span]) -> Iterator[Span]:
        """Yield where the turn says the facts that stay."""
        facts = (fact for fact in self._memory.citing(turn.id) if turn.id in fact.grounds)
        for other in (fact for fact in facts if fact.id not in self._going):
            apart = [
                (start, end)
                for start, end in _quoted(other, turn, version)
                if not any(start <= first and last <= end for first, last in ours)
            ]
            yield from apart or self._own_wording(other).find(version.content, Likeness.WORD)

    def _unclaimed(self, fact: Subject, turn: Entry, version: Entry) -> list[Span]:
        """Guess where a fact was said, when neither its words nor a quotation show it.

        These are the clauses of the nearest passage in which no other fact was said.
        """
        closeness = self._memory.vectors(version.id) @ self._memory.vectors(fact.record.id)[0]
        passage = passage_span(version, int(closeness.argmax()))
        clauses = clause_spans(version.content, *passage)
        claimed = _touching(clauses, [*self._claimed(turn, version, ())])
        free = [clause for clause in clauses if clause not in claimed]
        return free or fact.wording.find(version.content, Likeness.WORD)

    def take(self, echo: Echo) -> None:
        self._spans[echo.reply.id] += echo.spans
        self._found[echo.reply.id].add(echo.wording)

    def take_from_summaries(self) -> set[str]:
        """Trim the summaries of the trimmed turns. Return what else repeats their words."""
        stack, analyses = list(self._found), set()
        while stack:
            source = stack.pop()
            for id in self._summaries_of(source):
                new = self._found[source] - self._found[id]
                self._found[id] |= new
                stack += [id] if new else []
                for wording in new if (entry := self._memory.entries.get(id)) else ():
                    if entry and entry.kind == "summary":
                        found = wording.find(entry.content, Likeness.WORD, spared=self.spared)
                        self._spans[id] += [*found, *self._verbatim(entry, wording)]
                    elif entry and wording.find(_all_text(entry), Likeness.WORD):
                        analyses.add(id)
        return analyses

    def _verbatim(self, summary: Entry, wording: Wording) -> Iterator[Span]:
        """Yield where a summary quotes the very words that are being taken out of a turn."""
        for text in self._quoted.get(wording, ()):
            whole_words = rf"(?<![0-9A-Za-z]){re.escape(text)}(?![0-9A-Za-z])"
            yield from (found.span() for found in re.finditer(whole_words, summary.content))

    def trimmed(self) -> list[Entry]:
        """Return the entries as they are without the words."""
        entries = (self._memory.entries[id] for id in self._spans if self._spans[id])
        return [_without(entry, self._spans[entry.id], self._memory.id_keys) for entry in entries]


def _all_text(analysis: Entry) -> str:
    values = json.dumps(list((analysis.metadata or {}).values()), ensure_ascii=False)
    return f"{analysis.content}\n{values}"


def _touching(parts: Iterable[Span], spans: Sequence[Span]) -> list[Span]:
    return [(a, b) for a, b in parts if any(a < end and start < b for start, end in spans)]


def _quoted(fact: Entry, turn: Entry, version: Entry | None = None) -> list[Span]:
    """Return where a fact's quotations stand in a turn, or in another version of it."""
    spans = [(start, end) for id, start, end in fact.quotations if id == turn.id]
    if version is None or version.content == turn.content:
        return spans
    found = ((version.content.find(turn.content[a:b]), b - a) for a, b in spans)
    return [(start, start + size) for start, size in found if start >= 0]


def requoted(facts: Iterable[Entry], old: Entry, new: Entry) -> Iterator[Entry]:
    """Yield the facts whose quotations move, or are gone, when a turn gets new content."""
    for fact in facts:
        others = [quotation for quotation in fact.quotations if quotation.turn != old.id]
        if len(others) < len(fact.quotations):
            moved = (Quotation(old.id, *span) for span in _quoted(fact, old, new))
            yield replace(fact, quotations=(*others, *moved))


def _without(entry: Entry, spans: Iterable[Span], id_keys: str) -> Entry:
    text = entry.content
    spans = joined(spans, text)
    if entry.kind != "turn" or not spans:
        return replace(entry, content=cut(text, spans))
    removed = ((end - start, fingerprints(text[start:end], id_keys)[0]) for start, end in spans)
    return replace(
        entry,
        content=cut(text, spans),
        removed=tuple(dict.fromkeys((*entry.removed, *removed))),
        former=(*entry.former, fingerprints(text, id_keys)[0]),
    )


def with_new_content(turn: Entry, content: str, id_keys: str) -> Entry:
    """Return a turn with new content, less what was taken out of it before and is in it again."""
    if set(fingerprints(content, id_keys)).intersection(turn.former):
        return turn
    removed, sizes = set(turn.removed), {size for size, _ in turn.removed}
    starts = (found.start() for found in _WORD_START.finditer(content)) if sizes else ()
    spans = [
        (start, start + size)
        for start in starts
        for size in sizes
        for each in fingerprints(content[start : start + size], id_keys)
        if (size, each) in removed and content[start : start + size] not in turn.content
    ]
    return _without(replace(turn, content=content), spans, id_keys)
