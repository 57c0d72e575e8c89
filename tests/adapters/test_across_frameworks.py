import json
import subprocess
import sys

import pytest

from tests.adapters import bots
from tests.adapters.scripted import turns

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_a_locomo_conversation_goes_in_by_langchain_and_out_by_llama_index(
    shared_data, open_store, local_embedder, clock
):
    sample = json.loads((shared_data / "locomo" / "locomo5.json").read_text(encoding="utf-8"))[0]
    sessions = {k: v for k, v in sample["conversation"].items() if isinstance(v, list)}
    texts = {turn["dia_id"]: turn["text"] for session in sessions.values() for turn in session}

    with open_store(embedder=local_embedder) as store:
        for session_id, session in sessions.items():
            bot = bots.Conversation(store, session_id=session_id)
            said = [*(turn["text"] for turn in session), ""]
            for question, reply in zip(said[::2], said[1::2], strict=False):
                bot.say(question, reply)
            clock.advance(days=7)
        store.flush()

    store = open_store(embedder=local_embedder)
    jane, qa = store.user("jane"), sample["qa"][0]
    assert [text for _, text in turns(jane)] == list(texts.values())
    evidence = texts[qa["evidence"][0]]
    hers, his = bots.Function(store), bots.Function(store, user_id="bob")
    hers.say(qa["question"])
    his.say(qa["question"])
    assert evidence in hers.script.prompt
    assert his.script.prompt == f"{bots.SYSTEM}\n{qa['question']}"
    important = jane.recall(qa["question"], min_importance=0.8)
    assert {hit.record.kind for hit in important} == {"summary"}


@pytest.mark.parametrize(
    ("adapter", "extra", "absent"),
    [("langchain", "langchain", "langchain_classic"), ("llama_index", "llamaindex", "llama_index")],
)
def test_a_missing_extra_is_named(adapter, extra, absent):
    code = f"import sys; sys.modules[{absent!r}] = None; import memory_plugins.{adapter}"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    error = result.stderr.splitlines()[-1]
    assert "MissingExtraError" in error
    assert f'pip install ".[{extra}]"' in error
