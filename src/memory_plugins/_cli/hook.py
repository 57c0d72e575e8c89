"""The options of `memory-plugins hook`. An event itself is taken by `_hook/client.py`."""

import getpass
import shlex
import shutil
import socket
import sys
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from memory_plugins._cli import output, values
from memory_plugins._cli.options import StoreAndEmbedder
from memory_plugins._hook import assistants, client
from memory_plugins._types.limits import check_text


def hook(
    context: Context,
    user: Annotated[
        str | None, Option(metavar="ID", help="Whose memory it is. By default your login name.")
    ] = None,
    print_config: Annotated[
        assistants.Assistant | None, Option(help="Print the settings to paste into an assistant.")
    ] = None,
    max_tokens: Annotated[
        int, Option(metavar="N", min=1, help="The budget for a project's memory in one prompt.")
    ] = 1000,
    idle: Annotated[
        str, Option(metavar="SPAN", help="How long its server outlasts the last event.")
    ] = "15m",
    listening: Annotated[bool, Option("--listening", hidden=True)] = False,
    *,
    store: StoreAndEmbedder,
) -> None:
    """Give a coding assistant memory. It reads one hook event on standard input.

    Without --store, the store is ~/memory, whichever folder the assistant works in.
    """
    user_id = check_text(getpass.getuser() if user is None else user, "--user")
    idle_seconds = values.span(idle).total_seconds()
    if print_config:
        flags = client.with_full_store([*_flags_given(context), "--user", user_id])
        command = shlex.join([*_program(), "hook", *flags])
        output.print_json(assistants.settings(print_config, command))
        print(f"Add this to {assistants.FILES[print_config]}.", file=sys.stderr)
    elif listening:
        from memory_plugins._hook.server import serve
        from memory_plugins._hook.sessions import Sessions

        open_store = partial(store.open, create=True, background=True)
        with closing(Sessions(open_store, user_id, max_tokens)) as sessions:
            serve(socket.socket(fileno=sys.stdin.fileno()), sessions, idle_seconds)


def _flags_given(context: Context) -> list[str]:
    """Return the other options that are set, also by the environment, which a hook may not get."""
    flags = []
    for option in context.command.params:
        name = str(option.name)
        source = context.get_parameter_source(name)
        if source and source.name != "DEFAULT" and name not in ("user", "print_config"):
            flags += [option.opts[0], str(context.params[name])]
    return flags


def _program() -> list[str]:
    """An assistant has its own PATH. Without -P, Python would import from the project's folder."""
    script = shutil.which("memory-plugins", path=Path(sys.executable).parent)
    return [script] if script else [sys.executable, "-P", "-m", "memory_plugins"]
