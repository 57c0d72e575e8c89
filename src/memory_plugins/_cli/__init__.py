"""The `memory-plugins` command."""

import sys
from collections.abc import Sequence

_NO_EVENT = ("--help", "--print-config", "--listening")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    given = list(sys.argv[1:] if arguments is None else arguments)
    # A hook goes around Typer, which is slow to load and exits with 2 after a wrong flag.
    if given[:1] == ["hook"] and not any(flag.startswith(_NO_EVENT) for flag in given):
        from memory_plugins._hook import client

        client.run(given[1:])
        sys.exit(0)
    from memory_plugins._cli import app

    app.run(given)
