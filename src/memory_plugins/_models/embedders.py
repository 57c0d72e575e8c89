"""Any embedder, behind one interface that checks what it returns."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from memory_plugins._models.chat import field, is_a
from memory_plugins._models.failures import calling_embedder
from memory_plugins._models.local_embedder import DEFAULT_MODEL, MINILM, LocalEmbedder
from memory_plugins._types.entry import DETAIL, Vectors
from memory_plugins._types.errors import EmbedderError, InvalidInputError, MemoryPluginsError
from memory_plugins._types.limits import check_text

_Embed = Callable[[list[str]], Any]


class Embedder(Protocol):
    """Turns texts into vectors. Write one to use a model of your own.

    If the model treats questions differently, as e5 does, also give it `embed_queries(texts)`.
    """

    @property
    def name(self) -> str:
        """The identity that a store records. Change it whenever the vectors would change."""

    def embed(self, texts: Sequence[str]) -> NDArray[Any]:
        """Return one row for each text. Rows need not have unit length."""


@dataclass(frozen=True)
class CheckedEmbedder:
    """Gives one finite, unit-length float32 row for each text, or raises `EmbedderError`.

    Attributes:
        gives_way: A store that was made with another embedder opens with that one.
    """

    name: str
    _documents: _Embed
    _queries: _Embed
    _model: Any = None
    gives_way: bool = False

    @property
    def source(self) -> str:
        """What a person knows it by: its repository, its folder, or its name and server."""
        is_ours = isinstance(self._model, LocalEmbedder) or _is_openai(self._model)
        is_known = self.name in (DEFAULT_MODEL, MINILM)
        return str(self._model._source) if is_ours and not is_known else self.name

    def successor(self, name: str, source: str) -> "CheckedEmbedder | None":
        """Return the embedder that a store records, if this process can load it."""
        with suppress(MemoryPluginsError, OSError):
            if name.startswith("openai:"):
                from memory_plugins._models.openai_embedder import OpenAIEmbedder

                # Text goes only to a server that this process was given, whatever the store says.
                server = self._model if _is_openai(self._model) else OpenAIEmbedder()
                found = as_embedder(server._with_model(name.removeprefix("openai:")))
                return found if found.source == source else None
            if source != name or name in (DEFAULT_MODEL, MINILM):
                found = as_embedder(LocalEmbedder(source))
                return found if found.name == name else None
        return None

    def documents(self, texts: Sequence[str]) -> Vectors:
        return self._checked(self._documents, texts)

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._checked(self._queries, texts)

    def _checked(self, embed: _Embed, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, 0), dtype=np.float32)
        with calling_embedder():
            rows = np.asarray(embed(list(texts)), dtype=np.float64)
        if rows.ndim != 2 or len(rows) != len(texts):
            raise EmbedderError(
                f"The embedder {self.name} returned shape {rows.shape} for {len(texts)} text(s). "
                "It must return one vector for each text."
            )
        lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
        if not all(0 < length < inf for length in lengths.flat):
            raise EmbedderError(
                f"The embedder {self.name} returned a vector that is zero or not finite. "
                "Check the model."
            )
        unit: Vectors = (rows / lengths).astype(np.float32)
        return unit


def as_embedder(embedder: object | None) -> CheckedEmbedder:
    """Accept an `Embedder`, or LangChain's or LlamaIndex's. `None` is the default model."""
    model: Any = LocalEmbedder() if embedder is None else embedder
    if is_a(model, "langchain_core.embeddings.embeddings", "Embeddings"):
        return _from_framework(model, model.embed_documents, model.embed_query)
    if is_a(model, "llama_index.core.base.embeddings.base", "BaseEmbedding"):
        return _from_framework(model, model.get_text_embedding_batch, model.get_query_embedding)
    if isinstance(model, type) or not callable(getattr(model, "embed", None)):
        raise InvalidInputError(
            "embedder must be a LocalEmbedder, an OpenAIEmbedder, a LangChain or LlamaIndex "
            f"embedding model, or an object with name and embed(texts), not {type(model).__name__}."
        )
    name = check_text(getattr(model, "name", None), "The embedder's name")
    is_unspecified = isinstance(model, LocalEmbedder) and model._is_unspecified
    queries = getattr(model, "embed_queries", model.embed)
    return CheckedEmbedder(name, model.embed, queries, model, is_unspecified)


def _is_openai(model: object) -> bool:
    return is_a(model, "memory_plugins._models.openai_embedder", "OpenAIEmbedder")


def _from_framework(model: Any, documents: _Embed, query: Callable[[str], Any]) -> CheckedEmbedder:
    return CheckedEmbedder(_identity(model), documents, lambda texts: list(map(query, texts)))


def _identity(model: object) -> str:
    """The class, model and size. Stores record it, so it must not change."""
    model = getattr(model, "underlying_embeddings", model)  # A cache changes no vector.
    parts = [type(model).__name__]
    for names in (("model_name", "model", "model_id"), ("dimensions", "size", "embed_dim")):
        values = (getattr(model, name, None) for name in names)
        parts += [str(value) for value in values if isinstance(value, str | int)][:1]
    details = [getattr(model, "output_dimensionality", None)]
    config = getattr(model, "embedding_config", None)  # Where LlamaIndex has Google's size.
    details.append(field(config, "output_dimensionality"))
    if parts[0].startswith("Azure"):  # There the deployment decides the model.
        details.append(field(model, "azure_deployment", "deployment"))
    return DETAIL.join([":".join(parts), *map(str, filter(None, details))])
