"""Whether an agent is shown the right lesson, and what a step of a long run costs.

    python benchmarks/lessons.py                      # Lessons are shown.
    python benchmarks/lessons.py --base-url URL       # A real model works with and without them.
    python benchmarks/lessons.py --steps              # A long run's cost stays flat.

The tasks were written by a model before anything was tuned. Every other tool and every other
unrelated task is kept aside, and only their totals are printed. Two sets were written later:
plainer wordings of the repeats, and unrelated tasks with dates, paths and codes.
"""

import inspect
import json
import random
import re
import tempfile
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

from harness import print_table
from lesson_tools import TOOLS, run

from memory_plugins import MemoryStore, UserMemory
from memory_plugins.testing import HashEmbedder

DATA = Path(__file__).parent / "data"
TASKS = [json.loads(line) for line in (DATA / "lessons.jsonl").read_text().splitlines()]
UNRELATED = (DATA / "lessons_unrelated.txt").read_text().splitlines()
WITH_CODES = (DATA / "lessons_unrelated_codes.txt").read_text().splitlines()
ASIDE = list(TOOLS)[1::2]
ATTEMPTS = 2

# Each of ten other tools is asked about five things in four ways, and never fails.
OTHER_TOOLS = {
    "translate": (
        "Translate {} into French.|How do you say {} in Polish?|German for {}?|Put {} in Dutch.",
        "good morning|the bill|a spare key|see you soon|my neighbour",
    ),
    "play_music": (
        "Play {}.|Put on {} for me.|I'd like to hear {}.|Queue up {}.",
        "some Bach|a blues album|Abbey Road|lo-fi beats|film music",
    ),
    "define": (
        "Define {}.|What does {} mean?|Look up the word {}.|Explain the term {}.",
        "laconic|entropy|escrow|palimpsest|quorum",
    ),
    "shopping_list": (
        "Add {} to my list.|We are out of {}.|Note that I must buy {}.|Pick up {} next shop.",
        "eggs|dish soap|coffee|batteries|flour",
    ),
    "lights": (
        "Switch on the {} light.|Turn off the {} lamp.|Make the {} brighter.|Dim the {}.",
        "kitchen|porch|study|garage|landing",
    ),
    "encyclopedia": (
        "Tell me about {}.|Look up {}.|Give me a few facts on {}.|What is known about {}?",
        "the Hittites|Ada Lovelace|coral reefs|the Moon landing|origami",
    ),
    "recipes": (
        "Find a recipe for {}.|How do I cook {}?|What goes into {}?|I want to make {}.",
        "goulash|pancakes|dal|risotto|apple pie",
    ),
    "calculate": (
        "Calculate {}.|What is {}?|Work out {}.|Evaluate {} for me.",
        "12 * 37|2 ** 20|the square root of 90|144 / 9|15% of 80",
    ),
    "news": (
        "Any news on {}?|Latest stories about {}.|What is being reported on {}?|Update me on {}.",
        "the election|electric cars|the Olympics|space probes|the strike",
    ),
    "fitness_log": (
        "Log {}.|Record {} for today.|I just did {}.|Add {} to my training diary.",
        "a 5 km run|40 push-ups|an hour of yoga|20 lengths|a long walk",
    ),
}


def exchange(n: int, name: str, arguments: object, output: str, failed: bool) -> list[Any]:
    call = {"id": f"call-{n}", "function": {"name": name, "arguments": json.dumps(arguments)}}
    result = {"role": "tool", "tool_call_id": call["id"], "content": output, "is_error": failed}
    return [{"role": "assistant", "tool_calls": [call]}, result]


def first_runs() -> Iterator[list[Any]]:
    for task in TASKS:
        messages = [{"role": "user", "content": task["task"]}]
        for n, attempt in enumerate(["wrong", "right"]):
            output, failed = run(task["tool"], task[attempt])
            assert failed == (attempt == "wrong"), task
            messages += exchange(n, task["tool"], task[attempt], output, failed)
        yield messages
    for name, (wordings, subjects) in OTHER_TOOLS.items():
        for wording, subject in product(wordings.split("|"), subjects.split("|")):
            asked = {"role": "user", "content": wording.format(subject)}
            yield [asked, *exchange(0, name, {"query": subject}, f"Done: {subject}.", False)]


def teach(user: UserMemory) -> None:
    runs = list(first_runs())
    random.Random(0).shuffle(runs)
    for n, messages in enumerate(runs):
        user.conversation(f"run-{n}", record_tools=["*"]).prepare(messages)


def lessons_in(message: dict[str, Any]) -> str:
    return message["content"].partition("Lessons from earlier tool calls")[2]


def is_shown(user: UserMemory, task: dict[str, Any], wording: str) -> tuple[bool, bool]:
    """Whether a repeat gets its own lesson before it starts, and again beside its error."""
    chat = user.conversation(task[wording], read_only=True)
    messages = [{"role": "user", "content": task[wording]}]
    first = chat.prepare(messages)[-1]
    output, failed = run(task["tool"], task["wrong_again"])
    assert failed, task
    messages += exchange(0, task["tool"], task["wrong_again"], output, failed)
    fix = json.dumps(task["right"], ensure_ascii=False)
    return fix in lessons_in(first), fix in lessons_in(chat.prepare(messages)[-1])


def gets_a_lesson(user: UserMemory, text: str) -> bool:
    return any(hit.record.kind == "lesson" for hit in user.context(text).hits)


def report_lessons(user: UserMemory) -> None:
    rows = []
    for half, is_aside in ("Tuned on", False), ("Kept aside", True):
        tasks = [task for task in TASKS if (task["tool"] in ASIDE) == is_aside]
        before, after = zip(*(is_shown(user, task, "repeat") for task in tasks), strict=True)
        plain = [is_shown(user, task, "plain")[0] for task in tasks]
        others = UNRELATED[is_aside::2]
        wrongly = [gets_a_lesson(user, text) for text in others]
        counts = (f"{sum(some)} of {len(some)}" for some in (before, plain, after, wrongly))
        rows.append([half, *counts])
    wrongly = [gets_a_lesson(user, text) for text in WITH_CODES]
    rows.append(["With a date, a path or a code", "", "", "", f"{sum(wrongly)} of {len(wrongly)}"])
    header = ["Tasks", "First request", "Same, in plainer words", "After the error", "Unrelated"]
    print_table(f"{len(user.records(kinds=['lesson']))} lessons", header, rows)


def as_plain(message: dict[str, Any]) -> dict[str, str]:
    """A small model has no template for tools. Of its memory, it gets the lessons alone."""
    if calls := message.get("tool_calls"):
        return {"role": "assistant", "content": calls[0]["function"]["arguments"]}
    text = re.sub(
        r"(?s)<recalled_memory>.*?(?=Lessons from|</recalled_memory>)", "", message["content"]
    )
    text = text.replace("</recalled_memory>", "").strip()
    is_error = message["role"] == "tool"
    return (
        {"role": "user", "content": f"Error: {text}"} if is_error else message | {"content": text}
    )


def attempts(client: Any, task: dict[str, Any], user: UserMemory | None) -> Iterator[bool]:
    """Let a model call the task's tool until it works, and yield whether each call failed."""
    name, tool = task["tool"], TOOLS[task["tool"]]
    types = {str: "string", int: "integer", float: "number"}
    fields = {key: {"type": types[kind]} for key, kind in inspect.get_annotations(tool).items()}
    del fields["return"]
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    system = f"{name}({', '.join(fields)}): {tool.__doc__} Reply with its arguments as JSON."
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task["repeat"]}]
    chat = user and user.conversation(task["repeat"], read_only=True)
    for n in range(ATTEMPTS):
        reply = client.chat.completions.create(
            model="local",
            messages=list(map(as_plain, chat.prepare(messages) if chat else messages)),
            temperature=0,
            max_tokens=60,
            response_format={
                "type": "json_schema",
                "json_schema": {"name": name, "schema": schema},
            },
        )
        try:
            output, failed = run(name, arguments := json.loads(reply.choices[0].message.content))
        except ValueError:
            arguments, output, failed = {}, "The arguments were cut off.", True
        yield failed
        if not failed:
            return
        messages += exchange(n, name, arguments, output, failed)


def report_model(user: UserMemory, base_url: str, every: int) -> None:
    from openai import OpenAI

    client, rows = OpenAI(base_url=base_url, api_key="none"), []
    for title, memory in ("Without lessons", None), ("With lessons", user):
        runs = [list(attempts(client, task, memory)) for task in TASKS[::every]]
        at_once, in_the_end = (sum(not calls[at] for calls in runs) for at in (0, -1))
        rows.append([title, sum(map(len, runs)), sum(map(sum, runs)), at_once, in_the_end])
    header = ["Agent", "Calls", "Failed calls", "No error at once", "No error in the end"]
    print_table(f"{len(runs)} repeats, with up to {ATTEMPTS} calls each", header, rows)


def report_steps(user: UserMemory) -> None:
    """Every tenth call fails, and the next one puts it right."""
    chat, times = user.conversation("long", record_tools=["*"]), []
    messages = [{"role": "user", "content": "Read all the pages of the archive."}]
    for n in range(500):
        failed = n % 10 == 5
        output = f"page {n} is {'locked' if failed else 'here'}. " + "lorem ipsum dolor. " * 5300
        messages += exchange(n, "read_page", {"page": n, "force": n % 10 == 6}, output, failed)
        start = time.process_time()
        chat.prepare(messages)
        times.append(1000 * (time.process_time() - start))
    early, late = median(times[10:50]), median(times[-40:])
    header = ["Steps 10 to 50", "Steps 460 to 500", "Ratio"]
    print_table("CPU milliseconds of a step", header, [[early, late, late / early]])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--store", help="A folder that keeps the first runs for the next time")
    parser.add_argument("--base-url", help="An OpenAI-compatible server, whose model is the agent")
    parser.add_argument("--every", type=int, default=1, help="Give the model every n-th task")
    parser.add_argument("--steps", action="store_true", help="Time a long run instead")
    options = parser.parse_args()
    embedder = {"embedder": HashEmbedder()} if options.steps else {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        MemoryStore(options.store or scratch, background=False, **embedder) as store,
    ):
        user = store.user("agent")
        if options.steps:
            return report_steps(user)
        if not user.records(last=1):
            teach(user)
        if options.base_url:
            return report_model(user, options.base_url, options.every)
        return report_lessons(user)


if __name__ == "__main__":
    main()
