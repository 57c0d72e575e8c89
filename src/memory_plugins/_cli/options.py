"""The options that commands share, and the store and models that they stand for.

Heavy modules are imported inside the functions, so that `--help` answers at once.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from functools import partial, wraps
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any, NoReturn
from urllib.parse import urlsplit

from typer import Option

import memory_plugins as mp
from memory_plugins._types.errors import EmbedderError, InvalidInputError, OtherEmbedderError

if TYPE_CHECKING:
    from memory_plugins import Embedder, MemoryStore, OpenAIChat


def _option(flag: str, metavar: str, panel: str, help: str, envvar: str | None = None) -> Any:
    return Option(flag, metavar=metavar, rich_help_panel=panel, help=help, envvar=envvar)


DEFAULT_STORE = "./memory"
Store = Annotated[
    str,
    _option("--store", "DIR|URL", "Store", "A folder or a Chroma server.", "MEMORY_PLUGINS_STORE"),
]
Model = Annotated[str | None, _option("--model", "NAME", "LLM", "The chat model.")]
BaseUrl = Annotated[
    str | None,
    _option("--base-url", "URL", "LLM", "Its server, such as http://localhost:11434/v1."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only count; change nothing.")]


@dataclass(frozen=True)
class _Provider:
    key_variable: str
    url: str
    model: str


_PROVIDERS = {
    "api.groq.com": _Provider(
        "GROQ_API_KEY", "https://api.groq.com/openai/v1", "openai/gpt-oss-120b"
    ),
    "api.openai.com": _Provider("OPENAI_API_KEY", "https://api.openai.com/v1", "gpt-5.4-mini"),
}


def chat_model(
    model: str | None, base_url: str | None, *, from_environment: bool = False
) -> "OpenAIChat | None":
    """Return the model that the flags name. With `from_environment`, a key alone is enough."""
    if not (model or base_url or from_environment):
        return None
    base_url = base_url or os.environ.get("OPENAI_BASE_URL") or _provider_with_key(model)
    if not base_url:
        if not model:
            return None
        raise InvalidInputError(
            "--model needs a server. Set OPENAI_API_KEY or GROQ_API_KEY, or pass --base-url."
        )
    model = model or _default_model(base_url)
    return mp.OpenAIChat(model, base_url=base_url, api_key=_key_for(base_url))


def _provider_with_key(model: str | None) -> str | None:
    urls = [known.url for known in _PROVIDERS.values() if os.environ.get(known.key_variable)]
    if model and len(urls) > 1:  # Guessing would send conversations to the wrong company.
        raise InvalidInputError(
            f"Keys are set for two providers. Choose one with --base-url: {' or '.join(urls)}"
        )
    return next(iter(urls), None)


def _provider_at(url: str) -> _Provider | None:
    try:
        return _PROVIDERS.get(urlsplit(url).hostname or "")
    except ValueError:
        return None  # The client says what is wrong with it.


def _key_for(url: str | None) -> str | None:
    """The key for a server of the user's own. The client finds each provider's key itself."""
    url = url or os.environ.get("OPENAI_BASE_URL")
    return os.environ.get("MEMORY_PLUGINS_API_KEY") if url and not _provider_at(url) else None


def _default_model(base_url: str) -> str:
    from memory_plugins._models.failures import calling_llm
    from memory_plugins._models.openai_client import connect

    if provider := _provider_at(base_url):
        return provider.model
    client = connect(base_url, _key_for(base_url), timeout=10, retries=0)
    with client, calling_llm(client.api_key):
        served = [model.id for model in client.models.list().data or ()]
    for name in served:
        if "embed" not in name.lower():
            return name
    raise InvalidInputError("That server lists no chat model. Name one with --model.")


def embedding_model(name: str | None, url: str | None) -> "Embedder":
    """Return the embedder that `--embedder` and `--embedder-url` name."""
    if name is None:
        if url:
            raise InvalidInputError("--embedder-url needs --embedder, the model's name there.")
        return mp.LocalEmbedder()
    if url or name.startswith("openai:"):
        return mp.OpenAIEmbedder(name.removeprefix("openai:"), base_url=url, api_key=_key_for(url))
    return mp.LocalEmbedder(name)


@dataclass(frozen=True)
class _Absent:
    """Stands in for a store's embedder, under its name, in commands that embed nothing."""

    name: str
    source: str

    def embed(self, texts: Sequence[str]) -> NoReturn:
        raise _needs(self.source)


def _needs(stored: str) -> EmbedderError:
    return EmbedderError(
        f"This store was written with the embedder {stored}. Name it with --embedder (and "
        "--embedder-url), or move the store to another with: memory-plugins reembed"
    )


@dataclass(frozen=True)
class StoreOptions:
    """The options that name an agent's store, for commands that embed nothing."""

    store: Store = DEFAULT_STORE
    agent: Annotated[
        str, _option("--agent", "ID", "Store", "The agent in that store.", "MEMORY_PLUGINS_AGENT")
    ] = "default"

    def open(self) -> "MemoryStore":
        """Open the store, whatever its embedder is."""
        return StoreAndEmbedder(self.store, self.agent).open(embeds=False)


@dataclass(frozen=True)
class StoreAndEmbedder(StoreOptions):
    """The options that name an agent's store and its embedder."""

    embedder: Annotated[
        str | None,
        _option(
            "--embedder",
            "NAME",
            "Store",
            "If not the default: a Hugging Face repository, a folder, or openai:MODEL.",
        ),
    ] = None
    embedder_url: Annotated[
        str | None,
        _option("--embedder-url", "URL", "Store", "The OpenAI-compatible server of --embedder."),
    ] = None

    def open(
        self,
        *,
        embeds: bool = True,
        create: bool = False,
        background: bool = False,
        llm: "OpenAIChat | None" = None,
    ) -> "MemoryStore":
        """Open the store. With `embeds=False`, it opens even if its embedder is another."""
        open_with = partial(
            mp.MemoryStore,
            self.store,
            agent_id=self.agent,
            llm=llm,
            create=create,
            background=background,
        )
        try:
            return open_with(embedder=embedding_model(self.embedder, self.embedder_url))
        except OtherEmbedderError as error:
            if embeds:
                raise _needs(error.source) from None
            return open_with(embedder=_Absent(error.stored, error.source))


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a group of options as a dataclass, whose fields Typer sees one by one."""
    groups: dict[str, Any] = {}
    flat: list[Parameter] = []
    for name, parameter in signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            flat += signature(group).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        filled = {
            name: group(**{field: given.pop(field) for field in signature(group).parameters})
            for name, group in groups.items()
        }
        command(**given, **filled)

    by_keyword = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in flat]
    vars(run)["__signature__"] = signature(command).replace(parameters=by_keyword)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
