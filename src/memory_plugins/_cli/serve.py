"""The command that serves the chat page and its API."""

from typing import Annotated, Any

from typer import BadParameter, Option

from memory_plugins._cli import output
from memory_plugins._cli.options import (
    DEFAULT_AGENT,
    DEFAULT_STORE,
    Agent,
    BaseUrl,
    EmbedderName,
    EmbedderUrl,
    Model,
    Store,
    chat_model,
    open_store,
)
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
    store: Store = DEFAULT_STORE,
    agent: Agent = DEFAULT_AGENT,
    embedder: EmbedderName = None,
    embedder_url: EmbedderUrl = None,
) -> None:
    """Serve a support chat with its memory beside it, and a JSON API."""
    if no_model and (model or base_url):
        raise BadParameter("--no-model cannot go with --model or --base-url.")
    with needs_extra("web"):
        from memory_plugins.web import Access, Site, listen, run

    access = Access(host=host, names=allow_host or (), token=token, inspect=inspect)
    names = [check_text(name, "--shared") for name in dict.fromkeys(shared or ())]
    llm = chat_model(model, base_url, from_environment=not no_model)
    with (
        listen(host, port) as listener,
        open_store(
            store, agent, embedder, embedder_url, create=True, background=True, llm=llm
        ) as memory,
    ):
        url = access.url(listener.getsockname()[1])
        output.say(f"Store: {store}, agent {agent}")
        output.say(f"Model: {f'{llm.model} at {llm._client.base_url.host}' if llm else _NO_MODEL}")
        if names:
            output.say(f"Shared memory: {', '.join(names)}")
        if inspect:
            output.say(f"Operator's view: {url}inspect")
        output.say(f"Chat: {url} (Ctrl+C stops it)", "bold")
        run(Site(memory, llm, access, names), listener)
