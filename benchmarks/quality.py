"""How much of the labelled evidence is recalled, beside the peers, on LoCoMo and BEAM."""

import random
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

from chats import Chat, Question, read_beam, read_locomo
from harness import RememberingEmbedder, data_parser, print_table, progress
from systems import Bm25, LangChainChroma, LlamaIndexVectors, Mem0, Ours

from memory_plugins import Policy, UserMemory
from memory_plugins._text.passages import sentences

PEERS = (LangChainChroma, LlamaIndexVectors, Mem0, Bm25)
DEPTHS = (5, 10, 25)
USER = "reader"

Rankings = list[tuple[Question, list[str]]]


def measure(chats: list[Chat], embedder: RememberingEmbedder) -> dict[str, float]:
    """Print the tables, and return the recall@10 of each system."""
    rankings: dict[str, Rankings] = defaultdict(list)
    shares: dict[str, list[float]] = defaultdict(list)
    for chat in progress(chats, "Recalling"):
        for kind in (Ours, *PEERS):
            with TemporaryDirectory() as home, closing(kind(home, embedder, chat.asked_at)) as one:
                one.add(USER, chat.turns)
                one.settle()
                only_turns = {"kinds": ["turn"]} if kind is Ours else {}
                for question in chat.questions:
                    found = one.find(USER, question.text, max(DEPTHS), **only_turns)
                    rankings[kind.name].append((question, found))
                if kind is Ours:
                    measure_defaults(one.store.user(USER), chat, shares)
                    measure_summaries(one.store.user(USER), chat, shares)
    print_recall(rankings)
    print_table("Share of evidence", ["Where", "Share"], [[k, mean(v)] for k, v in shares.items()])
    return {name: mean(recall(found, 10)) for name, found in rankings.items()}


def measure_defaults(user: UserMemory, chat: Chat, shares: dict[str, list[float]]) -> None:
    """With no filter, summaries take places too. They never count as evidence."""
    for question in chat.questions:
        for name, hits in {
            "Top 10, summaries taking places": user.recall(question.text, top_k=10),
            "In context(max_tokens=1000)": user.context(question.text, max_tokens=1000).hits,
        }.items():
            shares[name].append(share_found(question, [hit.record.id for hit in hits]))


def measure_summaries(user: UserMemory, chat: Chat, shares: dict[str, list[float]]) -> None:
    """How much of each evidence turn's text is kept, beside sentences chosen blindly."""
    evidence = set().union(*(question.evidence for question in chat.questions))
    turns, chance = {turn.id: turn for turn in chat.turns}, random.Random(0)
    for summary in user.records(kinds=["summary"]):
        if not turns.keys() >= set(summary.sources):
            continue  # An overview, which is folded from summaries.
        said = [(id, text) for id in summary.sources for text in sentences(turns[id].content)]
        kept = {item for item in said if item[1] in summary.content}
        room = sum(len(text) for _, text in kept)
        if len(summary.sources) == Policy().summarize_every:
            length = len(summary.content) / sum(len(text) for _, text in said)
            shares["(A summary's length, as a share of a full segment's)"].append(length)
        for name, chosen in {
            "In summaries": kept,
            "In the first sentences, of the same length": fitting(said, room),
            "In random sentences, of the same length": fitting(
                chance.sample(said, len(said)), room
            ),
        }.items():
            for id in evidence.intersection(summary.sources):
                own = [item for item in said if item[0] == id]
                held = sum(len(item[1]) for item in own if item in chosen)
                shares[name].append(held / sum(len(text) for _, text in own))


def fitting(said: list[tuple[str, str]], room: int) -> set[tuple[str, str]]:
    chosen = set()
    for id, text in said:
        if len(text) <= room:
            chosen.add((id, text))
            room -= len(text)
    return chosen


def share_found(question: Question, ids: list[str]) -> float:
    return len(question.evidence.intersection(ids)) / len(question.evidence)


def recall(rankings: Rankings, depth: int, category: str | None = None) -> list[float]:
    return [share_found(q, ids[:depth]) for q, ids in rankings if category in (None, q.category)]


def print_recall(rankings: dict[str, Rankings]) -> None:
    rows = []
    for name, found in rankings.items():
        error = stdev(recall(found, 10)) / len(found) ** 0.5
        rows.append([name, *(mean(recall(found, depth)) for depth in DEPTHS), error])
    print_table("Recall", ["System", *(f"@{k}" for k in DEPTHS), "Standard error @10"], rows)
    rows = []
    for category in sorted({question.category for question, _ in rankings[Ours.name]}):
        cells = [
            " / ".join(f"{mean(recall(found, depth, category)):.2f}" for depth in DEPTHS)
            for found in rankings.values()
        ]
        rows.append([category, len(recall(rankings[Ours.name], 1, category)), *cells])
    print_table("Recall @5 / @10 / @25", ["Category", "Questions", *rankings], rows)


def draw(results: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.6), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for panel, (title, recalls) in zip(panels, results.items(), strict=True):
        colours = ["#1f6feb" if name == Ours.name else "#9aa4af" for name in recalls]
        panel.bar_label(panel.barh(list(recalls), recalls.values(), color=colours), fmt=" %.2f")
        panel.set(title=f"{title}: evidence recall@10", xlim=(0, 1))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=110)


def main(embedder: RememberingEmbedder) -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--chart", type=Path, help="where to draw recall@10")
    options = parser.parse_args()
    results = {}
    for title, chats in ("LoCoMo", read_locomo(options.locomo)), ("BEAM", read_beam(options.beam)):
        print(f"\n## {title}: {len(chats)} chats, {sum(len(c.questions) for c in chats)} questions")
        results[title] = measure(chats, embedder)
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main(RememberingEmbedder())
