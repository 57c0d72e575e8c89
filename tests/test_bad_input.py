"""Huge and odd input, from callers and from models, gets a bounded result or a clear error."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest

from memory_plugins import InvalidInputError, MemoryPluginsError, OpenAIChat
from memory_plugins.testing import ScriptedLLM
from tests.support.openai_server import OpenAIServer, Raw

DEEP = reduce(lambda inner, _: [inner], range(2000), [])


def test_a_huge_value_is_refused_by_its_size_before_it_is_read(jane):
    class Unread(list):
        def __iter__(self):
            raise AssertionError("its items were read")

    with pytest.raises(InvalidInputError, match="limit is 65,536"):
        jane.add_turn("user", "Hello", metadata={"deep": {"items": Unread([0] * 100_000)}})
    assert jane.records() == []


@pytest.mark.parametrize(
    "call",
    [
        lambda user, bad: user.remember("Keeps bees", memory_type=bad),
        lambda user, bad: user.remember("Keeps bees", importance=bad),
        lambda user, bad: user.recall("bees", kinds=[bad]),
        lambda user, bad: user.recall("bees", top_k=bad),
        lambda user, bad: user.conversation(placement=bad),
        lambda user, bad: user.conversation(timezone=bad),
        lambda user, bad: user.conversation().prepare([{"role": bad, "content": "Hello"}]),
        lambda user, bad: user.conversation().prepare([{"role": "user", "content": [[bad]]}]),
    ],
)
@pytest.mark.parametrize("bad", ["x" * 100_000, DEEP, -(10**5000)], ids=["long", "deep", "number"])
def test_an_error_does_not_repeat_a_huge_or_deep_value(jane, call, bad):
    with pytest.raises(InvalidInputError) as refused:
        call(jane, bad)
    assert len(str(refused.value)) < 300


def test_a_reply_past_the_limit_is_refused(jane):
    with pytest.raises(InvalidInputError, match="limit is 1,000,000"):
        jane.conversation().record("word " * 5_000_000)
    assert jane.records() == []


def test_a_huge_count_means_all(store, jane):
    record, huge = jane.remember("Keeps bees"), 10**30
    assert jane.records(last=huge) == [record]
    for hits in (
        store.search("bees", top_k=huge),
        jane.recall("bees", top_k=huge),
        jane.context("bees", top_k=huge, max_tokens=huge).hits,
    ):
        assert [hit.record for hit in hits] == [record]
    assert store.analyses(top_k=huge) == []


def test_a_runaway_summary_is_cut_short(open_store):
    jane = open_store(llm=ScriptedLLM(summary="They talked about bees. " * 70_000)).user("jane")
    jane.add_turn("user", "I keep bees", session_id="s")
    [summary] = jane.end_session("s")
    assert summary.content.startswith("They talked about bees.")
    assert len(summary.content) <= 8000


def test_a_web_page_in_place_of_a_reply_is_named_as_one(open_store):
    with OpenAIServer(Raw("<html>Sign in</html>", "application/json")) as server:
        store = open_store(llm=OpenAIChat("any", base_url=server.url))
        store.user("jane").add_turn("user", "I keep bees")
        [failure] = store.flush().failed
    assert "base_url" in failure.reason
    assert "JSONDecodeError" not in failure.reason


def test_closing_frees_a_caller_who_waits_for_the_llm(open_store):
    called, release = threading.Event(), threading.Event()
    store = open_store(llm=ScriptedLLM(summary=lambda _: called.set() or str(release.wait())))
    store.user("jane").add_turn("user", "I keep bees", session_id="s")
    with ThreadPoolExecutor() as pool:
        ending = pool.submit(store.user("jane").end_session, "s")
        called.wait()
        try:
            store.close()
            with pytest.raises(MemoryPluginsError, match="closed"):
                ending.result(timeout=60)  # The LLM has still not answered.
        finally:
            release.set()
