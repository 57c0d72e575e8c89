import asyncio
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from types import MappingProxyType
from uuid import uuid4

import chromadb
import numpy as np
import pytest
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp, SearchOp

from memory_plugins import (
    EmbedderError,
    InvalidInputError,
    MemoryStore,
    Policy,
    compact,
    export_history,
    import_history,
)
from memory_plugins.langchain import LangGraphStore
from memory_plugins.testing import HashEmbedder, ScriptedLLM

JANE, BOB, DOCS = ("memories", "jane"), ("memories", "bob"), ("docs", "boats")
anywhere = pytest.mark.parametrize("namespace", [JANE, DOCS], ids=["user", "other"])
AWKWARD = {
    "text": ' <b>\0\u2028 ferry 🛥️ "\n',
    "z": [1, 1.0, True, None, 10**30, -0.0, 1e-320, {}, [], ""],
    "a": {"$gt": {"": "long " * 20_000}},
}


@pytest.fixture
def items(store):
    return LangGraphStore(store)


def keys(found):
    return [item.key for item in found]


@pytest.mark.parametrize("index", [None, False, ["text"]])
def test_values_come_back_exactly_after_a_restart_and_an_export(open_store, tmp_path, index):
    store = open_store()
    for namespace in (JANE, DOCS):
        LangGraphStore(store).put(namespace, "k", MappingProxyType(AWKWARD), index=index)
    export_history(store, tmp_path / "jane.jsonl", user_id="jane")
    store.close()
    compact(tmp_path / "memory")  # It removes the snapshots, so the rest is read from Chroma.
    copy = open_store(agent_id="copy")
    import_history(copy, tmp_path / "jane.jsonl")
    for agent, namespace in [(open_store(), JANE), (open_store(), DOCS), (copy, JANE)]:
        assert repr(LangGraphStore(agent).get(namespace, "k").value) == repr(AWKWARD)


def test_changing_a_value_that_was_put_or_got_changes_nothing_stored(items):
    value = {"list": [1]}
    items.put(DOCS, "k", value)
    for held in (value, items.get(DOCS, "k").value, items.search(DOCS)[0].value):
        held["list"].append(2)
    assert items.get(DOCS, "k").value == {"list": [1]}


def test_an_overwrite_keeps_the_time_of_creation(items, clock):
    items.put(JANE, "k", {"n": 1})
    created = clock.now
    clock.advance(hours=1)
    items.put(JANE, "k", {"n": 2})
    item = items.get(JANE, "k")
    assert (item.created_at, item.updated_at) == (created, clock.now)


@pytest.mark.parametrize(
    ("value", "index", "text"),
    [
        ({"content": "Jane rows."}, None, "Jane rows."),
        ({"kind": "Memory", "content": {"content": "Jane rows."}}, None, "Jane rows."),
        ({"content": "a\nb", "encoding": "utf-8", "created_at": "2026"}, None, "a\nb"),
        ({"pet": {"name": "Rex", "age": 3}, "x": None}, None, "pet name: Rex;\npet age: 3"),
        ({"pets": [{"name": "Rex"}, {"name": "Bo"}]}, ["pets[-1].name"], "pets name: Bo"),
        ({"title": "Map", "picture": "QUJD" * 100}, None, "title: Map"),
    ],
)
def test_a_users_item_is_a_fact_that_reads_as_text(items, jane, value, index, text):
    items.put(JANE, "k", value, index=index)
    assert [(record.kind, record.content) for record in jane.records()] == [("fact", text)]


def test_a_users_items_are_recalled_and_forgotten_with_the_rest(items, store, jane):
    items.put((*JANE, "hobbies"), "k", {"text": "Jane rows on Sundays."})
    items.put(JANE, "state", {"text": "rows unindexed"}, index=False)
    items.put(BOB, "k", {"text": "Bob rows on Mondays."})
    shown = jane.context("Who rows?").text
    assert "Sundays" in shown
    assert "Mondays" not in shown
    assert "unindexed" not in shown
    jane.forget_all()
    assert items.list_namespaces() == [BOB]
    assert store.users() == ["bob"]
    items.put(JANE, "state", {"text": "again"})
    assert keys(items.search(JANE)) == ["state"]


@pytest.mark.parametrize("namespace", [DOCS, ("jane",), ("memories",), ("docs", "jane")])
def test_other_items_reach_no_user_and_outlive_the_policy(open_store, clock, namespace):
    store = open_store()  # In the shared folder, maintain would rewrite every test's agent.
    items, jane = LangGraphStore(store), store.user("jane")
    store.set_policy(Policy(lifetime={"semantic": timedelta(days=1)}, retention=timedelta(days=2)))
    items.put(namespace, "a", {"text": "The ferry leaves at nine."})
    items.put(namespace, "b", {"text": "The ferry leaves at nine."})
    items.put(namespace, "c", {})
    assert store.users() == store.shared_names() == store.search("ferry") == []
    assert jane.recall("ferry") == store.shared(namespace[0]).recall("ferry") == []
    clock.advance(days=3)
    store.maintain()
    assert keys(items.search(namespace)) == ["a", "b", "c"]


def test_the_users_id_can_be_anywhere_in_the_pattern(store, jane):
    items = LangGraphStore(store, user_namespace=("*", "{user_id}", "notes"))
    items.put(("acme", "jane", "notes"), "k", {"text": "hers"})
    items.put(("acme", "jane", "cache"), "k", {"text": "the app's"})
    assert [record.content for record in jane.records()] == ["hers"]
    assert len(items.search(("acme", "jane"))) == len(items.search(())) == 2
    assert len(LangGraphStore(store, user_namespace=None).search(())) == 1


def test_a_record_that_a_person_edits_or_restores_changes_the_item(items, jane, clock):
    items.put(JANE, "k", {"content": "Jane lives in York."})
    [record] = jane.records()
    clock.advance(hours=1)
    jane.update(record.id, "Jane lives in Leeds.")
    [item] = items.search(JANE, query="lives")
    assert (item.value, item.updated_at) == ({"content": "Jane lives in Leeds."}, clock.now)
    jane.restore(jane.versions(record.id)[0].id)
    assert [item.value for item in items.search(JANE)] == [{"content": "Jane lives in York."}]


def test_the_text_of_an_item_with_several_fields_cannot_be_edited(items, jane):
    items.put(JANE, "k", {"city": "York", "allergy": "sesame"})
    with pytest.raises(InvalidInputError, match="Put the item again"):
        jane.update(jane.records()[0].id, "city: Leeds")


def test_what_a_user_corrects_leaves_the_prompt_and_stays_an_item(open_store, clock):
    facts = '{"facts": [{"text": "User lives in Leeds", "replaces": [0]}]}'
    store = open_store(llm=ScriptedLLM(facts=facts))
    items, jane = LangGraphStore(store), store.user("jane")
    items.put(JANE, "home", {"content": "User lives in York"})
    items.put(JANE, "profile", {"allergy": "sesame", "lives in": "Yorkshire"})
    clock.advance(hours=1)
    jane.add_turn("user", "I moved, and I live in Leeds now.")
    store.flush()
    known = [record.content for record in jane.records(kinds=["fact"])]
    assert known == ["allergy: sesame;\nlives in: Yorkshire", "User lives in Leeds"]
    assert keys(items.search(JANE, query="York")) == ["profile", "home"]


@anywhere
@pytest.mark.parametrize("then", [None, {"text": "new"}, {}])
def test_an_overwritten_or_deleted_value_is_gone_from_the_disk(open_store, folder, namespace, then):
    store = open_store()
    items = LangGraphStore(store)
    items.put(namespace, "kept", {"text": "harbourmaster"})
    items.put(namespace, "k", {"text": "quetzalcoatl " * 400})
    for record in store.user("jane").records()[1:]:
        store.user("jane").update(record.id, "quetzalcoatl again")
    items.batch([PutOp(namespace, "k", then)])
    assert "quetzal" not in repr(items.search((), query="quetzalcoatl"))
    store.close()
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"harbourmaster" in stored
    assert b"quetzalcoatl" not in stored


@anywhere
def test_a_query_ranks_the_indexed_fields_and_puts_unindexed_items_last(store, namespace):
    items = LangGraphStore(store, index={"fields": ["title"]})
    items.put(namespace, "off", {"title": "ferry times"}, index=False)
    items.put(namespace, "body", {"title": "bread", "body": "ferry times"})
    items.put(namespace, "title", {"title": "ferry times"})
    items.put(namespace, "own", {"title": "cake", "parts": ["ferry", "x"]}, index=["parts[*]"])
    found = items.search(namespace, query="ferry times")
    assert keys(found) == ["title", "own", "body", "off"]
    assert [item.score is None for item in found] == [False, False, False, True]


def test_a_score_is_the_cosine_of_the_best_field_after_an_export_too(open_store, tmp_path):
    store, copy = open_store(), open_store(agent_id="copy")
    value = {"title": "ferry times", "stops": ["Split harbour", "Hvar\nold town"]}
    LangGraphStore(store).put(JANE, "k", value, index=["title", "stops[*]"])
    export_history(store, tmp_path / "jane.jsonl")
    import_history(copy, tmp_path / "jane.jsonl")
    copy.reembed(embedder := HashEmbedder(64), progress=False)
    vectors = embedder.embed(["old harbour", value["title"], *value["stops"]])
    query, *fields = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    [found] = LangGraphStore(copy).search(JANE, query="old harbour")
    assert found.score == pytest.approx(max(fields @ query), abs=1e-3)
    for text in (value["title"], *value["stops"]):
        assert LangGraphStore(store).search(JANE, query=text)[0].score == pytest.approx(1, abs=1e-3)
    assert "Split harbour" in store.user("jane").context("ferry times").text


def test_a_dotted_key_of_a_filter_is_a_path_unless_a_field_has_that_name(items):
    values = [{"a": {"b": 1}}, {"a.b": 1}, {"a": {"b": 2}}, {"a": 1}]
    items.batch([PutOp(DOCS, str(n), value) for n, value in enumerate(values)])
    assert keys(items.search(DOCS, filter={"a.b": 1})) == ["0", "1"]
    assert keys(items.search(DOCS, filter={"a.b": {"$gt": 1}})) == ["2"]


def test_times_and_uuids_come_back_as_text_and_can_be_filtered(items):
    id, noon = uuid4(), datetime(2026, 1, 5, 12, tzinfo=UTC)
    items.put(DOCS, "k", {"id": id, "at": noon, "days": [noon.date()]})
    items.put(DOCS, "other", {"at": "soon"})
    expected = {"id": str(id), "at": "2026-01-05T12:00:00+00:00", "days": ["2026-01-05"]}
    assert items.get(DOCS, "k").value == expected
    in_tokyo = noon.astimezone(timezone(timedelta(hours=9)))
    for wanted in ({"id": id}, {"at": in_tokyo}, {"at": {"$gte": in_tokyo}}):
        assert keys(items.search(DOCS, filter=wanted)) == ["k"]
    assert keys(items.search(DOCS, filter={"at": {"$ne": noon}})) == ["other"]


async def test_async_calls_at_once_share_a_batch_and_a_bad_one_fails_alone(items, embedder):
    embedded = []
    embedder.before = embedded.append
    await asyncio.gather(*(items.aput(DOCS, str(n), {"text": f"ferry {n}"}) for n in range(50)))
    found = await asyncio.gather(*(items.asearch(DOCS, query=f"ferry {n}") for n in range(50)))
    assert [some[0].score for some in found] == pytest.approx([1] * 50, abs=1e-3)
    assert list(map(len, embedded)) == [10] * 10
    puts = (items.aput(JANE, str(n), {"x": {n} if n == 2 else n}) for n in range(5))
    outcomes = await asyncio.gather(*puts, return_exceptions=True)
    assert isinstance(outcomes.pop(2), InvalidInputError)
    assert (outcomes, keys(items.search(JANE))) == ([None] * 4, ["0", "1", "3", "4"])


async def test_waiting_writes_hold_up_no_read_and_can_be_cancelled(items, jane, embedder):
    started, go_on = threading.Event(), threading.Event()
    embedder.before = lambda texts: "slow" in texts and (started.set(), go_on.wait(60))
    puts = [asyncio.create_task(items.aput(DOCS, str(n), {"text": "slow"})) for n in range(60)]
    await asyncio.to_thread(started.wait, 60)
    late = asyncio.create_task(items.aput(DOCS, "late", {}))
    assert (await jane.arecall("ferry"), await items.aget(DOCS, "0")) == ([], None)
    assert not any(put.done() for put in puts)
    late.cancel()
    puts.pop(0).cancel()
    go_on.set()
    await asyncio.gather(*puts, items.aput(DOCS, "last", {}))
    assert keys(items.search(DOCS, limit=300))[-2:] == ["59", "last"]


def test_a_query_finds_an_item_by_its_meaning(open_store, local_embedder):
    items = LangGraphStore(open_store(embedder=local_embedder))
    texts = ["I love pizza.", "My car is a Volvo.", "I work as a nurse."]
    items.batch([PutOp(DOCS, text, {"text": text}) for text in texts])
    assert keys(items.search(DOCS, query="favourite food", limit=1)) == ["I love pizza."]


def test_pages_of_a_query_hold_every_item_once(items):
    spaces = [JANE, JANE, JANE, DOCS]
    items.batch([PutOp(spaces[n % 4], str(n), {"text": f"ferry {n % 7} " * n}) for n in range(240)])
    pages = [items.search((), query="ferry 3", limit=70, offset=at) for at in range(0, 280, 70)]
    paged = [key for page in pages for key in keys(page)]
    assert paged == keys(items.search((), query="ferry 3", limit=10**9))
    assert sorted(map(int, paged)) == list(range(240))


def test_an_ordering_filter_passes_over_what_it_cannot_compare(items):
    values = [{"at": "2026-01-05"}, {"at": "2025-12-31"}, {"at": 7}, {"at": [1]}, {}]
    items.batch([PutOp(DOCS, str(n), value) for n, value in enumerate(values)])
    assert keys(items.search(DOCS, filter={"at": {"$gte": "2026-01-01"}})) == ["0"]
    assert keys(items.search(DOCS, filter={"at": {"$lt": 10}})) == ["2"]


@anywhere
@pytest.mark.parametrize("index", [None, False])
def test_an_item_expires_unless_a_read_refreshes_it(open_store, clock, namespace, index):
    items = LangGraphStore(store := open_store())
    for key in ("got", "searched", "peeked", "renewed"):
        items.put(namespace, key, {"name": key}, index=index, ttl=10)
    clock.advance(minutes=6)
    items.get(namespace, "got")
    items.search(namespace, filter={"name": "searched"})
    items.get(namespace, "peeked", refresh_ttl=False)
    items.put(namespace, "renewed", {})
    clock.advance(minutes=6)
    assert items.get(namespace, "peeked") is None
    assert keys(items.search(namespace, refresh_ttl=False)) == ["got", "searched", "renewed"]
    clock.advance(minutes=6)
    assert keys(items.search(namespace, query="got")) == ["renewed"]
    items.delete(namespace, "renewed")
    assert items.list_namespaces() == []
    store.maintain()
    assert store._core.owners() == []


def test_the_ttl_settings_apply_to_calls_that_give_none(store, clock):
    items = LangGraphStore(store, ttl={"default_ttl": 10, "refresh_on_read": False})
    items.put(DOCS, "short", {})
    items.put(DOCS, "lasting", {}, ttl=None)
    for left in (["short", "lasting"], ["lasting"]):
        clock.advance(minutes=6)
        assert keys(items.search(DOCS)) == left


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (PutOp((), "k", {}), "cannot be empty"),
        (PutOp(("a.b",), "k", {}), "periods"),
        (PutOp(("a", 1), "k", {}), "must be strings"),
        (PutOp("docs", "k", {}), "must be a list"),
        (PutOp(("memories", "x" * 513), "k", {}), "limit is 512"),
        (PutOp(DOCS, "k" * 5000, {}), "limit is 4,096"),
        (PutOp(DOCS, "k", "text"), "must be a mapping"),
        (PutOp(DOCS, "k", {"x": {1, 2}}), "must be JSON"),
        (PutOp(DOCS, "k", {"x": float("nan")}), "must be JSON"),
        (PutOp(DOCS, "k", {"x": {1: 2}}), "key is not a string"),
        (PutOp(DOCS, "k", {"x": "\ud800"}), "must be JSON"),
        (PutOp(DOCS, "k", {"x": "é" * 500_000}), "1,000,000"),
        (PutOp(DOCS, "k", {}, index="text"), "must be a list"),
        (PutOp(DOCS, "k", {}, ttl=-1), "minutes above 0"),
        (SearchOp(DOCS, filter={"x": {"$in": [1]}}), "Choose from: .eq"),
        (SearchOp(DOCS, filter={"$or": [{"x": 1}]}), "search once for each"),
        (SearchOp(DOCS, filter={"$and": [{"x": 1}]}), "search once for each"),
        (SearchOp(DOCS, filter={"x": {"$or": [1, 2]}}), "Choose from: .eq"),
        (SearchOp(DOCS, filter={"x": {"$gt": None}}), "number or a string"),
        (SearchOp(DOCS, limit=-1), "0 or more"),
        (GetOp(("a", ""), "k"), "empty"),
        ("put", "not one of"),
    ],
)
def test_a_batch_with_one_bad_operation_stores_nothing(items, bad, cause):
    with pytest.raises(InvalidInputError, match=cause):
        items.batch([PutOp(JANE, "k", {"text": "x"}), PutOp(DOCS, "good", {}), bad])
    assert items.search(()) == []


def test_a_bad_namespace_is_also_langgraphs_own_error(items):
    with pytest.raises(InvalidNamespaceError):
        items.batch([PutOp(("a.b",), "k", {})])


def test_only_a_batch_can_write_to_the_namespace_that_langgraph_reserves(items):
    with pytest.raises(InvalidNamespaceError):
        items.put(("langgraph",), "k", {})
    items.batch([PutOp(("langgraph",), "k", {})])
    assert keys(items.search(("langgraph",))) == ["k"]


def test_a_batch_stores_nothing_if_the_embedder_fails(items, embedder):
    def fail(texts):
        if "second" in texts:
            raise ConnectionError("unplugged")

    embedder.before = fail
    with pytest.raises(EmbedderError):
        items.batch([PutOp(JANE, "k", {"text": "first"}), PutOp(DOCS, "k", {"text": "second"})])
    assert items.search(()) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"user_namespace": ("memories",)}, "once"),
        ({"user_namespace": ("memories", "{langgraph_user_id}")}, "once"),
        ({"user_namespace": "{user_id}"}, "must be a list"),
        ({"index": {"embed": "openai:x", "dims": 3}}, "own embedder"),
        ({"ttl": 5}, "default_ttl"),
    ],
)
def test_bad_options_are_refused_at_once(store, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        LangGraphStore(store, **options)


@anywhere
def test_redact_rewrites_the_strings_of_values_and_queries(open_store, embedder, namespace):
    embedded = []
    embedder.before = embedded.extend
    store = open_store(embedder=embedder, redact=lambda text: text.replace("7731", "[PIN]"))
    items = LangGraphStore(store)
    items.put(namespace, "k", {"text": "PIN 7731", "more": [{"old": "7731"}]}, index=["text"])
    [item] = items.search(namespace, query="7731")
    assert item.value == {"text": "PIN [PIN]", "more": [{"old": "[PIN]"}]}
    assert "7731" not in repr(embedded)


def test_an_import_redacts_values_and_can_give_them_to_another_user(open_store, tmp_path):
    store, path = open_store(), tmp_path / "jane.jsonl"
    LangGraphStore(store).put(JANE, "k", {"pin": "7731"}, index=False)
    export_history(store, path)
    copy = open_store(agent_id="copy", redact=lambda text: text.replace("7731", "[PIN]"))
    import_history(copy, path, user_id="bob")
    [item] = LangGraphStore(copy).search(())
    assert (item.namespace, item.value) == (BOB, {"pin": "[PIN]"})


def test_items_are_shared_with_another_process_reembedded_and_backed_up(
    open_store, folder, tmp_path
):
    store = open_store()
    items = LangGraphStore(store)
    items.batch([PutOp(DOCS, "mine", {"text": "bread"}), PutOp(DOCS, "bare", {})])
    assert keys(items.search(DOCS, query="ferry")) == ["mine", "bare"]
    program = f"""
from memory_plugins import MemoryStore
from memory_plugins.langchain import LangGraphStore
from memory_plugins.testing import HashEmbedder
items = LangGraphStore(MemoryStore({str(folder)!r}, embedder=HashEmbedder()))
items.put({DOCS}, "theirs", {{"text": "ferry and " + items.get({DOCS}, "mine").value["text"]}})
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert keys(items.search(DOCS, query="ferry")) == ["theirs", "mine", "bare"]
    store.reembed(HashEmbedder(64), progress=False)
    store.backup(tmp_path / "copy")
    with MemoryStore(tmp_path / "copy", embedder=HashEmbedder(64)) as copy:
        for agent in (store, copy):
            found = LangGraphStore(agent).search(DOCS, query="ferry")
            assert keys(found) == ["theirs", "mine", "bare"]


def test_threads_that_write_and_search_at_once_lose_nothing(items):
    def work(n):
        items.put(JANE, str(n), {"text": f"ferry {n}"})
        items.put(JANE, "latest", {"n": n}, index=None if n % 2 else False)
        return str(n) in keys(items.search(JANE, query="ferry", limit=100))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(12)))
    assert sorted(keys(items.search(JANE, limit=100))) == sorted([*map(str, range(12)), "latest"])


def test_two_stores_on_a_chroma_client_see_each_others_changes(open_store, clock):
    client, agent_id = chromadb.EphemeralClient(), uuid4().hex
    one, other = (LangGraphStore(open_store(client, agent_id=agent_id)) for _ in range(2))
    for value in (AWKWARD, {"text": "short"}, {}, {"text": "again"}):
        one.put(DOCS, "k", value, ttl=10)
        clock.advance(minutes=6)
        assert [item.value for item in other.search(DOCS, query="ferry")] == [value]
        clock.advance(minutes=6)
        assert one.get(DOCS, "k").value == value
    other.delete(DOCS, "k")
    assert one.list_namespaces() == []


def test_a_user_with_only_an_unindexed_item_has_no_records_to_show(open_store):
    store = open_store()
    items, jane = LangGraphStore(store), store.user("jane")
    items.put(JANE, "k", {"text": "ferry"}, index=False)
    assert store.flush().failed == store.maintain().failed == []
    assert jane.records(include_superseded=True) == store.search("ferry") == []
    assert jane.context("ferry").text == jane.profile().text == ""
    assert keys(items.search(JANE, query="ferry")) == ["k"]
