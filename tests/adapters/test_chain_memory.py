import pytest
from langchain_classic.base_memory import BaseMemory
from langchain_classic.chains import ConversationChain
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.messages import AIMessage, HumanMessage

from memory_plugins import InvalidInputError
from memory_plugins.langchain import LongTermMemory
from tests.adapters.scripted import LangChainModel, Script, turns

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

UNRELATED = "What is the capital of Peru?"


def talk(memory, *exchanges):
    for question, reply in exchanges:
        memory.save_context({"input": question}, {"response": reply})


def history(memory, text="Hello"):
    return memory.load_memory_variables({"input": text})[memory.memory_key]


@pytest.mark.parametrize(
    "options",
    [{}, {"return_messages": True}, {"memory_key": "chat", "human_prefix": "Q", "ai_prefix": "A"}],
)
def test_a_short_chat_reads_exactly_as_with_the_stock_memory(store, options):
    ours = LongTermMemory(store, user_id="jane", **options)
    stock = ConversationBufferMemory(**options)
    assert isinstance(ours, BaseMemory)
    assert history(ours) == history(stock)
    for memory in (ours, stock):
        talk(memory, ("I am Jane", "Hello, Jane."), ("Book\nthe <ferry>", "Done."))
    assert history(ours, "Who is Jane?") == history(stock)
    assert ours.load_memory_variables({}) == stock.load_memory_variables({})


def test_recent_turns_come_word_for_word_whatever_min_importance_is(store):
    memory = LongTermMemory(store=store, user_id="jane", recent_turns=2, min_importance=0.8)
    talk(memory, *[(f"Filler {n}", "Fine.") for n in range(7)])
    talk(memory, ("Move my booking to the 14th.", "Moved."))
    assert history(memory) == "Human: Move my booking to the 14th.\nAI: Moved."
    store.flush()
    assert history(memory).startswith("Human: Move my booking to the 14th.\nAI: Moved.")


def test_recent_turns_can_be_turned_off(store):
    memory = LongTermMemory(store=store, user_id="jane", recent_turns=0)
    talk(memory, ("Book the ferry", "Done."))
    assert history(memory, UNRELATED) == ""


def test_recent_turns_come_from_this_session_only_and_map_other_roles(store, jane):
    for role in ("system", "Client", "tool", "attorney"):
        jane.add_turn(role, f"From {role}", session_id="s1")
    jane.add_turn("user", "Elsewhere", session_id="s2")
    memory = LongTermMemory(store=store, user_id="jane", session_id="s1")
    assert history(memory, UNRELATED) == "Human: From Client\nAI: From attorney"
    assert history(LongTermMemory(store=store, user_id="jane"), UNRELATED) == ""


def test_the_automatic_session_outlives_the_object_and_ends_with_quiet(store, clock):
    talk(LongTermMemory(store=store, user_id="jane"), ("Book the ferry", "Done."))
    memory = LongTermMemory(store=store, user_id="jane")
    assert history(memory, UNRELATED) == "Human: Book the ferry\nAI: Done."
    clock.advance(days=1)
    assert history(memory, UNRELATED) == ""
    assert "Book the ferry" in history(memory, "Did I book the ferry?")


@pytest.mark.parametrize(
    ("placement", "types"),
    [("user", ["human", "ai", "human"]), ("system", ["system", "human", "ai"])],
)
def test_placement(store, jane, placement, types):
    jane.remember("Jane keeps bees.")
    memory = LongTermMemory(store=store, user_id="jane", placement=placement)
    talk(memory, ("Good day", "Hi."))
    assert history(memory).startswith("<recalled_memory>" if placement == "system" else "Human:")
    memory.return_messages = True
    assert [message.type for message in history(memory)] == types


def test_one_chain_serves_many_users_through_its_inputs(store):
    script = Script()
    chain = ConversationChain(llm=LangChainModel(script=script), memory=LongTermMemory(store=store))
    chain.invoke({"input": "My locker code is 7731", "user_id": "jane", "session_id": "s1"})
    chain.invoke({"input": "What is my locker code?", "user_id": "bob", "session_id": "s1"})
    assert "7731" not in script.prompt
    assert turns(store.user("jane"), session_id="s1")[0] == ("user", "My locker code is 7731")
    with pytest.raises(InvalidInputError, match="no user_id"):
        chain.memory.clear()


@pytest.mark.parametrize("session_id", ["today", None])
def test_clear_forgets_this_session_and_no_other(store, jane, clock, session_id):
    earlier = jane.add_turn("user", "Yesterday's words")
    clock.advance(days=1)
    memory = LongTermMemory(store=store, user_id="jane", session_id=session_id)
    talk(memory, ("Book the ferry to Oban on May 4", "Done."))
    jane.end_session(jane.records()[-1].session_id)
    memory.clear()
    memory.clear()
    assert jane.records() == [earlier]


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (AIMessage("Yes."), "Yes."),
        ([HumanMessage("Well?"), AIMessage("Yes.")], "Yes."),
        (
            [{"type": "text", "text": "Yes."}, {"type": "image", "base64": "UElYRUxT"}],
            "Yes.\n[image]",
        ),
        ({"port": "Öland"}, '{"port":"Öland"}'),
        (["Oban", "Mull"], '["Oban","Mull"]'),
        ([{"type": "ferry"}], '[{"type":"ferry"}]'),
        (42, "42"),
        (" ", None),
        (None, None),
    ],
)
def test_outputs_that_are_not_plain_text(store, jane, value, stored):
    talk(LongTermMemory(store=store, user_id="jane"), ("Well?", value))
    assert [text for _, text in turns(jane)] == ["Well?", *filter(None, [stored])]


def test_among_unusual_keys_it_asks_which_to_remember(store, jane):
    inputs, outputs = {"topic": "Ferries", "tone": "dry"}, {"poem": "Waves.", "title": "Sea"}
    memory = LongTermMemory(store=store, user_id="jane")
    with pytest.raises(InvalidInputError, match=r"input_key .* topic, tone"):
        memory.load_memory_variables(inputs)
    memory.input_key = "topic"
    with pytest.raises(InvalidInputError, match=r"output_key .* poem, title"):
        memory.save_context(inputs, outputs)
    memory.output_key = "poem"
    memory.save_context(inputs, outputs)
    assert turns(jane) == [("user", "Ferries"), ("assistant", "Waves.")]


def test_an_argument_of_the_stock_memories_is_not_silently_ignored(store):
    with pytest.raises(InvalidInputError, match="max_token_limit"):
        LongTermMemory(store=store, user_id="jane", max_token_limit=500)
