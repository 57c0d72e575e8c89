"""Secrets and encoded files are not kept, and ids give no text away."""

import base64
import json
import random
import shutil
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from memory_plugins import (
    InvalidInputError,
    Policy,
    compact,
    export_history,
    import_history,
    redact_secrets,
)
from memory_plugins.langchain import LangGraphStore
from memory_plugins.testing import HashEmbedder, ScriptedLLM
from tests.faults.talking import chat, contents, history

KEY = "sk-" + "a1B2" * 12
CARD = " ".join(["4111", *["1111"] * 3])
PASSWORD = "maple" + "Tr33s"
PICTURE = base64.b64encode(random.Random(0).randbytes(6000)).decode()


def tell(user, clock, *messages):
    """Say each message in a chat of its own, a day after the one before."""
    for message in messages:
        user.add_turn("user", message, session_id=uuid4().hex)
        clock.advance(days=1)


def command(*arguments):
    line = [sys.executable, "-m", "memory_plugins", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=120, check=True)


def saved(path, *texts):
    path.write_text(json.dumps({"messages": history(*texts)}))
    return path


@pytest.mark.parametrize(
    ("what", "secret"),
    [("API key", KEY), ("password", "maple" + "Tr33s"), ("card number", CARD)],
    ids=["key", "password", "card"],
)
def test_by_default_a_secret_is_neither_stored_nor_replayed(noor, clock, what, secret):
    tell(noor, clock, f"My {what} is {secret} and the Acme shop rejects it.")

    recalled = noor.context(f"Which {what} does the Acme shop reject?").text
    assert "Acme" in recalled
    assert secret not in recalled + str(contents(noor))


@pytest.mark.parametrize(
    ("sentence", "secret"),
    [
        ("The card expires 04/29, cvv {}.", "123"),
        ("My bank pin is {}.", "4096"),
        ("Log in as noor, pw {}", "maple" + "Tr33s"),
        ("Mein Passwort ist {}.", "Ahorn" + "baum77"),
        ("Mi contraseña es {}.", "arce" + "Rojo77"),
        ("我的密钥是{}请保存", "AK" + "IA" + "Z7Q2" * 4),
    ],
    ids=["cvv", "pin", "pw", "german", "spanish", "key in chinese"],
)
def test_redact_secrets_hides_secrets_as_people_write_them(sentence, secret):
    assert secret not in redact_secrets(sentence.format(secret))


def test_a_redacting_store_reopened_without_the_argument_stores_no_secret(open_store, caplog):
    open_store(redact=redact_secrets).close()
    noor = open_store().user("noor")
    noor.add_turn("user", f"My API key is {KEY}")

    assert contents(noor) == ["My API key is [SECRET]"]
    assert "redact" not in caplog.text


def test_the_command_line_stores_no_secret(open_store, folder):
    command("remember", f"The API key is {KEY}", "--user", "noor", "--store", folder)

    assert contents(open_store().user("noor")) == ["The API key is [SECRET]"]


def test_no_way_of_writing_takes_a_secret_to_the_disk_or_a_model(open_store, folder, tmp_path):
    class Watched(HashEmbedder):
        def embed(self, texts):
            seen.extend(texts)
            return super().embed(texts)

    seen, llm, said = [], ScriptedLLM(), f"the password is {PASSWORD}"
    store = open_store(embedder=Watched(), llm=llm)
    noor = store.user("noor")
    noor.add_turn("user", said, metadata={"login": {"password": PASSWORD, "pin": 40964096}})
    noor.update(noor.remember(said).id, f"Now {said}", metadata={"note": [said]})
    store.shared("team").remember(said)
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "vault"}}]}
    result = {"role": "tool", "tool_call_id": "1", "content": json.dumps({"password": PASSWORD})}
    noor.conversation("a", record_tools=["vault"]).prepare([*history(said), call, result])
    import_history(store, saved(tmp_path / "chat.json", said), user_id="noor")
    noor.recall(said, history=[said])
    store.flush()
    store.close()

    on_disk = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"the password is [SECRET]" in on_disk
    assert llm.calls
    for secret in (PASSWORD, "40964096"):
        assert secret.encode() not in on_disk
        assert secret not in str([seen, llm.calls])


def test_a_secret_that_is_asked_for_or_repeated_is_hidden_without_its_name(noor):
    texts = ["I am locked out.", "What is your password?", PASSWORD, "Thanks."]
    chat(noor, "a", *texts, "My PIN is 4096.", "4096 is easy to guess, unlike 140967.", "Ok", "Bye")

    assert contents(noor) == [
        *("I am locked out.", "What is your password?", "[SECRET]", "Thanks."),
        *("My PIN is [SECRET].", "[SECRET] is easy to guess, unlike 140967.", "Ok", "Bye"),
    ]


def test_the_model_that_answers_gets_the_message_as_it_was_sent(noor):
    request = noor.conversation("a").prepare(history(f"Is {KEY} well formed?"))

    assert KEY in str(request)


def test_the_policy_holds_at_once_for_a_store_that_is_already_open(open_store):
    one, other = open_store(), open_store()
    noor = other.user("noor")
    for wanted, stored in ((False, KEY), (True, "[SECRET]")):
        one.set_policy(Policy(redact_secrets=wanted))
        assert noor.add_turn("user", KEY).content == stored


def test_redact_is_applied_as_well_and_a_writer_without_it_is_warned_once(open_store, caplog):
    def hide_names(text):
        return text.replace("Noor", "[NAME]")

    with open_store(redact=hide_names) as store:
        assert (
            store.user("noor").add_turn("user", f"Noor has {KEY}").content == "[NAME] has [SECRET]"
        )
    open_store(redact=hide_names).user("noor").remember("Noor rows")
    noor = open_store().user("noor")
    noor.recall("rowing")
    assert "hide_names" not in caplog.text
    noor.remember("Noor sings")
    noor.remember("Noor swims")
    assert caplog.text.count("redact=hide_names") == 1


@pytest.mark.parametrize("fields", [None, ["provider", "auth.refresh_token", "auth.pin", "note"]])
def test_a_langgraph_value_comes_back_exactly_and_its_secrets_stay_out_of_prompts(
    open_store, store, noor, tmp_path, fields
):
    items, token = LangGraphStore(store), "r7Qx" * 10
    value = {
        "provider": "acme",
        "auth": {"refresh_token": token, "pin": 4096},
        "note": f"Use {KEY}",
    }
    items.put(("memories", "noor"), "diet", {"text": "Noor is allergic to sesame."})
    items.put(("memories", "noor"), "calendar", value, index=fields)
    export_history(store, tmp_path / "all.jsonl")
    copy = open_store(agent_id="copy")
    import_history(copy, tmp_path / "all.jsonl")

    shown = str([noor.conversation("a").prepare(history("Is acme my calendar?")), contents(noor)])
    assert "sesame" in shown
    assert "acme;" in shown
    assert [secret for secret in (token, KEY, "4096") if secret in shown] == []
    for each in (items, LangGraphStore(copy)):
        assert each.get(("memories", "noor"), "calendar").value == value


# Ids


def test_two_stores_give_the_same_words_different_ids(open_store, tmp_path):
    ids, mem0 = [], tmp_path / "mem0.json"
    mem0.write_text(json.dumps({"results": [{"id": "1", "memory": "Has three hives"}]}))
    for folder in ("one", "other"):
        store = open_store(tmp_path / folder)
        noor = store.user("noor")
        chat(noor, "a", "My door code is 4821.", "Noted.")
        import_history(store, [saved(tmp_path / "chat.json", "I row."), mem0], user_id="noor")
        ids.append({id for record in noor.records() for id in (record.id, record.session_id)})

    assert len(ids[0]) == 7
    assert ids[0] & ids[1] == {"a", None}


@pytest.mark.parametrize("move", ["backup", "compact", "reembed", "export", "export one user"])
def test_a_store_knows_its_chats_after_it_is_copied(open_store, folder, tmp_path, move):
    store, texts = open_store(embedder=HashEmbedder()), ["Hi", "Hello.", "I see a lawyer.", "Good."]
    noor, file = store.user("noor"), saved(tmp_path / "chat.json", "I row.", "I am in debt.")
    chat(noor, "a", *texts)
    import_history(store, file, user_id="noor")
    noor.forget(
        *(r.id for r in noor.records() if r.content in ("I see a lawyer.", "I am in debt."))
    )
    kept = contents(noor)
    if move == "backup":
        store.backup(tmp_path / "copy")
        store = open_store(tmp_path / "copy", embedder=HashEmbedder())
    elif move == "compact":
        compact(folder)
    elif move == "reembed":
        store.reembed(HashEmbedder(16), progress=False)
    else:
        export_history(store, tmp_path / "all.jsonl", user_id="noor" if "one" in move else None)
        store = open_store(agent_id="copy", embedder=HashEmbedder())
        if "one" in move:
            chat(store.user("wei"), "a", "I was here first.", "So you were.")
        import_history(store, tmp_path / "all.jsonl")
    store.user("noor").conversation("a").prepare(history(*texts[:3]))
    import_history(store, file, user_id="noor")

    assert contents(store.user("noor")) == kept


def test_a_thread_from_a_store_of_format_2_is_not_stored_twice(open_store, folder):
    fixture = Path(__file__).parents[1] / "storage" / "format_2"
    shutil.copytree(fixture / "store", folder)
    jane = open_store(agent_id="guide", embedder=HashEmbedder(16)).user("jane")
    messages = json.loads((fixture / "thread.json").read_text("utf-8"))["messages"]
    jane.conversation("chat").prepare(messages)
    jane.forget(jane.records(session_id="chat", kinds=["turn"])[-1].id)
    jane.conversation("chat").prepare(messages)

    said = [record.content for record in jane.records(session_id="chat", kinds=["turn"])]
    assert said == [message["content"] for message in messages[:2]]


@pytest.mark.parametrize("at_first", [False, True])
def test_a_chat_with_a_secret_is_recognised_after_the_policy_changes(
    open_store, tmp_path, at_first
):
    store = open_store(embedder=HashEmbedder(), policy=Policy(redact_secrets=at_first))
    noor, texts = store.user("noor"), ["Hi", "Hello.", f"My pw is {PASSWORD}", f"{PASSWORD}, then."]
    file = saved(tmp_path / "chat.json", *texts)
    chat(noor, "a", *texts)
    import_history(store, file, user_id="noor")
    before = noor.records(include_superseded=True)
    store.set_policy(Policy(redact_secrets=not at_first))
    again = noor.conversation("a")
    again.prepare(history(*texts[:3]))
    again.record(texts[3])
    import_history(store, file, user_id="noor")

    assert [r.id for r in noor.records(include_superseded=True)] == [r.id for r in before]


# Encoded files


def holds_picture(text):
    return any(PICTURE[start : start + 24] in text for start in range(0, len(PICTURE) - 23, 8))


@pytest.fixture
def sent_a_picture(noor, clock):
    image = f"![photo](data:image/png;base64,{PICTURE})"
    message = f"Here is the crack in my kitchen wall. {image} Is it serious?"
    chat = noor.conversation("a")
    request = chat.prepare([{"role": "user", "content": message}])
    assert PICTURE in str(request)  # The model still gets what the user sent.
    chat.record("It looks like a plaster crack.")
    noor.end_session("a")
    clock.advance(days=2)


@pytest.mark.usefixtures("sent_a_picture")
@pytest.mark.parametrize(
    "question",
    ["What was wrong with my kitchen wall?", "What did we discuss last time?"],
    ids=["topic", "latest"],
)
def test_a_picture_inlined_in_a_message_stays_out_of_later_prompts(noor, question):
    recalled = noor.context(question).text

    assert not holds_picture(recalled)
    assert "crack in my kitchen wall" in recalled


@pytest.mark.usefixtures("sent_a_picture")
def test_a_picture_inlined_in_a_message_stays_out_of_the_summary(noor):
    [summary] = noor.records(kinds=["summary"])

    assert not holds_picture(summary.content)
    assert "crack" in summary.content


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (f'<img src="data:image/jpeg;base64,{PICTURE}">', '<img src="[image/jpeg data]">'),
        (f"data:application/pdf;name=a.pdf;base64,{PICTURE}", "[application/pdf data]"),
        ("data:image/svg+xml,%3Csvg" + "%20x%3D%221%22" * 9, "[image/svg+xml data]"),
        (json.dumps({"file": PICTURE}), '{"file": "[base64 data]"}'),
        (base64.encodebytes(random.Random(1).randbytes(2000)).decode(), "[base64 data]\n"),
        (base64.urlsafe_b64encode(random.Random(1).randbytes(999)).decode(), "[base64 data]"),
        *((text, text) for text in ("ACGT" * 200, "9f3c" * 200, "data:image/png;base64,...")),
    ],
    ids=lambda text: text[:20],
)
def test_an_encoded_file_leaves_a_mark_whatever_the_policy(open_store, written, stored):
    noor = open_store(embedder=HashEmbedder(), policy=Policy(redact_secrets=False)).user("noor")

    assert noor.add_turn("user", f"See {written} please").content == f"See {stored} please"


def test_a_photo_that_is_larger_than_a_record_does_not_lose_its_message(store, noor, tmp_path):
    message = f"Is this mould? data:image/png;base64,{PICTURE * 400}"
    chat(noor, "a", message, "No.", "Sure?", "Yes.")
    import_history(store, saved(tmp_path / "chat.json", message), user_id="wei")

    assert contents(noor) == ["Is this mould? [image/png data]", "No.", "Sure?", "Yes."]
    assert contents(store.user("wei")) == contents(noor)[:1]
    with pytest.raises(InvalidInputError, match="limit"):
        noor.conversation("a").prepare(history(message * 7))
