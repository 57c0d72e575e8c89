import pytest
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel, FakeListLLM
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata

from memory_plugins import InvalidInputError, OpenAIChat
from tests.support.openai_server import Answer, Refusal

BEES = '{"facts": ["User keeps bees"]}'
WRAPPERS = {
    "plain": lambda model: model,
    "bind": lambda model: model.bind(stop=["END"]),
    "with_retry": lambda model: model.with_retry(),
    "with_fallbacks": lambda model: model.with_fallbacks([model]),
}


class LlamaIndexLLM(CustomLLM):
    @property
    def metadata(self):
        return LLMMetadata()

    def complete(self, prompt, **_):
        assert "I keep bees." in prompt
        usage = {"prompt_tokens": 5, "completion_tokens": 3}
        return CompletionResponse(text=BEES, raw={"usage": usage})

    def stream_complete(self, *_, **__):
        raise AssertionError("nothing should be streamed")

    async def achat(self, *_, **__):
        raise AssertionError("an async client must not be used from our threads")


class SyncOnly(FakeListChatModel):
    async def _agenerate(self, *_, **__):
        raise AssertionError("an async client must not be used from our threads")


class Stream(BaseCallbackHandler):
    def __init__(self):
        self.seen = []

    def on_llm_new_token(self, token, **_):
        self.seen.append(token)

    def on_llm_end(self, *_, **__):
        self.seen.append("end")


def chat_openai(server, **options):
    return ChatOpenAI(model="m", base_url=server.url, api_key="k", max_retries=0, **options)


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_langchain_chat_model_works_as_it_is(server, learn, wrap):
    server.script(BEES)
    facts, status = learn(wrap(chat_openai(server)), "I keep bees. {braces} too.")
    assert (facts, status.prompt_tokens, status.completion_tokens) == (["User keeps bees"], 11, 7)
    assert "{braces}" in server.requests[0]["messages"][-1]["content"]


def test_a_configurable_langchain_model_works(server, learn):
    server.script(BEES)
    llm = init_chat_model("openai:m", base_url=server.url, api_key="k", configurable_fields="any")
    assert learn(llm)[0] == ["User keeps bees"]


def test_a_langchain_text_model_works(learn):
    assert learn(FakeListLLM(responses=[BEES]))[0] == ["User keeps bees"]


def test_a_llamaindex_model_works_and_is_counted(learn):
    facts, status = learn(LlamaIndexLLM())
    assert (facts, status.prompt_tokens, status.completion_tokens) == (["User keeps bees"], 5, 3)


async def test_async_callers_still_reach_the_models_sync_call(open_store):
    store = open_store(llm=SyncOnly(responses=[BEES]), background=True)
    await store.user("jane").aadd_turn("user", "I keep bees.")
    await store.aflush()
    assert len(await store.user("jane").arecords(kinds=["fact"])) == 1


def test_a_langchain_models_failure_is_explained(server, learn):
    server.script(Refusal(401))
    assert "API key" in learn(chat_openai(server))[1].failed[0].reason


def test_a_langchain_reply_that_was_cut_off_keeps_whole_sentences(server, open_store):
    server.script(Answer("She keeps bees. She also", "length"))
    jane = open_store(llm=chat_openai(server)).user("jane")
    jane.add_turn("beekeeper", "I keep bees.", session_id="s")
    assert jane.end_session("s")[0].content == "She keeps bees."


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_a_models_own_stream_handler_sees_no_internal_call(server, learn, wrap):
    server.script(BEES)
    stream = Stream()
    llm = wrap(chat_openai(server, streaming=True, callbacks=[stream]))
    assert learn(llm)[0] == ["User keeps bees"]
    assert stream.seen == []

    llm.invoke("The user's own call")
    assert stream.seen


def test_a_handler_in_a_models_config_sees_no_internal_call(learn):
    stream = Stream()
    llm = FakeListChatModel(responses=[BEES]).with_config(callbacks=[stream])
    assert (learn(llm)[0], stream.seen) == (["User keeps bees"], [])


def test_a_summary_written_inside_a_graph_stays_out_of_its_stream(open_store):
    jane = open_store(llm=FakeListChatModel(responses=["INTERNAL-ONLY"])).user("jane")
    jane.add_turn("beekeeper", "I keep bees.", session_id="s")

    def node(state):
        assert jane.end_session("s")[0].content == "INTERNAL-ONLY"
        return {"messages": FakeListChatModel(responses=["Hello"]).invoke(state["messages"])}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
    chunks = graph.stream({"messages": "Hi"}, stream_mode="messages")
    assert "".join(chunk.text for chunk, _ in chunks) == "Hello"


@pytest.mark.parametrize("llm", ["gpt-4o-mini", OpenAIChat, print, RunnableLambda(str)])
def test_what_is_no_model_is_refused(open_store, llm):
    with pytest.raises(InvalidInputError, match="OpenAIChat"):
        open_store(llm=llm)
