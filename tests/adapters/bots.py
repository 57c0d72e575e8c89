"""Every way to give a bot memory, behind one interface, for the suite that they all must pass."""

import asyncio
import json

from langchain.agents import create_agent
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_classic.chains import ConversationChain, LLMChain
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from llama_index.core.agent import workflow
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.chat_engine import ContextChatEngine, SimpleChatEngine
from llama_index.core.memory import Memory
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from memory_plugins.langchain import LongTermMemory, LongTermMemoryMiddleware, with_memory
from memory_plugins.llama_index import AgentMemory, LongTermMemoryBlock
from tests.adapters.scripted import Call, Cut, LangChainModel, Script, llama_index_model, look_up

SYSTEM = "You are a ferry booking bot."


class Bot:
    modes = ("sync", "async", "stream", "astream")
    has_tools = True

    def __init__(self, store, user_id="jane", session_id="today", **options):
        self.script = Script()
        self.options = {"store": store, "user_id": user_id, "session_id": session_id} | options
        self.history = []
        self.build()

    def say(self, text, *steps, mode=None):
        self.script.steps = list(steps)
        mode = mode or self.modes[0]
        if mode.startswith("a"):
            asyncio.run(self.asend(text, mode == "astream"))
        else:
            self.send(text, mode == "stream")
        self.history += [("user", text), ("assistant", steps[-1] if steps else "Noted.")]

    def settle(self):
        """Do what it takes for all that was said to reach the store."""


class LangChainBot(Bot):
    config = None

    def inputs(self, text):
        return {"input": text}

    def send(self, text, stream):
        if stream:
            list(self.runnable.stream(self.inputs(text), self.config, **self.streaming))
        else:
            self.runnable.invoke(self.inputs(text), self.config)

    async def asend(self, text, stream):
        if stream:
            async for _ in self.runnable.astream(self.inputs(text), self.config, **self.streaming):
                pass
        else:
            await self.runnable.ainvoke(self.inputs(text), self.config)

    @property
    def streaming(self):
        return {}

    @property
    def model(self):
        return LangChainModel(script=self.script)


def chat_prompt(*more):
    history = MessagesPlaceholder("history")
    return ChatPromptTemplate([("system", SYSTEM), history, ("human", "{input}"), *more])


class Conversation(LangChainBot):
    has_tools = False

    def build(self):
        self.runnable = ConversationChain(llm=self.model, memory=LongTermMemory(**self.options))


class Chain(LangChainBot):
    has_tools = False

    def build(self):
        memory = LongTermMemory(**self.options, return_messages=True)
        self.runnable = LLMChain(llm=self.model, prompt=chat_prompt(), memory=memory)


class Executor(LangChainBot):
    def build(self):
        tools, prompt = [tool(look_up)], chat_prompt(MessagesPlaceholder("agent_scratchpad"))
        self.runnable = AgentExecutor(
            agent=create_tool_calling_agent(self.model, tools, prompt),
            tools=tools,
            memory=LongTermMemory(**self.options, return_messages=True),
            return_intermediate_steps=True,
        )


class Threaded(LangChainBot):
    checkpointer = InMemorySaver

    def build(self):
        self.config = {"configurable": {"thread_id": "thread"}}
        self.runnable = create_agent(
            self.model,
            [look_up],
            system_prompt=SYSTEM,
            middleware=[LongTermMemoryMiddleware(**self.options)],
            checkpointer=self.checkpointer and self.checkpointer(),
        )

    def inputs(self, text):
        return {"messages": [("user", text)]}

    @property
    def streaming(self):
        return {"stream_mode": "messages"}


class Resending(Threaded):
    checkpointer = None

    def inputs(self, text):
        return {"messages": [*self.history, ("user", text)]}


class TimeTravelling(Threaded):
    """It goes on from the checkpoint at which the thread had its present history."""

    def build(self):
        super().build()
        self.checkpoints = {}

    def say(self, text, *steps, mode=None):
        thread = {"configurable": {"thread_id": "thread"}}
        self.config = self.checkpoints.get(tuple(self.history), thread)
        super().say(text, *steps, mode=mode)
        self.checkpoints[tuple(self.history)] = self.runnable.get_state(thread).config


class Graph(Resending):
    def build(self):
        model = with_memory(self.model, **self.options).bind_tools([look_up])
        chain = RunnableLambda(lambda state: [("system", SYSTEM), *state["messages"]]) | model
        graph = StateGraph(MessagesState)
        graph.add_node("model", chain | (lambda reply: {"messages": [reply]}))
        graph.add_node("tools", ToolNode([look_up]))
        graph.add_edge(START, "model").add_edge("tools", "model")
        graph.add_conditional_edges("model", tools_condition)
        self.runnable = graph.compile(self.checkpointer and self.checkpointer())
        self.config = {"configurable": {"thread_id": "thread"}}


class ThreadedGraph(Graph):
    checkpointer = InMemorySaver
    inputs = Threaded.inputs


class Pipeline(LangChainBot):
    has_tools = False

    def build(self):
        self.runnable = chat_prompt() | with_memory(self.model, **self.options)

    def inputs(self, text):
        return {"history": self.history, "input": text}


class Sdk(Bot):
    """It calls the model itself, with OpenAI's messages and a new object for each request."""

    modes = ("sync", "async")

    def build(self):
        self.chat()

    def chat(self):
        options = dict(self.options)
        return options.pop("store").user(options.pop("user_id")).conversation(**options)

    def messages(self, text):
        said = [("system", SYSTEM), *self.history, ("user", text)]
        return [{"role": role, "content": content} for role, content in said]

    def answer(self, request, messages):
        step = self.script.play([(message["role"], message["content"]) for message in request])
        if not isinstance(step, Call):
            message = {"role": "assistant", "content": str(step)}
            return {
                "message": message,
                "finish_reason": "length" if isinstance(step, Cut) else "stop",
            }
        function = {"name": step.name, "arguments": json.dumps(step.args)}
        call = {"id": f"call-{len(messages)}", "function": function}
        messages.append({"role": "assistant", "content": "One moment.", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": look_up("")})
        return None

    def send(self, text, stream):
        messages, reply = self.messages(text), None
        while not reply:
            chat = self.chat()
            reply = self.answer(chat.prepare(messages), messages)
        chat.record(reply)

    async def asend(self, text, stream):
        messages, reply = self.messages(text), None
        while not reply:
            chat = self.chat()
            reply = self.answer(await chat.aprepare(messages), messages)
        await chat.arecord(reply)


class Function(Bot):
    modes = ("async", "astream")

    def build(self):
        self.memory = AgentMemory(**self.options)

    def agent(self, **options):
        return workflow.FunctionAgent(llm=llama_index_model(self.script), **options)

    def arguments(self):
        return {"memory": self.memory}

    async def asend(self, text, stream):
        agent = self.agent(tools=[look_up], system_prompt=SYSTEM, streaming=stream)
        handler = agent.run(user_msg=text, **self.arguments())
        async for _ in handler.stream_events():
            pass
        await handler


class ReAct(Function):
    def agent(self, **options):
        return workflow.ReActAgent(llm=llama_index_model(self.script, "react"), **options)


class CodeAct(Function):
    def agent(self, **options):
        llm = llama_index_model(self.script, "code")
        return workflow.CodeActAgent(lambda code: look_up(code), llm=llm, **options)


class Workflow(Function):
    def agent(self, **options):
        return workflow.AgentWorkflow([super().agent(**options)])


class PerRequest(Function):
    def arguments(self):
        self.build()
        history = [ChatMessage(role=role, content=text) for role, text in self.history]
        return {"memory": self.memory, "chat_history": history}


class Block(Function):
    """Its short-term memory holds only the latest exchange."""

    def build(self):
        self.memory = Memory.from_defaults(
            memory_blocks=[LongTermMemoryBlock(**self.options)],
            insert_method="user",
            chat_history_token_ratio=1e-6,
            token_flush_size=1,
        )

    def settle(self):
        self.memory.put(ChatMessage(role="user", content="This pushes the rest out."))


class SimpleChat(Bot):
    has_tools = False

    def build(self):
        self.engine = self.make(
            llm=llama_index_model(self.script),
            memory=AgentMemory(**self.options),
            system_prompt=SYSTEM,
        )

    def make(self, **options):
        return SimpleChatEngine.from_defaults(**options)

    def send(self, text, stream):
        if stream:
            list(self.engine.stream_chat(text).response_gen)
        else:
            self.engine.chat(text)

    async def asend(self, text, stream):
        if stream:
            async for _ in (await self.engine.astream_chat(text)).async_response_gen():
                pass
        else:
            await self.engine.achat(text)


class SettingChat(SimpleChat):
    """It gives its memory the whole history before each message."""

    def say(self, text, *steps, mode=None):
        self.engine._memory.set([ChatMessage(role=r, content=text) for r, text in self.history])
        super().say(text, *steps, mode=mode)


class Timetable(BaseRetriever):
    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text="Ferries leave hourly."), score=1)]


class ContextChat(SimpleChat):
    def make(self, **options):
        return ContextChatEngine.from_defaults(Timetable(), **options)


BOTS = [
    *(Conversation, Chain, Executor, Threaded, Resending, Graph, Pipeline, Sdk),
    *(Function, ReAct, CodeAct, Workflow, PerRequest, Block, SimpleChat, ContextChat),
]
