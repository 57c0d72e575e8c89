"""What a team knows reaches each of its users, and nothing flows the other way."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from llama_index.core.chat_engine import SimpleChatEngine
from llama_index.core.llms import MockLLM

from memory_plugins import InvalidInputError, NotFoundError, export_history, import_history
from memory_plugins.langchain import LongTermMemoryMiddleware
from memory_plugins.llama_index import AgentMemory
from memory_plugins.testing import ScriptedLLM


@pytest.fixture
def team(store):
    store.shared("team").remember("The office opens at nine", id="hours")
    return store.shared("team")


def test_a_shared_memory_is_no_user_and_is_read_only_when_named(store, team):
    store.user("team").remember("A person whose id is team")
    assert (store.users(), store.shared_names()) == (["team"], ["team"])
    assert [record.content for record in team.records()] == ["The office opens at nine"]
    assert "hours" not in [hit.record.id for hit in store.search("office opens")]
    assert store.user("jane").recall("office") == []
    jane = store.user("jane", shared=["team"])
    assert [hit.record.shared for hit in jane.recall("office")] == ["team"]
    assert jane.records() == []
    with pytest.raises(NotFoundError):
        jane.forget("hours")
    assert jane.forget_all() == 0
    assert team.get("hours")


def test_two_users_get_the_teams_facts_and_never_each_others_words(open_store, team, clock):
    prompts = []

    class Recording(FakeListChatModel):
        def _call(self, messages, *args, **kwargs):
            prompts.append(" ".join(message.text for message in messages))
            return "Noted."

    store, before = open_store(llm=ScriptedLLM()), team.records(include_superseded=True)
    memory = LongTermMemoryMiddleware(store, user_id="ann", shared=["team"])
    ann = create_agent(Recording(responses=[]), middleware=[memory])
    bob = SimpleChatEngine.from_defaults(
        llm=MockLLM(), memory=AgentMemory(store, user_id="bob", shared=["team"])
    )
    ann.invoke({"messages": [("user", "My office badge is AX71.")]})
    bobs_prompt = str(bob.chat("My office badge is BQ52. When does it open?"))
    ann.invoke({"messages": [("user", "When does the office open, and what is my badge?")]})
    assert all(word in prompts[-1] for word in ("opens at nine", "AX71"))
    assert "opens at nine" in bobs_prompt
    assert "BQ52" not in prompts[-1]
    assert "AX71" not in bobs_prompt
    clock.advance(days=1)
    store.maintain()
    assert team.records(include_superseded=True) == before


def test_a_users_own_fact_comes_before_a_shared_one(store, team):
    jane = store.user("jane", shared=["team"])
    jane.remember("The office opens at seven")
    assert jane.recall("When does the office open?")[0].record.shared is None
    text = jane.context("When does the office open?").text
    assert text.index("seven") < text.index("nine")


def test_nothing_is_learned_in_a_shared_memory(open_store, clock):
    llm = ScriptedLLM()
    store = open_store(llm=llm)
    store.shared("team").add_turn("user", "I keep bees")
    clock.advance(days=1)
    assert (store.flush().pending, store.maintain().learned, llm.calls) == (0, 0, [])


def test_an_export_restores_shared_memory_as_shared(store, team, jane, open_store, tmp_path):
    jane.remember("Keeps bees")
    team.forget(team.remember("Old news").id)
    whole, alone = tmp_path / "whole.jsonl", tmp_path / "team.jsonl"
    assert (export_history(store, whole), export_history(store, alone, shared="team")) == (2, 1)
    copy = open_store(agent_id="copy")
    import_history(copy, whole, user_id="jane")
    assert (copy.users(), copy.shared_names()) == (["jane"], [])
    import_history(copy, whole)
    assert (copy.users(), copy.shared("team").records()) == (["jane"], team.records())
    import_history(copy, alone, shared="sales")
    assert copy.shared("sales").get("hours").shared == "sales"
    with pytest.raises(NotFoundError, match="shared memory 'taem'"):
        export_history(store, alone, shared="taem")
    for wrong in ({"user_id": "jane"}, {"learn": True}):
        with pytest.raises(InvalidInputError):
            import_history(copy, alone, shared="team", **wrong)
