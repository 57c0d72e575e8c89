"""Replies of every kind, through the providers' own clients and a stand-in for their servers."""

import json

import anthropic
import openai
import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPauseTurnMiddleware
from langchain_openai import ChatOpenAI

from memory_plugins.langchain import LongTermMemoryMiddleware
from tests.adapters.scripted import turns
from tests.support.providers import StrictProvider

QUESTION = {"role": "user", "content": "When does the ferry to Hvar leave?"}
ASKED = ("user", QUESTION["content"])
ANSWERED = [ASKED, ("assistant", "At noon.")]


@pytest.fixture
def provider():
    with StrictProvider() as provider:
        yield provider


@pytest.fixture
def chat(jane):
    jane.remember("Jane gets seasick on the ferry.")
    return jane.conversation("s", record_tools=["timetable"])


def said(text, **fields):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": f"msg_{len(text)}", "role": "assistant", "content": [part]}
    return item | {"status": "completed"} | fields


def response(*output, status="completed"):
    return {"id": "resp_1", "object": "response", "model": "m", "status": status, "output": output}


def respond(provider, chat, items, *output, **fields):
    provider.replies.append(response(*output, **fields))
    client = openai.OpenAI(base_url=provider.url, api_key="k")
    reply = client.responses.create(model="m", input=chat.prepare(items))
    items += reply.output
    return chat.record(reply)


@pytest.mark.parametrize("placement", ["message", "system"])
def test_the_responses_api_accepts_the_request(jane, provider, placement):
    jane.remember("Jane gets seasick on the ferry.")
    parts = [{"type": "input_text", "text": QUESTION["content"]}]
    items = [
        {"type": "additional_tools", "role": "developer", "tools": [], "id": "at_1"},
        {"type": "message", "role": "user", "content": "Hello", "id": "row-1"},
        {"type": "message", "role": "assistant", "content": "Hi.", "id": "row-2"},
        said("How can I help?"),
        {"type": "message", "role": "user", "content": parts, "id": "row-3"},
    ]
    options = {"placement": "system"} if placement == "system" else {}
    respond(provider, jane.conversation("s", **options), list(items), said("At noon."))
    sent = provider.requests[0]["input"]
    assert "seasick" in json.dumps(sent)
    assert items[0] in sent
    assert items[3] in sent
    assert turns(jane) == ANSWERED


@pytest.mark.parametrize(
    "item",
    [
        {"role": "user", "content": [{"type": "text", "text": "Hello"}]},
        {"type": "message", "role": "user", "content": "Hello", "id": "row-1"},
    ],
)
def test_the_stand_in_refuses_what_the_responses_api_refuses(provider, item):
    with pytest.raises(openai.BadRequestError):
        openai.OpenAI(base_url=provider.url, api_key="k").responses.create(model="m", input=[item])


@pytest.mark.parametrize("phase", [None, "commentary"])
@pytest.mark.parametrize(
    "kind", ["function", "custom_tool", "computer", "shell", "local_shell", "apply_patch"]
)
def test_words_before_any_tool_call_are_no_reply(jane, chat, provider, kind, phase):
    call = {"type": f"{kind}_call", "id": "c_1", "call_id": "1", "name": "timetable"}
    items = [QUESTION]
    assert respond(provider, chat, items, said("I will look.", phase=phase), call) is None
    items.append({"type": f"{kind}_call_output", "call_id": "1", "output": "12:00"})
    first = respond(provider, chat, list(items), said("At twelve."))
    chat.prepare(items, replaces=first.id)
    chat.record("At noon.")
    asked, (role, run), reply = turns(jane)
    assert (asked, role, reply) == (ASKED, "tool", ("assistant", "At noon."))
    assert run.endswith("\nResult: 12:00")


def test_a_request_for_approval_is_no_reply(chat, provider):
    ask = {"type": "mcp_approval_request", "id": "mcpr_1", "name": "book", "arguments": "{}"}
    assert respond(provider, chat, [QUESTION], said("I will book it."), ask) is None


def test_the_answer_after_commentary_and_the_servers_own_tools_is_the_reply(jane, chat, provider):
    items = [QUESTION]
    output = [
        {"type": "additional_tools", "id": "at_1", "role": "unknown", "tools": []},
        {"type": "shell_call", "id": "sh_1", "call_id": "1"},
        {"type": "shell_call_output", "id": "sho_1", "call_id": "1", "output": []},
        said("Searching now.", phase="commentary"),
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        said("At noon.", phase="final_answer"),
    ]
    respond(provider, chat, items, *output)
    respond(provider, chat, [*items, {"role": "user", "content": "Thanks"}], said("Safe trip."))
    assert turns(jane) == [*ANSWERED, ("user", "Thanks"), ("assistant", "Safe trip.")]


@pytest.mark.parametrize("status", ["completed", "incomplete", "failed", "cancelled"])
def test_only_a_completed_response_is_whole(chat, provider, status):
    record = respond(provider, chat, [QUESTION], said("At no"), status=status)
    assert record.cut_off == (status != "completed")


def completion(**message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    return {"id": "chat_1", "object": "chat.completion", "model": "m", "choices": [choice]}


AUDIO = {"id": "audio_1", "data": "UklGRg==", "expires_at": 1, "transcript": "At noon."}
WORDLESS = [completion(content=None, refusal="At noon."), completion(content=None, audio=AUDIO)]


@pytest.mark.parametrize("reply", WORDLESS, ids=["refusal", "audio"])
def test_a_refusal_or_a_transcript_is_the_reply(jane, chat, provider, reply):
    provider.replies.append(reply)
    create = openai.OpenAI(base_url=provider.url, api_key="k").chat.completions.create
    chat.record(create(model="m", messages=chat.prepare([QUESTION])))
    spoken = {"role": "assistant", "audio": {"id": "audio_1"}}  # The history holds no transcript.
    chat.prepare([QUESTION, spoken, {"role": "user", "content": "Thanks"}])
    assert turns(jane) == [*ANSWERED, ("user", "Thanks")]


def claude(*content, stop_reason="end_turn"):
    usage = {"input_tokens": 1, "output_tokens": 1}
    fields = {"id": f"msg_{stop_reason}", "type": "message", "role": "assistant", "model": "m"}
    return fields | {"content": content, "stop_reason": stop_reason, "usage": usage}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
SOURCE = {"type": "web_search_result_location", "url": "u", "cited_text": "12:00", "title": "t"}
CITED = [text("At "), text("noon", citations=[SOURCE | {"encrypted_index": "e"}]), text(".")]
PAUSED = [claude(text("I will look."), SEARCH, stop_reason="pause_turn"), claude(FOUND, *CITED)]


def ask_claude(provider, chat, messages):
    create = anthropic.Anthropic(base_url=provider.url, api_key="k").messages.create
    reply = create(model="m", max_tokens=99, messages=chat.prepare(messages))
    messages.append({"role": "assistant", "content": reply.content})
    return chat.record(reply)


def test_a_paused_turn_is_stored_once_it_ends(jane, chat, provider):
    provider.replies += [*PAUSED, claude(text("Safe trip."))]
    messages = [QUESTION]
    assert ask_claude(provider, chat, messages) is None
    ask_claude(provider, chat, messages)
    ask_claude(provider, chat, [*messages, {"role": "user", "content": "Thanks"}])
    assert turns(jane) == [*ANSWERED, ("user", "Thanks"), ("assistant", "Safe trip.")]
    assert len({json.dumps(request["messages"][0]) for request in provider.requests}) == 1


def test_a_cited_sentence_is_joined_but_not_to_the_words_before_a_search(chat, provider):
    provider.replies.append(claude(text("I will look."), SEARCH, FOUND, *CITED))
    assert ask_claude(provider, chat, [QUESTION]).content == "I will look.\nAt noon."


COMMENTED = response(said("I will look.", phase="commentary"), said("At noon."))


@pytest.mark.parametrize(
    ("model", "options", "replies"),
    [
        (ChatAnthropic, {}, PAUSED),
        (ChatOpenAI, {}, WORDLESS[:1]),
        (ChatOpenAI, {}, WORDLESS[1:]),
        (ChatOpenAI, {"use_responses_api": True}, [COMMENTED]),
        (ChatOpenAI, {"use_responses_api": True, "output_version": "v1"}, [COMMENTED]),
    ],
    ids=["pause", "refusal", "audio", "commentary", "commentary in standard blocks"],
)
def test_a_langchain_agent_stores_the_same_reply(store, jane, provider, model, options, replies):
    provider.replies += replies
    llm = model(model="m", base_url=provider.url, api_key="k", max_tokens=99, **options)
    middleware = [AnthropicPauseTurnMiddleware(), LongTermMemoryMiddleware(store, user_id="jane")]
    create_agent(llm, middleware=middleware).invoke({"messages": [QUESTION]})
    assert turns(jane) == ANSWERED
