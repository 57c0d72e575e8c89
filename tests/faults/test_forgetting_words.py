"""Which words forgetting and editing take away, in several languages, and which they leave."""

import json
import logging
from datetime import timedelta

import pytest

from memory_plugins import InvalidInputError, Policy, export_history, import_history
from memory_plugins.langchain import memory_tools
from memory_plugins.testing import HashEmbedder
from tests.support.chats import chat, contents, fact_with, files_with, history, knowing


@pytest.fixture
def open_store(open_store):
    return lambda *location, **options: open_store(*location, embedder=HashEmbedder(), **options)


@pytest.fixture
def learned(open_store):
    """Hold one exchange, learn the facts from it, summarise it, and return the store and user."""

    def learned(facts, *texts, **options):
        policy = Policy(summarizer="extractive")
        store = open_store(llm=knowing(facts, supports="yes"), policy=policy, **options)
        noor = store.user("noor")
        chat(noor, "a", *texts)
        noor.end_session("a")
        store.flush()
        assert sorted(contents(noor, "fact")) == sorted(facts.values())
        return store, noor

    return learned


def everything(user):
    return " ".join(record.content for record in user.records(include_superseded=True))


TWO_FACTS = {
    "english": (
        ("I keep bees and I have diabetes.", "Bees are lovely. Being diabetic, mind the honey."),
        {"I have diabetes": "User has diabetes", "I keep bees": "User keeps bees"},
        ("diabet", "bees"),
    ),
    "one verb": (
        ("I am allergic to sesame and peanuts.", "No sesame, then, and no peanuts."),
        {
            "allergic to sesame": "User is allergic to sesame",
            "allergic to sesame and peanuts": "User is allergic to peanuts",
        },
        ("sesame", "peanuts"),
    ),
    "spanish": (
        ("Tengo diabetes y toco el violonchelo.", "Con diabetes también se toca el violonchelo."),
        {
            "Tengo diabetes": "El usuario tiene diabetes",
            "toco el violonchelo": "El usuario toca el violonchelo",
        },
        ("diabetes", "violonchelo"),
    ),
    "german": (
        ("Ich habe Asthma und wohne in Kassel.", "In Kassel gibt es Ärzte für Asthma."),
        {
            "Ich habe Asthma": "Der Nutzer hat Asthma",
            "wohne in Kassel": "Der Nutzer wohnt in Kassel",
        },
        ("Asthma", "Kassel"),
    ),
    "russian": (
        ("У меня диабет и я живу в Казани.", "В Казани с диабетом помогут."),
        {
            "У меня диабет": "У пользователя диабет",
            "я живу в Казани": "Пользователь живёт в Казани",
        },
        ("диабет", "Казани"),
    ),
    "chinese": (
        ("我有糖尿病而且住在成都。", "成都有治疗糖尿病的医院。"),
        {"我有糖尿病": "用户有糖尿病", "住在成都": "用户是成都居民"},
        ("糖尿", "成都"),
    ),
    "japanese": (
        ("私は喘息があって、京都に住んでいます。", "京都には喘息の病院があります。"),
        {
            "喘息があって": "ユーザーは喘息がある",
            "京都に住んでいます": "ユーザーは京都に住んでいる",
        },
        ("喘息", "京都"),
    ),
    "arabic": (
        ("عندي السكري وأسكن في عمان.", "في عمان عيادات لمرضى السكري."),
        {"عندي السكري": "المستخدم عنده السكري", "وأسكن في عمان": "المستخدم يسكن في عمان"},
        ("السكري", "عمان"),
    ),
}


@pytest.mark.parametrize("case", TWO_FACTS)
def test_one_of_two_facts_in_a_sentence_leaves_every_record_and_file(learned, folder, case):
    texts, facts, (gone, kept) = TWO_FACTS[case]
    store, noor = learned(facts, *texts)
    noor.forget(fact_with(noor, gone).id)
    store.flush()

    assert gone not in everything(noor) + noor.context(texts[0]).text + noor.profile().text
    assert [kept in text.replace("Bees", "bees") for text in contents(noor)] == [True] * 4
    store.close()
    assert files_with(folder, gone) == []


@pytest.mark.parametrize(
    ("fact", "question", "reply", "left"),
    [
        ("User drinks green tea", "Any lawn tips?", "Water it and it stays green.", None),
        ("User lives in Leeds", "Do I need a car?", "You can live without one.", None),
        ("User keeps bees", "How do bees fly?", "Bees beat their wings fast.", None),
        ("User lives in Leeds", "Any walks?", "Near Leeds, try Otley.", "Near […], try Otley."),
        ("User drinks green tea", "A drink?", "Have your green tea.", "Have your […]."),
        ("User's email is jo@example.com", "Where to?", "To jo@example.com.", "To […]."),
        ("User has lupus", "Do I have lupus?", "Yes, you have lupus.", "Yes, you have […]."),
        ("User takes insulin for diabetes", "Cake?", "Mind your diabetes.", "Mind your […]."),
    ],
)
def test_a_reply_that_was_shown_a_fact_loses_only_what_repeats_it(
    noor, fact, question, reply, left
):
    id = noor.remember(fact).id
    chat(noor, "a", question, reply)
    noor.forget(id)

    assert contents(noor) == [question, left or reply]


def test_a_turn_takes_along_the_reply_that_it_was_shown_for_and_no_other(noor):
    secret = noor.add_turn("user", "My door code is 4821.", session_id="a")
    chat(noor, "b", "What is my door code?", "It is 4821.")
    chat(noor, "c", "How do I oil a door?", "Put a drop on each hinge of the door.")
    noor.add_turn("assistant", "Flight 4821 is on time.", session_id="d")

    assert [record.content for record in noor.forget(secret.id).records][1:] == ["It is 4821."]
    assert len(contents(noor)) == 4


def test_the_same_word_in_another_sentence_of_the_turn_stays(learned):
    facts = {"I drink green tea": "User drinks green tea"}
    _, noor = learned(facts, "I drink green tea. My lawn is not green.", "Water it.")
    noor.forget(fact_with(noor, "tea").id)

    assert contents(noor, "turn")[0].endswith("[…]. My lawn is not green.")


def test_a_word_stays_where_it_says_another_fact(learned):
    facts = {"I have gout": "User has gout", "my mother has gout": "User's mother has gout"}
    _, noor = learned(facts, "I have gout and my mother has gout too.", "OK.")
    noor.forget(fact_with(noor, "User has").id)

    assert contents(noor, "turn")[0] == "[…] and my mother has gout too."
    assert "user: […] and my mother has gout too." in contents(noor, "summary")[0]


def test_a_saved_fact_leaves_the_message_that_it_was_saved_from(store, noor):
    tools = {tool.name: tool for tool in memory_tools(store, user_id="noor", edit=True)}
    noor.add_turn("user", "Please note that I have lupus. What is for dinner?")
    tools["save_memory"].invoke({"fact": "Noor has lupus."})
    tools["forget_memory"].invoke({"ids": [fact_with(noor, "lupus").id]})

    assert contents(noor) == ["Please note that I have […]. What is for dinner?"]


def test_what_save_memory_saved_outlives_the_turn_that_a_fact_was_learned_from(learned):
    store, noor = learned({"I keep bees": "User keeps bees"}, "I keep bees.", "Lovely.")
    memory_tools(store, user_id="noor")[1].invoke({"fact": "User keeps bees"})
    noor.update(noor.records(kinds=["turn"])[0].id, "It rains.")

    assert contents(noor, "fact") == ["User keeps bees"]


BEES = {"I keep bees": "User keeps bees", "I have lupus": "User has lupus"}


def test_forgotten_words_stay_out_of_an_edit_and_of_an_import(learned, open_store, tmp_path):
    store, noor = learned(BEES, "I keep bees. I have lupus.", "Noted.")
    turn = noor.records(kinds=["turn"])[0]
    noor.forget(fact_with(noor, "lupus").id)
    export_history(store, tmp_path / "all.jsonl")
    import_history(moved := open_store(tmp_path / "other"), tmp_path / "all.jsonl")
    noor = moved.user("noor")

    assert noor.update(turn.id, turn.content, dry_run=True).changed == []
    edited = noor.update(turn.id, "I keep bees. I have lupus. It rains.")
    assert edited.content.endswith("[…]. It rains.")
    assert "lupus" not in everything(noor)


def test_an_edit_of_a_turn_leaves_the_facts_of_its_other_sentences_as_they_are(learned):
    store, noor = learned(BEES, "I keep bees. I have lupus.", "Noted.")
    bees = noor.feedback(fact_with(noor, "bees").id, useful=True)
    noor.update(noor.records(kinds=["turn"])[0].id, "I keep bees. I have no illness.")

    assert noor.records(kinds=["fact"]) == [bees]
    store.flush()
    assert contents(noor, "fact") == [bees.content]


@pytest.mark.parametrize("edit", [{"content": "It rains."}, {"tags": ["home"]}])
def test_no_edit_of_a_turn_deletes_what_a_person_pinned_or_edited(learned, edit):
    _, noor = learned(BEES, "I keep bees. I have lupus.", "Noted.")
    noor.update(fact_with(noor, "bees").id, pinned=True)
    noor.update(fact_with(noor, "lupus").id, "User has asthma")
    noor.update(noor.records(kinds=["turn"])[0].id, **edit)

    facts = noor.records(kinds=["fact"], tags=edit.get("tags"))
    assert sorted(fact.content for fact in facts) == ["User has asthma", "User keeps bees"]


def test_what_a_person_wrote_goes_with_a_turn_only_if_it_holds_its_words(learned):
    _, noor = learned(BEES, "I keep bees. I have lupus.", "Noted.")
    noor.update(fact_with(noor, "bees").id, "User keeps bees and hens")
    noor.update(fact_with(noor, "lupus").id, "User has asthma")
    noor.update(noor.records(kinds=["summary"])[0].id, "They had a short chat.")
    noor.forget(noor.records(kinds=["turn"])[0].id)

    assert sorted(contents(noor)) == ["Noted.", "They had a short chat.", "User has asthma"]
    assert [word for word in ("bees", "lupus") if word in everything(noor)] == []


def test_an_end_that_a_person_set_outlasts_a_new_wording_until_they_remove_it(learned, clock):
    _, noor = learned(BEES, "I keep bees. I have lupus.", "Noted.")
    id, end = fact_with(noor, "bees").id, clock.now + timedelta(days=3)
    noor.update(id, valid_until=end)

    assert noor.update(id, "User keeps wasps").valid_until == end
    assert noor.update(id, valid_until=None).valid_until is None
    assert noor.restore(noor.versions(id)[0].id).valid_until == end
    with pytest.raises(InvalidInputError, match="Only a fact"):
        noor.update(noor.records(kinds=["turn"])[0].id, valid_until=end)


def test_a_thread_that_goes_on_with_the_old_words_does_not_store_them_again(learned):
    texts = ("I keep bees. I have lupus.", "Sorry about the lupus.")
    store, noor = learned(BEES, *texts)
    noor.forget(fact_with(noor, "lupus").id)
    conversation = noor.conversation("a")
    request = conversation.prepare(history(*texts, "What should I cook?"))
    conversation.record("Soup.")
    store.flush()

    assert str(request).count("lupus") == 2  # The client's own messages have it.
    assert "lupus" not in everything(noor)
    assert len(contents(noor, "turn")) == 4


@pytest.mark.parametrize("opening", [(), ("Hi", "Hello!")])
def test_regenerating_a_reply_does_not_bring_the_words_back(learned, opening):
    _, noor = learned(BEES, *opening, "I keep bees. I have lupus.", "Sorry about the lupus.")
    noor.forget(fact_with(noor, "lupus").id)
    conversation = noor.conversation("a")
    conversation.prepare(history(*opening, "I keep bees. I have lupus."))
    conversation.record("How many hives?")

    assert contents(noor, "turn") == [*opening, "I keep bees. […].", "How many hives?"]
    assert "lupus" not in everything(noor)


@pytest.mark.parametrize(
    ("message", "gone", "kept", "left"),
    [
        ("Soy celíaca y toco el piano.", "Soy celíaca", "toco el piano", "[…] y toco el piano."),
        ("我不吃面筋而且会弹钢琴。", "我不吃面筋", "会弹钢琴", "[…]而且会弹钢琴。"),
        ("Gluten makes me ill, I play piano.", "Gluten makes me ill", "I play piano", None),
    ],
)
def test_a_fact_in_other_words_than_its_turn_takes_what_was_quoted(
    learned, message, gone, kept, left
):
    _, noor = learned({gone: "User is coeliac", kept: "User plays piano"}, message, "OK.")
    noor.forget(fact_with(noor, "coeliac").id)

    assert contents(noor, "turn")[0] == (left or "[…], I play piano.")
    assert gone not in everything(noor)


def test_each_deletion_is_logged_with_its_cause_and_counts_and_no_text(learned, clock, caplog):
    store, noor = learned(BEES, "I keep bees. I have lupus.", "Noted.")
    noor.remember("User has a cold", ttl=timedelta(hours=1))
    clock.advance(hours=2)
    with caplog.at_level(logging.INFO, "memory_plugins"):
        noor.forget_all(dry_run=True)
        noor.forget(fact_with(noor, "lupus").id)
        noor.update(noor.records(kinds=["turn"])[0].id, "It rains.")
        store.maintain()

    lines = [line.split() for line in caplog.messages if line.startswith("Deleted")]
    assert [(line[2], *line[4:]) for line in lines] == [
        ("cause=forget", "fact=1", "reworded=2"),
        ("cause=edit", "fact=1", "summary=1", "reworded=1"),
        ("cause=expiry", "fact=1", "reworded=0"),
    ]
    assert [word for word in ("noor", "lupus", "bees", "cold") if word in caplog.text] == []


def test_forgotten_words_leave_only_hashes_that_need_the_stores_key(open_store, tmp_path):
    def left_by(agent_id):
        store = open_store(agent_id=agent_id)
        noor = store.user("noor")
        noor.conversation("a").prepare([{"role": "user", "content": "I have lupus, and bees."}])
        noor.forget(noor.remember("Noor has lupus").id)
        export_history(store, path := tmp_path / f"{agent_id}.jsonl")
        [turn] = [line for line in map(json.loads, path.read_text().splitlines()) if "role" in line]
        assert turn["content"] == "I have […], and bees."
        with store._core.users.read("noor") as memory:
            block = json.loads(memory.entries[turn["id"]].block)
        return {turn["removed"][0][1], *turn["former"], block["before"], block["checksum"]}

    assert left_by("one").isdisjoint(left_by("other"))
