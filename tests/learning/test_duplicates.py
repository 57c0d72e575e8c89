import pytest

from memory_plugins import LLMError, Policy

EXAMINE_ALL = {"duplicate_threshold": 0.0}
SAME = [
    ("User prefers refunds", "The user prefers refunds."),
    ("Vive en Bilbao", "vive en  Bilbao."),
    ("用户对花生过敏", "用户对花生过敏。"),
]
NEVER_SAME = [
    ("User was fired on March 4", "User was fired on March 14"),
    ("User was fired on March 4", "User was fired on April 4"),
    ("User lives in Leeds", "User lives in York"),
    ("User eats meat", "User doesn't eat meat"),
    ("用户有2只猫", "用户有3只猫"),
]
UNCLEAR = [
    ("用户吃肉", "用户不吃肉"),
    ("User flies from Oslo to Rome", "User flies from Rome to Oslo"),
    ("User's boss is Ana", "User is Ana's boss"),
    ("User writes C++", "User writes C#"),
    ("User owes $5", "User owes €5"),
    ("User is a nurse", "User was a nurse"),
]


def merged(store, pairs):
    result = []
    for number, pair in enumerate(pairs):
        user = store.user(str(number))
        for fact in pair:
            user.remember(fact)
        user.consolidate()
        if len(user.records()) == 1:
            result.append(pair)
    return result


def test_with_no_llm_only_the_same_words_merge(open_store):
    store = open_store(policy=Policy(**EXAMINE_ALL))
    assert merged(store, SAME + NEVER_SAME + UNCLEAR) == SAME


def test_no_llm_can_merge_another_number_name_or_small_word(chat):
    chat = chat(EXAMINE_ALL, duplicates='{"same": true}')
    assert (merged(chat.store, NEVER_SAME), chat.llm.calls) == ([], [])


@pytest.mark.parametrize(("verdict", "count"), [("true", 1), ('"True"', 1), ("false", 0)])
def test_the_llm_decides_a_paraphrase_and_nothing_is_deleted(chat, verdict, count):
    chat = chat(EXAMINE_ALL, duplicates=f'```json\n{{"same": {verdict}}}\n```')
    chat.user.remember("User keeps bees")
    chat.user.remember("User keeps hives of bees")
    assert chat.user.consolidate() == count
    assert len(chat.user.records(include_superseded=True)) == 2


@pytest.mark.parametrize("text", ["[]", "", '{"facts": []}', '{"same": "maybe"}'])
def test_an_empty_or_unparsed_verdict_replaces_no_fact(chat, text):
    chat = chat(EXAMINE_ALL, duplicates=text)
    facts = [f"User keeps {kind}" for kind in ("bees", "hens", "goats", "ducks", "pigs", "geese")]
    for fact in facts:
        chat.user.remember(fact)
    with pytest.raises(LLMError):
        chat.user.consolidate()
    assert chat.facts() == facts
