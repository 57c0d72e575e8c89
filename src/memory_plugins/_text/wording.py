"""Finding a text's words in another text, in any language, and taking them out."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from memory_plugins._text.passages import Span, sentence_spans
from memory_plugins._text.words import _UNSPACED, STOP_WORDS, fold, foreign_stop_terms, stem, terms

MARK = "[…]"
"""Stands where words were taken out."""

_ACCENT = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|(?:[^\W_{_UNSPACED}]|[{_ACCENT}])+")
_ALPHABETS_END = "\u3000"  # Thai and its neighbours have letters, so their words take more signs.
_ENDINGS = re.compile("[\u3041-\u309f]+")  # Japanese writes its grammar in hiragana.
_CLAUSE = re.compile(r"(?:[^,;:.!?\n،؛؟।，、；：。！？—]|(?<=\w)[,.:](?=[0-9A-Za-z]))+")
_CODE = re.compile(r"(?!(?:19|20)\d\d$)(?=.*\d).{4,}")
_INSIDE = re.compile(r"(?<=[\w,;] )")
_BEFORE_JOINT, _AFTER_JOINT = re.compile(r"[._@]\w"), re.compile(r"(?<=\w[._@])")
_STARTS = re.compile(r"([a-z0-9]{1,3})[a-z0-9]*")
_RARE_LETTERS = 8  # In every language, the long words are the rare ones.
_SENTENCES_PER_WORD = 20  # A sentence that is repeated is also found by its rarer words.
_PHRASE_GAP = 20
_LONGEST_SENTENCE = 2000


class Word(NamedTuple):
    """A word's place and its stem. In a script without spaces, it is a few adjacent signs."""

    start: int
    end: int
    key: str
    unspaced: bool = False


class Likeness(IntEnum):
    """How much of a wording a sentence has. Each one implies those before it.

    Attributes:
        WORD: One telling word.
        PHRASE: Two that belong together, or one that gives it away alone, such as a name.
        MOST: Most of a sentence's telling words, or a code.
        ALL: Every word of a sentence.
    """

    NONE, WORD, PHRASE, MOST, ALL = range(5)


def words(text: str, start: int = 0, end: int | None = None) -> Iterator[Word]:
    """Yield the words of a stretch of text, without the English stop words."""
    for found in _WORD.finditer(text, start, len(text) if end is None else end):
        if run := found[1]:
            size = min(2 if run > _ALPHABETS_END else 4, len(run))
            for at in range(found.start(), found.end() - size + 1):
                yield Word(at, at + size, text[at : at + size], unspaced=True)
        elif key := _key(found[0][:64]):
            yield Word(found.start(), found.end(), key)


@lru_cache(maxsize=1 << 15)
def _key(word: str) -> str:
    is_abbreviation = word.isupper() and 1 < len(word) <= 3
    return "" if (folded := fold(word)) in STOP_WORDS and not is_abbreviation else stem(folded)


def keys(text: str) -> set[str]:
    return {word.key for word in words(text)}


def clause_spans(text: str, start: int, end: int) -> list[Span]:
    return [found.span() for found in _CLAUSE.finditer(text, start, end)]


@cache
def common_terms() -> frozenset[int]:
    """Return the commonest English words, and the one with which facts begin, as terms."""
    import stopwordsiso

    return frozenset(terms(" ".join(["user", *stopwordsiso.stopwords("en")])))


def _telling(text: str, among: Iterable[Word], language_of: str = "") -> list[Word]:
    """Return the words that show where a text came from, which common words do not."""
    foreign = foreign_stop_terms(f"{text} {language_of}")

    def is_common(word: Word) -> bool:
        *signs, whole = terms(written := text[word.start : word.end]) or [0]
        if word.unspaced:
            all_idle = bool(signs) and foreign.issuperset(signs)
            return whole in foreign or all_idle or bool(_ENDINGS.fullmatch(written))
        is_address = _BEFORE_JOINT.match(text, word.end) or _AFTER_JOINT.match(text, word.start)
        is_listed = whole in foreign or whole in common_terms()
        return is_listed and not (is_address or _is_name(text, word))

    return [word for word in among if not is_common(word)]


def without_subject(fact: str, said: str) -> str:
    """An LLM begins a fact with its language's word for "user", which the user has not `said`."""
    rare = [] if "user" in keys(fact) else _telling(fact, words(fact), said)
    return fact[rare[0].end :] if len(rare) > 1 and rare[0].key not in keys(said) else fact


def _is_name(text: str, word: Word) -> bool:
    return text[word.start].isupper() and word.end - word.start > 1 and _is_inside(text, word)


def _is_inside(text: str, word: Word) -> bool:
    """Whether other words come before it in its sentence."""
    return bool(_INSIDE.match(text, word.start))


class Wording:
    """The words of some texts.

    Attributes:
        all: Their keys.
        telling: The keys of those that are not common words.
    """

    def __init__(self) -> None:
        self.all: set[str] = set()
        self.telling: set[str] = set()
        self._giveaways: set[str] = set()
        self._pairs: set[frozenset[str]] = set()
        self._sentences: dict[str, list[tuple[set[str], set[str]]]] = defaultdict(list)
        self._roots: dict[str, str] = {}
        self._starts: set[str] = set()

    def add(self, text: str, without: Collection[str] = (), language_of: str = "") -> "Wording":
        """Take in a text but for some keys. `language_of` is more text in the same language."""
        found = list(words(text))
        # A text of common words alone has no others to be known by.
        rare = set(_telling(text, found, language_of) or found)
        for start, end in sentence_spans(text, _LONGEST_SENTENCE):
            every = [word for word in words(text, start, end) if word.key not in without]
            self._add_sentence(text, every, [word for word in every if word in rare])
        self._starts.update(s[:3] for w in rare for s in (w.key, fold(text[w.start : w.end])))
        return self

    def _add_sentence(self, text: str, every: Sequence[Word], rare: Sequence[Word]) -> None:
        sentence = {word.key for word in rare}, {word.key for word in every}
        self.telling |= sentence[0]
        self.all |= sentence[1]
        self._pairs.update(frozenset((one.key, other.key)) for one, other in pairwise(rare))
        for word in rare:
            is_number = len(word.key) > 2 and any(map(str.isdigit, word.key))
            if is_number or word.end - word.start >= _RARE_LETTERS or _is_name(text, word):
                self._giveaways.add(word.key)
            self._roots.update(dict.fromkeys(_roots(word.key), word.key))
        # A short statement ends with what it tells: "I have lupus".
        is_statement = len(every) > 1 or (rare and _is_inside(text, rare[0]))
        if rare and is_statement and (len(rare) <= 2 or rare[-1].unspaced):
            self._giveaways.add(rare[-1].key)
        for key in sentence[0]:
            if len(self._sentences[key]) < _SENTENCES_PER_WORD:
                self._sentences[key].append(sentence)

    def may_be_in(self, text: str) -> bool:
        """Rule most texts out quickly, by the first letters of their words."""
        return bool(self.telling) and not (
            text.isascii() and self._starts.isdisjoint(_STARTS.findall(text.lower()))
        )

    def own(self, among: Iterable[Word]) -> list[Word]:
        """Return the words that are ours but for their endings, each under our key for it."""
        return [w._replace(key=key) for w in among if (key := self._own_key(w.key))]

    def _own_key(self, key: str) -> str | None:
        if key in self.all:
            return key
        for root in _roots(key):
            # An English word has its stem already, so one must be the whole start of the other.
            if (own := self._roots.get(root)) and (root in (key, own) or not key.isascii()):
                return own
        return None

    def likeness(self, own: Sequence[Word]) -> Likeness:
        """Say how much of this wording a sentence has, given its `own` words."""
        found, rare = {word.key for word in own}, [w for w in own if w.key in self.telling]
        sentences = [each for key in found for each in self._sentences.get(key, ())]
        if any(every <= found for _, every in sentences):
            return Likeness.ALL
        if any(_CODE.fullmatch(word.key) and not word.unspaced for word in rare) or any(
            some <= found or len(some & found) >= max(3, len(some) / 2) for some, _ in sentences
        ):
            return Likeness.MOST
        if not self._giveaways.isdisjoint(found) or any(
            frozenset((one.key, other.key)) in self._pairs and other.start - one.end <= _PHRASE_GAP
            for one, other in pairwise(rare)
            if one.key != other.key
        ):
            return Likeness.PHRASE
        return Likeness.WORD if rare else Likeness.NONE

    def find(
        self,
        text: str,
        least: Likeness,
        *,
        ignored: Collection[str] = (),
        spared: Callable[["Wording", str, set[str]], bool] | None = None,
    ) -> list[Span]:
        """Return where our words stand in the sentences that are so much like us.

        Args:
            text: Where to look.
            least: With `WORD`, a sentence counts only for a word that no closer one has.
            ignored: Keys that do not count towards a sentence's likeness.
            spared: Says, of one of our keys among a sentence's, that it is there for other reasons.
        """
        found = []
        for start, end in sentence_spans(text, _LONGEST_SENTENCE):
            every = list(words(text, start, end))
            if (own := self.own(every)) and spared:
                present = {word.key for word in every}
                own = [word for word in own if not spared(self, word.key, present)]
            if (likeness := self.likeness([w for w in own if w.key not in ignored])) >= least:
                found.append((likeness, every, own))
        close = {w.key for likeness, _, own in found if likeness > Likeness.WORD for w in own}
        return [
            span
            for likeness, every, own in found
            if likeness > Likeness.WORD or any(w.key in self.telling - close for w in own)
            for span in self._runs(text, every, own)
        ]

    def _runs(self, text: str, every: Sequence[Word], own: Sequence[Word]) -> Iterator[Span]:
        """Join our words where only stop words part them. A common word alone is left."""
        places = {word.start: place for place, word in enumerate(every)}
        runs: list[list[Word]] = []
        for word in own:
            last = runs[-1][-1] if runs else None
            between = text[last.end - 1 : word.start + 1] if last else ""
            follows = last and places[word.start] == places[last.start] + 1
            if follows and (not between or _CLAUSE.fullmatch(between)):
                runs[-1].append(word)
            else:
                runs.append([word])
        for run in runs:
            if any(word.key in self.telling for word in run):
                yield run[0].start, run[-1].end


def _roots(key: str) -> Iterator[str]:
    """Yield a word without its last letters, where most languages keep their endings."""
    if key.isalpha():
        shortest = max(5 if key.isascii() else 4, len(key) - 3)
        yield from (key[:size] for size in range(len(key), shortest - 1, -1))


def joined(spans: Iterable[Span], text: str) -> list[Span]:
    """Return the spans in order, with no space at their ends and more than space between them."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if not _WORD.search(part := text[start:end]):
            continue
        first, last = end - len(part.lstrip()), start + len(part.rstrip())
        if merged and not text[merged[-1][1] : first].strip(" "):
            first, earlier_end = merged.pop()
            last = max(last, earlier_end)
        merged.append((first, last))
    return merged


def outside(span: Span, holes: Iterable[Span]) -> Iterator[Span]:
    """Yield the parts of a span that none of the holes covers."""
    start, end = span
    for first, last in sorted(holes):
        if start < first and start < end:
            yield start, min(first, end)
        start = max(start, last)
    if start < end:
        yield start, end


def cut(text: str, spans: Sequence[Span]) -> str:
    """Return the text with a mark in the place of each of the `joined` spans."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return MARK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
