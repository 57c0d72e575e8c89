"""Files that the libraries themselves write, and ours as Kura reads them."""

import json
from datetime import UTC, datetime

import pytest
from kura.checkpoints import JSONLCheckpointManager
from kura.types import Conversation, ConversationSummary, Message
from langchain_core import messages as lc
from langchain_core.load import dumpd
from llama_index.core.llms import ChatMessage
from llama_index.core.storage.chat_store import SimpleChatStore

from memory_plugins import export_history
from memory_plugins.testing import ScriptedLLM

EXCHANGE = [("user", "I keep bees in Orléans."), ("assistant", "How many hives?")]


def langchain_history():
    return [
        lc.SystemMessage("Be brief."),
        lc.HumanMessage([{"type": "text", "text": "I keep bees in Orléans."}]),
        lc.AIMessage("", tool_calls=[{"name": "wx", "args": {}, "id": "t1"}]),
        lc.ToolMessage("dry", tool_call_id="t1"),
        lc.AIMessageChunk("How many hives?"),
    ]


@pytest.mark.parametrize(
    "dump",
    [
        lc.messages_to_dict,
        lc.convert_to_openai_messages,
        dumpd,
        lambda messages: dumpd({"messages": messages}),
        lambda messages: [message.model_dump() for message in messages],
    ],
)
def test_langchains_dumps_import_once(load, jane, dump):
    for _ in range(2):
        assert load(dump(langchain_history())).warnings == []
    assert [(turn.role, turn.content) for turn in jane.records()] == EXCHANGE


def test_llamaindexs_messages_import(load, jane):
    # `persist` fails on some pairs of llama-index-core and pydantic, so its parts are dumped.
    dumped = [
        ChatMessage(role=role, content=text).model_dump(mode="json") for role, text in EXCHANGE
    ]
    file = json.loads(SimpleChatStore().json()) | {"store": {"u1": dumped}}
    assert SimpleChatStore.from_dict(file).get_keys() == ["u1"]
    load(file)
    assert [(turn.role, turn.content) for turn in jane.records()] == EXCHANGE


def test_kuras_dump_imports(load, jane, tmp_path):
    at = datetime(2025, 3, 1, 8, tzinfo=UTC)
    messages = [Message(created_at=at, role=role, content=text) for role, text in EXCHANGE]
    chat = Conversation(chat_id="c1", created_at=at, messages=messages, metadata={"plan": "pro"})
    Conversation.generate_conversation_dump([chat], tmp_path / "dump.json")
    load(tmp_path / "dump.json")
    assert [(t.role, t.content, t.at, t.session_id, t.metadata) for t in jane.records()] == [
        (*sent, at, "c1", {"plan": "pro"}) for sent in EXCHANGE
    ]


def test_kura_loads_our_exports(open_store, tmp_path, clock):
    analysis = '{"summary": "A question about caf\\u00e9s.", "user_frustration": 4}'
    store = open_store(llm=ScriptedLLM(analysis=analysis))
    for user in map(store.user, ("bo", "jane")):
        for role, text in [("system", "Be brief."), ("client", "Zoë 🐝"), ("attorney", "Go on.")]:
            user.add_turn(role, text, session_id="s1")
        user.analyze("s1")

    assert export_history(store, tmp_path / "dump.json", format="kura") == 2
    assert export_history(store, tmp_path / "summaries.jsonl", format="kura-summaries") == 2

    chats = Conversation.from_conversation_dump(tmp_path / "dump.json")
    assert [(sent.role, sent.content, sent.created_at) for sent in chats[0].messages] == [
        ("user", "Zoë 🐝", clock.now),
        ("assistant", "Go on.", clock.now),
    ]
    checkpoints = JSONLCheckpointManager(str(tmp_path))
    summaries = checkpoints.load_checkpoint("summaries", ConversationSummary)
    assert [s.chat_id for s in summaries] == [c.chat_id for c in chats] == ["bo/s1", "jane/s1"]
    assert (summaries[0].summary, summaries[0].user_frustration) == ("A question about cafés.", 4)
    assert (tmp_path / "summaries.jsonl").read_bytes().isascii()
