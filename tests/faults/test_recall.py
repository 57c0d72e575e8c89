"""Questions that recall must answer."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.base.llms.types import ChatMessage

from memory_plugins import Turn
from memory_plugins.langchain import LongTermMemoryMiddleware
from memory_plugins.llama_index import AgentMemory
from memory_plugins.testing import FakeClock, ScriptedLLM
from tests.faults.support import Model, extracted, facts, thread


@pytest.mark.parametrize("follow_up", ["Oh, and when was that, roughly?", "When exactly?"])
def test_a_vague_follow_up_recalls_the_topic_in_hand(store, noor, clock, follow_up):
    noor.add_turn("user", "The boiler was last serviced on 9 October.", session_id="a")
    noor.add_turn("user", "My choir rehearses in the old library.", session_id="b")
    clock.advance(days=20)
    model = Model(replies=["Yes, it was.", "Let me see."])
    memory = LongTermMemoryMiddleware(store)
    agent = create_agent(model, middleware=[memory], checkpointer=InMemorySaver())
    for message in ("Has the boiler been serviced?", follow_up):
        agent.invoke({"messages": [("user", message)]}, thread("c"))

    assert "9 October" in model.last_prompt


def test_a_russian_greeting_does_not_recall_old_greetings(noor, clock):
    greetings = ["Привет!", "Добрый день!", "Привет, как ты?", "Спасибо, пока!", "Ну привет"]
    for day, greeting in enumerate(greetings):
        noor.add_turn("user", greeting, session_id=f"day-{day}")
        clock.advance(days=1)

    assert noor.context("Привет, добрый день!").text == ""


def test_dates_are_those_of_the_users_time_zone(open_store):
    """The zone is on the clock and on the turns. If it becomes an option, pass that too."""
    honolulu = timezone(timedelta(hours=-10))
    noor = open_store(clock=lambda: datetime(2026, 3, 10, 20, tzinfo=honolulu)).user("noor")
    for day, hour, text in ((8, 19, "The gutter is leaking."), (9, 6, "I bought a ukulele.")):
        at = datetime(2026, 3, day, hour, tzinfo=honolulu)
        noor.add_turn("user", text, session_id=f"day-{day}", at=at)

    finds_yesterday = "ukulele" in noor.context("What did we talk about yesterday?").text
    shows_the_local_day = "2026-03-08" in noor.context("Is the gutter leaking?").text
    assert (finds_yesterday, shows_the_local_day) == (True, True)


def test_copies_of_one_message_do_not_crowd_out_the_answer(noor):
    noor.add_turn("assistant", "The courier left your parcel with flat 6.", session_id="first")
    copies = ["Where is my parcel?"] * 80
    others = [f"Lap {lap} of the pool took {40 + lap % 9} seconds." for lap in range(200)]
    noor.add_turns(
        Turn(role="user", content=text, session_id=f"chat-{number}")
        for number, text in enumerate(copies + others)
    )

    assert "flat 6" in noor.context("Where did my parcel end up?").text


def test_a_corrected_statement_does_not_outrank_its_correction(open_store, clock):
    llm = ScriptedLLM(
        facts=[
            extracted("User drinks coffee in the morning"),
            extracted("User drinks rooibos in the morning", replaces=[0]),
        ]
    )
    store = open_store(llm=llm)
    noor = store.user("noor")
    for message in ("I always drink coffee in the morning.", "I gave up coffee. It's rooibos now."):
        noor.add_turn("user", message)
        store.flush()
        clock.advance(days=1)

    assert facts(noor) == ["User drinks rooibos in the morning"]
    assert "rooibos" in noor.recall("What do I drink in the morning?")[0].passage


def test_the_verb_may_is_not_read_as_a_month(open_store):
    noor = open_store(clock=FakeClock(datetime(2026, 9, 1, tzinfo=UTC))).user("noor")
    for month, text in ((5, "We painted the shed green."), (8, "My router drops the wifi.")):
        at = datetime(2026, month, 12, tzinfo=UTC)
        noor.add_turn("user", text, session_id=f"month-{month}", at=at)

    def score_of_the_shed(opening):
        hits = noor.recall(f"{opening} be a silly question, but what is wrong with my router?")
        return next(hit.score for hit in hits if "shed" in hit.passage)

    assert score_of_the_shed("This may") == pytest.approx(score_of_the_shed("This might"), abs=0.05)


def test_the_end_of_a_chinese_message_is_embedded(store):
    start = "今天上午我们在公司开会，大家一起谈了明年的工作安排。" * 16
    store.user("noor").add_turn("user", start + "我的小猫生病了，不吃东西。")
    store.user("wei").add_turn("user", start + "我下个月要去日本东京出差。")

    scores = {hit.record.user_id: hit.score for hit in store.search("我的小猫生病了，不吃东西。")}
    assert scores["noor"] > scores["wei"] + 0.001


def test_a_chat_message_works_as_the_query(store, noor):
    noor.add_turn("user", "My locker at the pool is number 212.", session_id="a")
    question = ChatMessage(role="user", content="Which locker is mine at the pool?")
    memory = AgentMemory(store, user_id="noor")

    assert "212" in str(memory.get(question.content))
    assert "212" in str(memory.get(question))


def test_a_header_on_every_message_does_not_make_them_all_related(noor):
    def from_the_channel(number, text):
        header = {"channel": "telegram", "chat": "70415", "number": number, "from": "noor_k"}
        return f"Channel details:\n{json.dumps(header)}\n\n{text}"

    others = ["The shed needs paint.", "I am learning the cello.", "My bike has a flat tyre."]
    others += ["We fly to Oslo in spring.", "Soup for dinner.", "I finished the tax form."]
    for number, text in enumerate(["My dentist is Dr. Varga.", *others]):
        noor.add_turn("user", from_the_channel(number, text), session_id=f"chat-{number}")

    recalled = noor.context(from_the_channel(30, "Who is my dentist?")).text
    assert "Varga" in recalled
    assert [text for text in others if text in recalled] == []


def test_asking_what_was_said_recently_gives_the_latest(noor, clock):
    for number, text in enumerate(["I am learning the cello.", "The kitchen refit has begun."]):
        clock.advance(days=60)
        noor.add_turn("user", text, session_id=f"chat-{number}")
    clock.advance(hours=3)

    assert "kitchen" in noor.context("What did I tell you recently?").text


def test_an_abbreviation_spelt_like_a_stop_word_is_found(noor, clock):
    for number, text in enumerate(["Pavel runs IT here.", "I call my mother on Sundays."]):
        noor.add_turn("user", text, session_id=f"chat-{number}")
        clock.advance(days=1)

    assert "Pavel" in noor.context("Who do I call in IT?").text


def test_asking_about_yesterday_leaves_out_today(noor, clock):
    for number, text in enumerate(["I bought a ukulele.", "My passport has expired."]):
        clock.advance(days=1)
        noor.add_turn("user", text, session_id=f"chat-{number}")
    clock.advance(hours=3)

    recalled = noor.context("What did we talk about yesterday?").text
    assert "ukulele" in recalled
    assert "passport" not in recalled
