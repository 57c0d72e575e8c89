"""Fit the ranking's weights, check them on chats left out, and see what each signal is worth.

Unlike the other benchmarks, this one reaches inside the package.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from unittest.mock import patch

import numpy as np
from chats import Chat, Question, read_beam, read_locomo
from harness import RememberingEmbedder, data_parser, print_table, progress
from scipy.optimize import minimize

from memory_plugins import Policy
from memory_plugins._recall.index import Index
from memory_plugins._recall.query import prepare
from memory_plugins._recall.ranking import SHORTLIST, WEIGHTS, Search
from memory_plugins._text import passages
from memory_plugins._text.words import terms
from memory_plugins._vocabulary.entry import Embedded, Entry, to_micros
from memory_plugins._vocabulary.filters import Selection

# Each set's share in the fit, and the k of its recall@k.
SETS = {"LoCoMo": (1.0, 10), "BEAM": (1.0, 10), "Bursts": (0.5, 10), "Keywords": (0.2, 1)}
NAMES = np.array(list(WEIGHTS))
SHIPPED = np.array(list(WEIGHTS.values()))
ABLATIONS = {"Only meaning": ["meaning"], "Only meaning and words": ["meaning", "words"]} | {
    f"Without {name}": NAMES[name != NAMES] for name in NAMES
}


@dataclass
class Case:
    set: str
    chat: str
    question: Question
    index: Index
    search: Search

    @cached_property
    def shortlist(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's signals, and its share of the evidence."""
        rows = self.search.shortlist(SHORTLIST, self.search.admitted)
        signals = self.search.signals(rows, np.zeros(len(rows)))
        evidence = self.question.evidence
        shares = [(self.index.entries[row].id in evidence) / len(evidence) for row in rows]
        return np.column_stack([signals[name] for name in NAMES]), np.array(shares)


def fit(cases: list[Case], chats: set[str]) -> np.ndarray:
    """Maximise a smooth chance of being near the top, which hopeless questions do not drive."""
    cases = [case for case in cases if case.chat in chats]
    signals, evidence = map(np.array, zip(*(case.shortlist for case in cases), strict=True))
    sizes = Counter(case.set for case in cases)
    asked, row = evidence.nonzero()
    share = evidence[asked, row] * np.array([SETS[c.set][0] / sizes[c.set] for c in cases])[asked]
    places = np.array([3 * SETS[case.set][1] for case in cases])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(0.6 * (signals @ weights))
        rivals = odds * (evidence == 0)
        chance = 1 / (1 + (rivals.sum(1) / places)[asked] / odds[asked, row])
        usual = (rivals[:, None] @ signals)[:, 0] / rivals.sum(1, keepdims=True)
        slope = -0.6 * share * chance * (1 - chance) / (chance + 0.15)
        return -share @ np.log(chance + 0.15), slope @ (signals[asked, row] - usual[asked])

    # The sets have nothing to say about importance: every turn is stored with the same.
    bounds = [(WEIGHTS[name],) * 2 if name == "importance" else (0, 10) for name in NAMES]
    return minimize(loss, np.ones(len(NAMES)), jac=True, bounds=bounds, tol=1e-8).x


def in_bursts(chat: Chat) -> Chat:
    """Send each sentence as a message. The evidence is the one nearest to the labelled answer."""
    parts = {
        turn.id: [
            replace(turn, id=f"{turn.id}/{at}", content=sentence)
            for at, sentence in enumerate(passages.sentences(turn.content))
        ]
        for turn in chat.turns
    }

    def evidence(question: Question, id: str) -> str:
        wanted = terms(f"{question.answer} {question.answer} {question.text}")
        return max(
            parts[id],
            key=lambda part: (sum(t in terms(part.content) for t in wanted), len(part.content)),
        ).id

    questions = [
        replace(question, evidence=frozenset(evidence(question, id) for id in question.evidence))
        for question in chat.questions
    ]
    return Chat(chat.name, [part for some in parts.values() for part in some], questions)


def by_keywords(chat: Chat) -> Chat:
    """Look turns up by the rarest words of a sentence, one of which no other turn has."""
    holders = Counter(term for turn in chat.turns for term in set(terms(turn.content)))
    chance, questions = random.Random(0), []
    for turn in chance.choices(chat.turns, k=400):
        words = re.findall(r"[\w-]+", chance.choice(passages.sentences(turn.content)))
        counts = {word: holders[terms(word)[0]] for word in words if terms(word)}
        if 1 in counts.values():
            rare = " ".join(sorted(counts, key=counts.get)[: chance.choice([1, 2, 4])])
            text = chance.choice([rare, f"Tell me about {rare}", f"What did I hear of {rare}?"])
            questions.append(Question(text, "keywords", frozenset([turn.id])))
    return Chat(chat.name, chat.turns, questions[:25])


def searches(chat: Chat, embedder: RememberingEmbedder) -> Iterator[tuple[Index, Search]]:
    entries = [
        Entry(
            id=turn.id,
            kind="turn",
            at=to_micros(turn.at),
            seq=seq,
            content=turn.content,
            cuts=passages.split(turn.content),
            session_id=turn.session_id,
            role=turn.role,
            name=turn.name,
            importance=Policy().turn_importance,
        )
        for seq, turn in enumerate(chat.turns)
    ]
    index = Index()
    index.put(Embedded(entry, embedder.embed(passages.texts_to_embed(entry))) for entry in entries)
    selection = Selection(policy=Policy(), now=to_micros(chat.asked_at))
    for question in chat.questions:
        query = prepare(question.text, [], index.names, selection.now, embedder.embed)
        yield index, Search(index, query, selection)


def collect(locomo: list[Chat], beam: list[Chat], embedder: RememberingEmbedder) -> list[Case]:
    groups = [locomo, beam, map(in_bursts, locomo), map(by_keywords, locomo + beam)]
    chats = [(name, chat) for name, group in zip(SETS, groups, strict=True) for chat in group]
    return [
        Case(name, chat.name, question, index, search)
        for name, chat in progress(chats, "Searching")
        for question, (index, search) in zip(chat.questions, searches(chat, embedder), strict=True)
    ]


def recall(cases: list[Case], weights_for: Callable[[str], np.ndarray]) -> list[float]:
    """Return each set's recall, when each chat is ranked with the weights given for it."""
    found = {name: [] for name in SETS}
    for case in cases:
        with patch.dict(WEIGHTS, zip(NAMES, weights_for(case.chat), strict=True)):
            ids = {match.entry.id for match in case.search.best(SETS[case.set][1])}
        found[case.set].append(len(ids & case.question.evidence) / len(case.question.evidence))
    return [np.mean(shares) for shares in found.values()]


def report(cases: list[Case]) -> None:
    chats = {case.chat for case in cases}
    of_locomo = {case.chat for case in cases if case.set == "LoCoMo"}
    left_out = {chat: fit(cases, chats - {chat}) for chat in progress(chats, "Fitting")}
    crossed = {False: fit(cases, of_locomo), True: fit(cases, chats - of_locomo)}
    rankings = {
        "Shipped weights": lambda chat: SHIPPED,
        "Each chat left out of the fit": left_out.get,
        "Fitted on the other data set alone": lambda chat: crossed[chat in of_locomo],
    }
    for name, signals in ABLATIONS.items():
        rankings[name] = lambda chat, signals=signals: SHIPPED * np.isin(NAMES, signals)
    rows = [[name, *recall(cases, rankings[name])] for name in progress(rankings, "Ranking")]
    fitted = fit(cases, chats)
    print_table(
        "Weights", ["Signal", "Shipped", "Fitted"], zip(NAMES, SHIPPED, fitted, strict=True)
    )
    print_table("Recall", ["Ranking", *(f"{name} @{k}" for name, (_, k) in SETS.items())], rows)


if __name__ == "__main__":
    options = data_parser(__doc__).parse_args()
    report(collect(read_locomo(options.locomo), read_beam(options.beam), RememberingEmbedder()))
