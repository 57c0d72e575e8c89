"""The multilingual encoder that the default embedder and the reader share.

Its makers publish it as safetensors. The package holds its ONNX graph without weights, and they
are rounded to int8 as it loads, so users need no PyTorch and nothing is written to disk.
"""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_plugins._types.entry import Vectors
from memory_plugins._types.forking import fork_safe_lock

DATA = Path(__file__).with_name("data")
WIDTH, LAYERS, SHARED_LAYERS = 384, 6, 2
_MAX_TOKENS = 256
_OWN_SHARE = 0.6
_START, _END, _UNKNOWN, _FIRST_POSITION = 0, 2, 3, 2
# Processors without VNNI add pairs of products in 16 bits, which the full range would overflow.
_LARGEST_WEIGHT = 63


class Encoded(NamedTuple):
    """One text after a pass through the encoder.

    Attributes:
        middle: Each token after the layers that the embedder and the reader share.
        ends: Where each token ends in the text. The two that frame the text have -1.
        means: One row, with the mean token before the first layer and after each, side by side.
        vectors: One row, which is the text's embedding.
    """

    middle: Vectors
    ends: NDArray[np.int64]
    means: Vectors
    vectors: Vectors


class Encoder:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        from sentencepiece import SentencePieceProcessor

        self.stored = stored = _mapped(model)
        # The table of words is nine tenths of the file, and only the rows in use are ever read.
        self._words = stored.pop("embeddings.word_embeddings.weight")
        self._positions = widened(stored.pop("embeddings.position_embeddings.weight"))
        self._positions += widened(stored.pop("embeddings.token_type_embeddings.weight"))[0]
        self._session = open_session(DATA / "encoder.onnx", _quantized(stored, {}))
        self._upper: Any = None
        self._loading = fork_safe_lock()
        # The model's vectors lie close together, so their mean over many messages is taken away.
        # Stored vectors depend on this file, and it must never change.
        self._usual = np.load(DATA / "mean.npy")
        self._tokenizer = SentencePieceProcessor(model_proto=tokenizer.read_bytes())

    def __call__(self, text: str) -> Encoded:
        pieces = self._tokenizer.encode(text, out_type="offset_mapping")
        # The model's ids are the tokenizer's plus one, but for the tokenizer's unknown piece.
        ids = [id + 1 if id else _UNKNOWN for id in pieces["ids"][: _MAX_TOKENS - 2]]
        ends = [end for _, end in pieces["offsets"][: len(ids)]]
        words = widened(self._words[[_START, *ids, _END]])
        positions = self._positions[_FIRST_POSITION : _FIRST_POSITION + len(words)]
        feed = {"words": words[None], "positions": positions[None]}
        [middle], means, [last] = self._session.run(None, feed)
        vector = last[0] / np.linalg.norm(last[0]) - self._usual
        return Encoded(
            middle, np.array([-1, *ends, -1]), means, vector[None] / np.linalg.norm(vector)
        )

    def adapted(self, middle: Vectors, changes: Mapping[str, Vectors]) -> Vectors:
        """Take tokens through the upper layers, with the reader's changes to their weights."""
        with self._loading:
            if self._upper is None:
                upper = tuple(f"encoder.layer.{n}." for n in range(SHARED_LAYERS, LAYERS))
                stored = {name: t for name, t in self.stored.items() if name.startswith(upper)}
                self._upper = open_session(DATA / "upper.onnx", _quantized(stored, changes))
        return np.asarray(self._upper.run(None, {"middle": middle[None]})[0][0])

    def embed(self, text: str) -> Vectors:
        return np.asarray(self(text).vectors[0])


def as_query(vectors: Vectors) -> Vectors:
    """Turn the vectors of messages towards those of the remarks that would answer them."""
    learned = weights("answers")
    answers = np.vecdot(vectors[:, None], learned["weight"]) + learned["bias"]
    mixed = _OWN_SHARE * vectors + answers / np.linalg.norm(answers, axis=1, keepdims=True)
    return np.asarray(mixed / np.linalg.norm(mixed, axis=1, keepdims=True))


@cache
def weights(name: str) -> dict[str, NDArray[Any]]:
    """Return the arrays of one of the parts that `training/` makes."""
    with np.load(DATA / f"{name}.npz") as stored:
        arrays = dict(stored)
    return arrays | {k: a.astype(np.float32) for k, a in arrays.items() if a.dtype == np.float16}


def open_session(graph: Path, given: Mapping[str, NDArray[Any]] | None = None) -> Any:
    """Load an ONNX model, with the weights that its file leaves out."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, at import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # With no pool of its own, a session has no threads to spin, or to lose in a fork.
    options.intra_op_num_threads = 1
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in (given or {}).values()]
    if given:
        options.add_external_initializers(list(given), values)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _mapped(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Map a file of bfloat16 tensors, a type that the safetensors library cannot give NumPy."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int(data[:8].view("<u8")[0])
    return {
        name: data[start:][slice(*tensor["data_offsets"])].view("<u2").reshape(tensor["shape"])
        for name, tensor in json.loads(data[8:start].tobytes()).items()
        if name.startswith(("embeddings.", "encoder."))
    }


def widened(bfloat16: NDArray[np.uint16]) -> Vectors:
    return np.left_shift(bfloat16, 16, dtype=np.uint32).view(np.float32)


def _quantized(
    stored: Mapping[str, NDArray[np.uint16]], changes: Mapping[str, Vectors]
) -> dict[str, NDArray[Any]]:
    """A change replaces a bias, or is two thin matrices whose product is added to a weight."""
    ready: dict[str, NDArray[Any]] = {}
    for name, tensor in stored.items():
        ready[name] = values = changes[name] if name in changes else widened(tensor)
        if f"{name}.up" in changes:
            values += np.einsum("or,ri->oi", changes[f"{name}.up"], changes[f"{name}.down"])
        if values.ndim == 2:
            scale = np.abs(values).max(axis=1) / _LARGEST_WEIGHT
            ready[name] = np.rint(values / scale[:, None]).astype(np.int8).T.copy()
            ready[name.replace(".weight", ".scale")] = scale
    return ready
