import pytest

from memory_plugins import InvalidInputError
from memory_plugins._cli.options import chat_model
from tests.support.openai_server import OpenAIServer, Refusal, by_task

KEYS = {"GROQ_API_KEY": "groq-key", "OPENAI_API_KEY": "openai-key"}
ANALYSIS = '{"summary": "A dismissal.", "topic": "work", "user_frustration": 4}'


@pytest.mark.parametrize(
    ("variable", "host"), [("GROQ_API_KEY", "api.groq.com"), ("OPENAI_API_KEY", "api.openai.com")]
)
def test_a_key_chooses_its_own_provider(monkeypatch, variable, host):
    monkeypatch.setenv(variable, KEYS[variable])
    monkeypatch.setenv("MEMORY_PLUGINS_API_KEY", "own-key")
    client = chat_model("any", None)._client
    assert (client.base_url.host, client.api_key) == (host, KEYS[variable])
    assert chat_model(None, None) is None


def test_a_model_with_no_key_or_two_is_not_guessed(monkeypatch):
    with pytest.raises(InvalidInputError, match="needs a server"):
        chat_model("any", None)
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    with pytest.raises(InvalidInputError, match="two providers"):
        chat_model("any", None)


@pytest.mark.parametrize("own", [None, "own-key"])
def test_another_server_gets_only_its_own_key(run, seeded, monkeypatch, own):
    for name, key in (KEYS | ({"MEMORY_PLUGINS_API_KEY": own} if own else {})).items():
        monkeypatch.setenv(name, key)
    with OpenAIServer() as server:
        run("analyze", "--model", "any", "--base-url", server.url)
        run("reembed", "--embedder", "any", "--embedder-url", server.url)
    assert {"input" in body for body in server.requests} == {True, False}
    sent = {headers["Authorization"] for headers in server.headers}
    assert sent == {f"Bearer {own or 'no-key-needed'}"}


def test_analyze_does_each_session_once_and_lists_them(run, seeded):
    with OpenAIServer(by_task(analysis=ANALYSIS)) as server:
        for _ in range(2):
            assert "A dismissal." in run("analyze", "--model", "any", "--base-url", server.url).out
    assert len(server.requests) == 2
    [found] = run("analyze", "--stored", "--user", "bo", "--json").json
    assert (found["chat_id"], found["user_frustration"]) == ("s1", 4)
    assert run("analyze", "--stored", "--min-frustration", 5, "--json").json == []


def test_an_outage_stops_analyze_at_once(run, seeded):
    with OpenAIServer(Refusal(401)) as server:
        result = run("analyze", "--model", "any", "--base-url", server.url)
    assert (result.status, len(server.requests)) == (1, 1)
