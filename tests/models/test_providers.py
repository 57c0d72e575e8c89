"""The ways in which providers refuse, limit and stream, replayed by a scripted server."""

import asyncio
import json

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from memory_plugins import InvalidInputError, LLMError, OpenAIChat
from memory_plugins._models.chat import LLMUnavailableError, Request
from memory_plugins._models.failures import WaitError
from memory_plugins._models.llms import as_complete
from memory_plugins._models.responses import split_partial, split_reasoning
from tests.support.openai_server import Answer, Hang, Raw, Refusal

SCHEMA = {"type": "object"}
REQUEST = Request(task="facts", system="Find facts.", user="Hi", max_tokens=500, schema=SCHEMA)
HELLO = [{"role": "user", "content": "Hi"}]


@pytest.fixture
def llm(server):
    return OpenAIChat("m", base_url=server.url)


def body(value, status=200, **headers):
    return Raw(json.dumps(value), "application/json", status, headers)


def stream(*events):
    lines = (f"data: {each if each == '[DONE]' else json.dumps(each)}\n\n" for each in events)
    return Raw("".join(lines), "text/event-stream")


def delta(content, **choice):
    return {"choices": [{"delta": {"content": content}, **choice}]}


def thinking(tokens):
    def answer(sent):
        enough = sent["max_tokens"] > tokens
        choice = {"message": {"content": "{}" if enough else "{"}}
        choice["finish_reason"] = "stop" if enough else "length"
        # As Gemini does, it counts the thinking only in the total.
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 + tokens}
        return body({"choices": [choice], "usage": usage})

    return answer


def limits(server):
    return [sent.get("max_tokens") for sent in server.requests]


def test_room_to_think_is_given_when_needed_and_then_cut_to_what_is_used(server, llm):
    server.script(thinking(700))
    assert [llm._complete(REQUEST).text for _ in range(2)] == ["{}", "{}"]
    assert limits(server) == [500, 6500, 1900]


def test_a_request_past_groqs_quota_is_sent_again_with_a_limit_that_fits(server, llm):
    def groq(sent):
        if (requested := 3000 + sent["max_tokens"]) > 8000:
            said = (
                f"Request too large on tokens per minute (TPM): Limit 8000, Requested {requested}"
            )
            return Refusal(413, said, "rate_limit_exceeded")
        return thinking(700)

    server.script(groq)
    assert [llm._complete(REQUEST).text for _ in range(2)] == ["{}", "{}"]
    assert limits(server) == [500, 6500, 5000, 1900]


def test_a_prompt_that_alone_passes_the_quota_is_a_failure_of_that_input(server, llm):
    server.script(Refusal(413, "Request too large: Limit 8000, Requested 9000"))
    with pytest.raises(LLMError, match="too large") as failure:
        llm._complete(REQUEST)
    assert not isinstance(failure.value, LLMUnavailableError)
    assert len(server.requests) == 1


def gemini(name):
    said = f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.'
    return body([{"error": {"code": 400, "message": said, "status": "INVALID_ARGUMENT"}}], 400)


def open_router(name, status=400):
    raw = json.dumps({"error": {"message": f"{name} is not supported"}})
    error = {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}
    return body({"error": error}, status)


@pytest.mark.parametrize("name", ["temperature", "max_tokens", "response_format"])
@pytest.mark.parametrize("refusal", [gemini, open_router, lambda name: open_router(name, 200)])
def test_only_the_parameter_that_a_body_names_is_left_out(server, llm, refusal, name):
    server.script(lambda sent: refusal(name) if name in sent else "{}")
    assert llm._complete(REQUEST).text == "{}"
    assert server.requests[0].keys() - server.requests[-1].keys() == {name}


def test_a_refusal_that_names_no_parameter_costs_the_schema(server, llm):
    refusal = Refusal(404, "No endpoints found that can handle the requested parameters.")
    server.script(lambda sent: refusal if "response_format" in sent else "{}")
    assert llm._complete(REQUEST).text == "{}"


@pytest.mark.parametrize(
    ("step", "said", "seconds"),
    [
        (body({"error": {"message": "Slow down"}}, 429, **{"Retry-After": "42"}), "rate", 42),
        (
            body([{"error": {"message": "Quota", "details": [{"retryDelay": "7s"}]}}], 429),
            "rate",
            7,
        ),
        (body({"error": {"code": 429, "message": "Please try again in 4.5s"}}), "rate", 4.5),
        (body({"error": {"code": 402, "message": "Pay"}}), "no quota", 600),
        (Refusal(400, "Your credit balance is too low"), "no quota", 600),
        (Refusal(429, "Pay", "insufficient_quota"), "no quota", 600),
    ],
)
def test_a_limit_or_an_empty_balance_says_how_long_to_wait(server, llm, step, said, seconds):
    server.script(step)
    with pytest.raises(WaitError, match=said) as failure:
        llm._complete(REQUEST)
    assert (failure.value.seconds, len(server.requests)) == (seconds, 1)


async def pieces(llm):
    return [tuple(piece) async for piece in llm._astream(HELLO)]


async def test_the_token_limit_and_further_options_go_with_every_request(server):
    llm = OpenAIChat(
        "m", base_url=server.url, max_tokens=77, extra_body={"reasoning_effort": "low"}
    )
    server.script([thinking(700), "Hello."])
    assert llm._complete(REQUEST).truncated
    await pieces(llm)
    assert [(r["max_tokens"], r["reasoning_effort"]) for r in server.requests] == [(77, "low")] * 2


@pytest.mark.parametrize(
    "option", [{"max_tokens": 0}, {"extra_body": "low"}, {"extra_body": {"stream": True}}]
)
def test_a_bad_limit_or_option_is_named(server, option):
    with pytest.raises(InvalidInputError, match=next(iter(option))):
        OpenAIChat("m", base_url=server.url, **option)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([{"choices": []}, {"choices": [{"delta": None}]}, delta("Hi"), "[DONE]"], []),
        ([delta([{"type": "text", "text": "Hi"}], finish_reason="stop")], []),
        ([delta("Hi"), delta(None, finish_reason="length"), "[DONE]"], [("", "", True)]),
        ([delta("Hi")], [("", "", True)]),
        (
            [delta("Hi"), {"choices": [{"delta": {"reasoning": "Hm"}}]}, "[DONE]"],
            [("", "Hm", False)],
        ),
    ],
)
async def test_a_stream_gives_its_text_and_says_if_it_was_cut_off(server, llm, events, expected):
    server.script(stream(*events))
    assert await pieces(llm) == [("Hi", "", False), *expected]


async def test_a_stream_raises_its_error_and_can_be_cancelled_while_silent(server, llm):
    server.script([Answer("Hel", broken=True), "", Hang()])
    for reason in ("Scripted failure", "empty"):
        with pytest.raises(LLMError, match=reason):
            await pieces(llm)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(pieces(llm), 0.3)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>Hmm.</think>\n\nYes.", "Yes."),
        ("<thinking>Hmm.</thinking><think></think>Yes.", "Yes."),
        ("[THINK]Hmm.[/THINK]Yes.", "Yes."),
        ("Hmm.\n</think>\nYes.", "Yes."),
        ("<recalled_memory>\n- Bees\n</recalled_memory>\n\nYes.", "Yes."),
        ("<think>Hmm, and", ""),
        ("Models write <think>notes</think>\nfirst.", "Models write <think>notes</think>\nfirst."),
        ("It ends with </think> always.", "It ends with </think> always."),
    ],
)
def test_only_the_reasoning_that_opens_a_reply_is_dropped(text, answer):
    assert split_reasoning(text)[1] == answer


def test_no_part_of_a_tag_shows_while_a_reply_arrives():
    text = "<think>Hmm.</think>Yes."
    parts = {split_partial(text[:n]) for n in range(len(text) + 1)}
    assert all("Hmm.".startswith(thought) and "Yes.".startswith(said) for thought, said in parts)


@pytest.mark.parametrize("ending", [{"status": "incomplete"}, {"stopReason": "max_tokens"}])
def test_a_cut_off_reply_is_noticed_on_the_responses_api_and_on_bedrock(ending):
    reply = AIMessage([{"text": "They talked about"}], response_metadata=ending)
    result = as_complete(GenericFakeChatModel(messages=iter([reply])))(REQUEST)
    assert (result.text, result.truncated) == ("They talked about", True)
