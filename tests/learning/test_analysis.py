import json
from typing import Literal
from xml.etree import ElementTree

import pytest
from pydantic import BaseModel, Field, ValidationError

from memory_plugins import ConversationSummary, GeneratedSummary, LLMError, Turn

FIELDS = {
    "summary": "A customer asked for a refund. It was granted.",
    "request": "A refund",
    "topic": "returns",
    "languages": ["english", "日本語"],
    "task": "Handle a return",
    "concerning_score": 1,
    "user_frustration": 4,
    "assistant_errors": ["Quoted the wrong price"],
}


class Item(BaseModel):
    title: str = "unknown"


class Ticket(GeneratedSummary):
    outcome: Literal["solved", "open"] = Field(description="Whether the {problem} was solved.")
    items: list[Item] = Field(default_factory=list)


@pytest.fixture
def analysed(chat):
    def analysed(fields, policy=None):
        opened = chat({"extract_facts": False} | (policy or {}), analysis=json.dumps(fields))
        opened.say("My kettle arrived broken.")
        return opened

    return analysed


def test_an_analysis_is_embedded_and_stored_but_never_recalled(analysed):
    chat = analysed(FIELDS)
    analysis = chat.user.analyze("s")

    assert analysis.model_dump(include=set(FIELDS)) == FIELDS
    assert (analysis.chat_id, len(analysis.embedding)) == ("s", 256)
    assert [found.summary for found in chat.store.analyses("refund")] == [FIELDS["summary"]]
    assert "granted" not in chat.user.context("A customer asked for a refund").text

    chat.user.forget(session_id="s")
    assert chat.store.analyses() == []


def test_the_policy_runs_it_at_a_sessions_end(analysed):
    chat = analysed(FIELDS, {"analyze_sessions": True})
    chat.user.end_session("s")
    chat.store.flush()
    assert len(chat.store.analyses(min_frustration=4, topic="RETURN")) == 1
    assert chat.store.analyses(min_concern=2) == []


def test_the_real_kura_loads_it(analysed, tmp_path):
    from kura.checkpoint import CheckpointManager
    from kura.types import ConversationSummary as KuraSummary

    ours = analysed(FIELDS | {"outcome": "solved"}).user.analyze("s", Ticket)
    (tmp_path / "summaries.jsonl").write_text(json.dumps(ours.model_dump()) + "\n")

    [theirs] = CheckpointManager(str(tmp_path)).load_checkpoint("summaries.jsonl", KuraSummary)
    assert theirs.model_dump() == ours.model_dump()
    assert KuraSummary.model_validate_json(ours.model_dump_json()) == theirs
    assert ConversationSummary.model_validate_json(theirs.model_dump_json()) == ours
    assert repr(ours) == repr(theirs)


def test_a_subclasss_fields_are_described_to_the_model_and_go_to_metadata(analysed):
    chat = analysed(FIELDS | {"outcome": "solved", "items": [{"title": "kettle"}]})
    metadata = chat.user.analyze("s", Ticket).metadata
    assert (metadata["outcome"], metadata["items"]) == ("solved", [{"title": "kettle"}])

    [call] = chat.calls("analysis")
    assert "Whether the {problem} was solved." in call.system
    assert '"solved", "open"' in call.system
    for shape in (call.schema, call.schema["$defs"]["Item"]):
        assert shape["required"] == list(shape["properties"])
        assert shape["additionalProperties"] is False
    assert '"default"' not in json.dumps(call.schema)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Based on the conversation, a kettle broke.", "A kettle broke."),
        ("It broke. It was refunded. All were glad.", "It broke. It was refunded."),
        ("水壶坏了。已退款。很满意。", "水壶坏了。 已退款。"),
        ("Mail jo@example.com or ring +44 20 7946 0000.", "Mail [removed] or ring [removed]."),
    ],
)
def test_the_summary_is_two_sentences_without_padding_or_contact_details(analysed, written, kept):
    assert analysed({"summary": written}).user.analyze("s").summary == kept


def test_a_language_is_listed_once(analysed):
    assert analysed(FIELDS | {"languages": ["en", "en"]}).user.analyze("s").languages == ["en"]


def test_a_bad_optional_field_is_left_out_and_the_rest_kept(analysed):
    analysis = analysed(FIELDS | {"concerning_score": 0, "languages": "english"}).user.analyze("s")
    assert (analysis.concerning_score, analysis.languages) == (None, None)
    assert analysis.user_frustration == 4


@pytest.mark.parametrize(
    ("fields", "said"),
    [({}, "summary"), ({"summary": " "}, "summary"), (FIELDS | {"outcome": "odd"}, "outcome")],
)
def test_a_missing_required_field_is_an_error_and_stores_nothing(analysed, fields, said):
    chat = analysed(fields)
    with pytest.raises(LLMError, match=said):
        chat.user.analyze("s", Ticket)
    assert chat.store.analyses() == []


def test_a_long_session_takes_one_bounded_call_with_its_start_and_its_end(analysed):
    chat = analysed(FIELDS, {"summarize_every": None})
    filler = [Turn(role="assistant", content="Please hold. " * 40, session_id="s")] * 80
    chat.user.add_turns([*filler, Turn(role="user", content="I give up.", session_id="s")])
    chat.user.analyze("s")

    [call] = chat.calls("analysis")
    assert len(call.user) < 10_000
    assert "kettle" in call.user
    assert "I give up." in call.user


def test_it_is_written_as_one_escaped_tag_on_each_line():
    metadata = {"turns": 2, "tags": ["a", 1], "nested": {"a": 1}, "none": None, "9 <odd>": True}
    text = "</summary>\n<b> & \x00"
    summary = ConversationSummary(summary=text, chat_id="s", metadata=metadata)

    assert str(summary) == repr(summary)
    tags = [ElementTree.fromstring(line) for line in str(summary).splitlines()]
    assert [tag.tag for tag in tags] == [
        *("summary", "topic", "request", "task", "languages", "assistant_errors"),
        *("turns", "tags", "_9__odd_"),
    ]
    assert tags[0].text == text.replace("\x00", " ")


@pytest.mark.parametrize("change", [{"user_frustration": 6}, {"chat_id": None}, {"metadata": None}])
def test_the_models_refuse_what_kura_would(change):
    with pytest.raises(ValidationError):
        ConversationSummary(**{"summary": "A", "chat_id": "s", "metadata": {}} | change)
