"""Time the operator's page in Chromium, on a small store and a large one, from gesture to result.

python benchmarks/page.py
"""

import shutil
import statistics
import tempfile
import threading
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import print_table
from playwright.sync_api import Page, sync_playwright

from memory_plugins import MemoryStore, Policy, Turn
from memory_plugins.testing import HashEmbedder, ScriptedLLM
from memory_plugins.web._server import Access, create_server, listen

SIZES = {"200 records, 30 users": (200, 30), "10,000 records, 1,000 users": (10_000, 1000)}
ROUNDS = 5
WATCH_TASKS = """window.longest = 0;
new PerformanceObserver((tasks) => {
  for (const task of tasks.getEntries()) longest = Math.max(longest, task.duration);
}).observe({ type: "longtask" });"""


def fill(store: MemoryStore, records: int, users: int) -> None:
    """One user has the records, in conversations of 100 turns. One user in ten is analysed."""
    turns = [
        Turn(
            role=("user", "assistant")[number % 2],
            content=f"Order #{number % 97} was **due** on day {number}, and has not come yet.",
            session_id=f"ticket-{number // 100}",
        )
        for number in range(records)
    ]
    store.user("busy").add_turns(turns, learn=False)
    for number in range(users - 1):
        user = store.user(f"user-{number}")
        user.add_turn("user", f"Where is parcel {number}?", session_id="ticket")
        if number % 10 == 0:
            user.analyze("ticket")


@contextmanager
def serving(folder: Path, records: int, users: int) -> Iterator[str]:
    options = {"embedder": HashEmbedder(), "llm": ScriptedLLM(), "background": False}
    policy = Policy(extract_facts=False, summarize_every=None)
    with MemoryStore(folder, policy=policy, **options) as store, listen("127.0.0.1", 0) as listener:
        if not store.users():
            fill(store, records, users)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/inspect"
        server = create_server(store, None, Access(inspect=True))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def one_round(page: Page, url: str) -> dict[str, float]:
    def timed(gesture, condition: str) -> float:
        started = time.perf_counter()
        gesture()
        page.wait_for_function(f"() => {condition}")
        return 1000 * (time.perf_counter() - started)

    def count(selector: str) -> str:
        return f"document.querySelectorAll('{selector}').length"

    page.goto("about:blank")
    return {
        "Open the page": timed(
            lambda: page.goto(url), f"{count('#users a')} && {count('#analyses a')}"
        ),
        "Find a user": timed(lambda: page.fill("#find-user", "busy"), f"{count('#users a')} === 1"),
        "Open the user": timed(
            lambda: page.click("#users a"), f"{count('.card')} && {count('.bubble')}"
        ),
        "Show 50 more turns": timed(lambda: page.click("#turn-more"), f"{count('.card')} === 100"),
        "Search": timed(
            lambda: page.fill("#query", "day 17,"),
            "document.querySelector('.card')?.textContent.includes('day 17,')",
        ),
        "Open a record": timed(lambda: page.click(".card"), count("dialog textarea")),
        "Longest freeze of the tab": page.evaluate("longest"),
    }


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the stores between runs")
    keep = parser.parse_args().keep
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = [
            stack.enter_context(serving(folder / str(size[0]), *size)) for size in SIZES.values()
        ]
        chromium = stack.enter_context(sync_playwright()).chromium
        browser = stack.enter_context(chromium.launch(executable_path=shutil.which("chromium")))
        page = browser.new_page(bypass_csp=True)
        page.add_init_script(WATCH_TASKS)
        rounds = [[one_round(page, url) for url in urls] for _ in range(ROUNDS)]
    rows = []
    for name in rounds[0][0]:
        small, large = (float(statistics.median(both[n][name] for both in rounds)) for n in (0, 1))
        rows.append([name, small, large, large / small if small else ""])
    print_table(f"Milliseconds, the median of {ROUNDS}", ["", *SIZES, "Ratio"], rows)


if __name__ == "__main__":
    main()
