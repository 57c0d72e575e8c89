import json
import socket

import pytest

from memory_plugins import InvalidInputError, OpenAIChat
from tests.support.openai_server import Answer, Hang, Raw, Refusal

BEES = '{"facts": ["User keeps bees"]}'
KEY = "sk-test-FAKE0000000000000000"


@pytest.fixture
def llm(server):
    return OpenAIChat("m", base_url=server.url, api_key=KEY)


def format_of(body):
    return body.get("response_format", {}).get("type")


def refusing(test, message, code=None):
    return lambda body: Refusal(400, message, code) if test(body) else BEES


def test_facts_are_asked_for_with_a_strict_schema_and_usage_is_counted(server, llm, learn):
    server.script(BEES)
    facts, status = learn(llm)

    assert facts == ["User keeps bees"]
    assert (status.llm_calls, status.prompt_tokens, status.completion_tokens) == (1, 11, 7)
    [body] = server.requests
    asked = body["response_format"]["json_schema"]
    assert asked["strict"] is True
    for shape in (asked["schema"], asked["schema"]["properties"]["facts"]["items"]):
        assert shape["required"] == list(shape["properties"])
        assert shape["additionalProperties"] is False
    assert "JSON" in body["messages"][0]["content"]  # JSON mode is refused without the word.


QUIRKS = {
    "no json_schema, as on most of Groq's models": refusing(
        lambda body: format_of(body) == "json_schema",
        "This model does not support response format `json_schema`",
    ),
    "no response_format at all": refusing(format_of, "Unknown field: response_format"),
    "no max_tokens, as on OpenAI's reasoning models": refusing(
        lambda body: "max_tokens" in body,
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    ),
    "no temperature": refusing(
        lambda body: "temperature" in body, "Unsupported value: 'temperature' does not support 0"
    ),
    "no system role": refusing(
        lambda body: body["messages"][0]["role"] == "system", "System role not supported"
    ),
    "a limit past the context, as on vLLM": refusing(
        lambda body: "max_tokens" in body or "max_completion_tokens" in body,
        "'max_tokens' or 'max_completion_tokens' is too large. The maximum context length is 1024",
    ),
    "thinking that uses up the limit": lambda body: (
        BEES if body["max_tokens"] > 3000 else Answer(None, "length", {"reasoning": "Hmm"})
    ),
}


@pytest.mark.parametrize("quirk", QUIRKS.values(), ids=QUIRKS)
def test_a_models_quirk_is_learned_once(server, llm, learn, quirk):
    server.script(quirk)
    assert learn(llm)[0] == ["User keeps bees"]
    sent = len(server.requests)
    assert sent > 1

    assert learn(llm, "I still keep my bees.")[1].failed == []
    assert len(server.requests) == sent + 1
    assert "lasting facts" in server.requests[-1]["messages"][0]["content"]


def test_one_reply_that_fails_groqs_validation_does_not_turn_schemas_off(server, llm, learn):
    server.script([Refusal(400, "Failed to generate", "json_validate_failed"), BEES])
    assert learn(llm)[0] == ["User keeps bees"]
    learn(llm, "I row on Sundays.")
    assert list(map(format_of, server.requests)) == ["json_schema", "json_object", "json_schema"]


def test_a_server_that_refuses_everything_is_asked_a_bounded_number_of_times(server, llm, learn):
    server.script(Refusal(400, "json temperature system max_completion_tokens"))
    facts, status = learn(llm)
    assert (facts, len(status.failed)) == ([], 1)
    assert len(server.requests) <= 7


def test_content_in_typed_parts_is_read(server, llm, learn):
    server.script(Answer([{"type": "thinking", "thinking": []}, {"type": "text", "text": BEES}]))
    assert learn(llm)[0] == ["User keeps bees"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (Refusal(401, f"Incorrect API key provided: {KEY}"), "refused the API key"),
        (Refusal(403, f"{KEY} may not use this model"), "denied access"),
        (Refusal(404, "No such model"), "model's name"),
        (Refusal(429, "Slow down"), "rate limited"),
        (Refusal(429, "Pay up", "insufficient_quota"), "no quota"),
        (Refusal(503), "server error"),
        (Refusal(400, "Something else"), "Something else"),
        (Raw("<html>Sign in</html>"), "base_url"),
        (Raw(json.dumps({"error": "oops"}), "application/json"), "base_url"),
        (Answer(None, extra={"refusal": "No."}), "declined"),
        (Answer(None), "empty"),
    ],
)
def test_a_failure_is_shown_with_its_cause_and_without_the_key(server, llm, learn, step, said):
    server.script(step)
    facts, status = learn(llm)

    [failure] = status.failed
    assert said in failure.reason
    assert KEY not in failure.reason
    assert (facts, status.pending, len(server.requests)) == ([], 1, 1)


def test_a_server_that_hangs_times_out(server, learn):
    server.script(Hang())
    _, status = learn(OpenAIChat("m", base_url=server.url, timeout=0.05))
    assert "timed out" in status.failed[0].reason


def test_a_server_that_is_down_is_named_as_such(learn):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        _, status = learn(OpenAIChat("m", base_url=f"http://127.0.0.1:{unused.getsockname()[1]}"))
    assert "could not be reached" in status.failed[0].reason


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"model": " "}, "model is empty"),
        ({"base_url": "localhost:11434"}, "http"),
        ({"base_url": "http://localhost:port"}, "http"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"api_key": "sk-…cut"}, "Copy it again"),
    ],
)
def test_bad_arguments_are_refused_at_once(server, options, said):
    with pytest.raises(InvalidInputError, match=said):
        OpenAIChat(**{"model": "m", "base_url": server.url} | options)
