import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings
from langchain_openai import OpenAIEmbeddings
from llama_index.core.embeddings import BaseEmbedding

from memory_plugins import EmbedderError, InvalidInputError, OpenAIEmbedder
from memory_plugins.testing import HashEmbedder
from tests.support.openai_server import Raw, Refusal


def vector(text):
    return (7 * HashEmbedder().embed([text])[0]).tolist()


def query_vector(text):
    """Like models that prefix their queries, it is unlike the documents' function."""
    return vector(text.replace("apiary", "bees"))


class LangChainEmbedder(Embeddings):
    def embed_documents(self, texts):
        return list(map(vector, texts))

    def embed_query(self, text):
        return query_vector(text)


class LlamaIndexEmbedder(BaseEmbedding):
    def _get_text_embedding(self, text):
        return vector(text)

    def _get_query_embedding(self, query):
        return query_vector(query)

    async def _aget_query_embedding(self, query):
        raise AssertionError("an async client must not be used from our threads")


class Custom:
    name = "custom"

    def __init__(self, embed):
        self.embed = embed


def best(store, query):
    jane = store.user("jane")
    for text in ("I row on Sundays", "I keep bees", "I live in Tartu"):
        jane.add_turn("user", text)
    return jane.recall(query, top_k=1)[0].record.content


@pytest.mark.parametrize("embedder", [LangChainEmbedder, LlamaIndexEmbedder])
def test_a_frameworks_embedder_is_used_with_its_own_query_function(open_store, embedder):
    assert best(open_store(embedder=embedder()), "apiary") == "I keep bees"


def test_embedders_on_an_openai_compatible_server(open_store, server):
    theirs = OpenAIEmbeddings(base_url=server.url, api_key="k", check_embedding_ctx_length=False)
    ours = OpenAIEmbedder(base_url=server.url)
    for name, embedder in (("theirs", theirs), ("ours", ours)):
        assert best(open_store(agent_id=name, embedder=embedder), "bees") == "I keep bees"


def test_a_frameworks_embedder_is_known_again_by_its_settings(open_store):
    with open_store(embedder=DeterministicFakeEmbedding(size=8)) as store:
        store.user("jane").remember("Keeps bees")
    with open_store(embedder=DeterministicFakeEmbedding(size=8)) as store:
        assert store.users() == ["jane"]
    with pytest.raises(EmbedderError):
        open_store(embedder=DeterministicFakeEmbedding(size=16))


def test_many_texts_go_in_batches_and_come_back_in_order(server):
    texts = [f"text {number}" for number in range(300)]
    rows = OpenAIEmbedder(base_url=server.url).embed(texts)
    assert np.allclose(rows, HashEmbedder().embed(texts))
    assert [len(body["input"]) for body in server.requests] == [100, 100, 100]


def test_a_passing_failure_is_retried(server):
    server.script("", embeddings=[Refusal(429), None])
    assert OpenAIEmbedder(base_url=server.url).embed(["bees"]).shape == (1, 256)


@pytest.mark.parametrize(
    ("step", "said"), [(Refusal(401), "API key"), (Refusal(503), "503"), (Raw("<p>"), "base_url")]
)
def test_a_servers_failure_names_its_cause(server, step, said):
    server.script("", embeddings=step)
    with pytest.raises(EmbedderError, match=said):
        OpenAIEmbedder(base_url=server.url).embed(["bees"])
    assert len(server.requests) <= 3


@pytest.mark.parametrize(
    ("embed", "said"),
    [
        (lambda texts: np.ones((len(texts) + 1, 4)), "one vector for each text"),
        (lambda texts: np.zeros((len(texts), 4)), "zero or not finite"),
        (lambda texts: np.full((len(texts), 4), np.nan), "zero or not finite"),
        (lambda texts: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_broken_embedder_stores_nothing(open_store, embed, said):
    embedder = Custom(lambda texts: embed(texts) if "bees" in texts[0] else np.ones((1, 4)))
    store = open_store(embedder=embedder)
    with pytest.raises(EmbedderError, match=said):
        store.user("jane").add_turn("user", "I keep bees")
    assert store.users() == []


@pytest.mark.parametrize("embedder", ["all-MiniLM-L6-v2", HashEmbedder, vector])
def test_what_is_no_embedder_is_refused(open_store, embedder):
    with pytest.raises(InvalidInputError, match="embedder must be"):
        open_store(embedder=embedder)
