"""Count the LLM calls that learning makes while LongMemEval's chats are replayed at their own pace.

    python benchmarks/llm_calls.py --longmemeval longmemeval_oracle.json

The reader is the real one and the LLM is scripted. It finds no facts, unless `--with-facts` has it
note each statement that the reader is sure of, which brings the checking questions too.
"""

import argparse
import json
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

from chats import read_longmemeval
from harness import print_table

from memory_plugins import LocalEmbedder, MemoryStore
from memory_plugins._models.reader import EncoderReader
from memory_plugins.testing import FakeClock, HashEmbedder, ScriptedLLM


def noting_statements(reader):
    def facts(prompt):
        lines = prompt.partition("\nNew:\n")[2].splitlines()
        messages = filter(None, (line.partition("] user: ")[2] for line in lines))
        said = [
            message[each.start : each.end]
            for message in messages
            for each in reader.read([message]).statements
            if each.confidence >= 0.9
        ]
        return json.dumps({"facts": [{"said": words, "text": words} for words in said]})

    return facts


def exchanges(turns):
    """Return each of the user's messages together with its reply."""
    found = []
    for turn in turns:
        if turn.role == "user" or not found:
            found.append([])
        found[-1].append(turn)
    return found


def replay(store, clock, chat):
    """`maintain` stands in for the worker: it runs what is due, and hurries nothing."""
    user = store.user(chat.name)
    for exchange in exchanges(chat.turns):
        at = exchange[-1].at
        is_after_a_pause, clock.now = at - clock.now > timedelta(minutes=1), at
        if is_after_a_pause and store.status().pending:
            store.maintain()
        user.add_turns(exchange)
        if store.status().pending:
            store.maintain()
    clock.advance(days=1)
    store.maintain()


def measure(chat, llm, **models):
    clock = FakeClock(chat.turns[0].at)
    options = {"llm": llm, "clock": clock, "background": False, **models}
    with tempfile.TemporaryDirectory() as folder, MemoryStore(folder, **options) as store:
        replay(store, clock, chat)
        waiting = store.status().waiting
        store.flush()
    prompts = "\n".join(call.user.partition("\nNew:\n")[2] for call in llm.calls)
    said = [" ".join(turn.content.split()) for turn in chat.turns if turn.role == "user"]
    unread = sum(message[:200] not in prompts for message in said)
    counts = {"messages": len(said), "calls": len(llm.calls), "waiting": waiting, "unread": unread}
    return Counter(call.task for call in llm.calls) + Counter(counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--longmemeval", type=Path, required=True, help="longmemeval_oracle.json")
    parser.add_argument("--last", type=int, help="replay only so many users, from the last")
    parser.add_argument("--with-facts", action="store_true")
    options = parser.parse_args()

    model, total = LocalEmbedder(), Counter()
    # Vectors matter only for the questions about facts, and the replies are slow to embed.
    embedder = model if options.with_facts else HashEmbedder()
    facts = noting_statements(EncoderReader(model)) if options.with_facts else '{"facts": []}'
    for chat in read_longmemeval(options.longmemeval)[::-1][: options.last]:
        counts = measure(chat, ScriptedLLM(facts=facts), embedder=embedder, reader=model)
        print(chat.name, dict(counts), flush=True)
        total += counts
    tasks = ("calls", "facts", "summary", "replaces", "supports", "duplicates")
    print_table(
        f"LLM calls for each of {total['messages']} user messages. {total['waiting']} were still "
        f"waiting before the last flush, whose calls count, and {total['unread']} were never read.",
        tasks,
        [[total[task] / total["messages"] for task in tasks]],
    )


if __name__ == "__main__":
    main()
