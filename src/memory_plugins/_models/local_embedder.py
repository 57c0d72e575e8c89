"""The default embedder: a small ONNX model that runs on the CPU. It runs others like it too."""

import errno
import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory_plugins._vocabulary.errors import EmbedderError
from memory_plugins._vocabulary.forking import fork_safe_lock

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_SHA256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
_TOKENIZER, _WEIGHTS = "tokenizer.json", "onnx/model_quantized.onnx"
_SAFETENSORS = ("model.safetensors", "config.json")
_DEFAULT_CHECKSUMS = {
    _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    _WEIGHTS: _DEFAULT_SHA256,
}
_MAX_TOKENS = 256
_PARALLEL_CHARS = 700
_MAX_THREADS = 8
_NOT_WRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.ENOTDIR, errno.EEXIST)
_loading = fork_safe_lock()


class LocalEmbedder:
    """Embeds on this machine with a mean-pooled model. It loads at first use.

    Args:
        model: A Hugging Face repository, or a folder that holds `tokenizer.json` and
            `onnx/model_quantized.onnx`, or else a BERT's `model.safetensors` and `config.json`.
            A repository is downloaded once and then read from Hugging Face's cache.
    """

    def __init__(self, model: str | os.PathLike[str] = DEFAULT_MODEL) -> None:
        is_hub = isinstance(model, str) and (model == DEFAULT_MODEL or not Path(model).is_dir())
        self._source = str(model) if is_hub else Path(model).resolve()

    @property
    def name(self) -> str:
        """The model's identity. It follows the weights, wherever they are kept."""
        return DEFAULT_MODEL if self._source == DEFAULT_MODEL else _identify(self._source)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one unit vector for each text."""
        with _loading:
            model = _load(self._source)
        # One text a run: int8 models scale by the whole batch, so a vector would depend on it.
        if sum(map(len, texts)) < _PARALLEL_CHARS:
            return np.array([model.embed(text) for text in texts], np.float32)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            return np.array(list(pool.map(model.embed, texts)), np.float32)


class _Onnx:
    def __init__(self, weights: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read once, at import.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # With no pool of its own, a session has no threads to spin, or to lose in a fork.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        ids = ids[None]
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return np.asarray(
            self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        )


class _Model:
    def __init__(self, tokenizer: Path, weights: Path, config: Path | None = None) -> None:
        from tokenizers import Tokenizer

        from memory_plugins._models.bert import Bert

        self._encode = Bert(config, weights) if config else _Onnx(weights)
        truncation = {"max_length": _MAX_TOKENS, "strategy": "LongestFirst", "stride": 0}
        settings = json.loads(tokenizer.read_bytes()) | {"padding": None, "truncation": truncation}
        loaded: Any = Tokenizer.from_str(json.dumps(settings))
        # From tokenizers 1.0 it has to be compiled; many projects are held to earlier versions.
        self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded

    def embed(self, text: str) -> NDArray[np.float32]:
        tokens = self._encode(np.array(self._tokenizer.encode(text).ids, np.int64))
        vector: NDArray[np.float32] = tokens.sum(axis=0)
        return vector / np.linalg.norm(vector)


@cache
def _load(source: str | Path) -> _Model:
    files = [_find(source, file) for file in (_TOKENIZER, *_model_files(source))]
    if source == DEFAULT_MODEL and list(map(_checksum, files)) != [*_DEFAULT_CHECKSUMS.values()]:
        raise EmbedderError(
            f"The files in {files[0].parent} are not the {DEFAULT_MODEL} that stores are written "
            "with. Delete that folder to download them again, or pass LocalEmbedder(folder)."
        )
    try:
        return _Model(*files)
    except Exception as error:  # Both libraries raise plain exceptions for a damaged file.
        raise EmbedderError(
            f"The model in {files[0].parent} could not be loaded ({error}). Download it again."
        ) from error


@cache
def _identify(source: str | Path) -> str:
    sha256 = _checksum(_find(source, _model_files(source)[0]))
    if _model_files(source) == _SAFETENSORS:
        return f"bert-{sha256[:16]}"
    return DEFAULT_MODEL if sha256 == _DEFAULT_SHA256 else f"onnx-{sha256[:16]}"


def _model_files(source: str | Path) -> tuple[str, ...]:
    """Return the names of a model's files, the weights first. ONNX is used where there is any."""
    if source == DEFAULT_MODEL:
        return (_WEIGHTS,)
    if isinstance(source, Path):
        has_onnx = (source / _WEIGHTS).is_file() or not (source / _SAFETENSORS[0]).is_file()
        return (_WEIGHTS,) if has_onnx else _SAFETENSORS

    import huggingface_hub as hub

    with suppress(Exception):  # Whatever else is wrong, `_find` reports.
        for files in (_WEIGHTS,), _SAFETENSORS:
            if isinstance(hub.try_to_load_from_cache(source, files[0]), str):
                return files
        if _WEIGHTS not in hub.list_repo_files(source):
            return _SAFETENSORS
    return (_WEIGHTS,)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _find(source: str | Path, file: str) -> Path:
    if isinstance(source, Path):
        if not (source / file).is_file():
            raise EmbedderError(f"{source} has no {file}. Copy it from the model's repository.")
        return source / file

    import huggingface_hub as hub

    try:
        if isinstance(cached := hub.try_to_load_from_cache(source, file), str):
            return Path(cached)
        # Offline, this fails at once, where the download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(source, file))
        return Path(hub.hf_hub_download(source, file))
    except Exception as error:  # The hub's errors share no base: they come from its HTTP client.
        if isinstance(error, OSError) and error.errno in _NOT_WRITABLE:
            raise EmbedderError(
                f"{source} could not be saved in Hugging Face's cache ({error}). "
                "Set the environment variable HF_HOME to a folder that can be written."
            ) from error
        raise EmbedderError(
            f"{source} is not a folder, and its {file} could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Connect to the internet once, or copy {_TOKENIZER} and "
            f"{_WEIGHTS} to a folder and pass embedder=LocalEmbedder(folder)."
        ) from error
