"""What was forgotten stops reaching the model, and nothing else is lost."""

from datetime import timedelta

import pytest

from memory_plugins import NotFoundError
from memory_plugins.langchain import LangGraphStore, memory_tools
from tests.support.chats import chat, contents, fact_with, files_with, history, knowing, web_client


@pytest.fixture
def api(store):
    with web_client(store, "noor") as client:
        yield client


def post(api, route, **body):
    return api.post(route, json=body).raise_for_status().json()


def test_forgetting_with_the_tool_leaves_an_unrelated_reply(store, noor):
    fact = noor.remember("User drinks green tea")
    reply = "Water the lawn early in the morning and it will stay green."
    chat(noor, "garden", "How do I look after a lawn in a heatwave?", reply)
    tools = {tool.name: tool for tool in memory_tools(store, user_id="noor", edit=True)}
    tools["forget_memory"].invoke({"ids": [fact.id]})

    assert noor.get(fact.id) is None
    assert reply in contents(noor, "turn")


def test_forgetting_a_turn_keeps_its_echo_out_of_later_prompts(noor, clock):
    chat(noor, "a", "My door code is 4821.", "Got it, your door code is 4821.")
    noor.forget(noor.records(kinds=["turn"])[0].id)
    clock.advance(days=1)

    assert "4821" not in noor.context("What is my door code?").text


def test_forgetting_a_fact_keeps_its_source_turn_out_of_the_context(open_store, clock):
    store = open_store(llm=knowing({"I have diabetes": "User has diabetes"}))
    noor = store.user("noor")
    noor.add_turn("user", "I have diabetes.")
    store.flush()
    noor.forget(fact_with(noor, "diabetes").id)
    clock.advance(days=1)

    assert "diabetes" not in noor.context("Do I have any health conditions?").text


def test_forgetting_a_fact_keeps_a_summary_that_says_it_out_of_the_context(open_store, clock):
    def summary(prompt):
        return "The user has diabetes and asked for snacks." if "diabetes" in prompt else "Snacks."

    store = open_store(llm=knowing({"I have diabetes": "User has diabetes"}, summary=summary))
    noor = store.user("noor")
    chat(noor, "a", "I have diabetes. Any snack ideas?", "Try almonds or plain yoghurt.")
    noor.end_session("a")
    store.flush()
    noor.forget(fact_with(noor, "diabetes").id)
    clock.advance(days=1)

    assert "diabetes" not in noor.context("Which snacks did I ask for?", kinds=["summary"]).text


def test_an_edited_fact_does_not_put_its_old_source_in_the_profile(open_store):
    store = open_store(llm=knowing({"I have diabetes": "User has diabetes"}))
    noor = store.user("noor")
    noor.add_turn("user", "I have diabetes.")
    store.flush()
    noor.update(fact_with(noor, "diabetes").id, "User has asthma")

    assert "asthma" in noor.profile().text
    assert "diabetes" not in noor.profile().text


def test_forgetting_one_fact_and_fixing_a_typo_keeps_the_turns_other_fact(open_store):
    facts = {"I keep bees": "User keeps bees", "I play the chello": "User plays the chello"}
    store = open_store(llm=knowing(facts | {"I play the cello": "User plays the cello"}))
    noor = store.user("noor")
    turn = noor.add_turn("user", "I keep bees. I play the chello.")
    store.flush()
    noor.forget(fact_with(noor, "bees").id)
    noor.update(turn.id, "I keep bees. I play the cello.")
    store.flush()

    assert contents(noor, "fact") == ["User plays the cello"]


@pytest.mark.parametrize(
    "by_hand",
    [{"content": "They want a weekend ramble."}, {"pinned": True}],
    ids=["edited", "pinned"],
)
def test_deleting_a_facts_replies_over_http_keeps_a_summary_kept_by_hand(api, by_hand):
    fact = post(api, "facts", content="User lives in Leeds")
    said = history("Where could I walk this weekend?", "You live in Leeds, so try Otley Chevin.")
    post(api, "turns", turns=[turn | {"session_id": "a"} for turn in said])
    [summary] = post(api, "end-session", session_id="a")
    api.patch(f"records/{summary['id']}", json=by_hand).raise_for_status()
    edit = {"content": "User lives in York"}
    api.patch(f"records/{fact['id']}", params={"replies": True}, json=edit).raise_for_status()

    assert api.get(f"records/{summary['id']}").status_code == 200


def test_nothing_follows_from_a_patch_with_unchanged_text(api):
    said = history("My boat is called Marigold.", "Marigold is a lovely name for a boat.")
    turn, reply = post(api, "turns", turns=said)
    api.patch(f"records/{turn['id']}", params={"replies": True}, json={"content": turn["content"]})

    assert api.get(f"records/{reply['id']}").status_code == 200


def test_a_fact_corrected_to_a_lasting_one_outlives_the_old_end(open_store, clock):
    said = "I am in Lisbon until Friday"
    store = open_store(llm=knowing({said: "User is in Lisbon until Friday"}))
    noor = store.user("noor")
    noor.add_turn("user", f"{said}.")
    store.flush()
    noor.update(fact_with(noor, "Lisbon").id, "User lives in Lisbon for good")
    clock.advance(days=30)

    assert "Lisbon for good" in noor.profile().text


def test_delete_memory_with_dry_run_deletes_nothing(api):
    fact = post(api, "facts", content="User keeps bees")
    api.delete("memory", params={"dry_run": True})

    assert api.get(f"records/{fact['id']}").status_code == 200


def test_forgotten_text_has_left_the_files_after_close(open_store, tmp_path):
    store = open_store()
    noor = store.user("noor")
    noor.add_turn("user", "I keep bees.")
    noor.forget(noor.add_turn("user", "I am seeing a divorce lawyer, Ms Quillfeather.").id)
    store.close()

    assert files_with(tmp_path / "memory", "Quillfeather") == []
    assert contents(open_store().user("noor"), "turn") == ["I keep bees."]


def test_what_save_memory_saved_outlives_an_identical_record_with_a_ttl(store, noor, clock):
    noor.remember("Noor prefers aisle seats.", ttl=timedelta(hours=1))
    tools = {tool.name: tool for tool in memory_tools(store, user_id="noor")}
    tools["save_memory"].invoke({"fact": "Noor prefers aisle seats."})
    clock.advance(days=2)

    assert "aisle" in noor.context("Which seat do I prefer?").text


def test_forgetting_by_text_that_is_no_id_says_so(noor):
    fact = noor.remember("User sees a therapist")
    with pytest.raises(NotFoundError, match="takes ids"):
        noor.forget(fact.id, "User sees a therapist")

    assert [noor.forget(fact.id), noor.forget(fact.id)] == [1, 0]


def test_forgetting_a_user_reaches_langgraph_items_under_their_id(store, noor):
    items = LangGraphStore(store)
    store.user("wei").remember("User rows")
    own = [("noor", "memories"), ("memories", "noor"), ("acme", "noor", "notes"), ("noor",)]
    others = [("wei", "memories"), ("memories", "wei"), ("noora",), ("chats", "noor", "wei")]
    for namespace in (*own, *others):
        items.put(namespace, "diet", {"text": "Allergic to sesame."})
    items.put(own[0], "hidden", {"text": "Not searched."}, index=False)

    assert noor.forget_all(dry_run=True) == len(own)
    assert len(items.list_namespaces()) == len(own + others)
    assert noor.forget_all().left == [others[-1]]
    assert store.user("memories").forget_all().left == [others[0]]
    assert sorted(items.list_namespaces()) == sorted(others)
