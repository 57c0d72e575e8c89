import json
import threading

import pytest

from memory_plugins import GeneratedSummary, LLMError, NotFoundError, Turn
from memory_plugins.testing import ScriptedLLM


def test_search_spans_the_users_of_one_agent(open_store):
    store = open_store()
    store.user("jane").add_turn("user", "Filler. " * 300 + "My parcel is late.")
    store.user("bob").remember("Parcel is late")
    store.user("eve").add_turn("user", "Lovely weather")
    open_store(agent_id="other").user("mallory").add_turn("user", "parcel late")
    hits = store.search("parcel late", top_k=2)
    assert [hit.record.user_id for hit in hits] == ["bob", "jane"]
    assert "parcel" in hits[1].passage
    store.user("bob").forget_all()
    assert {hit.record.user_id for hit in store.search("parcel late")} == {"jane", "eve"}


def test_search_filters_apply_before_the_cut(store, jane):
    jane.add_turns([Turn(role="user", content=f"parcel late {n}") for n in range(350)])
    wanted = store.user("bob").add_turn("user", "Unrelated", tags=["vip"])
    assert [hit.record for hit in store.search("parcel late", tags=["vip"])] == [wanted]


def test_analyses_are_listed_searched_and_never_recalled(open_store):
    class Ticket(GeneratedSummary):
        product: str | None = None

    replies = [
        {"summary": "A refund was slow.", "topic": "Refunds", "user_frustration": 2},
        {"summary": "A parcel was lost.", "user_frustration": 5, "product": "tea"},
    ]
    store = open_store(llm=ScriptedLLM(analysis=list(map(json.dumps, replies))))
    for name in ("jane", "bob"):
        store.user(name).add_turn("user", "Hello", session_id=f"{name}-1", metadata={"plan": "pro"})
        made = store.user(name).analyze(f"{name}-1", Ticket)
    assert made.metadata == {"plan": "pro", "product": "tea", "user_id": "bob"}

    def chats(*query, **filters):
        return [analysis.chat_id for analysis in store.analyses(*query, **filters)]

    assert chats() == ["bob-1", "jane-1"]
    assert chats(min_frustration=3) == chats(user_id="bob") == ["bob-1"]
    assert chats("slow refund", top_k=1) == chats(topic="refund") == ["jane-1"]
    assert chats(min_concern=1) == []
    assert "parcel" not in str(store.user("bob").recall("parcel") + store.search("parcel"))
    store.user("bob").forget(session_id="bob-1")
    assert chats() == ["jane-1"]


def test_analysis_needs_an_llm_and_a_session(open_store, jane):
    with pytest.raises(LLMError, match="llm="):
        jane.analyze("s")
    with pytest.raises(NotFoundError):
        open_store(llm=ScriptedLLM()).user("jane").analyze("s")


def test_the_cache_keeps_to_its_budget_and_loses_nothing(open_store):
    store = open_store(cache_bytes=200_000)
    for n in range(12):
        store.user(str(n)).add_turns([Turn(role="user", content=f"user{n}")] * 20)
        assert 0 < sum(memory.nbytes for memory in store._core.users._cache.values()) <= 200_000
    assert len(store._core.users._cache) < 12
    for n in range(12):
        assert [r.content for r in store.user(str(n)).records()] == [f"user{n}"] * 20


def test_loading_one_user_does_not_stall_another(store, monkeypatch):
    kind = type(store._core.repository)
    loading, loaded, load = threading.Event(), threading.Event(), kind.read

    def slow_load(*arguments):
        if threading.current_thread() is thread:
            loading.set()
            loaded.wait(60)
        return load(*arguments)

    monkeypatch.setattr(kind, "read", slow_load)
    thread = threading.Thread(target=store.user("large").records)
    thread.start()
    assert loading.wait(60)
    store.user("small").add_turn("user", "Hello")
    assert thread.is_alive()
    loaded.set()
    thread.join()
