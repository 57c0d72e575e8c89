import logging

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from memory_plugins import ConflictError
from memory_plugins.langchain import LongTermMemoryMiddleware
from memory_plugins.testing import ScriptedLLM

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@pytest.fixture(scope="session")
def exporter():
    """A process can set its provider only once."""
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    yield exporter
    exporter.shutdown()


@pytest.fixture
def spans(exporter, monkeypatch):
    monkeypatch.delenv(CAPTURE, raising=False)
    exporter.clear()
    return lambda name="": [
        span
        for span in exporter.get_finished_spans()
        if span.instrumentation_scope.name == "memory_plugins" and name in span.name
    ]


def everything_in(spans):
    return "".join(span.to_json() for span in spans())


@pytest.mark.parametrize("how", ["sync", "async"])
async def test_a_turns_spans_are_under_the_applications_own(store, spans, caplog, how):
    caplog.set_level(logging.DEBUG, "memory_plugins")
    store.user("jane@example.com").remember("Keeps zebras")
    memory = LongTermMemoryMiddleware(store, user_id="jane@example.com")
    agent = create_agent(FakeListChatModel(responses=["Zebras eat grass."]), middleware=[memory])
    message, earlier = {"messages": [("user", "What do zebras eat?")]}, len(spans())
    with trace.get_tracer("application").start_as_current_span("request") as request:
        agent.invoke(message) if how == "sync" else await agent.ainvoke(message)
    turn = spans()[earlier:]
    assert {span.name for span in turn} == {"search_memory", "create_memory"}
    assert {span.parent.span_id for span in turn} == {request.get_span_context().span_id}
    [search] = spans("search")
    assert search.attributes["gen_ai.memory.record.count"] == 1
    assert search.attributes["gen_ai.memory.store.id"] == "default"
    assert "context for user" in caplog.text
    for private in ("zebra", "jane"):
        assert private not in (everything_in(spans) + caplog.text).lower()


def test_learning_editing_and_forgetting_have_spans(open_store, spans):
    store = open_store(llm=ScriptedLLM(facts='{"facts": ["User keeps zebras"]}'))
    jane = store.user("jane")
    turn = jane.add_turn("user", "I keep zebras")
    status = store.flush()
    jane.update(turn.id, pinned=True)
    jane.forget(turn.id)
    [learning], [_], [forgetting] = spans("upsert"), spans("update"), spans("delete")
    assert learning.attributes["gen_ai.usage.input_tokens"] == status.prompt_tokens > 0
    assert forgetting.attributes["gen_ai.memory.record.count"] == 2
    assert "zebra" not in everything_in(spans)


def test_a_span_about_one_record_names_it_but_hashes_an_id_that_may_hold_words(jane, spans):
    fact = jane.remember("Keeps zebras")
    jane.update(fact.id, pinned=True)
    jane.recall("zebras")
    jane.forget(fact.id)
    jane.forget(jane.add_turn("user", "Hello", id="zebra-1").id)
    *ids, created, deleted = (span.attributes.get("gen_ai.memory.record.id") for span in spans())
    assert ids == [fact.id, fact.id, None, fact.id]
    assert created == deleted is not None
    assert "zebra" not in everything_in(spans)


def test_errors_that_quote_the_user_stay_out_of_spans_and_logs(open_store, spans, caplog):
    store = open_store(llm=ScriptedLLM(facts=ValueError("Blocked: I keep zebras")))
    store.user("jane").add_turn("user", "I keep zebras", id="zebra")
    with pytest.raises(ConflictError, match="zebra"):
        store.user("jane").add_turn("user", "Other words", id="zebra")
    assert "Blocked" in store.flush().failed[0].reason
    failed = [span.attributes["error.type"] for span in spans() if not span.status.is_ok]
    assert failed == ["ConflictError", "LLMError"]
    assert "ValueError" in caplog.text
    assert "zebra" not in everything_in(spans) + caplog.text


def test_text_is_traced_when_asked_for_and_after_redaction(open_store, spans, monkeypatch):
    monkeypatch.setenv(CAPTURE, "true")
    jane = open_store(redact=lambda text: text.replace("7731", "[code]")).user("jane")
    jane.remember("The zebra's code is 7731")
    jane.recall("zebra 7731")
    [search] = spans("search")
    assert search.attributes["gen_ai.memory.query.text"] == "zebra [code]"
    assert "code is [code]" in search.attributes["gen_ai.memory.records"]
    assert "is 7731" not in everything_in(spans)
