import json
import threading

import pytest

from memory_plugins import Policy
from tests.support.openai_server import Answer, Refusal
from tests.web.support import ORDER, ORDER_FACT, REFUNDS, REPLY, prompts, support_agent


def kinds(events):
    return [event["event"] for event in events]


def said(caller, session_id="s1"):
    messages = caller.ok("GET", "chat", session_id=session_id)
    return [message["record"]["content"] for message in messages]


@pytest.fixture
def gate(llm_server):
    """Holds back the model's replies until it is set."""
    gate = threading.Event()
    llm_server.script(support_agent(chat=lambda _: gate.wait(60) and REPLY))
    yield gate
    gate.set()


def test_a_message_is_stored_before_its_reply_streams_in_pieces(ann):
    events = ann.say(ORDER)
    assert kinds(events) == ["stored", "recalled", "text", "text", "text", "stored"]
    assert "".join(event.get("text", "") for event in events) == REPLY
    assert said(ann) == [ORDER, REPLY]


def test_the_prompt_holds_the_last_five_messages(ann, llm_server):
    for word in ("alpha", "bravo", "charlie", "delta"):
        ann.say(word)
    system, *messages = prompts(llm_server)[-1]
    assert system["role"] == "system"
    assert [message["content"] for message in messages] == [
        *("bravo", REPLY, "charlie", REPLY, "delta")
    ]


def test_a_message_is_not_recalled_for_its_own_reply(ann, llm_server):
    assert ann.say(ORDER)[1]["used"] == []
    assert prompts(llm_server)[0][1:] == [{"role": "user", "content": ORDER}]


def test_a_later_conversation_is_given_the_facts_and_shows_them_as_used(site, ann, llm_server):
    ann.say(ORDER)
    site.store.flush()
    ann.say("Where is my order?", session_id="s2")
    assert "order #123 is delayed" in prompts(llm_server)[-1][-1]["content"]
    question, reply = ann.ok("GET", "chat", session_id="s2")
    assert (question["from_user"], question["used"], reply["from_user"]) == (True, None, False)
    assert reply["used"][0]["record"]["content"] == ORDER_FACT
    assert reply["used"][0]["why"]


def test_a_reply_keeps_no_copy_of_a_memory_that_is_later_forgotten(ann):
    fact = ann.ok("POST", "facts", {"content": "The door code is 7731"})
    ann.say("What is the door code?")
    ann.ok("DELETE", f"records/{fact['id']}")
    messages = ann.ok("GET", "chat", session_id="s1")
    assert [used["record"] for used in messages[-1]["used"]] == [None]
    assert "7731" not in json.dumps([message["record"]["content"] for message in messages])
    assert "door code is" not in json.dumps(messages)


@pytest.mark.parametrize("failure", [Refusal(429), Answer("Half a", broken=True), " "])
def test_a_failed_reply_keeps_the_message_and_a_retry_stores_it_once(ann, llm_server, failure):
    llm_server.script([failure, REPLY])
    last = ann.say(ORDER, id="m1")[-1]
    assert last["event"] == "failed"
    assert "LLM" in last["detail"]
    assert said(ann) == [ORDER]
    ann.say(ORDER, id="m1")
    assert said(ann) == [ORDER, REPLY]


def test_sending_an_answered_message_again_returns_its_reply(ann, llm_server):
    first, again = ann.say(ORDER, id="m1"), ann.say(ORDER, id="m1")
    assert again == [first[0], first[-1]]
    assert len(prompts(llm_server)) == 1


def test_roles_alternate_after_an_unanswered_message(ann, llm_server):
    llm_server.script([Refusal(500), REPLY])
    ann.say(ORDER)
    ann.say(REFUNDS)
    assert prompts(llm_server)[-1][1:] == [{"role": "user", "content": f"{ORDER}\n\n{REFUNDS}"}]


def test_a_reset_during_a_reply_leaves_nothing(site, ann, gate):
    with ann.stream("POST", "chat", json={"content": ORDER, "session_id": "s1"}) as response:
        lines = response.iter_lines()
        assert json.loads(next(lines))["event"] == "stored"
        site.caller().ok("DELETE", "memory")
        gate.set()
        assert json.loads(list(lines)[-1])["event"] == "failed"
    assert site.store.users() == []


def test_a_reply_is_stored_even_if_the_caller_leaves(ann, gate):
    with ann.stream("POST", "chat", json={"content": ORDER, "session_id": "s1"}) as response:
        next(response.iter_lines())
    gate.set()
    for thread in threading.enumerate():
        if thread.name == "memory-web-call":
            thread.join()
    assert said(ann) == [ORDER, REPLY]


def test_with_no_model_it_stores_recalls_and_summarises(serve):
    ann = serve(model=False).caller()
    assert ann.ok("GET", "server")["model"] is None
    ann.say(ORDER)
    stored, recalled = ann.say("Is my order still delayed?")
    assert stored["event"] == "stored"
    assert [used["record"]["content"] for used in recalled["used"]] == [ORDER]
    [summary] = ann.ok("POST", "end-session", {"session_id": "s1"})
    assert "#123" in summary["content"]
    assert "--base-url" in ann.post("analyze", json={"session_id": "s1"}).json()["detail"]


def test_facts_are_learned_in_a_store_whose_users_have_another_role(site, ann):
    site.store.set_policy(Policy(user_roles=["patient"]))
    ann.say(ORDER)
    site.store.flush()
    assert ann.contents("fact") == [ORDER_FACT]


@pytest.mark.parametrize("notes", [7, "text", [{"id": 1}], [{"id": "x", "score": "high"}], [[]]])
def test_foreign_metadata_does_not_break_the_transcript(ann, notes):
    turn = {"role": "assistant", "content": "Hi", "session_id": "s1"}
    ann.ok("POST", "turns", {"turns": [turn | {"metadata": {"memory_plugins.used": notes}}]})
    assert ann.ok("GET", "chat", session_id="s1")[0]["used"] is None
