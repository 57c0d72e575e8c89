"""The command that serves one user's memory to an MCP client."""

from typing import Annotated

from typer import Option

from memory_plugins._cli.options import (
    DEFAULT_AGENT,
    DEFAULT_STORE,
    Agent,
    EmbedderName,
    EmbedderUrl,
    Store,
    open_store,
)
from memory_plugins._types.errors import needs_extra


def mcp(
    user: Annotated[str, Option("--user", metavar="ID", help="The only user that it reaches.")],
    shared: Annotated[
        list[str] | None,
        Option("--shared", metavar="NAME", help="Also read this shared memory. Can be repeated."),
    ] = None,
    timezone: Annotated[
        str | None, Option("--timezone", metavar="NAME", help="The user's, such as Europe/Oslo.")
    ] = None,
    max_tokens: Annotated[
        int, Option("--max-tokens", metavar="N", min=1, help="The budget for a search's result.")
    ] = 1000,
    read_only: Annotated[bool, Option("--read-only", help="Offer no tool that writes.")] = False,
    redact: Annotated[
        bool, Option("--redact", help="Turn the policy's redact_secrets back on, if it is off.")
    ] = False,
    store: Store = DEFAULT_STORE,
    agent: Agent = DEFAULT_AGENT,
    embedder: EmbedderName = None,
    embedder_url: EmbedderUrl = None,
) -> None:
    """Serve one user's memory to an MCP client, on standard input and output."""
    with needs_extra("mcp"):
        from memory_plugins._mcp import serve
    from memory_plugins._api.adapters import AdapterOptions
    from memory_plugins._types.policy import Policy

    with open_store(store, agent, embedder, embedder_url, create=not read_only) as memory:
        if redact and not memory.policy.redact_secrets:
            memory.set_policy(Policy(redact_secrets=True))
        options = {
            "max_tokens": max_tokens,
            "shared": shared,
            "timezone": timezone,
            "read_only": read_only,
        }
        serve(AdapterOptions.checked(memory, user, None, options))
