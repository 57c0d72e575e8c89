"""Conversations that do not run straight, through every adapter and in each of its modes."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import Memory
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent

from memory_plugins import Policy
from memory_plugins.langchain import LongTermMemoryMiddleware, with_memory
from memory_plugins.llama_index import AgentMemory, LongTermMemoryBlock
from memory_plugins.testing import ScriptedLLM
from tests.adapters import bots
from tests.adapters.scripted import (
    TOOL_RESULT,
    Call,
    Cut,
    LangChainModel,
    Script,
    during_a_look_up,
    llama_index_model,
    turns,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# A classic chain is given no history, and the block gets only what overflows.
WITH_HISTORY = [bots.Sdk, bots.Resending, bots.Graph, bots.Pipeline, bots.PerRequest]
BRANCHING = [*WITH_HISTORY, bots.TimeTravelling, bots.SettingChat]
WITH_TOOLS = [bots.Sdk, bots.Threaded, bots.Graph, bots.Executor, bots.Function]
EVERY_ADAPTER = [*WITH_TOOLS, bots.Block]


def in_each_mode(makers):
    return pytest.mark.parametrize(
        ("make", "mode"), [(m, mode) for m in makers for mode in m.modes]
    )


@pytest.fixture(autouse=True)
def no_tool_is_left_armed():
    yield
    during_a_look_up.clear()


def is_extended(before, after):
    return after[: len(before)] == before


@in_each_mode(BRANCHING)
def test_regenerating_editing_and_returning_keep_only_the_present_branch(store, jane, make, mode):
    bot = make(store)
    bot.say("Help me plan a trip.", "Gladly.", mode=mode)
    bot.say("My ferry leaves from Ancona.", "Ancona it is.", mode=mode)
    bot.say("Where do I park?", "At the quay.", mode=mode)
    first = list(bot.history)

    del bot.history[4:]
    bot.say("Where do I park?", "Behind the station.", mode=mode)
    assert turns(jane) == bot.history
    assert "quay" not in bot.script.prompt

    del bot.history[2:]
    bot.say("My ferry leaves from Bari.", "Bari it is.", mode=mode)
    assert turns(jane) == bot.history
    assert "Ancona" not in bot.script.prompt + jane.context("ferry from Ancona").text

    bot.history = first
    bot.say("Is the quay safe?", "Very.", mode=mode)
    assert turns(jane) == bot.history
    assert "Bari" not in bot.script.prompt
    assert len(jane.records(include_superseded=True)) == 11


@in_each_mode([*WITH_HISTORY, bots.Chain])
def test_a_retry_stores_the_question_once(store, jane, make, mode):
    bot = make(store)
    bot.say("Hello", mode=mode)
    with pytest.raises(Exception, match="overloaded"):
        bot.say("Book the ferry.", RuntimeError("overloaded"), mode=mode)
    bot.say("Book the ferry.", mode=mode)
    assert turns(jane) == bot.history


@pytest.mark.parametrize("make", [bots.Sdk, bots.Resending, bots.PerRequest])
@pytest.mark.parametrize(
    "shortened",
    [
        lambda history: history[-2:],
        lambda history: history[-1:],
        lambda history: [],
        lambda history: history[:2] + history[2:][-2:],
        lambda history: [("user", "In short: a trip."), ("assistant", "I see.")],
    ],
    ids=["an exchange", "a reply", "nothing", "both ends", "a summary"],
)
def test_a_client_that_sends_less_than_its_history_has_not_branched(store, jane, make, shortened):
    bot, said = make(store), []
    for question in ("Plan my trip.", "yes", "yes", "To Bari."):
        bot.history = shortened(said)
        bot.say(question, "Done.")
        said += bot.history[-2:]
    assert turns(jane) == said


def test_the_block_follows_an_edit_in_the_history_that_overflows(store, jane):
    def overflow(*texts):
        block = LongTermMemoryBlock(store, user_id="jane")
        memory = Memory.from_defaults("s", memory_blocks=[block], chat_history_token_ratio=1e-6)
        roles = ["user", "assistant"] * 2
        memory.set([ChatMessage(role=r, content=t) for r, t in zip(roles, texts, strict=True)])
        memory.put(ChatMessage(role="user", content="And then?"))
        assert [text for _, text in turns(jane)] == list(texts)

    overflow("Hello", "Hi.", "From Ancona.", "Ancona it is.")
    overflow("Hello", "Hi.", "From Bari.", "Bari it is.")
    overflow("Hello", "Hi.", "From Ancona.", "Ancona it is.")


def test_what_was_learned_on_a_branch_goes_and_comes_back_with_it(open_store):
    def facts(prompt):
        port = "Bari" if "Bari" in prompt else "Ancona" if "Ancona" in prompt else None
        return f'{{"facts": ["User sails from {port}"]}}' if port else '{"facts": []}'

    def known():
        store.flush()
        return [fact.content for fact in store.user("jane").records(kinds=["fact"])]

    store = open_store(llm=ScriptedLLM(facts=facts), policy=Policy(summarize_every=None))
    bot = bots.Sdk(store)
    bot.say("Help me plan a trip.")
    bot.say("I sail from Ancona.")
    first = list(bot.history)
    assert known() == ["User sails from Ancona"]
    del bot.history[2:]
    bot.say("I sail from Bari.")
    assert "Ancona" not in bot.script.prompt
    assert known() == ["User sails from Bari"]
    bot.history = first
    bot.say("Thanks.")
    assert known() == ["User sails from Ancona"]


@in_each_mode([bots.Threaded, bots.Graph, bots.Executor, bots.Function])
def test_a_sub_agent_reads_memory_and_writes_none(store, jane, make, mode):
    jane.remember("Jane keeps bees.")
    bot, helper = make(store), make(store)
    during_a_look_up.append(lambda: helper.say("I want a terse list of kennels.", "Two."))
    bot.say("Who could mind my dog?", Call(), "Two kennels.", mode=mode)
    assert "keeps bees" in helper.script.prompt
    assert turns(jane) == bot.history
    bot.say("Thanks", mode=mode)
    assert turns(jane) == bot.history


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_read_only_conversation_serves_a_sub_agent_of_a_bare_sdk(store, jane, mode):
    jane.remember("Jane keeps bees.")
    bot, helper = bots.Sdk(store), bots.Sdk(store, read_only=True)
    during_a_look_up.append(lambda: helper.say("I want a terse list of kennels.", "Two."))
    bot.say("Who could mind my dog?", Call(), "Two kennels.", mode=mode)
    assert "keeps bees" in helper.script.prompt
    assert turns(jane) == bot.history


class Team(bots.Resending):
    """Two agents in one graph. The second gets the thread, or else a brief."""

    brief = None

    def build(self):
        first, second = (self.member() for _ in range(2))

        def briefed(state):
            second.invoke({"messages": [("user", self.brief)]})

        graph = StateGraph(MessagesState).add_node("first", first)
        graph.add_node("second", briefed if self.brief else second)
        self.runnable = graph.add_edge(START, "first").add_edge("first", "second").compile()

    def member(self):
        return create_agent(self.model, middleware=[LongTermMemoryMiddleware(**self.options)])


class GraphTeam(Team):
    def member(self):
        model = with_memory(self.model, **self.options)
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        return graph.add_edge(START, "model").compile()


@in_each_mode([Team, GraphTeam])
def test_after_a_handoff_the_question_is_stored_once_with_both_replies(store, jane, make, mode):
    jane.remember("Jane keeps bees.")
    bot = make(store)
    bot.say("Refund me.", "Billing will help.", "Refunded.", mode=mode)
    assert [text for _, text in turns(jane)] == ["Refund me.", "Billing will help.", "Refunded."]
    assert bot.script.prompt.count("keeps bees") == 1


@pytest.mark.parametrize("team", [Team, GraphTeam])
def test_a_brief_from_a_node_of_the_graph_is_not_stored(store, jane, team):
    bot = type("Briefing", (team,), {"brief": "Check this answer."})(store)
    bot.say("Refund me.", "Refunded.", "It is right.")
    assert [text for _, text in turns(jane)] == ["Refund me.", "Refunded."]


def test_a_handoff_between_two_sdk_calls_keeps_both_replies(jane):
    messages = [{"role": "user", "content": "Refund me."}]
    for reply in ("Billing will help.", "Refunded."):
        chat = jane.conversation("s")
        chat.prepare(messages)
        chat.record(reply)
        messages.append({"role": "assistant", "content": reply})
    assert turns(jane) == [(message["role"], message["content"]) for message in messages]


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_llama_index_handoff_stores_only_the_answer(store, jane, streaming):
    jane.remember("Jane keeps bees.")
    script = Script(Call("handoff", {"to_agent": "billing", "reason": "A refund."}), "Refunded.")
    agents = [
        FunctionAgent(name=n, description=n, llm=llama_index_model(script), streaming=streaming)
        for n in ("desk", "billing")
    ]
    memory = AgentMemory(store, user_id="jane")
    await AgentWorkflow(agents, root_agent="desk").run("Refund me.", memory=memory)
    assert turns(jane) == [("user", "Refund me."), ("assistant", "Refunded.")]
    assert script.prompt.count("keeps bees") == 1


@in_each_mode([bots.Threaded, bots.ThreadedGraph])
def test_an_interrupted_graph_resumes_its_turn(store, jane, make, mode):
    jane.remember("Jane keeps bees.")
    bot = make(store)
    during_a_look_up.append(lambda: interrupt("Sure?"))
    bot.say("Cancel my cabin.", Call(), mode=mode)
    assert turns(jane) == [("user", "Cancel my cabin.")]
    bot.inputs = lambda text: Command(resume=text)
    bot.say("yes", "Cancelled.", mode=mode)
    assert turns(jane) == [("user", "Cancel my cabin."), ("assistant", "Cancelled.")]
    assert is_extended(*bot.script.prompts)


@pytest.mark.parametrize("streaming", [False, True])
async def test_an_interrupted_llama_index_agent_resumes_its_turn(store, jane, streaming):
    async def look_up(ctx: Context, what: str) -> str:
        """Ask first."""
        await ctx.wait_for_event(HumanResponseEvent, waiter_event=InputRequiredEvent())
        return TOOL_RESULT

    jane.remember("Jane keeps bees.")
    script = Script(Call(), "Cancelled.")
    agent = FunctionAgent(llm=llama_index_model(script), tools=[look_up], streaming=streaming)
    handler = agent.run("Cancel my cabin.", memory=AgentMemory(store, user_id="jane"))
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            await asyncio.to_thread(jane.remember, "Jane has a cabin.")
            handler.ctx.send_event(HumanResponseEvent())
    await handler
    assert turns(jane) == [("user", "Cancel my cabin."), ("assistant", "Cancelled.")]
    assert is_extended(*script.prompts)


# A classic chain hands its memory the reply's text alone.
@in_each_mode([bots.Sdk, bots.Threaded, bots.Graph, bots.Function, bots.Block, bots.SimpleChat])
def test_a_reply_that_reached_the_limit_is_marked_as_cut_off(store, jane, make, mode):
    bot = make(store)
    bot.say("List the ports.", Cut("Bari, Anc"), mode=mode)
    bot.say("Go on.", "ona.", mode=mode)
    bot.settle()
    assert [turn.cut_off for turn in jane.records()] == [False, True, False, False]


async def test_an_abandoned_stream_stores_what_arrived_as_cut_off(store, jane):
    model = with_memory(
        LangChainModel(script=Script("Bari, Ancona", "Rome")), store, user_id="jane"
    )
    stream = model.stream("List the ports.")
    next(stream)
    stream.close()
    later = model.astream("And the cities?")
    await anext(later)
    await later.aclose()
    replies = [(turn.content, turn.cut_off) for turn in jane.records() if turn.role == "assistant"]
    assert replies == [("Bar", True), ("Rom", True)]


@in_each_mode([*WITH_HISTORY, bots.Chain])
def test_requests_only_grow_across_a_restart(open_store, open_folder, store, make, mode):
    store.user("jane").remember("Jane keeps <bees> & hens.")
    store.user("jane").add_turn("user", "My locker code is 7731.", session_id="last week")
    bot = make(store)
    bot.say("Hello", mode=mode)
    store.close()
    store = open_store(open_folder, agent_id=store.agent_id)
    store.user("jane").remember("Jane rows.")
    later = make(store)
    later.history = bot.history
    later.say("What is my locker code?", mode=mode)

    assert is_extended(bot.script.prompts[-1], later.script.prompts[-1])
    assert [later.script.prompt.count(word) for word in ("bees", "rows", "7731")] == [1, 1, 1]
    assert turns(store.user("jane"), session_id="today") == later.history


@pytest.mark.parametrize(
    "make", [bots.Threaded, bots.Function, bots.ContextChat, bots.Conversation]
)
@pytest.mark.parametrize("read_only", [False, True])
def test_requests_only_grow_within_one_process(store, jane, make, read_only):
    bot = make(store, read_only=read_only)
    for n in range(3):
        jane.remember(f"Jane has hive {n}.")
        bot.say(f"Question {n}")
        assert [bot.script.prompt.count(f"hive {k}") for k in range(n + 1)] == [1] * (n + 1)
    if make is not bots.Conversation:  # Its prompt is one text, which ends with the question.
        assert all(map(is_extended, bot.script.prompts, bot.script.prompts[1:]))


@pytest.mark.parametrize("make", EVERY_ADAPTER)
def test_read_only_recalls_and_stores_nothing(store, jane, make):
    fact = jane.remember("Jane keeps bees.")
    bot = make(store, read_only=True, record_tools=["look_up"])
    bot.say("Hello", Call(), "Hi.")
    bot.settle()
    assert "keeps bees" in bot.script.prompt
    assert jane.records() == [fact]


@pytest.mark.parametrize("make", EVERY_ADAPTER)
@pytest.mark.parametrize("named", ["look_up", "another"])
def test_the_named_tools_results_are_stored_as_tool_turns(store, jane, make, named):
    bot = make(store, record_tools=[named])
    bot.say("Look.", Call(), "Found.")
    bot.say("Thanks.")
    bot.settle()
    run = f'look_up({{"what": "RAW-TOOL-ARGUMENT"}})\nResult: {TOOL_RESULT}'
    result = [("tool", run)] * (named == "look_up")
    assert turns(jane) == [bot.history[0], *result, *bot.history[1:]]
    assert [turn.name for turn in jane.records() if turn.role == "tool"] == [named] * len(result)


@pytest.mark.parametrize("make", EVERY_ADAPTER)
def test_reasoning_is_dropped_and_half_an_emoji_is_mended(store, jane, make):
    bot = make(store)
    bot.say("I passed \ud83c", "<think>She is proud.</think>\nWell done.")
    bot.settle()
    assert turns(jane) == [("user", "I passed \ufffd"), ("assistant", "Well done.")]


@pytest.mark.parametrize("make", WITH_TOOLS[:3] + WITH_TOOLS[4:])
def test_what_is_forgotten_during_a_run_leaves_the_next_request(store, jane, make):
    secret = jane.remember("Jane's gate code is 4417.")
    jane.remember("Jane keeps bees.")
    bot = make(store)
    bot.say("Hello")
    during_a_look_up.append(lambda: jane.forget(secret.id, jane.records(last=1)[0].id))
    bot.say("Forget my gate code, and this message.", Call(), "It is gone.")
    assert "4417" not in bot.script.prompt
    assert "keeps bees" in bot.script.prompt
    assert "gate code" not in str(jane.records(include_superseded=True))


@pytest.mark.parametrize("make", EVERY_ADAPTER)
def test_shared_memory_and_the_time_zone_reach_the_prompt(store, jane, clock, make):
    late = clock.now.replace(year=2020, month=3, day=1, hour=23)
    store.shared("harbour").remember("The harbour shuts in storms.", at=late)
    bot = make(store, shared=["harbour"], timezone="Asia/Tokyo")
    bot.say("When does the harbour shut?")
    bot.say("And then?")
    bot.settle()
    assert bot.script.prompt.count("in storms") == 1
    assert "2020-03-02" in bot.script.prompt
    assert len(store.shared("harbour").records()) == 1


@pytest.mark.parametrize("make", [bots.Threaded, bots.Graph])
def test_a_runs_config_names_the_time_zone(store, jane, clock, make):
    jane.remember("Jane keeps bees.", at=clock.now.replace(year=2020, month=3, day=1, hour=23))
    bot = make(store, timezone="UTC")
    bot.config["configurable"]["timezone"] = "Asia/Tokyo"
    bot.say("Hello")
    assert "2020-03-02" in bot.script.prompt


def test_an_executors_stop_notice_is_not_stored(store, jane):
    bot = bots.Executor(store)
    bot.runnable.max_iterations = 1
    bot.say("Look.", Call(), Call())
    assert turns(jane) == [("user", "Look.")]


def test_a_chains_window_starts_with_the_user(store):
    bot = bots.Chain(store, recent_turns=3)
    for n in range(3):
        bot.say(f"Question {n}")
    assert bot.script.roles[:2] == ["system", "human"]


def test_with_memory_keeps_structured_output(store, jane):
    class Structured(LangChainModel):
        def with_structured_output(self, schema, **options):
            return self | (lambda reply: schema(port=reply.text))

    model = with_memory(Structured(script=Script("Bari", "Oban")), store, user_id="jane")
    assert model.with_structured_output(dict).invoke("Where from?") == {"port": "Bari"}
    assert list(model.with_structured_output(dict).stream([AIMessage("Hi"), "To?"]))
    assert [text for _, text in turns(jane)] == [
        "Where from?",
        '{"port":"Bari"}',
        "To?",
        '{"port":"Oban"}',
    ]
