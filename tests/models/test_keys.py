"""Which key a server gets. Clients for real providers are only built here, and never called."""

import pytest

from memory_plugins import InvalidInputError, OpenAIChat, OpenAIEmbedder

GROQ = "https://api.groq.com/openai/v1"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name in ("OPENAI_API_KEY", "GROQ_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer secret-a\nX-Team: secret-b")


@pytest.mark.parametrize(
    ("base_url", "key"),
    [
        (None, "secret-OPENAI_API_KEY"),
        (GROQ, "secret-GROQ_API_KEY"),
        ("http://api.openai.com/v1", "no-key-needed"),
        ("https://api.openai.com.example/v1", "no-key-needed"),
    ],
)
def test_a_key_in_the_environment_is_for_its_own_provider(base_url, key):
    assert OpenAIChat("m", base_url=base_url)._client.api_key == key


@pytest.mark.parametrize("from_environment", [False, True])
def test_another_server_gets_nothing_from_the_environment(
    server, learn, monkeypatch, from_environment
):
    if from_environment:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    options = {} if from_environment else {"base_url": server.url}
    learn(OpenAIChat("m", **options))
    OpenAIEmbedder(**options).embed(["bees"])

    assert len(server.headers) == 2
    assert not any("secret" in str(headers) for headers in server.headers)


def test_a_key_that_is_passed_is_sent_and_never_shown(server, learn):
    llm = OpenAIChat("m", base_url=server.url, api_key="my-own-key\n")
    learn(llm)
    assert server.headers[0].get_all("Authorization") == ["Bearer my-own-key"]
    assert repr(llm) == "OpenAIChat('m')"


def test_a_missing_key_names_its_variable(monkeypatch):
    monkeypatch.delenv("GROQ_API_KEY")
    with pytest.raises(InvalidInputError, match="GROQ_API_KEY"):
        OpenAIChat("m", base_url=GROQ)
