"""The commands that serve memory: to a browser and HTTP clients, and to an MCP client."""

import re
import secrets
import socket
from contextlib import nullcontext
from typing import Annotated, Any

from typer import BadParameter, Option

import memory_plugins as mp
from memory_plugins._cli import output
from memory_plugins._cli.options import (
    BaseUrl,
    Model,
    StoreAndEmbedder,
    chat_model,
)
from memory_plugins._cli.selecting import Timezone
from memory_plugins._types.errors import needs_extra
from memory_plugins._types.limits import check_text

_NO_MODEL = (
    "none. Messages are stored, summarised and recalled; replies and facts need "
    "GROQ_API_KEY, OPENAI_API_KEY or --base-url."
)


def _server(flag: str, help: str, **settings: Any) -> Any:
    return Option(flag, help=help, rich_help_panel="Server", **settings)


def serve(
    host: Annotated[
        str, _server("--host", "Any but a loopback address needs a token.", metavar="ADDRESS")
    ] = "127.0.0.1",
    port: Annotated[
        int, _server("--port", "0 takes any free port.", metavar="N", min=0, max=65535)
    ] = 8765,
    inspect: Annotated[
        bool, _server("--inspect", "Let every caller reach all users and the policy.")
    ] = False,
    token: Annotated[
        str | None,
        _server(
            "--token", "What callers must give.", metavar="TEXT", envvar="MEMORY_PLUGINS_TOKEN"
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        _server("--allow-host", "Another name for this server. Can be repeated.", metavar="NAME"),
    ] = None,
    shared: Annotated[
        list[str] | None,
        _server(
            "--shared", "A shared memory that all users recall. Can be repeated.", metavar="NAME"
        ),
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    no_model: Annotated[
        bool, Option("--no-model", rich_help_panel="LLM", help="Use none, even if a key is set.")
    ] = False,
    *,
    store: StoreAndEmbedder,
) -> None:
    """Serve a support chat with its memory beside it, and a JSON API."""
    if no_model and (model or base_url):
        raise BadParameter("--no-model cannot go with --model or --base-url.")
    with needs_extra("web"):
        from memory_plugins.web._server import Access, create_server, listen, run

    access = Access(host=host, names=allow_host or (), token=token, inspect=inspect)
    names = [check_text(name, "--shared") for name in dict.fromkeys(shared or ())]
    llm = chat_model(model, base_url, from_environment=not no_model)
    with (
        listen(host, port) as listener,
        store.open(create=True, background=True, llm=llm) as memory,
    ):
        url = access.url(listener.getsockname()[1])
        output.say(f"Store: {store.store}, agent {store.agent}")
        output.say(f"Model: {f'{llm.model} at {llm._client.base_url.host}' if llm else _NO_MODEL}")
        if names:
            output.say(f"Shared memory: {', '.join(names)}")
        if inspect:
            output.say(f"Operator's view: {url}inspect")
        output.say(f"Chat: {url} (Ctrl+C stops it)", "bold")
        run(create_server(memory, llm, access, names), listener)


def mcp(
    user: Annotated[str, Option("--user", metavar="ID", help="The only user that it reaches.")],
    shared: Annotated[
        list[str] | None,
        Option("--shared", metavar="NAME", help="Also read this shared memory. Can be repeated."),
    ] = None,
    timezone: Timezone = None,
    max_tokens: Annotated[
        int, Option("--max-tokens", metavar="N", min=1, help="The budget for a search's result.")
    ] = 1000,
    read_only: Annotated[bool, Option("--read-only", help="Offer no tool that writes.")] = False,
    redact: Annotated[
        bool, Option("--redact", help="Turn the policy's redact_secrets back on, if it is off.")
    ] = False,
    http: Annotated[
        bool, _server("--http", "Serve over HTTP, and not on standard input and output.")
    ] = False,
    host: Annotated[
        str | None, _server("--host", "By default 127.0.0.1.", metavar="ADDRESS")
    ] = None,
    port: Annotated[
        int | None,
        _server("--port", "By default 8766. 0 takes any free port.", metavar="N", min=0, max=65535),
    ] = None,
    token: Annotated[
        str | None,
        _server(
            "--token",
            "What HTTP clients must give. By default a new one, which is printed.",
            metavar="TEXT",
            envvar="MEMORY_PLUGINS_TOKEN",
        ),
    ] = None,
    *,
    store: StoreAndEmbedder,
) -> None:
    """Serve one user's memory to an MCP client."""
    if not http and (host or port is not None):
        raise BadParameter("--host and --port need --http.")
    if http and token is not None and not re.fullmatch(r"[!-~]{16,}", token):
        raise BadParameter("--token needs at least 16 ASCII characters, and no spaces.")
    with needs_extra("mcp"):
        from memory_plugins._mcp import serve, serve_http
    from memory_plugins._api.adapters import AdapterOptions

    address = (host := host or "127.0.0.1", 8766 if port is None else port)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with (
        socket.create_server(address, family=family) if http else nullcontext() as listener,
        store.open(create=not read_only, background=not read_only) as memory,
    ):
        if redact and not memory.policy.redact_secrets:
            memory.set_policy(mp.Policy(redact_secrets=True))
        options = {
            "max_tokens": max_tokens,
            "shared": shared,
            "timezone": timezone,
            "read_only": read_only,
        }
        checked = AdapterOptions.checked(memory, user, None, options)
        if not listener:
            return serve(checked)
        if token is None:
            output.say(f"Token: {(token := secrets.token_urlsafe())}")
        name = f"[{host}]" if ":" in host else host
        output.say(f"MCP: http://{name}:{listener.getsockname()[1]}/mcp (Ctrl+C stops it)", "bold")
        return serve_http(checked, listener, token)
