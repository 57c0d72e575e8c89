import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import constants

from memory_plugins import EmbedderError, LocalEmbedder

MINILM = "Xenova/all-MiniLM-L6-v2"
FILES = ["tokenizer.json", "onnx/model_quantized.onnx"]


def cached(model, file, revision="*"):
    snapshots = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}", "snapshots")
    return next(snapshots.glob(f"{revision}/{file}"))


@pytest.fixture
def model_folder(tmp_path):
    LocalEmbedder(MINILM).embed(["download it"])
    (tmp_path / "onnx").mkdir()
    for file in FILES:
        shutil.copy(cached(MINILM, file), tmp_path / file)
    return tmp_path


def embed_with_hub_at(port, cache, model=None, **variables):
    code = f"import memory_plugins as m; print(m.LocalEmbedder({model!r}).embed(['a']).shape)"
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HUB_CACHE": str(cache)}
    env = os.environ | hub | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | variables
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)


def test_a_vector_has_unit_length_and_does_not_depend_on_its_batch(local_embedder):
    [alone] = local_embedder.embed(["a dog"])
    dog, puppy, tax, _ = local_embedder.embed(["a dog", "a puppy", "income tax", "word " * 5000])
    assert np.array_equal(alone, dog)
    assert np.linalg.norm(dog) == pytest.approx(1, abs=1e-5)
    assert dog @ puppy > 0.5 > dog @ tax


@pytest.mark.parametrize(("files", "model"), [("encoder_folder", None), ("model_folder", MINILM)])
def test_a_folder_with_the_same_weights_is_the_same_embedder(request, files, model):
    copy, original = LocalEmbedder(request.getfixturevalue(files)), LocalEmbedder(model)
    assert copy.name == original.name
    assert np.array_equal(copy.embed(["a dog"]), original.embed(["a dog"]))


def test_other_weights_in_the_default_models_place_are_refused(encoder_folder):
    (encoder_folder / "model.safetensors").unlink()
    (encoder_folder / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(EmbedderError, match="are not those of ibm-granite"):
        LocalEmbedder(encoder_folder).embed(["a dog"])


@pytest.mark.parametrize("file", FILES)
def test_a_missing_or_damaged_file_is_named(model_folder, file):
    (model_folder / file).unlink()
    with pytest.raises(EmbedderError, match=f"has no {file}"):
        LocalEmbedder(model_folder).embed(["a dog"])
    (model_folder / file).write_text("version https://git-lfs")
    with pytest.raises(EmbedderError, match="could not be loaded"):
        LocalEmbedder(model_folder).embed(["a dog"])


def test_once_cached_it_makes_no_connection(local_embedder):
    local_embedder.embed(["download it"])
    with socket.create_server(("127.0.0.1", 0)) as hub:
        result = embed_with_hub_at(hub.getsockname()[1], constants.HF_HUB_CACHE)
        assert result.stdout == "(1, 384)\n"
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


class HubAfterAnUpload(BaseHTTPRequestHandler):
    """Serves each commit from this machine's cache, and other bytes from the main branch."""

    def do_HEAD(self):
        model, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        source = Path(__file__) if revision == "main" else cached(model, file, revision)
        self.send_response(200)
        self.send_header("X-Repo-Commit", "0" * 40 if revision == "main" else revision)
        self.send_header("ETag", source.resolve().name)
        self.send_header("Content-Length", str(source.stat().st_size))
        self.end_headers()
        if self.command == "GET":
            with source.open("rb") as data:
                shutil.copyfileobj(data, self.wfile)

    do_GET = do_HEAD


@pytest.mark.parametrize("model", [None, MINILM])
def test_a_new_install_works_after_the_models_main_branch_has_changed(tmp_path, model):
    LocalEmbedder(model).embed(["download it"])
    with ThreadingHTTPServer(("127.0.0.1", 0), HubAfterAnUpload) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        result = embed_with_hub_at(hub.server_port, tmp_path / "cache", model)
        hub.shutdown()
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    assert result.stdout == "(1, 384)\n", result.stderr


def test_offline_with_no_cache_says_what_to_do(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = embed_with_hub_at(deaf.getsockname()[1], tmp_path)
    assert "EmbedderError" in result.stderr
    assert "pass embedder=LocalEmbedder(folder)" in result.stderr


def test_a_model_run_from_safetensors_agrees_with_its_onnx_build():
    local_embedder = LocalEmbedder(MINILM)
    texts = ["a dog", "The ferry to the island was late, and we missed our dinner."]
    same = LocalEmbedder("sentence-transformers/all-MiniLM-L6-v2")
    assert np.vecdot(same.embed(texts), local_embedder.embed(texts)).min() > 0.98
    assert same.name != local_embedder.name


class Crowded:
    """Finds all texts much alike, as e5 and some hosted models do."""

    name = "crowded"

    def embed(self, texts):
        return np.pad(LocalEmbedder(MINILM).embed(texts), [(0, 0), (0, 1)], constant_values=2)


@pytest.mark.parametrize("embedder", [LocalEmbedder(MINILM), Crowded()], ids=["minilm", "crowded"])
def test_the_thresholds_of_context_hold_for_another_embedder(open_store, small_talk, embedder):
    ana = open_store(embedder=embedder).user("ana")
    small_talk(ana)
    assert ana.context("Who invented calculus?").text == ""
    text = ana.context("How do I get my bread to prove?").text
    assert ("Sourdough" in text, "library" in text) == (True, False)


def test_the_default_model_recalls_across_languages(ana):
    asked = {
        "Mi perro se llama Trufa.": "What is my dog called?",
        "Ich fahre jeden Tag mit dem Fahrrad zur Arbeit.": "Как я добираюсь на работу?",
        "我下个月要去东京出差。": "Où vais-je en voyage d'affaires ?",
        "Моя сестра работает врачом.": "¿En qué trabaja mi hermana?",
    }
    for said in asked:
        ana.add_turn("user", said, session_id=said)
    for said, question in asked.items():
        assert ana.recall(question)[0].passage == said
        assert said in ana.context(question).text
    assert ana.context("¿Quién inventó el cálculo?", profile=False).text == ""
