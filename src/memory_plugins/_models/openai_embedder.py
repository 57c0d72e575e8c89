"""An embedding model on any OpenAI-compatible server."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray

from memory_plugins._models.failures import calling_embedder
from memory_plugins._models.openai_client import connect
from memory_plugins._types.errors import EmbedderError
from memory_plugins._types.limits import check_text

_BATCH = 100  # The most that Gemini takes.


class OpenAIEmbedder:
    """An embedding model on OpenAI, Ollama, llama.cpp, vLLM or any server with their API.

    Args:
        model: The model's name on that server.
        base_url: As for `OpenAIChat`.
        api_key: As for `OpenAIChat`.
        timeout: Seconds to wait for each of at most three attempts.

    Attributes:
        name: The identity that a store records. It leaves out the address, so a server may move.
    """

    def __init__(
        self,
        model: str = "text-embedding-3-small",
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float = 30,
    ) -> None:
        self._model = check_text(model, "model")
        self._client = connect(base_url, api_key, timeout, retries=2)
        self.name = f"openai:{model}"

    @property
    def _source(self) -> str:
        """The address has no path or user's name, since either can hold a key."""
        return f"{self.name} at {self._client.base_url.netloc.decode()}"

    def _with_model(self, model: str) -> "OpenAIEmbedder":
        other = copy(self)
        other._model, other.name = model, f"openai:{model}"
        return other

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one row for each text."""
        rows: list[list[float]] = []
        with calling_embedder(self._client.api_key):
            for start in range(0, len(texts), _BATCH):
                # The client's default, base64, is refused by some servers.
                response = self._client.embeddings.create(
                    model=self._model,
                    input=list(texts[start : start + _BATCH]),
                    encoding_format="float",
                )
                if not getattr(response, "data", None):
                    raise EmbedderError(
                        "The embedder's server answered, but not with embeddings. "
                        "Check base_url, which usually ends in /v1."
                    )
                items = sorted(response.data, key=lambda item: item.index or 0)
                rows += [item.embedding for item in items]
            return np.array(rows, dtype=np.float32)
