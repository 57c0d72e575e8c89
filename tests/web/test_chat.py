import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_plugins import Policy
from tests.support.openai_server import Answer, Refusal
from tests.support.waiting import eventually
from tests.web.support import (
    BOB,
    ORDER,
    ORDER_FACT,
    REFUNDS,
    REPLY,
    chunk,
    prompts,
    streamed,
    support_agent,
)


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
    eventually(lambda: said(ann) == [ORDER, REPLY])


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


def started(caller, content=ORDER, **fields):
    return caller.stream("POST", "chat", json={"content": content, "session_id": "s1", **fields})


def read_up_to(lines, kind):
    return next(event for event in map(json.loads, lines) if event["event"] == kind)


def test_a_message_sent_again_during_its_reply_joins_that_reply(slow_site, slow_model):
    with started(slow_site.caller(), id="m1") as first:
        read_up_to(lines := first.iter_lines(), "text")
        assert slow_site.caller().ok("GET", "chat", session_id="s1")[0]["answering"]
        other = {"content": "Other words", "session_id": "s1", "id": "m1"}
        assert slow_site.caller().post("chat", json=other).status_code == 409
        with started(slow_site.caller(), id="m1") as second:
            assert read_up_to(again := second.iter_lines(), "text")["text"] == "Half a"
            slow_model.go_on.set()
            assert read_up_to(again, "stored") == read_up_to(lines, "stored")
    assert (slow_model.calls, said(slow_site.caller())) == (1, [ORDER, "Half a reply."])


def test_nobody_else_can_follow_or_stop_a_reply(slow_site):
    with started(slow_site.caller(), id="m1") as response:
        read_up_to(lines := response.iter_lines(), "text")
        bob = slow_site.caller(BOB)
        assert bob.get("chat/reply", params={"id": "m1"}).text == ""
        assert bob.ok("POST", "chat/stop", {"id": "m1"}) == {"count": 0}
        assert slow_site.caller().ok("POST", "chat/stop", {"id": "m1"}) == {"count": 1}
        assert read_up_to(lines, "stored")["record"]["cut_off"]


def test_messages_sent_at_once_to_one_conversation_each_keep_their_reply(site):
    words = ["alpha", "bravo", "charlie", "delta"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda caller, word: caller.say(word), [site.caller() for _ in words], words))
    stored = said(site.caller())
    assert (sorted(stored[::2]), stored[1::2]) == (words, [REPLY] * 4)


def test_the_same_words_said_again_are_a_new_exchange(ann):
    for _ in range(5):
        ann.say("yes")
    assert said(ann) == ["yes", REPLY] * 5


def test_a_cut_off_reply_is_written_again_when_its_message_is_sent_again(ann, llm_server):
    llm_server.script([streamed(chunk("Half a", "length")), REPLY])
    assert ann.say(ORDER, id="m1")[-1]["record"]["cut_off"]
    assert not ann.say(ORDER, id="m1")[-1]["record"]["cut_off"]
    assert said(ann) == [ORDER, REPLY]


def test_regenerating_is_safe_to_repeat_and_a_failure_keeps_the_old_reply(ann, llm_server):
    llm_server.script(["First.", Refusal(500), "Second.", "Third."])
    old = ann.say(ORDER, id="m1")[-1]["record"]["id"]
    assert ann.say(ORDER, id="m1", replaces=old)[-1]["event"] == "failed"
    assert said(ann) == [ORDER, "First."]
    for _ in range(2):
        ann.say(ORDER, id="m1", replaces=old)
        assert said(ann) == [ORDER, "Second."]
    assert "First." not in json.dumps(prompts(llm_server))


@pytest.mark.parametrize("model", [True, False])
def test_an_edit_replaces_only_the_last_exchange(serve, model):
    ann = serve(model=model).caller()
    ann.say("alpha", id="m1")
    ann.say("bravo", id="m2")
    stale = {"content": "Changed", "session_id": "s1", "replaces": "m1"}
    assert ann.post("chat", json=stale).status_code == 409
    for _ in range(2):
        ann.say("charlie", id="m3", replaces="m2")
    assert [text for text in said(ann) if text != REPLY] == ["alpha", "charlie"]
    assert said(ann).count(REPLY) == 2 * model


@pytest.mark.parametrize("filler", ["lorem ipsum dolor ", "数字と漢字の長い文。", "0x7f3a 9981 "])
def test_a_long_paste_is_shortened_in_the_prompts_that_follow(ann, llm_server, filler):
    paste = f"Here is my log. {filler * (19_000 // len(filler))} What went wrong?"
    ann.say(paste)
    assert prompts(llm_server)[-1][-1]["content"] == paste
    ann.say("Thanks")
    _, earlier, reply, _ = (message["content"] for message in prompts(llm_server)[-1])
    assert (earlier[:15], earlier[-16:], reply) == ("Here is my log.", "What went wrong?", REPLY)
    assert len(earlier.encode()) < 5000
    assert said(ann)[0] == paste


def test_content_that_streams_as_a_list_of_parts_is_a_reply(ann, llm_server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}
    parts = chunk([thinking]), chunk([{"type": "text", "text": "In parts."}], "stop")
    llm_server.script(streamed(*parts))
    ann.say(ORDER)
    assert said(ann) == [ORDER, "In parts."]


def test_reasoning_is_neither_streamed_as_text_nor_stored(ann, llm_server):
    pieces = chunk("<thi"), chunk("nk>A secret"), chunk(" plan</th"), chunk("ink>\n\nHi.", "stop")
    llm_server.script(streamed(*pieces))
    assert "".join(event.get("text", "") for event in ann.say(ORDER)).strip() == "Hi."
    assert said(ann) == [ORDER, "Hi."]


@pytest.mark.parametrize("content", ["\u200b\u200d", "\ufeff \u2060", "\u3164", "\ufe0f\n"])
def test_a_message_with_nothing_to_see_is_refused(site, ann, content):
    assert ann.post("chat", json={"content": content, "session_id": "s1"}).status_code == 422
    assert site.store.users() == []


def test_a_conversation_is_read_in_pages(ann):
    for word in ("alpha", "bravo", "charlie"):
        ann.say(word)
    page = ann.ok("GET", "chat", session_id="s1", limit=2, offset=2)
    assert [message["record"]["content"] for message in page] == ["bravo", REPLY]
    assert ann.ok("GET", "chat", session_id="s1", offset=6) == []


@pytest.mark.parametrize("seed", [0, 3])
def test_any_run_of_sends_edits_and_retries_leaves_what_the_person_saw(ann, llm_server, seed):
    """The words repeat on purpose, so that only ids can tell the turns apart."""
    dice, expected = random.Random(seed), []
    for _ in range(25):
        turns = [one["record"] for one in ann.ok("GET", "chat", session_id="s1")]
        assert [turn["content"] for turn in turns] == expected
        own = [place for place, turn in enumerate(turns) if turn["role"] == "user"]
        action = dice.choice(["send", "send", "edit", "regenerate", "forget"]) if own else "send"
        word, reply = dice.choice(["yes", "no"]), dice.choice([["Fine."], ["Fine."], ["Good."], []])
        llm_server.script(reply or Refusal(500))
        if action == "send":
            ann.say(word)
            expected += [word, *reply]
        elif action == "edit":
            ann.say(word, replaces=turns[own[-1]]["id"])
            expected[own[-1] :] = [word, *reply]
        elif action == "regenerate":
            question, *old = turns[own[-1] :]
            if len(old) > 1:  # A question between them was forgotten, and the page offers nothing.
                continue
            ann.say(question["content"], id=question["id"], replaces=old[0]["id"] if old else None)
            expected[own[-1] + 1 :] = reply or expected[own[-1] + 1 :]
        else:
            ann.ok("DELETE", f"records/{turns[place := dice.randrange(len(turns))]['id']}")
            del expected[place]
