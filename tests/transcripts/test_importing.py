import json
from datetime import UTC, datetime

import pytest

from memory_plugins import EmbedderError, InvalidInputError, import_history
from memory_plugins.testing import HashEmbedder, ScriptedLLM


def chat(*texts, **fields):
    roles = ("user", "assistant")
    messages = [{"role": roles[n % 2], "content": text} for n, text in enumerate(texts)]
    return {"messages": messages, **fields}


def long_chats(conversations, turns):
    return [
        chat(*(f"Hive {c} gave {t} jars of honey." for t in range(turns)), id=f"c{c}")
        for c in range(conversations)
    ]


def sessions(user):
    found = {}
    for turn in user.records():
        found.setdefault(turn.session_id, []).append(turn.content)
    return list(found.values())


@pytest.mark.parametrize("fields", [{}, {"id": "c1"}])
def test_a_message_that_was_said_twice_stays_twice(load, said, fields):
    for _ in range(2):
        load(chat("Yes", "Sure?", "Yes", **fields))
    assert said() == ["Yes", "Sure?", "Yes"]


def test_a_conversation_that_was_had_twice_stays_twice(load, jane):
    for _ in range(2):
        load([chat("Hi", "Hello"), chat("Hi", "Hello")])
    assert sessions(jane) == [["Hi", "Hello"]] * 2


@pytest.mark.parametrize("fields", [{}, {"id": "c1"}])
def test_a_conversation_that_has_grown_is_continued(load, jane, fields):
    texts = ["Hi", "Hello", "Bees?", "Yes", "Hi"]
    assert [load(chat(*texts[:size], **fields)).imported for size in (2, 4, 5)] == [2, 2, 1]
    assert sessions(jane) == [texts]


def test_a_file_that_was_saved_again_adds_nothing(load):
    load(chat("Zo\u00eb\nkeeps bees"))
    assert load(chat("Zoe\u0308\r\nkeeps\u00a0bees")).already_stored == 1


def test_what_an_earlier_release_imported_is_not_imported_again(load, jane, samples):
    hello, hives = "7550ba819d2e4642f3931c18eae85178", "1b3fef6cd0f1c1ea563173a7de39d6ac"
    jane.add_turn("user", "Hi", id=hello)
    jane.forget(jane.remember("Has three hives", id=hives).id)
    assert load(chat("Hi")).already_stored == 1
    load(samples / "mem0.json")
    load(samples / "chatgpt.json")
    assert "Has three hives" not in [record.content for record in jane.records()]
    assert jane.get("970565ef9a8acc49e8d6b1ac3f053d9e").content == "Thanks."


def test_conversations_that_only_open_alike_stay_apart(load, jane):
    load(chat("Hi", "Hello", "Bees?"))
    load(chat("Hi", "Hello", "Boats?"))
    assert sessions(jane) == [["Hi", "Hello", "Bees?"], ["Hi", "Hello", "Boats?"]]


def test_an_interrupted_import_resumes(open_store, write):
    class Failing(HashEmbedder):
        budget = 300

        def embed(self, texts):
            self.budget -= len(texts)
            if self.budget < 0:
                raise OSError("unplugged")
            return super().embed(texts)

    embedder = Failing()
    store = open_store(embedder=embedder)
    chats = [{"messages": each["messages"]} for each in long_chats(40, 10)]
    with pytest.raises(EmbedderError):
        import_history(store, write(chats), user_id="jane")
    kept = len(store.user("jane").records())
    embedder.budget = 400 - kept
    report = import_history(store, write(chats), user_id="jane")
    assert 0 < kept < 400
    assert (report.already_stored, report.imported) == (kept, 400 - kept)
    assert sessions(store.user("jane")) == [[m["content"] for m in c["messages"]] for c in chats]


def test_importing_again_keeps_edits_and_revives_nothing(load, jane, said):
    load(chat("Secret", "Wrong", "Fine"))
    secret, wrong, _ = jane.records()
    jane.forget(secret.id)
    jane.update(wrong.id, "Right")
    report = load(chat("Secret", "Wrong", "Fine"), learn=True)
    assert [turn.content for turn in jane.records(kinds=["turn"])] == ["Right", "Fine"]
    assert (report.imported, report.skipped) == (0, {"forgotten or expired in this store": 1})
    assert not any("Secret" in text for text in said())


def test_a_dry_run_counts_what_an_import_then_does(load, samples, store):
    counted = load(samples / "chatgpt.json", dry_run=True)
    assert store.users() == []
    assert counted == load(samples / "chatgpt.json")


def test_tags_go_on_turns_and_facts(load, samples, jane):
    load(samples / "kura.json", tags=["old"])
    load(samples / "mem0.json", tags=["old"])
    assert len(jane.records(tags=["old"])) == 5


def test_the_redact_hook_sees_imported_text(open_store, write):
    store = open_store(redact=lambda text: text.replace("7731", "****"))
    for learn in (False, True):
        import_history(store, write(chat("My code is 7731.")), user_id="jane", learn=learn)
    assert [t.content for t in store.user("jane").records(kinds=["turn"])] == ["My code is ****."]


class TestWhoseItIs:
    TWO = (chat("Ana's", user_id="ana"), chat("Bo's", user_id="bo"))

    def test_the_files_users_are_kept(self, load, store):
        load(self.TWO, user_id=None)
        assert [sessions(store.user(id)) for id in ("ana", "bo")] == [[["Ana's"]], [["Bo's"]]]

    def test_the_callers_user_wins_over_a_files_only_user(self, load, store):
        load(self.TWO[:1])
        assert store.users() == ["jane"]

    def test_one_user_is_picked_out_of_several(self, load, store):
        assert load(self.TWO, user_id="bo").skipped == {"belongs to another user": 1}
        assert (store.users(), sessions(store.user("bo"))) == (["bo"], [["Bo's"]])

    def test_several_users_are_never_merged(self, load, store):
        with pytest.raises(InvalidInputError, match="history of 2 users"):
            load(self.TWO)
        assert store.users() == []

    def test_no_user_at_all_is_an_error(self, load):
        with pytest.raises(InvalidInputError, match="--user"):
            load(chat("Hi"), user_id=None)


class TestCost:
    def test_no_llm_is_called_then_or_later(self, open_store, write, clock):
        llm = ScriptedLLM()
        store = open_store(llm=llm)
        assert import_history(store, write(long_chats(2, 20)), user_id="jane").llm_calls == 0
        clock.advance(days=2)
        store.flush()
        store.maintain()
        assert llm.calls == []

    def test_learning_takes_the_few_calls_that_the_dry_run_said(self, open_store, write):
        llm = ScriptedLLM()
        store, path = open_store(llm=llm), write(long_chats(5, 40))
        import_history(store, path, user_id="jane")
        estimate = import_history(store, path, user_id="jane", learn=True, dry_run=True).llm_calls
        assert llm.calls == []
        report = import_history(store, path, user_id="jane", learn=True)
        assert report.llm_calls == len(llm.calls) == estimate == 20
        assert import_history(store, path, user_id="jane", learn=True).llm_calls == 0

    def test_learning_resumes_after_the_llm_fails(self, open_store, write):
        path = write(long_chats(5, 40))
        with open_store(llm=ScriptedLLM(summary=["One.", "Two.", TimeoutError()])) as store:
            assert import_history(store, path, user_id="jane", learn=True).failed
        llm = ScriptedLLM()
        store = open_store(llm=llm)
        report = import_history(store, path, user_id="jane", learn=True)
        jane = store.user("jane")
        assert (report.imported, report.failed) == (0, [])
        assert sum(call.task == "summary" for call in llm.calls) == 13
        summaries = jane.records(kinds=["summary"], include_superseded=True)
        covered = sorted(id for summary in summaries for id in summary.sources)
        assert covered == sorted(turn.id for turn in jane.records(kinds=["turn"]))

    def test_a_fact_is_dated_by_its_imported_turn(self, open_store, write):
        llm = ScriptedLLM(facts=json.dumps({"facts": ["User had knee surgery"]}))
        store = open_store(llm=llm)
        path = write(chat("I had knee surgery yesterday.", created_at="2021-03-10"))
        import_history(store, path, user_id="jane", learn=True)
        [fact] = store.user("jane").records(kinds=["fact"])
        assert fact.at == datetime(2021, 3, 10, tzinfo=UTC)
        assert "2021-03-10" in next(call.user for call in llm.calls if call.task == "facts")


@pytest.mark.parametrize(
    "options", [{"format": "csv"}, {"tags": "old"}, {"user_id": ""}, {"path": None}]
)
def test_a_bad_argument_is_refused(store, samples, options):
    with pytest.raises(InvalidInputError):
        import_history(store, **{"path": samples / "kura.json", "user_id": "jane"} | options)
