"""Measure fact extraction against any OpenAI-compatible server.

    python benchmarks/facts.py --model MODEL --base-url http://127.0.0.1:8080/v1

Each message goes to a new user of a real store. The sets are model-labelled, one case a line:

    known     facts that the user already has
    asked     the assistant's turn before the message
    expected  a pattern for each fact that should be learned
    allowed   patterns for true facts that need not be
    stale     known facts that the message should retire

Tune on facts_dev.jsonl, and report facts_test.jsonl.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from memory_plugins import MemoryStore, OpenAIChat, Policy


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


def matches(pattern, fact):
    return re.search(pattern, fact, re.IGNORECASE)


def report(total, status):
    for name, part, whole in (
        ("precision", "right", "stored"),
        ("recall", "found", "expected"),
        ("corrections that leave only the new fact", "corrected", "corrections"),
        ("true facts retired by mistake", "lost", "bystanders"),
        ("messages whose extraction failed", "failed", "messages"),
    ):
        print(f"{name}: {total[part] / max(total[whole], 1):.3f} ({total[part]}/{total[whole]})")
    for name in ("llm_calls", "prompt_tokens", "completion_tokens"):
        used = getattr(status, name)
        print(f"{name}: {used} in all, {used / total['messages']:.2f} a message")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--api-key")
    parser.add_argument("--set", choices=["dev", "test"], default="test")
    parser.add_argument("--show", action="store_true", help="print each message that went wrong")
    options = parser.parse_args()

    lines = Path(__file__).with_name(f"facts_{options.set}.jsonl").read_text("utf-8").splitlines()
    llm = OpenAIChat(options.model, base_url=options.base_url, api_key=options.api_key, timeout=900)
    policy = Policy(summarize_every=None)
    total = Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        MemoryStore(folder, llm=llm, policy=policy, background=False) as store,
    ):
        for number, case in enumerate(map(json.loads, lines)):
            live, failed = learn(store, f"user-{number}", case)
            result = score(case, live)
            total.update(result, failed=bool(failed))
            if failed or (options.show and not result["clean"]):
                print(case["message"], "->", failed[0].reason if failed else live, flush=True)
        report(total, store.status())


if __name__ == "__main__":
    main()
