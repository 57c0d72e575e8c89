import pytest

from memory_plugins import LLMError, Policy
from memory_plugins.testing import ScriptedLLM

PARAPHRASES = [
    "User likes strong black tea in the morning",
    "User enjoys strong black tea in the morning",
]


def test_duplicates_are_superseded_and_can_be_restored_for_good(store, jane):
    old = jane.remember("User keeps bees.", importance=0.95)
    new = jane.remember("User keeps bees")
    assert store.maintain(dry_run=True).merged == 1
    assert len(jane.records()) == 2
    assert jane.consolidate() == 1
    assert [(record.id, record.importance) for record in jane.records()] == [(new.id, 0.95)]
    assert [record.id for record in jane.versions(new.id)] == [old.id]
    jane.restore(old.id)
    assert jane.consolidate() == 0
    assert len(jane.records()) == 2


def test_the_same_words_merge_however_far_apart_their_vectors_are(open_store, local_embedder):
    jane = open_store(embedder=local_embedder).user("jane")
    for text in ("User prefers refunds", "USER PREFERS REFUNDS!", "The user prefers refunds."):
        jane.remember(text)
    assert jane.consolidate() == 2


def test_a_pinned_duplicate_is_the_one_kept(jane):
    pinned = jane.remember("Allergic to sesame", pinned=True)
    for _ in range(2):
        jane.remember("Allergic to sesame")
    assert jane.consolidate() == 2
    assert jane.records() == [pinned]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"content": "The hearing is on March 4"}, {"content": "The hearing is on March 14"}),
        ({"content": "User is a member"}, {"content": "User is not a member"}),
        ({"content": "Signed", "tags": ["case-1"]}, {"content": "Signed", "tags": ["case-2"]}),
        ({"content": "Signed", "metadata": {"a": 1}}, {"content": "Signed"}),
    ],
)
def test_records_that_differ_are_never_merged(open_store, one, other):
    llm = ScriptedLLM(duplicates='{"same": true}')
    jane = open_store(llm=llm, policy=Policy(duplicate_threshold=0.1)).user("jane")
    jane.remember(**one)
    jane.remember(**other)
    assert jane.consolidate() == 0


@pytest.mark.parametrize(("verdict", "merged"), [(None, 0), ("false", 0), ("true", 1)])
def test_only_an_llm_merges_paraphrases_and_it_is_asked_once(open_store, verdict, merged):
    llm = ScriptedLLM(duplicates=f'{{"same": {verdict}}}') if verdict else None
    store = open_store(llm=llm, policy=Policy(duplicate_threshold=0.7))
    jane = store.user("jane")
    for text in PARAPHRASES:
        jane.remember(text)
    assert jane.consolidate() + jane.consolidate() == merged
    assert store.status().llm_calls == bool(verdict)


def test_a_failing_llm_merges_nothing_and_says_so(open_store):
    store = open_store(llm=ScriptedLLM(duplicates=""), policy=Policy(duplicate_threshold=0.7))
    jane = store.user("jane")
    for text in PARAPHRASES:
        jane.remember(text)
    with pytest.raises(LLMError):
        jane.consolidate()
    assert [failure.task for failure in store.maintain().failed] == ["duplicates"]
    assert len(jane.records()) == 2


def test_merged_summaries_still_cover_their_turns(store, jane, clock):
    for session in "st":
        jane.add_turn("user", "I keep 3 hives.", session_id=session)
        jane.end_session(session)
    assert jane.consolidate() == 1
    clock.advance(days=1)
    assert store.maintain().learned == 0
    jane.forget(session_id="t")
    assert [record.session_id for record in jane.records(kinds=["summary"])] == ["s"]
