import json
from datetime import UTC, datetime, timedelta
from typing import get_args

import pytest

from memory_plugins import InvalidInputError
from memory_plugins._transfer.detecting import READERS
from memory_plugins._transfer.report import ImportFormat

EXCHANGE = {
    ("user", "I keep bees in Orléans."),
    ("assistant", "How many hives?"),
    ("user", "Three."),
}
TOOL, SYSTEM = "tool call or result", "system prompt"


def test_every_named_format_has_a_reader():
    assert set(get_args(ImportFormat)) == set(READERS)


@pytest.mark.parametrize(
    ("name", "format", "skipped"),
    [
        ("claude.json", "claude", {"message on an abandoned branch": 1}),
        ("openai.jsonl", "openai", {SYSTEM: 1, TOOL: 2}),
        ("log.jsonl", "openai", {}),
        ("sharegpt.json", "sharegpt", {TOOL: 2}),
        ("langchain.json", "langchain", {SYSTEM: 1, TOOL: 2}),
        ("llamaindex.json", "llamaindex", {TOOL: 1}),
        ("kura.json", "kura", {}),
    ],
)
def test_a_format_gives_what_was_said_and_only_once(load, samples, jane, name, format, skipped):
    report = load(samples / name)
    assert (report.formats, report.imported, report.skipped) == ([format], 3, skipped)
    records = jane.records()
    assert {(turn.role, turn.content) for turn in records} == EXCHANGE

    again = load(samples / name, format=format)
    assert (again.imported, again.already_stored, again.warnings) == (0, 3, [])
    assert jane.records() == records


def test_chatgpt_gives_the_final_branch_with_its_times(load, samples, jane):
    report = load(samples / "chatgpt.json")
    start = datetime.fromtimestamp(1_700_000_000, UTC)
    assert [(t.role, t.content, (t.at - start).total_seconds()) for t in jane.records()] == [
        ("user", "I keep bees in Orléans.", 1.25),
        ("assistant", "How many hives?", 1.25),
        ("user", "These three. When do I harvest?", 60),
        ("assistant", "In July, near Orléans.", 64),
        ("user", "Thanks.", 90),
    ]
    assert {(t.session_id, t.metadata["title"]) for t in jane.records()} == {("bees", "Bees")}
    assert report.skipped == {
        TOOL: 2,
        "hidden message": 1,
        "content of type 'user_editable_context'": 1,
        "content of type 'thoughts'": 1,
        "message on an abandoned branch": 1,
        "conversation with memory turned off": 1,
    }


def node(parent, text, at=None):
    message = {"author": {"role": "user"}, "content": {"parts": [text]}, "create_time": at}
    return {"parent": parent, "message": message}


def test_chatgpt_without_a_current_node_follows_the_newest_leaf(load, said):
    mapping = {"a": node(None, "a", 1), "new": node("a", "new", 9), "old": node("a", "old", 5)}
    load([{"id": "c", "mapping": mapping}])
    assert said() == ["a", "new"]


def test_chatgpt_survives_a_cycle(load, said):
    load([{"id": "c", "current_node": "b", "mapping": {"a": node("b", "a"), "b": node("a", "b")}}])
    assert said() == ["a", "b"]


def test_an_older_claude_export_is_read_in_order(load, said):
    sent = [{"sender": "human", "text": "One"}, {"sender": "assistant", "text": "Two"}]
    load([{"uuid": "c", "chat_messages": sent}])
    assert said() == ["One", "Two"]


def test_geminis_thoughts_are_not_what_it_said(load, said):
    thought = {"text": "The user wants a time.", "thought": True}
    replies = [[thought], [thought, {"text": "At noon.", "thought": False}]]
    report = load({"messages": [{"role": "model", "parts": parts} for parts in replies]})
    assert (said(), report.skipped) == (["At noon."], {"content of type 'thought'": 1})


def test_a_log_of_the_providers_replies_keeps_only_what_was_answered(load, said):
    cited = [{"type": "text", "text": "At "}, {"type": "text", "text": "two.", "citations": [{}]}]
    search = [{"type": "text", "text": "Searching."}, {"type": "server_tool_use"}]
    log = [
        {"type": "additional_tools", "role": "developer", "tools": []},
        {"role": "assistant", "content": "I will look.", "phase": "commentary"},
        {"type": "custom_tool_call", "call_id": "1", "name": "timetable", "input": "Hvar"},
        {"role": "assistant", "content": None, "refusal": "I cannot."},
        {"role": "assistant", "audio": {"id": "a", "transcript": "At noon."}},
        {"role": "assistant", "content": search + cited},
    ]
    assert load(log).warnings == []
    assert said() == ["I cannot.", "At noon.", "Searching.\nAt two."]


def test_claudes_index_is_refused_with_what_to_do(load):
    with pytest.raises(InvalidInputError, match="Download the conversations archives"):
        load({"data_files": [{"export_url": "https://example.invalid/conversations-000.zip"}]})


def test_a_log_keeps_its_sessions_and_times(load, samples, jane):
    load(samples / "log.jsonl")
    start = datetime(2025, 3, 1, 7, tzinfo=UTC)
    assert [(turn.session_id, (turn.at - start).seconds) for turn in jane.records()] == [
        ("s1", 0),
        ("s2", 60),
        ("s1", 120),
    ]


def test_the_responses_api_is_read(load, said):
    load(
        [
            {"role": "user", "content": [{"type": "input_text", "text": "Rain?"}]},
            {"type": "function_call", "call_id": "1", "name": "wx", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "dry"},
            {"role": "assistant", "content": [{"type": "output_text", "text": "No."}]},
        ]
    )
    assert said() == ["Rain?", "No."]


def test_text_under_an_unknown_key_is_a_fault_and_not_an_empty_message(load):
    with pytest.raises(InvalidInputError, match=r"no 'content'.*'utterance'"):
        load([{"role": "user", "utterance": "I keep bees."}])


@pytest.mark.parametrize("role", ["Human", " USER: ", "ｕｓｅｒ"])
def test_a_role_is_known_however_it_was_typed(load, jane, role):
    load([{"role": role, "content": "Hi"}])
    assert jane.records()[0].role == "user"


def test_a_message_with_no_text_is_skipped_by_its_type(load):
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    assert load([image]).skipped == {"content of type 'image_url'": 1}


@pytest.mark.parametrize("at", [1740816000, "1740816000.0", 1740816000000, "2025-03-01 08:00"])
def test_epoch_and_iso_times_are_read(load, jane, at):
    load([{"role": "user", "content": "Hi", "timestamp": at}])
    assert jane.records()[0].at == datetime(2025, 3, 1, 8, tzinfo=UTC)


def test_an_ambiguous_date_is_not_guessed(load):
    with pytest.raises(InvalidInputError, match=r"line 1: .* write '01/02/2025' as an ISO time"):
        load([{"role": "user", "content": "Hi", "timestamp": "01/02/2025"}])


def test_an_older_chat_store_is_encoded_twice(load, jane):
    load(json.dumps(json.dumps({"store": {"u1": [{"role": "chatbot", "content": "Hello"}]}})))
    assert [(t.session_id, t.role, t.content) for t in jane.records()] == [
        ("u1", "assistant", "Hello")
    ]


def test_mem0_gives_facts(load, samples, jane):
    assert load(samples / "mem0.json").imported == 2
    bees, hives = jane.records(kinds=["fact"])
    assert (bees.content, bees.at) == (
        "Keeps bees in Orléans",
        datetime(2025, 3, 1, 16, tzinfo=UTC),
    )
    assert hives.metadata == {"categories": ["hobbies"], "source": {"app": "chat"}}
    assert (hives.session_id, hives.expires_at) == ("r1", datetime(2030, 7, 1, tzinfo=UTC))
    assert load(samples / "mem0.json").already_stored == 2


def test_mem0s_expired_and_broken_memories_do_not_stop_the_rest(load, said, clock):
    yesterday = (clock.now - timedelta(days=1)).date().isoformat()
    results = [
        {"memory": "Gone", "expiration_date": yesterday},
        {"memory": " "},
        {"memory": "Here today", "expiration_date": clock.now.date().isoformat()},
    ]
    report = load({"results": results})
    assert said() == ["Here today"]
    assert report.skipped == {"expired memory": 1, "unreadable": 1}


@pytest.mark.parametrize(
    ("size", "paging", "hint"),
    [(20, {}, "top_k"), (3, {"next": "?page=2"}, "page="), (21, {}, ""), (20, {"next": None}, "")],
)
def test_mem0s_first_page_is_pointed_out_with_the_way_to_get_the_rest(load, size, paging, hint):
    report = load({"results": [{"memory": f"Fact {n}"} for n in range(size)], **paging})
    assert [hint in warning for warning in report.warnings] == [True] * bool(hint)


def chatgpt_reply(text):
    message = {"author": {"role": "assistant"}, "content": {"parts": [text]}}
    return {"id": "c", "mapping": {"a": {"message": message}}}


@pytest.mark.parametrize(
    ("marked", "kept"),
    [
        ("Hive plans\ue202https://example.org/h", "[Hive plans](https://example.org/h)"),
        ("Hive plans\ue202turn0search1", "Hive plans"),
        ("Hive plans", "Hive plans"),
    ],
)
def test_a_chatgpt_link_keeps_its_text(load, said, marked, kept):
    load([chatgpt_reply(f"See \ue200url\ue202{marked}\ue201 first.")])
    assert said() == [f"See {kept} first."]


@pytest.mark.parametrize("format", [None, "chatgpt"])
def test_an_export_inside_an_object_is_read(load, said, format):
    load({"conversations": [chatgpt_reply("In July.")]}, format=format)
    assert said() == ["In July."]


def test_a_claude_export_gives_voice_notes_and_whole_cited_sentences(load, said):
    note = {"type": "voice_note", "title": "Bees", "text": "When do I harvest?"}
    cited = [
        {"type": "text", "text": "Harvest "},
        {"type": "text", "text": "in July", "citations": [{"url": "https://example.org"}]},
        {"type": "text", "text": "."},
    ]
    sent = [{"sender": "human", "content": [note]}, {"sender": "assistant", "content": cited}]
    load([{"uuid": "c", "chat_messages": sent}])
    assert said() == ["When do I harvest?", "Harvest in July."]


def test_inline_reasoning_is_not_imported(load, said):
    load([{"role": "assistant", "content": "<think>She keeps bees.</think>\nIn July."}])
    assert said() == ["In July."]


def test_a_forced_format_that_does_not_fit_says_why(load, samples):
    with pytest.raises(InvalidInputError, match="chatgpt format: mapping: Field required"):
        load(samples / "claude.json", format="chatgpt")
