import io
import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_plugins import InvalidInputError, NotFoundError, import_history
from memory_plugins._transfer import files, json_stream


def chat(text):
    return {"messages": [{"role": "user", "content": text}]}


def lines(*items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def shard(text):
    message = {"author": {"role": "user"}, "content": {"content_type": "text", "parts": [text]}}
    return json.dumps([{"id": text, "mapping": {"n": {"message": message}}}])


SHARDS = {
    "conversations-000.json": shard("First"),
    "conversations-001.json": shard("Second"),
    "user.json": '{"email": "jane@example.invalid"}',
    "chat.html": "<html>",
}


def test_every_shard_of_an_archive_is_read(load, said):
    report = load(zipped(SHARDS | {"__MACOSX/._conversations-000.json": "\0"}))
    assert (said(), report.conversations, report.warnings) == (["First", "Second"], 2, [])


def test_an_unzipped_folder_is_the_same_as_its_archive(load, write, tmp_path):
    for name, text in SHARDS.items():
        write(text, name)
    assert load(tmp_path).imported == 2
    assert load(zipped(SHARDS)).already_stored == 2


def test_an_archive_of_archives_is_read_and_so_is_its_folder(load, said, write, tmp_path):
    inside = {
        "Conversations_7f-chatgpt-0001.zip": zipped(SHARDS),
        "Conversations_7f-chatgpt-0002.zip": zipped({"conversations.json": shard("Third")}),
        "Files_7f-files-0001.zip": zipped({"upload.json": json.dumps(chat("An upload"))}),
    }
    members = {f"User Online Activity/{name}": data for name, data in inside.items()}
    report = load(zipped(members | {"User Profile/profile.json": "{}", "report.html": "<html>"}))
    assert (said(), report.warnings) == (["First", "Second", "Third"], [])
    for name, data in inside.items():
        write(data, name)
    assert (load(tmp_path).already_stored, len(said())) == (3, 3)


def test_several_paths_make_one_import(store, samples):
    paths = [samples / "kura.json", str(samples / "mem0.json")]
    assert import_history(store, paths, user_id="jane").formats == ["kura", "mem0"]


def test_the_format_comes_from_the_keys_and_not_the_name(load, samples):
    claude = (samples / "claude.json").read_bytes()
    assert load(zipped({"conversations.json": claude})).formats == ["claude"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_a_file_is_read_however_it_was_saved(load, said, encoding, newline):
    load(lines(chat("Zoë\u2028🐝"), chat("Two")).replace("\n", newline).encode(encoding))
    assert said() == ["Zoë\u2028🐝", "Two"]


def test_half_an_emoji_does_not_lose_the_message(load, said):
    load([chat("Bees \ud83d")])
    assert said() == ["Bees \ufffd"]


def test_a_bad_line_is_reported_and_the_rest_is_read(load, said):
    report = load(lines(chat("One")) + '{"messages": [{"ro\n' + lines({"messages": 5}, chat("Two")))
    assert said() == ["One", "Two"]
    assert report.skipped == {"unreadable": 2}
    assert report.warnings[0].startswith("chats.json, line 2: not valid JSON")
    assert report.warnings[1].startswith("chats.json, line 3: not valid in the openai format")


def test_a_file_is_given_up_after_ten_broken_lines_in_a_row(load, said):
    report = load(("{bad\n" * 9 + lines(chat("One"))) * 2 + "{bad\n" * 10 + lines(chat("Two")))
    assert (said(), report.skipped) == (["One", "One"], {"unreadable": 28})
    assert report.warnings[-1].endswith("the rest of the file was not read")


def test_a_conversation_that_is_too_deep_does_not_stop_an_array(load, said):
    deep = json.loads("[" * 200 + "]" * 200)
    report = load([chat("One"), chat("Deep") | {"extra": deep}, chat("Two")])
    assert said() == ["One", "Two"]
    assert "limit of 100 levels" in report.warnings[0]


def test_an_array_that_is_cut_short_gives_what_it_has(load, said):
    report = load(json.dumps([chat("One"), chat("Two")])[:-9])
    assert said() == ["One"]
    assert "the rest of the file was not read" in report.warnings[0]


def test_a_value_of_countless_parts_is_refused_and_the_next_line_is_read(load, said):
    commas = {"messages": [{"role": "user", "content": "1," * 400_000}]}
    report = load('{"messages":[' + "{}," * 1_000_000 + "{}]}\n" + json.dumps(commas))
    assert "line 1: one JSON value has more parts than the limit" in report.warnings[0]
    assert said() == ["1," * 400_000]


def test_a_message_past_the_limit_is_reported_and_its_conversation_kept(load, said):
    messages = [{"role": "user", "content": text} for text in ("x" * 1_000_001, "Short")]
    assert "limit is 1,000,000" in load(messages).warnings[0]
    assert said() == ["Short"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "no conversation"),
        ("[]", "no conversation"),
        ("role,content\nuser,hi\n", "not valid JSON"),
        ('{"name": "Jane", "plan": "pro"}', "its keys: 'name', 'plan'"),
        ("[1, 2]", "not a JSON object"),
        ("[" * 200_000, "limit of 100 levels"),
        (lines(chat("Zoë")).encode("cp1252"), "not UTF-8"),
        (zipped({"photo.png": "x"}), "no .json or .jsonl file"),
        (zipped({"a.zip": zipped({"b.zip": zipped(SHARDS)})}), "no .json or .jsonl file"),
        (zipped({"conversations.zip": "PK damaged"}), "could not be read"),
        (zipped(SHARDS)[:100], "could not be read"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_with_nothing_to_read_is_refused_with_the_cause(load, store, data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        load(data)
    assert store.users() == []


def test_an_archive_that_unpacks_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(files, "UNPACK_ALLOWANCE", 1000)
    with pytest.raises(InvalidInputError, match="unpacks to 2,000,000 bytes"):
        load(packed := zipped({"conversations.json": " " * 2_000_000}))
    with pytest.raises(InvalidInputError, match="unpacks to 2,00"):
        load(zipped({"conversations.zip": packed}))


def test_a_missing_path_stops_the_import_before_it_starts(store, samples):
    with pytest.raises(NotFoundError, match="typo"):
        import_history(store, [samples / "kura.json", samples / "typo"], user_id="jane")
    assert store.users() == []


def test_reading_takes_no_more_memory_for_a_larger_file(load, write):
    def peak(conversations):
        path = write([json.loads(shard(f"{n} " + "bee " * 100))[0] for n in range(conversations)])
        tracemalloc.start()
        try:
            assert load(path, dry_run=True).imported == conversations
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(3000) < 1.5 * peak(300)


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
trees = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.dictionaries(st.text(), trees, max_size=3), max_size=3), st.integers(1, 9))
def test_streaming_agrees_with_json_wherever_the_chunks_end(items, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", chunk)
        for text in (json.dumps(items, indent=1), lines(*items)):
            assert [v.data for v in json_stream.values(io.StringIO(text)) if v] == items
