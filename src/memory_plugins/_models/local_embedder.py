"""Embedding on this machine's CPU, with the default multilingual encoder or another model."""

import errno
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from memory_plugins._models.encoder import Encoder, as_query, open_session
from memory_plugins._types.entry import Vectors
from memory_plugins._types.errors import EmbedderError
from memory_plugins._types.forking import fork_safe_lock

DEFAULT_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
MINILM = "Xenova/all-MiniLM-L6-v2"
"""The default of formats 1 and 2. The stores that were made with it keep it."""

_REVISIONS = {
    DEFAULT_MODEL: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    MINILM: "751bff37182d3f1213fa05d7196b954e230abad9",
}
_NAMES = {
    "ae6f20cc5dc433041118c900b652d87532e1335dade78c37765f0b94d1161283": DEFAULT_MODEL,
    "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1": MINILM,
}
# The files of each kind of model, with the weights first.
_ENCODER = ("model.safetensors", "sentencepiece.bpe.model")
_ONNX = ("onnx/model_quantized.onnx", "tokenizer.json")
_BERT = ("model.safetensors", "tokenizer.json", "config.json")
_MAX_TOKENS = 256
_PARALLEL_CHARS = 700
_MAX_THREADS = 8
_NOT_WRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.ENOTDIR, errno.EEXIST)
_loading = fork_safe_lock()

Item = TypeVar("Item")
Result = TypeVar("Result")


class LocalEmbedder:
    """Embeds on this machine. The model loads at first use.

    Args:
        model: A Hugging Face repository, which is downloaded once, or a folder. By default it is
            IBM's multilingual granite, whose folder holds `model.safetensors` and
            `sentencepiece.bpe.model`. Any other must be mean-pooled, and have `tokenizer.json` and
            `onnx/model_quantized.onnx`, or else a BERT's `model.safetensors` and `config.json`.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None) -> None:
        self._is_unspecified, model = model is None, DEFAULT_MODEL if model is None else model
        is_hub = isinstance(model, str) and (model in _NAMES.values() or not Path(model).is_dir())
        self._source = str(model) if is_hub else Path(model).resolve()

    @property
    def name(self) -> str:
        """The model's identity. It follows the weights, wherever they are kept."""
        return str(self._source) if self._source in _NAMES.values() else _identify(self._source)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one unit vector for each text."""
        with _loading:
            model = _load(self._source)
        # One text a run: int8 models scale by the whole batch, so a vector would depend on it.
        return np.array(on_all_cores(model.embed, texts, sum(map(len, texts))), np.float32)

    def embed_queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return one unit vector for each text, as it is searched for."""
        vectors = self.embed(texts)
        return as_query(vectors) if self.name == DEFAULT_MODEL else vectors

    def _encoder(self) -> Encoder:
        with _loading:
            model = _load(self._source)
        if not isinstance(model, Encoder):
            raise EmbedderError(f"The reader needs {DEFAULT_MODEL}, and {self._source} is another.")
        return model


def on_all_cores(run: Callable[[Item], Result], items: Sequence[Item], chars: int) -> list[Result]:
    """Run a model on each item, in several threads if there is text enough to pay for them."""
    if chars < _PARALLEL_CHARS or len(items) < 2:
        return list(map(run, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        return list(pool.map(run, items))


class _Onnx:
    def __init__(self, weights: Path) -> None:
        self._session = open_session(weights)
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, ids: NDArray[np.int64]) -> Vectors:
        ids = ids[None]
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return np.asarray(
            self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        )


class _MeanPooled:
    def __init__(self, weights: Path, tokenizer: Path, config: Path | None = None) -> None:
        from tokenizers import Tokenizer

        from memory_plugins._models.bert import Bert

        self._encode = Bert(config, weights) if config else _Onnx(weights)
        truncation = {"max_length": _MAX_TOKENS, "strategy": "LongestFirst", "stride": 0}
        settings = json.loads(tokenizer.read_bytes()) | {"padding": None, "truncation": truncation}
        loaded: Any = Tokenizer.from_str(json.dumps(settings))
        # From tokenizers 1.0 it has to be compiled; many projects are held to earlier versions.
        self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded

    def embed(self, text: str) -> Vectors:
        tokens = self._encode(np.array(self._tokenizer.encode(text).ids, np.int64))
        vector: Vectors = tokens.sum(axis=0)
        return vector / np.linalg.norm(vector)


@cache
def _load(source: str | Path) -> Encoder | _MeanPooled:
    names = _model_files(source)
    files = [_find(source, name) for name in names]
    # MiniLM may be cached from any revision, and a folder may hold another model of the family.
    expected = MINILM if source == MINILM else DEFAULT_MODEL if names == _ENCODER else None
    if source != DEFAULT_MODEL and expected not in (None, _identify(source)):
        raise EmbedderError(
            f"The files in {files[1].parent} are not those of {expected}. Download them again."
        )
    try:
        return Encoder(*files) if names == _ENCODER else _MeanPooled(*files)
    except Exception as error:  # These libraries raise plain exceptions for a damaged file.
        raise EmbedderError(
            f"The model in {files[1].parent} could not be loaded ({error}). Download it again."
        ) from error


@cache
def _identify(source: str | Path) -> str:
    names = _model_files(source)
    with _find(source, names[0]).open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return _NAMES.get(sha256, f"{'onnx' if names == _ONNX else 'bert'}-{sha256[:16]}")


def _model_files(source: str | Path) -> tuple[str, ...]:
    """Return the names of a model's files. ONNX is used where there is any."""
    if source in _NAMES.values():
        return _ENCODER if source == DEFAULT_MODEL else _ONNX
    if isinstance(source, Path):
        has = {name for name in (*_ENCODER, *_ONNX) if (source / name).is_file()}
        if _ONNX[0] in has or has == {_ONNX[1]}:
            return _ONNX
        is_bert = _BERT[1] in has and not (_ENCODER[1] in has and _is_not_a_bert(source))
        return _BERT if is_bert else _ENCODER

    import huggingface_hub as hub

    with suppress(Exception):  # Whatever else is wrong, `_find` reports.
        for files in _ONNX, _BERT:
            if isinstance(hub.try_to_load_from_cache(source, files[0]), str):
                return files
        if _ONNX[0] not in hub.list_repo_files(source):
            return _BERT
    return _ONNX


def _is_not_a_bert(folder: Path) -> bool:
    config = folder / _BERT[2]
    return not config.is_file() or b'"bert"' not in config.read_bytes()


def _find(source: str | Path, file: str) -> Path:
    if isinstance(source, Path):
        if not (source / file).is_file():
            raise EmbedderError(f"{source} has no {file}. Copy it from the model's repository.")
        return source / file

    import huggingface_hub as hub

    revision = _REVISIONS.get(source)
    try:
        # Earlier releases cached MiniLM from its main branch, and its checksum vouches for it.
        for each in (revision, None) if source == MINILM else (revision,):
            if isinstance(cached := hub.try_to_load_from_cache(source, file, revision=each), str):
                return Path(cached)
        # Offline, this fails at once, where the download would retry for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(source, file, revision=revision))
        return Path(hub.hf_hub_download(source, file, revision=revision))
    except Exception as error:  # The hub's errors share no base: they come from its HTTP client.
        if isinstance(error, OSError) and error.errno in _NOT_WRITABLE:
            raise EmbedderError(
                f"{source} could not be saved in Hugging Face's cache ({error}). "
                "Set the environment variable HF_HOME to a folder that can be written."
            ) from error
        wanted = " and ".join(_ENCODER if source == DEFAULT_MODEL else _ONNX)
        raise EmbedderError(
            f"{source} is not a folder, and its {file} could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Connect to the internet once, or copy {wanted} to a folder "
            "and pass embedder=LocalEmbedder(folder), or reader=LocalEmbedder(folder) beside "
            "another embedder."
        ) from error
