"""Measure fact extraction against any OpenAI-compatible server, or a model that is always right.

    python benchmarks/facts.py --model MODEL --base-url http://127.0.0.1:8080/v1
    python benchmarks/facts.py --oracle

It plays the long stories that facts_stories.py describes, and a short set in which each message
goes to a new user. The short sets are model-labelled, one case a line:

    known     facts that the user already has
    asked     the assistant's turn before the message
    expected  a pattern for each fact that should be learned
    allowed   patterns for true facts that need not be
    stale     known facts that the message should retire

Tune on the dev half, and report the test half.
"""

import argparse
import json
import tempfile
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import facts_stories
from facts_stories import matches

from memory_plugins import MemoryStore, OpenAIChat, Policy
from memory_plugins.testing import FakeClock


def learn(store, user_id, case):
    """Return the live facts after the case's message."""
    user = store.user(user_id)
    for fact in case.get("known", []):
        user.remember(fact)
    if "asked" in case:
        user.add_turn("assistant", case["asked"], session_id="chat")
    user.add_turn("user", case["message"], session_id="chat")
    failed = store.flush().failed
    facts = [record.content for record in user.records(kinds=["fact"])]
    user.forget_all()  # A later flush would give a failed case a second try.
    return facts, failed


def score(case, live):
    known, stale = set(case.get("known", [])), set(case.get("stale", []))
    expected = case.get("expected", [])
    new = [fact for fact in live if fact not in known]
    right = [f for f in new if any(matches(p, f) for p in expected + case.get("allowed", []))]
    found = [pattern for pattern in expected if any(matches(pattern, fact) for fact in new)]
    clean = len(found) == len(expected) and right == new and known & set(live) == known - stale
    return Counter(
        messages=1,
        clean=clean,
        stored=len(new),
        right=len(right),
        expected=len(expected),
        found=len(found),
        corrections=bool(stale),
        corrected=bool(stale) and clean,
        bystanders=len(known - stale),
        lost=len(known - stale - set(live)),
    )


def play_short_set(store, half, show):
    lines = Path(__file__).with_name(f"facts_{half}.jsonl").read_text("utf-8").splitlines()
    total = Counter()
    for number, case in enumerate(map(json.loads, lines)):
        live, failed = learn(store, f"user-{number}", case)
        result = score(case, live)
        total.update(result, failed=bool(failed))
        if failed or not result["clean"]:
            show(case["message"], "->", failed[0].reason if failed else live)
    return total


def report(title, total, status):
    print(f"\n{title}")
    for name, part, whole in (
        ("precision", "right", "stored"),
        ("recall", "found", "expected"),
        ("corrections that land", "corrected", "corrections"),
        ("true facts retired by mistake", "lost", "bystanders"),
        ("messages whose extraction failed", "failed", "messages"),
        ("core facts and requests in the last prompt", "standing_shown", "standing"),
        ("retired or ended facts in the last prompt", "outdated_shown", "outdated"),
    ):
        if total[whole]:
            print(f"{name}: {total[part] / total[whole]:.3f} ({total[part]}/{total[whole]})")
    for name in ("llm_calls", "prompt_tokens", "completion_tokens"):
        used = getattr(status, name)
        print(f"{name}: {used} in all, {used / total['messages']:.2f} a message", flush=True)


@contextmanager
def new_store(llm, clock):
    options = {"policy": Policy(summarize_every=None), "clock": clock, "background": False}
    with tempfile.TemporaryDirectory() as folder, MemoryStore(folder, llm=llm, **options) as store:
        yield store


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("--model")
    model.add_argument("--oracle", action="store_true", help="answer from the stories' labels")
    parser.add_argument("--base-url")
    parser.add_argument("--api-key")
    parser.add_argument("--set", choices=["dev", "test"], default="test")
    parser.add_argument("--only", choices=["short", "stories"])
    parser.add_argument("--show", action="store_true", help="print each message that went wrong")
    options = parser.parse_args()

    show = partial(print, flush=True) if options.show else lambda *_: None
    clock = FakeClock()
    oracle = facts_stories.Oracle(clock) if options.oracle else None
    server = {"base_url": options.base_url, "api_key": options.api_key, "timeout": 900}
    llm = oracle.llm if oracle else OpenAIChat(options.model, **server)
    if options.only != "short":
        with new_store(llm, clock) as store:
            total = Counter()
            for name, messages in facts_stories.read(options.set).items():
                clock.now = FakeClock().now  # The labels count days from a Monday.
                total += facts_stories.play(store, clock, name, messages, oracle, show)
            report("Long stories", total, store.status())
    if options.only != "stories" and not oracle:
        with new_store(llm, FakeClock()) as store:
            report("Short set", play_short_set(store, options.set, show), store.status())


if __name__ == "__main__":
    main()
