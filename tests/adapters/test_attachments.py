"""A picture or a file leaves its kind and name in the turn, and never its bytes."""

import pytest
from langchain_core.messages import HumanMessage
from llama_index.core.base.llms import types
from llama_index.core.memory import Memory

from memory_plugins.langchain import LongTermMemory, with_memory
from memory_plugins.llama_index import AgentMemory, LongTermMemoryBlock
from tests.adapters.scripted import LangChainModel, Script, turns

BYTES = "UElYRUxT"
URI = f"data:image/png;base64,{BYTES}"
SOURCE = {"type": "base64", "media_type": "application/pdf", "data": BYTES}
WORDS = {"type": "text", "text": "Look."}
PARTS = [
    ({"type": "image_url", "image_url": {"url": URI}}, "[image]"),
    ({"type": "image_url", "image_url": "https://a.test/x/a%20b.png?k=1"}, '[image "a b.png"]'),
    ({"type": "input_image", "image_url": "https://ann:secret@a.test"}, "[image]"),
    ({"type": "input_audio", "input_audio": {"data": BYTES, "format": "wav"}}, "[audio]"),
    ({"type": "file", "file": {"filename": "tax.pdf", "file_data": URI}}, '[file "tax.pdf"]'),
    ({"type": "input_file", "filename": 'a"\n.pdf', "file_data": URI}, '[file "a\' .pdf"]'),
    (
        {"type": "image", "source": {"type": "url", "url": "https://a.test/b.jpg"}},
        '[image "b.jpg"]',
    ),
    ({"type": "document", "title": "Lease", "source": SOURCE}, '[file "Lease"]'),
    ({"type": "video", "base64": BYTES, "extras": {"filename": "a.mp4"}}, '[video "a.mp4"]'),
    ({"type": "media", "mime_type": "audio/ogg", "data": BYTES}, "[audio]"),
    ({"document": {"name": "Lease", "source": {"bytes": b"PIXELS"}}}, '[file "Lease"]'),
]


def through_an_sdk(store, content):
    chat = store.user("jane").conversation()
    assert content[-1] in chat.prepare([{"role": "user", "content": content}])[0]["content"]
    chat.record("Noted.")


def through_a_model(store, content):
    model = with_memory(LangChainModel(script=Script()), store, user_id="jane")
    model.invoke([HumanMessage(content)])


def through_a_chain(store, content):
    memory = LongTermMemory(store, user_id="jane")
    memory.save_context({"input": HumanMessage(content)}, {"output": "Noted."})


@pytest.mark.parametrize("send", [through_an_sdk, through_a_model, through_a_chain])
def test_each_providers_part_leaves_its_kind_and_name(store, jane, send):
    send(store, [WORDS, *(part for part, _ in PARTS)])
    assert turns(jane)[0][1].splitlines() == ["Look.", *(mark for _, mark in PARTS)]


@pytest.mark.parametrize("is_stock", [False, True])
def test_llama_indexs_blocks_leave_their_kind_and_name(store, jane, tmp_path, is_stock):
    (picture := tmp_path / "cat.png").write_bytes(b"PIXELS")
    blocks = [
        types.ImageBlock(path=picture),
        types.ImageBlock(url=URI),
        types.AudioBlock(url="https://a.test/call.mp3"),
        types.DocumentBlock(data=BYTES.encode(), title="Lease"),
    ]
    memory = AgentMemory(store, user_id="jane")
    if is_stock:
        memory = Memory.from_defaults(memory_blocks=[LongTermMemoryBlock(store, user_id="jane")])
    memory.put(types.ChatMessage(role="user", blocks=blocks))
    memory.get()
    marks = '[image "cat.png"]\n[image]\n[audio "call.mp3"]\n[file "Lease"]'
    assert turns(jane) == [("user", marks)]


def test_a_thread_of_pictures_is_stored_once(jane):
    history = []
    for reply in ("A cat.", "A dog.", "A cat."):
        history.append({"role": "user", "content": [PARTS[0][0]]})
        chat = jane.conversation("today")
        chat.prepare(history)
        chat.record(reply)
        history.append({"role": "assistant", "content": reply})
    assert [text for _, text in turns(jane)] == [
        *("[image]", "A cat.", "[image]", "A dog.", "[image]", "A cat.")
    ]


def test_a_turn_that_was_stored_without_its_mark_is_recognised(jane):
    asked = jane.add_turn("user", "Look.", session_id="today")
    chat = jane.conversation("today")
    chat.prepare([{"role": "user", "content": [WORDS, PARTS[0][0]]}])
    assert [turn.id for turn in jane.records()] == [asked.id]


def test_a_recorded_tools_picture_leaves_its_mark(jane):
    call = {"type": "tool_use", "id": "1", "name": "screenshot", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [PARTS[6][0]]}
    said = [("user", "Look."), ("assistant", [call]), ("user", [result])]
    chat = jane.conversation(record_tools=["screenshot"])
    chat.prepare([{"role": role, "content": content} for role, content in said])
    assert turns(jane)[-1][1].endswith('Result: [image "b.jpg"]')
