"""How much of the labelled evidence is recalled, and reaches a prompt, beside the peers."""

import random
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

from chats import UNRELATED, Chat, Question, read_sets, sets_parser
from harness import RememberingEmbedder, print_table, progress
from systems import Bm25, LangChainChroma, LlamaIndexVectors, Mem0, Ours, System

from memory_plugins import Policy, UserMemory
from memory_plugins._text.passages import sentences
from memory_plugins._text.tokens import estimate

PEERS = {"langchain": LangChainChroma, "llamaindex": LlamaIndexVectors, "mem0": Mem0, "bm25": Bm25}
DEPTHS = (5, 10, 25)
BUDGET = 1000
USER = "reader"

Rankings = list[tuple[Question, list[str]]]


def measure(
    chats: list[Chat], peers: list[type[System]], embedder: RememberingEmbedder
) -> dict[str, float]:
    """Print the tables, and return the share of the evidence that reaches each system's prompt."""
    rankings: dict[str, Rankings] = defaultdict(list)
    reached, sizes, shares = defaultdict(list), defaultdict(list), defaultdict(list)
    for chat in progress(chats, "Recalling"):
        for kind in (Ours, *peers):
            with TemporaryDirectory() as home, closing(kind(home, embedder, chat.asked_at)) as one:
                one.add(USER, chat.turns)
                one.settle()
                only_turns = {"kinds": ["turn"]} if kind is Ours else {}
                for question in chat.questions:
                    one.now = question.at or chat.asked_at
                    found = one.find(USER, question.text, max(DEPTHS), **only_turns)
                    rankings[kind.name].append((question, found))
                    reached[kind.name].append(
                        question.share_reaching(*prompt(one, chat, question.text))
                    )
                sizes[kind.name] += (len(prompt(one, chat, message)[1]) for message in UNRELATED)
                if kind is Ours:
                    measure_summaries(one.store.user(USER), chat, shares)
    print_recall(rankings)
    header = ["System", "Evidence that reaches it", "Characters for an unrelated message"]
    rows = [[name, mean(reached[name]), float(mean(sizes[name]))] for name in reached]
    print_table(f"A prompt of {BUDGET} tokens", header, rows)
    print_table("Share of evidence", ["Where", "Share"], [[k, mean(v)] for k, v in shares.items()])
    return {name: mean(found) for name, found in reached.items()}


def prompt(system: System, chat: Chat, message: str) -> tuple[list[str], str]:
    """Return the ids and the text in a prompt. A peer's holds its best turns that fit, whole."""
    if isinstance(system, Ours):
        context = system.store.user(USER).context(message, max_tokens=BUDGET)
        return [hit.record.id for hit in context.hits], context.text
    turns, room, lines = {turn.id: turn for turn in chat.turns}, BUDGET, {}
    for turn in map(turns.get, system.find(USER, message, 2 * max(DEPTHS))):
        line = f"- [{turn.at.date()}] {turn.name or turn.role}: {turn.content}\n"
        if estimate(line) <= room:
            lines[turn.id], room = line, room - estimate(line)
    return list(lines), "".join(lines.values())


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


def recall(rankings: Rankings, depth: int, category: str | None = None) -> list[float]:
    return [q.share_in(ids[:depth]) for q, ids in rankings if category in (None, q.category)]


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

    figure = Figure(figsize=(11, 2.6), layout="constrained")
    figure.suptitle(f"Evidence that reaches a prompt of {BUDGET:,} tokens")
    panels = figure.subplots(1, len(results), sharey=True)
    for panel, (title, recalls) in zip(panels, results.items(), strict=True):
        colours = ["#1f6feb" if name == Ours.name else "#9aa4af" for name in recalls]
        panel.bar_label(panel.barh(list(recalls), recalls.values(), color=colours), fmt=" %.2f")
        panel.set(title=title, xlim=(0, 1))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = sets_parser(__doc__)
    parser.add_argument("--chart", type=Path, help="where to draw what reaches the prompt")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--only", nargs="+", metavar="SET", help="such as LoCoMo or PrefEval")
    options = parser.parse_args()
    embedder, peers = RememberingEmbedder(options.cache), [PEERS[name] for name in options.peers]
    results = {}
    for title, chats in read_sets(options).items():
        if title in (options.only or [title]):
            questions = sum(len(chat.questions) for chat in chats)
            print(f"\n## {title}: {len(chats)} chats, {questions} questions")
            results[title] = measure(chats, peers, embedder)
    if options.chart:
        draw(results, options.chart)


if __name__ == "__main__":
    main()
