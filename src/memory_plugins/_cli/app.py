"""The commands, as one Typer application."""

import io
import logging
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from memory_plugins._cli import (
    analysis,
    demo,
    hook,
    output,
    recalling,
    records,
    serve,
    transfer,
    upkeep,
)
from memory_plugins._cli.options import with_groups
from memory_plugins._types.errors import MemoryPluginsError

_COMMANDS: dict[str, dict[str, Callable[..., None]]] = {
    "Try it": {"demo": demo.demo, "serve": serve.serve, "mcp": serve.mcp, "hook": hook.hook},
    "Memories": {
        "users": records.users,
        "list": records.list_,
        "recall": recalling.recall,
        "context": recalling.context,
        "profile": recalling.profile,
        "remember": records.remember,
        "update": records.update,
        "forget": records.forget,
        "analyze": analysis.analyze,
    },
    "History": {"import": transfer.import_, "export": transfer.export},
    "Upkeep": {
        "policy": upkeep.policy,
        "status": upkeep.status,
        "maintain": upkeep.maintain,
        "reembed": upkeep.reembed,
        "backup": upkeep.backup,
        "compact": upkeep.compact,
    },
}

# Typer's own tracebacks can show local variables, which hold keys and users' text.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _panel, _commands in _COMMANDS.items():
    for _name, _command in _commands.items():
        app.command(_name, rich_help_panel=_panel)(with_groups(_command))


def _show_version(asked: bool) -> None:
    if asked:
        output.say(f"memory-plugins {version('memory-plugins')}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Long-term memory for LangChain and LlamaIndex. Start with: memory-plugins demo"""
    if context.invoked_subcommand != "serve":
        log = logging.getLogger("memory_plugins")
        log.addFilter(_is_news)
        context.call_on_close(lambda: log.removeFilter(_is_news))


def _is_news(record: logging.LogRecord) -> bool:
    """A command reports failed learning itself, when it ends."""
    return record.module != "retries"


def run(arguments: Sequence[str]) -> None:
    """Run a command and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a user's script.
    try:
        app(arguments, prog_name="memory-plugins")
    except (MemoryPluginsError, OSError) as error:
        output.warn(str(error), label="Error")
        sys.exit(1)
