"""Fit the ranking's weights, check them on chats left out, and see what each signal is worth.

Unlike the other benchmarks, this one reaches inside the package.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from functools import cached_property
from unittest.mock import patch

import numpy as np
from chats import UNRELATED, Chat, Question, read_sets, sets_parser
from harness import RememberingEmbedder, print_table, progress
from scipy.optimize import minimize

from memory_plugins import Policy
from memory_plugins._memory.embedding import EntryEmbedder
from memory_plugins._models.embedders import as_embedder
from memory_plugins._models.reader import as_reader
from memory_plugins._recall.choosing import Chooser
from memory_plugins._recall.context import Page, most_lines, profile_share
from memory_plugins._recall.index import Index
from memory_plugins._recall.lines import block
from memory_plugins._recall.query import prepare
from memory_plugins._recall.ranking import SHORTLIST, WEIGHTS, Search
from memory_plugins._recall.selecting import importance
from memory_plugins._text import passages
from memory_plugins._text.tokens import estimate
from memory_plugins._text.words import terms
from memory_plugins._types.entry import Entry, to_micros
from memory_plugins._types.filters import Selection

# Each set's share in the fit, and the k of its recall@k.
SETS = {
    "LoCoMo": (1.5, 10),
    "BEAM": (0.8, 10),
    "LongMemEval": (1.0, 5),
    "PrefEval": (0.1, 10),
    "Bursts": (0.4, 10),
    "Keywords": (0.2, 1),
}
BUDGET = 1000
SHRINKING = 3e-5  # It keeps a signal that few questions test from getting a large weight.
NAMES = np.array(list(WEIGHTS))
SHIPPED = np.array(list(WEIGHTS.values()))
ABLATIONS = {"Only meaning": ["meaning"], "Only meaning and words": ["meaning", "words"]} | {
    f"Without {name}": NAMES[name != NAMES] for name in NAMES
}
WeightsFor = Callable[[str], np.ndarray]


@dataclass
class Case:
    set: str
    chat: str
    question: Question
    search: Search

    @cached_property
    def shortlist(self) -> tuple[np.ndarray, np.ndarray]:
        """The signals of each shortlisted row, and its share of the evidence."""
        search, evidence = self.search, self.question.evidence
        rows = search.shortlist(SHORTLIST, search.admitted)
        signals = search.signals(rows, importance(search.index, rows, search.selection))
        shares = [(search.index.entries[row].id in evidence) / len(evidence) for row in rows]
        columns = signals.T.astype(np.float32)
        missing = SHORTLIST - len(rows)
        return np.pad(columns, [(0, missing), (0, 0)]), np.pad(shares, (0, missing))

    def context(self) -> tuple[list[str], str]:
        """Return the ids and the text that `context` would give."""
        search, share = self.search, profile_share(BUDGET)
        places = most_lines(estimate, BUDGET, share)
        offer = Chooser(search.index, search.selection, search.query.scale, search.query).offer(
            *places
        )
        page = Page(estimate, UTC, wanted=search.query.terms)
        page.write(offer, share, BUDGET, None, only_profile=False)
        return [line.id for line in page.lines], block(page.lines, page.noted)


def fit(cases: list[Case], chats: set[str]) -> np.ndarray:
    """Maximise a smooth chance of being near the top, which hopeless questions do not drive."""
    cases = [case for case in cases if case.chat in chats]
    signals, evidence = map(np.array, zip(*(case.shortlist for case in cases), strict=True))
    sizes = Counter(case.set for case in cases)
    asked, row = evidence.nonzero()
    share = evidence[asked, row] * np.array([SETS[c.set][0] / sizes[c.set] for c in cases])[asked]
    places = np.array([2 * SETS[case.set][1] for case in cases])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(0.6 * (signals @ weights.astype(np.float32)))
        rivals = odds * (evidence == 0)
        chance = 1 / (1 + (rivals.sum(1) / places)[asked] / odds[asked, row])
        usual = (rivals[:, None] @ signals)[:, 0] / rivals.sum(1, keepdims=True)
        slope = -0.6 * share * chance * (1 - chance) / (chance + 0.15)
        gradient = slope @ (signals[asked, row] - usual[asked]) + 2 * SHRINKING * weights
        return SHRINKING * weights @ weights - share @ np.log(chance + 0.15), gradient

    # The sets have nothing to say about importance: every turn is stored with the same. Nor do
    # they ask for one order number among many, where having all the words must win.
    fixed = ("importance", "all words")
    bounds = [(WEIGHTS[name],) * 2 if name in fixed else (0, 10) for name in NAMES]
    return minimize(loss, np.ones(len(NAMES)), jac=True, bounds=bounds, tol=1e-6).x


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


def searches(chat: Chat, embedder: RememberingEmbedder) -> Iterator[Search]:
    entries = [
        Entry(
            id=turn.id,
            kind="turn",
            at=to_micros(turn.at),
            seq=seq,
            content=turn.content,
            session_id=turn.session_id,
            role=turn.role,
            name=turn.name,
            importance=Policy().turn_importance,
        )
        for seq, turn in enumerate(chat.turns)
    ]
    index, models = Index(), EntryEmbedder(as_embedder(embedder), as_reader("auto", embedder))
    index.put(models.embed(entries))
    for question in chat.questions:
        selection = Selection(policy=Policy(), now=to_micros(question.at or chat.asked_at))
        query = prepare(question.text, list, index.names, selection.now, models)
        yield Search(index, query, selection)


def collect(sets: dict[str, list[Chat]], embedder: RememberingEmbedder) -> list[Case]:
    """Each user of the sets that have an assistant is also sent the unrelated messages."""
    sets["Bursts"] = list(map(in_bursts, sets["LoCoMo"]))
    sets["Keywords"] = list(map(by_keywords, sets["LoCoMo"] + sets["BEAM"]))
    unrelated = [Question(text, "unrelated", frozenset()) for text in UNRELATED]
    cases = []
    chats = [(name, chat) for name, group in sets.items() for chat in group]
    for name, chat in progress(chats, "Searching"):
        if name in ("LongMemEval", "PrefEval"):
            chat = replace(chat, questions=chat.questions + unrelated)
        pairs = zip(chat.questions, searches(chat, embedder), strict=True)
        cases += (Case(name, chat.name, *pair) for pair in pairs)
    return cases


def using(weights: np.ndarray):
    return patch.dict(WEIGHTS, zip(NAMES, weights, strict=True))


def recall(cases: list[Case], weights_for: WeightsFor) -> list[float]:
    """Return each set's recall, when each chat is ranked with the weights given for it."""
    found = {name: [] for name in SETS}
    for case in cases:
        with using(weights_for(case.chat)):
            matches = case.search.best(SETS[case.set][1])
        found[case.set].append(case.question.share_in(match.entry.id for match in matches))
    return [np.mean(shares) for shares in found.values()]


def print_contexts(cases: list[Case], weights_for: WeightsFor) -> None:
    reached, sizes = defaultdict(list), defaultdict(list)
    for case in progress([c for c in cases if c.set not in ("Bursts", "Keywords")], "Writing"):
        with using(weights_for(case.chat)):
            ids, text = case.context()
        if case.question.evidence:
            reached[case.set].append(case.question.share_reaching(ids, text))
        else:
            sizes[case.set].append(len(text))
    rows = [[s, np.mean(reached[s]), np.mean(sizes[s]) if sizes[s] else ""] for s in reached]
    header = ["Set", "Evidence that reaches it", "Characters for an unrelated message"]
    print_table(f"A context of {BUDGET} tokens, each chat left out of the fit", header, rows)


def report(all_cases: list[Case], ablations: bool) -> None:
    cases = [case for case in all_cases if case.question.evidence]
    chats = {case.chat for case in cases}
    fitted = zip(NAMES, SHIPPED, fit(cases, chats), strict=True)
    print_table("Weights", ["Signal", "Shipped", "Fitted"], fitted)
    left_out = {chat: fit(cases, chats - {chat}) for chat in progress(chats, "Fitting")}
    # A chat belongs to the first set that has it. The two sets that are made here reuse chats.
    set_of = {case.chat: case.set for case in reversed(cases)}
    crossed = {s: fit(cases, {c for c in chats if set_of[c] != s}) for s in set(set_of.values())}
    rankings = {
        "Shipped weights": lambda chat: SHIPPED,
        "Each chat left out of the fit": left_out.get,
        "Its whole data set left out": lambda chat: crossed[set_of[chat]],
    }
    for name, signals in ABLATIONS.items() if ablations else ():
        rankings[name] = lambda chat, signals=signals: SHIPPED * np.isin(NAMES, signals)
    rows = [[name, *recall(cases, rankings[name])] for name in progress(rankings, "Ranking")]
    print_table("Recall", ["Ranking", *(f"{name} @{k}" for name, (_, k) in SETS.items())], rows)
    print_contexts(all_cases, left_out.get)


if __name__ == "__main__":
    parser = sets_parser(__doc__)
    parser.add_argument("--ablations", action="store_true", help="also rank without each signal")
    options = parser.parse_args()
    report(collect(read_sets(options), RememberingEmbedder(options.cache)), options.ablations)
