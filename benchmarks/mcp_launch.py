"""Time `memory-plugins mcp` from its launch to the first search's result, with the official client.

    python benchmarks/mcp_launch.py --store SCRATCH/memory_plugins-1x100000 --user user-0

The store is one that speed.py has built. It is copied, and takes turns with an empty one.
"""

import asyncio
import os
import shutil
import sys
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

from harness import print_table, progress
from mcp import Client, StdioServerParameters
from workload import p50, spread


async def first_search(folder: Path, user: str, query: str) -> tuple[float, str]:
    command = shutil.which("memory-plugins", path=Path(sys.executable).parent)
    arguments = ["mcp", "--store", str(folder), "--user", user]
    server = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
    start = time.perf_counter()
    async with Client(server) as client:
        result = await client.call_tool("search_memory", {"query": query})
        took = (time.perf_counter() - start) * 1000
    assert not result.is_error, result
    return took, result.content[0].text


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--store", type=Path, required=True)
    parser.add_argument("--user", required=True)
    parser.add_argument("--query", default="When did we go camping with the kids?")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        empty, full = Path(home, "empty"), shutil.copytree(arguments.store, Path(home, "full"))
        times: dict[Path, list[float]] = {empty: [], full: []}
        for _ in progress(range(arguments.rounds + 1), "Launching"):
            for folder, taken in times.items():
                took, text = asyncio.run(first_search(folder, arguments.user, arguments.query))
                assert ("Nothing was found" in text) == (folder == empty), text
                taken.append(took)
    # The first launch creates the empty store, and rebuilds the other's snapshot if it is stale.
    rows = [
        [folder.name, first, spread(later), f"{p50(later) / p50(times[empty][1:]):.2f}x"]
        for folder, (first, *later) in times.items()
    ]
    header = ["Store", "First launch", "Later, p50 / p95", "Ratio"]
    print_table("Milliseconds from launch to the first result", header, rows)


if __name__ == "__main__":
    main()
