"""Running inside an application."""

import asyncio
import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import chromadb
from langchain_classic.chains import ConversationChain

from memory_plugins.langchain import LongTermMemory
from memory_plugins.testing import HashEmbedder, ScriptedLLM
from tests.faults.support import Model, turns


def test_a_chain_that_holds_the_memory_can_be_deep_copied(store, noor):
    memory = LongTermMemory(store=store, user_id="noor")
    clone = copy.deepcopy(ConversationChain(llm=Model(replies=["Noted."]), memory=memory))
    clone.invoke({"input": "I restore old radios."})

    assert turns(noor, "user") == ["I restore old radios."]


def test_slow_summaries_do_not_hold_up_another_users_recall(open_store):
    release = threading.Event()
    llm = ScriptedLLM(summary=lambda prompt: release.wait(30) and "They talked about kites.")
    store = open_store(llm=llm, embedder=HashEmbedder())
    noor, *leaving = (store.user(name) for name in ("noor", *"abcdef"))
    for user in (noor, *leaving):
        user.add_turn("user", "I build kites.", session_id="s")

    async def recalls_in_time():
        # The size that Python gives the default executor on two cores.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(6))
        endings = [asyncio.create_task(user.aend_session("s")) for user in leaving]
        await asyncio.sleep(0.2)
        recall = asyncio.create_task(noor.arecall("kites"))
        done, _ = await asyncio.wait([recall], timeout=2)
        release.set()
        await asyncio.gather(recall, *endings)
        return bool(done)

    assert asyncio.run(recalls_in_time())


def test_an_edit_keeps_a_pin_set_meanwhile_by_another_store(open_store, tmp_path):
    editing, pinned = threading.Event(), threading.Event()

    class SlowOnTheEdit(HashEmbedder):
        def embed(self, texts):
            if "User rents in Graz" in texts:
                editing.set()
                pinned.wait(3)
            return super().embed(texts)

    def worker(embedder):
        client = chromadb.EphemeralClient()
        return open_store(client, agent_id=tmp_path.name, embedder=embedder).user("noor")

    one, other = worker(HashEmbedder()), worker(SlowOnTheEdit())
    fact = one.remember("User rents in Linz")
    with ThreadPoolExecutor(1) as pool:
        edit = pool.submit(other.update, fact.id, "User rents in Graz")
        assert editing.wait(10)
        one.update(fact.id, pinned=True)
        pinned.set()
        edit.result()

    record = one.get(fact.id)
    assert (record.content, record.pinned) == ("User rents in Graz", True)
