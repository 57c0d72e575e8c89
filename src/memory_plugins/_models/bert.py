"""A BERT encoder in NumPy, for embedding models that come as safetensors and not as ONNX.

The libraries that run these need PyTorch, which is many times the size of this whole install.
"""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from memory_plugins._types.entry import Vectors


class Bert:
    """Turns the token ids of one text into a vector for each token."""

    def __init__(self, config: Path, weights: Path) -> None:
        settings = json.loads(config.read_bytes())
        if (kind := (settings["model_type"], settings["hidden_act"])) != ("bert", "gelu"):
            raise ValueError(f"only a BERT with GELU runs from safetensors, and this is {kind}")
        self._layers, self._heads = settings["num_hidden_layers"], settings["num_attention_heads"]
        self._epsilon = settings["layer_norm_eps"]
        self._weights = {
            name.removeprefix("bert."): array.astype(np.float32, copy=False)
            for name, array in load_file(weights).items()
        }

    def __call__(self, ids: NDArray[np.int64]) -> Vectors:
        weights = self._weights
        tokens = weights["embeddings.word_embeddings.weight"][ids]
        tokens += weights["embeddings.position_embeddings.weight"][: len(ids)]
        tokens += weights["embeddings.token_type_embeddings.weight"][0]
        tokens = self._normalized(tokens, "embeddings")
        for layer in (f"encoder.layer.{number}" for number in range(self._layers)):
            attended = self._dense(
                self._attention(tokens, layer), f"{layer}.attention.output.dense"
            )
            tokens = self._normalized(tokens + attended, f"{layer}.attention.output")
            wide = self._dense(tokens, f"{layer}.intermediate.dense")
            wide *= (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))) / 2  # GELU
            tokens += self._dense(wide, f"{layer}.output.dense")
            tokens = self._normalized(tokens, f"{layer}.output")
        return tokens

    def _attention(self, tokens: Vectors, layer: str) -> Vectors:
        query, key, value = (
            self._dense(tokens, f"{layer}.attention.self.{part}")
            .reshape(len(tokens), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5
        shares = np.exp(scores - scores.max(axis=2, keepdims=True))
        mixed = shares / shares.sum(axis=2, keepdims=True) @ value
        return np.asarray(mixed.swapaxes(0, 1).reshape(tokens.shape))

    def _dense(self, tokens: Vectors, name: str) -> Vectors:
        return np.asarray(
            tokens @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        )

    def _normalized(self, tokens: Vectors, name: str) -> Vectors:
        spread = np.sqrt(tokens.var(axis=1, keepdims=True) + self._epsilon)
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray((tokens - tokens.mean(axis=1, keepdims=True)) / spread * scale + shift)
