from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from memory_plugins import InvalidInputError, Policy
from memory_plugins.langchain import LongTermMemoryMiddleware, memory_tools
from tests.adapters.scripted import TOOL_RESULT, Call, LangChainModel, Script, look_up, turns

JANE = {"configurable": {"user_id": "jane", "thread_id": "t1"}}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,UElYRUxT"}}

either_order = pytest.mark.parametrize("order", [list, reversed])


@dataclass
class Who:
    user_id: object


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def agent_with(store, script):
    def agent_with(*others, order=list, memory=None, tools=(look_up,), **options):
        middleware = [*order([memory or LongTermMemoryMiddleware(store), *others])]
        options.setdefault("checkpointer", InMemorySaver())
        return create_agent(LangChainModel(script=script), tools, middleware=middleware, **options)

    return agent_with


def says(*contents, **fields):
    return {"messages": [HumanMessage(content, **fields) for content in contents]}


@pytest.mark.parametrize("user_id", ["jane", 42, uuid4()], ids=type)
@pytest.mark.parametrize("context", [Who, lambda user_id: {"user_id": user_id}])
def test_the_context_names_the_user_and_the_thread_the_session(store, agent_with, context, user_id):
    agent_with().invoke(says("Hello"), {"configurable": {"thread_id": 7}}, context=context(user_id))
    assert len(turns(store.user(str(user_id)), session_id="7")) == 2


def test_one_instance_keeps_concurrent_users_apart(store, script, agent_with):
    agent, names = agent_with(checkpointer=None), [f"user-{n}" for n in range(8)]
    for name in names:
        store.user(name).remember(f"The badge says {name}.")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: agent.invoke(says(f"I am {name}"), context=Who(name)), names))
    for name in names:
        assert turns(store.user(name)) == [("user", f"I am {name}"), ("assistant", "Noted.")]
        (prompt,) = (str(p) for p in script.prompts if f"I am {name}" in str(p))
        assert prompt.count("The badge says") == prompt.count(f"The badge says {name}") == 1


def test_a_run_for_another_user_than_the_fixed_one_is_refused(store, agent_with):
    agent = agent_with(memory=LongTermMemoryMiddleware(store, user_id="bob"))
    with pytest.raises(InvalidInputError, match="made for user 'bob'"):
        agent.invoke(says("Hello"), JANE)


def test_a_new_turn_does_not_inherit_the_threads_last_user(agent_with):
    agent = agent_with()
    agent.invoke(says("Hello"), JANE)
    with pytest.raises(InvalidInputError, match="There is no user"):
        agent.invoke(says("Who am I?"), {"configurable": {"thread_id": "t1"}})


def test_memory_reaches_neither_the_result_nor_the_stream_nor_the_checkpoint(
    jane, script, agent_with
):
    jane.remember("Jane keeps bees.")
    agent = agent_with()
    result = agent.invoke(says("Hello"), JANE)
    events = list(agent.stream(says("Again"), JANE, stream_mode=["messages", "updates", "debug"]))
    assert "keeps bees" in script.prompt
    assert "keeps bees" not in str([result, events, list(agent.get_state_history(JANE))])
    assert list(result) == ["messages"]


def test_the_stores_own_llm_calls_never_reach_the_stream(open_store, script, agent_with):
    learner = Script(*["INTERNAL-ONLY summary of the chat."] * 3)
    store = open_store(llm=LangChainModel(script=learner), policy=Policy(extract_facts=False))

    def look_up(what: str) -> str:
        """Summarise the session."""
        return str(len(store.user("jane").end_session("t1")))

    agent = agent_with(memory=LongTermMemoryMiddleware(store), tools=[look_up])
    script.steps = [Call()]
    events = list(agent.stream(says("Book the ferry to Oban"), JANE, stream_mode="messages"))
    assert learner.prompts
    assert "INTERNAL" not in "".join(message.text for message, _ in events)


def test_all_tool_rounds_of_a_turn_see_the_same_memory(store, jane, script, agent_with):
    script.steps = [Call("save_memory", {"fact": "Jane rows."}), "Saved."]
    jane.remember("Jane keeps bees.")
    agent = agent_with(tools=memory_tools(store))
    agent.invoke(says("I row"), JANE)
    assert script.prompts[0][0] == script.prompts[1][0]
    agent.invoke(says("And now?"), JANE)
    assert "Jane rows." in script.prompt


def test_an_interrupted_turn_resumes_without_its_context(store, jane, script, agent_with):
    fact = jane.remember("Jane keeps bees.")
    script.steps = [Call("save_memory", {"fact": "Jane rows."}), "Saved."]
    approval = HumanInTheLoopMiddleware({"save_memory": True})
    agent = agent_with(approval, tools=memory_tools(store), context_schema=Who)
    thread = {"configurable": {"thread_id": "t1"}}
    assert "__interrupt__" in agent.invoke(says("I row"), thread, context=Who("jane"))
    assert turns(jane) == [("user", "I row")]
    jane.forget(fact.id)
    agent.invoke(APPROVE, thread)
    assert turns(jane) == [("user", "I row"), ("assistant", "Saved.")]
    assert "Jane rows." in script.prompts[-1][0][1]
    assert "bees" not in script.prompt


def test_replaying_a_thread_stores_no_message_twice_and_revives_none(jane, agent_with):
    agent = agent_with()
    agent.invoke(says("Hello"), JANE)
    before = {state.next: state.config for state in agent.get_state_history(JANE)}
    agent.invoke(None, before["LongTermMemoryMiddleware.after_agent",])
    assert len(turns(jane)) == 2
    jane.forget_all()
    agent.invoke(None, before["model",])
    assert turns(jane) == [("assistant", "Noted.")]


def test_an_abandoned_stream_keeps_the_question(jane, agent_with):
    stream = agent_with().stream(says("Hello"), JANE, stream_mode="messages")
    next(stream)
    stream.close()
    assert turns(jane) == [("user", "Hello")]


def test_a_message_said_again_after_a_failure_is_in_the_thread_twice(jane, script, agent_with):
    script.steps = [RuntimeError("overloaded")]
    agent = agent_with()
    with pytest.raises(RuntimeError):
        agent.invoke(says("Hello?"), JANE)
    agent.invoke(says("Hello?"), JANE)
    assert turns(jane) == [("user", "Hello?"), ("user", "Hello?"), ("assistant", "Noted.")]


@either_order
def test_a_retried_model_call_stores_the_question_once(jane, script, agent_with, order):
    script.steps = [RuntimeError("overloaded")]
    agent_with(ModelRetryMiddleware(initial_delay=0), order=order).invoke(says("Hello"), JANE)
    assert turns(jane) == [("user", "Hello"), ("assistant", "Noted.")]


@either_order
def test_only_redacted_text_is_stored_or_embedded(jane, embedder, script, agent_with, order):
    embedded = []
    embedder.before = embedded.extend
    script.steps = ["I will write to jane@example.com"]
    agent = agent_with(PIIMiddleware("email", apply_to_output=True), order=order)
    agent.invoke(says("I am jane@example.com"), JANE)
    assert [text for _, text in turns(jane)] == [
        "I am [REDACTED_EMAIL]",
        "I will write to [REDACTED_EMAIL]",
    ]
    assert "example.com" not in str(embedded)


@either_order
def test_the_summarisation_middlewares_text_is_not_stored(jane, script, agent_with, order):
    jane.remember("Jane keeps bees.")
    writer = Script(*["THE SUMMARY"] * 20)
    summariser = SummarizationMiddleware(
        LangChainModel(script=writer), trigger=("messages", 3), keep=("messages", 1)
    )
    agent, said = agent_with(summariser, order=order), []
    for n in range(3):
        script.steps = [Call(), Call(), f"Answer {n}"]
        agent.invoke(says(f"Question {n}"), JANE)
        said += [("user", f"Question {n}"), ("assistant", f"Answer {n}")]
    assert "THE SUMMARY" in script.prompt
    assert all("keeps bees" in str(prompt) for prompt in script.prompts)
    assert turns(jane) == said


def test_several_new_messages_are_all_stored_and_earlier_history_is_not(jane, agent_with):
    example = [("system", "Be brief."), ("user", "I am a pirate"), ("assistant", "Arr.")]
    agent_with().invoke({"messages": [*example, ("user", "Hi"), ("user", "Hi")]}, JANE)
    assert turns(jane) == [("user", "Hi"), ("user", "Hi"), ("assistant", "Noted.")]


def test_a_lone_message_said_twice_with_no_history_is_stored_twice(jane, agent_with):
    agent = agent_with(checkpointer=None)
    for _ in range(2):
        agent.invoke(says("yes"), context=Who("jane"))
    assert turns(jane) == [("user", "yes"), ("assistant", "Noted.")] * 2


def test_message_ids_may_recur_in_other_threads(jane, agent_with):
    agent = agent_with()
    for thread_id, text in enumerate(["Hello", "Hello", "Good day"]):
        config = {"configurable": {"user_id": "jane", "thread_id": thread_id}}
        agent.invoke(says(text, id="1", name="Jane"), config)
    assert [r.content for r in jane.records() if r.name == "Jane"] == ["Hello", "Hello", "Good day"]


@pytest.mark.parametrize("words", [[], ["Can I eat this?"]])
def test_a_picture_is_not_stored_and_still_gets_the_facts(jane, script, agent_with, words):
    jane.remember("Jane is allergic to sesame.", pinned=True)
    agent_with().invoke(says([PICTURE, *({"type": "text", "text": w} for w in words)]), JANE)
    assert [text for _, text in turns(jane)] == ["\n".join([*words, "[image]"]), "Noted."]
    assert "sesame" in script.prompt


def test_reasoning_is_not_stored(jane, script, agent_with):
    script.steps = [[{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Yes."}]]
    agent_with().invoke(says("Well?"), JANE)
    assert turns(jane)[-1] == ("assistant", "Yes.")


def test_a_tool_that_returns_directly_gives_the_reply(jane, script, agent_with):
    script.steps = [Call()]
    agent_with(tools=[tool(look_up, return_direct=True)]).invoke(says("Look"), JANE)
    assert turns(jane) == [("user", "Look"), ("assistant", TOOL_RESULT)]


def test_a_structured_response_is_stored_as_json(jane, script, agent_with):
    class Booking(BaseModel):
        port: str

    script.steps = [Call("Booking", {"port": "Oban"})]
    agent_with(response_format=ToolStrategy(Booking)).invoke(says("Book it"), JANE)
    assert turns(jane) == [("user", "Book it"), ("assistant", '{"port":"Oban"}')]


@pytest.mark.parametrize(
    ("system_prompt", "leading"), [("Be brief.", []), (None, [("system", "Be brief.")]), (None, [])]
)
def test_system_placement_makes_one_system_message(
    store, jane, script, agent_with, system_prompt, leading
):
    jane.remember("Jane keeps bees.")
    memory = LongTermMemoryMiddleware(store, placement="system")
    agent = agent_with(memory=memory, system_prompt=system_prompt)
    agent.invoke({"messages": [*leading, ("user", "Hello")]}, JANE)
    (role, system), question = script.prompts[-1]
    assert (role, question) == ("system", ("human", "Hello"))
    assert system.startswith("Be brief." if system_prompt or leading else "<recalled_memory>")
    assert "keeps bees" in system


@either_order
@pytest.mark.parametrize(
    ("other", "steps"),
    [
        (ModelRetryMiddleware(max_retries=0), [RuntimeError("overloaded")]),
        (ModelCallLimitMiddleware(run_limit=1), [Call()]),
        (ToolCallLimitMiddleware(run_limit=1, exit_behavior="end"), [Call(), Call()]),
    ],
)
def test_a_notice_of_an_error_or_a_limit_is_not_stored(
    jane, script, agent_with, order, other, steps
):
    script.steps = list(steps)
    assert agent_with(other, order=order).invoke(says("Look"), JANE)["messages"][-1].type == "ai"
    assert turns(jane) == [("user", "Look")]


@either_order
def test_a_reply_that_middleware_rewrites_is_stored_as_the_user_saw_it(jane, agent_with, order):
    shouting = wrap_model_call(
        lambda request, handler: AIMessage(handler(request).result[0].text.upper())
    )
    agent_with(shouting, order=order).invoke(says("Hello"), JANE)
    assert turns(jane) == [("user", "Hello"), ("assistant", "NOTED.")]


def test_the_first_message_is_regenerated_and_edited_from_its_checkpoint(jane, script, agent_with):
    script.steps = ["One.", "Two.", "Three."]
    agent = agent_with()
    agent.invoke(says("Ancona", id="first"), JANE)
    before = {state.next: state.config for state in agent.get_state_history(JANE)}["model",]
    agent.invoke(None, before)
    assert turns(jane) == [("user", "Ancona"), ("assistant", "Two.")]
    agent.invoke(None, agent.update_state(before, says("Bari", id="first")))
    assert turns(jane) == [("user", "Bari"), ("assistant", "Three.")]
