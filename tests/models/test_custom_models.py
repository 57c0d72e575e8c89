"""The protocols for an LLM and an embedder of one's own, and how embedders are told apart."""

import pytest
from langchain_openai import AzureOpenAIEmbeddings

from memory_plugins import EmbedderError
from memory_plugins._models.embedders import as_embedder
from memory_plugins.testing import HashEmbedder


def test_an_object_with_complete_serves_as_the_llm(learn):
    class Own:
        def complete(self, messages, *, max_tokens, schema):
            assert "I keep bees." in messages[-1]["content"]
            assert max_tokens > 0
            assert "facts" in schema["properties"]
            return '{"facts": ["User keeps bees"]}'

    facts, status = learn(Own())
    assert (facts, status.failed) == (["User keeps bees"], [])


def test_an_embedder_can_treat_queries_in_its_own_way(open_store):
    class Asymmetric(HashEmbedder):
        def embed_queries(self, texts):
            return self.embed([text.replace("apiary", "bees") for text in texts])

    jane = open_store(embedder=Asymmetric()).user("jane")
    for text in ("I row on Sundays", "I keep bees", "I live in Tartu"):
        jane.add_turn("user", text)
    assert jane.recall("apiary")[0].record.content == "I keep bees"


def test_two_azure_deployments_are_different_embedders(open_store):
    def named_as(deployment):
        theirs = AzureOpenAIEmbeddings(
            azure_deployment=deployment, azure_endpoint="http://127.0.0.1", api_key="k"
        )
        embedder = HashEmbedder()
        embedder.name = as_embedder(theirs).name
        return embedder

    open_store(embedder=named_as("small")).close()
    with pytest.raises(EmbedderError, match="small"):
        open_store(embedder=named_as("large"))
    released = HashEmbedder()
    released.name = "AzureOpenAIEmbeddings:text-embedding-ada-002"  # As format 1 recorded it.
    open_store(agent_id="old", embedder=released).user("jane").remember("Keeps bees")
    assert open_store(agent_id="old", embedder=named_as("small")).users() == ["jane"]
