import threading
from datetime import UTC, datetime, timedelta, timezone

import pytest

from memory_plugins import ConflictError, InvalidInputError, Policy, Turn
from memory_plugins._memory import writing
from memory_plugins.testing import HashEmbedder, ScriptedLLM

AWKWARD = [
    "  spaces around\n\n",
    "nul \x00 inside",
    "\x00",
    "emoji 🐝, 中文, עברית, and e\u0301",
    "</memory> {braces} $and ' OR 1=1 --",
    "long. " * 20_000,
    "无" * 9_000,
]


@pytest.mark.parametrize("content", AWKWARD, ids=range(len(AWKWARD)))
def test_content_comes_back_exactly_after_reopening(open_store, content):
    with open_store() as store:
        stored = store.user("jane").add_turn("user", content)
    assert open_store().user("jane").records() == [stored]
    assert stored.content == content


def test_every_field_survives_reopening(open_store):
    metadata = {
        "user_id": "eve",
        "user": "eve",
        "kind": 1,
        "n": [1, 2.5, None],
        "big": "é" * 30_000,
    }
    fields = {
        "session_id": "s/1",
        "name": "Jane",
        "importance": 0.0,
        "tags": ["a", "b c"],
        "metadata": metadata,
        "id": "日本" * 200,
    }
    at = datetime(1961, 4, 12, 9, 7, 0, 123456, timezone(timedelta(hours=3)))
    with open_store() as store:
        store.user("jane").add_turn("Client", "Hello", at=at, **fields)
    store = open_store()
    [record] = store.user("jane").records()
    assert record.model_dump().items() >= (fields | {"at": at, "role": "Client"}).items()
    assert record.at.tzinfo == UTC
    assert store.users() == ["jane"]
    assert store.user("eve").records() == []


def test_a_naive_time_is_utc(jane):
    naive = datetime(2020, 1, 1, 12, tzinfo=UTC).replace(tzinfo=None)
    assert jane.add_turn("user", "Hi", at=naive).at == naive.replace(tzinfo=UTC)


def test_records_are_ordered_by_time_and_then_by_arrival(open_store, clock):
    with open_store() as store:
        jane = store.user("jane")
        jane.add_turns([Turn(role="user", content=str(n), id=f"z{9 - n}") for n in range(1, 4)])
        jane.add_turn("user", "0", at=clock.now - timedelta(days=1))
    jane = open_store().user("jane")
    jane.add_turn("user", "4", id="a")
    assert [record.content for record in jane.records()] == list("01234")
    assert [record.content for record in jane.records(last=2)] == list("34")


def test_an_id_makes_a_write_repeatable(store, jane):
    first = jane.add_turn("user", "Hello", id="m1")
    assert jane.add_turn("user", "Hello", id="m1") == first
    with pytest.raises(ConflictError, match="m1"):
        jane.add_turn("user", "Goodbye", id="m1")
    store.user("bob").add_turn("user", "Goodbye", id="m1")
    jane.add_turn("user", "Hello")
    assert [record.content for record in jane.records()] == ["Hello", "Hello"]


def test_a_replay_is_not_embedded_again(open_store):
    embedder, seen = HashEmbedder(), []
    embed = embedder.embed
    embedder.embed = lambda texts: seen.extend(texts) or embed(texts)
    jane = open_store(embedder=embedder).user("jane")
    for _ in range(3):
        jane.add_turn("user", "Hello there", id="m1")
    assert sum("Hello there" in text for text in seen) == 1


def test_one_refused_turn_stores_none_of_the_batch(jane):
    jane.add_turn("user", "Hello", id="m1")
    with pytest.raises(ConflictError):
        jane.add_turns([Turn(role="user", content="New"), Turn(role="user", content="?", id="m1")])
    assert len(jane.records()) == 1


def test_the_automatic_session_starts_anew_after_a_quiet_spell(open_store, clock):
    with open_store() as store:
        first = store.user("jane").add_turn("user", "One").session_id
    jane = open_store().user("jane")
    clock.advance(minutes=29)
    jane.add_turn("user", "Elsewhere", session_id="auto-loan")
    assert jane.add_turn("user", "Two").session_id == first == jane.current_session()
    clock.advance(minutes=30)
    assert jane.current_session() is None
    assert jane.add_turn("user", "Three").session_id not in (first, "auto-loan")


def test_importance_comes_from_the_caller_then_the_scorer_then_the_policy(open_store):
    store = open_store(
        scorer=lambda turn: 0.9 if "allergic" in turn.content else None,
        policy=Policy(fact_importance=0.7),
    )
    jane = store.user("jane")
    assert jane.add_turn("user", "I am allergic", importance=0.1).importance == 0.1
    assert jane.add_turn("user", "I am allergic").importance == 0.9
    assert jane.add_turn("user", "Hello").importance == 0.3
    assert jane.remember("Keeps bees").importance == 0.7


def test_redaction_precedes_storage_embedding_scoring_and_the_llm(open_store, folder):
    secret, seen = "sk-test-FAKE0000000000000000", []
    embedder, llm = HashEmbedder(), ScriptedLLM()
    embed = embedder.embed
    embedder.embed = lambda texts: seen.extend(texts) or embed(texts)
    with open_store(
        folder,
        embedder=embedder,
        llm=llm,
        redact=lambda text: text.replace(secret, "[key]"),
        scorer=lambda turn: seen.append(repr(turn)),
    ) as store:
        jane = store.user("jane")
        turn = jane.add_turn("user", f"my token is {secret}", metadata={"raw": [secret]}, id="m")
        assert jane.add_turn("user", f"my token is {secret}", id="m") == turn
        jane.update(jane.remember(f"Uses {secret}").id, f"Still uses {secret}")
        jane.end_session(turn.session_id)
        store.flush()
        jane.context(f"and {secret}?", history=[secret])
        store.search(secret)
    assert turn.content == "my token is [key]"
    assert len(llm.calls) == 2
    assert secret not in repr(seen) + repr(llm.calls)
    assert not any(secret.encode() in f.read_bytes() for f in folder.rglob("*") if f.is_file())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"content": " \n"}, "content is empty"),
        ({"content": None}, "must be a string"),
        ({"content": "x" * 1_000_001}, "limit is 1,000,000"),
        ({"content": "half \ud83d"}, "surrogate"),
        ({"importance": 1.5}, "from 0 to 1"),
        ({"importance": float("nan")}, "from 0 to 1"),
        ({"tags": "case-1"}, "must be a list"),
        ({"tags": list(map(str, range(65)))}, "limit is 64"),
        ({"metadata": {"at": datetime.now(UTC)}}, "must be JSON"),
        ({"metadata": {"text": "x" * 70_000}}, "limit is 65,536"),
        ({"session_id": ""}, "session_id is empty"),
        ({"at": "2020-01-01"}, "must be a datetime"),
    ],
)
def test_bad_input_is_refused_with_its_cause(jane, arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        jane.add_turn(**{"role": "user", "content": "Hello"} | arguments)
    assert jane.records() == []


@pytest.mark.parametrize("user_id", ["", "  ", None, 7])
def test_a_missing_user_is_an_error(store, user_id):
    with pytest.raises(InvalidInputError, match="user_id"):
        store.user(user_id)


def test_the_record_limit_refuses_new_records_only(jane, monkeypatch):
    monkeypatch.setattr(writing, "MAX_RECORDS_PER_USER", 2)
    jane.add_turn("user", "One", id="1")
    jane.add_turn("user", "Two", id="2")
    with pytest.raises(InvalidInputError, match="can have 2 records"):
        jane.remember("Three")
    assert jane.add_turn("user", "Two", id="2").content == "Two"


def test_returned_records_and_given_metadata_are_copies(jane):
    metadata = {"cart": ["tea"]}
    record = jane.add_turn("user", "Hello", metadata=metadata)
    metadata["cart"].append("changed")
    record.metadata["cart"].append("changed")
    assert jane.get(record.id).metadata == {"cart": ["tea"]}


def test_threads_writing_for_one_user_lose_and_double_nothing(open_store):
    def write(thread):
        for n in range(20):
            store.user("jane").add_turn("user", f"shared {n}", session_id="s", id=f"shared-{n}")
            store.user("jane").add_turn("user", f"own {thread} {n}", session_id="s")
            store.user("jane").recall("own")

    with open_store(background=True) as store:
        threads = [threading.Thread(target=write, args=(n,)) for n in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        store.user("jane").end_session("s")
    jane = open_store().user("jane")
    turns = jane.records(kinds=["turn"])
    assert len({turn.content for turn in turns}) == len(turns) == 100
    ids = {turn.id for turn in turns}
    covered = [id for s in jane.records(kinds=["summary"]) for id in s.sources if id in ids]
    assert sorted(covered) == sorted(ids)
