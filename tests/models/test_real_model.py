"""Learning with a real model. `.ci/real-model` runs these on a small one, so they ask little."""

import os

import pytest

from memory_plugins import ConversationSummary, OpenAIChat, Policy

URL = os.environ.get("MEMORY_PLUGINS_TEST_BASE_URL")
pytestmark = pytest.mark.skipif(
    not URL, reason="set MEMORY_PLUGINS_TEST_BASE_URL to a model's server, or run .ci/real-model"
)


@pytest.fixture
def llm():
    model = os.environ.get("MEMORY_PLUGINS_TEST_MODEL", "default")
    return OpenAIChat(model, base_url=URL, timeout=600)


@pytest.fixture
def complaint(open_store, llm):
    jane = open_store(llm=llm, policy=Policy(extract_facts=False)).user("jane")
    jane.add_turn("user", "My kettle arrived broken. I want a refund.", session_id="s")
    jane.add_turn("assistant", "Sorry about that. I have refunded the kettle.", session_id="s")
    return jane


def test_a_fact_is_extracted_in_one_small_call(open_store, llm):
    store = open_store(llm=llm)
    turn = store.user("jane").add_turn("user", "I am allergic to sesame.")
    status = store.flush()

    assert (status.failed, status.pending, status.llm_calls) == ([], 0, 1)
    assert 0 < status.prompt_tokens < 1200
    facts = store.user("jane").records(kinds=["fact"])
    assert facts
    assert all("sesame" in fact.content and fact.sources == [turn.id] for fact in facts)


def test_a_session_is_summarised(complaint):
    [summary] = complaint.end_session("s")
    assert "kettle" in summary.content.lower()
    assert len(summary.sources) == 2


def test_a_session_is_analysed(complaint):
    analysis = complaint.analyze("s")
    assert isinstance(analysis, ConversationSummary)
    assert analysis.chat_id == "s"
    assert "kettle" in str(analysis).lower() or "refund" in str(analysis).lower()
    assert analysis.embedding


def test_a_real_replacement_can_be_restored_edited_and_forgotten(
    open_store, llm, clock, local_embedder
):
    store = open_store(llm=llm, embedder=local_embedder)
    jane = store.user("jane")

    def facts():
        assert store.flush().failed == []
        return jane.records(kinds=["fact"])

    leeds = jane.remember("User lives in Leeds")
    clock.advance(days=1)
    move = jane.add_turn("user", "I changed cities and live in York now.")
    learned = facts()
    replacement = jane.get(jane.get(leeds.id).superseded_by or leeds.id)
    assert "York" in replacement.content, learned

    jane.restore(leeds.id)
    assert leeds.id in [fact.id for fact in facts()]
    assert jane.get(replacement.id).superseded_by == leeds.id
    edited = jane.update(leeds.id, "User lives in Otley")
    assert edited in facts()
    jane.forget(move.id)
    assert facts() == [edited]
    assert "York" not in str(jane.records(include_superseded=True))
