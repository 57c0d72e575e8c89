"""Random runs of chat, learning, edits and forgetting, through every entry point, against a model.

Everything that the user tells has a marker, a made-up word, so any text can be traced. The model
knows where each marker was said, which fact holds it, and whether it was forgotten.
"""

import asyncio
import json
import random
import re
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest
from mcp import Client

import memory_plugins
from memory_plugins import Policy, Record, langchain, llama_index
from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._cli import main
from memory_plugins._mcp.server import build
from memory_plugins.testing import HashEmbedder, ScriptedLLM
from tests.support.chats import history, web_client

MARKER = re.compile(r"zq[a-z]{6}")
LANGUAGES = [
    (" and ", ".", {"I own a {}": "User owns a {}", "I play the {}": "User plays the {}"}),
    (". ", "!", {"I collect {}": "User collects {}", "I study {}": "User studies {}"}),
    (" y ", ".", {"cultivo {}": "Usuario cultiva {}", "vendo {}": "Usuario vende {}"}),
    ("，", "。", {"我收藏{}": "用户收藏{}", "我研究{}": "用户研究{}"}),
]
OPENING = ("Hi", "Hello!")


@dataclass
class Told:
    """One thing that the user told. `markers` has its own, and then one for each edit."""

    said: str
    fact: str
    turn: str
    markers: list[str]
    live: str
    is_in_turn: bool = True
    is_pinned: bool = False


@dataclass
class Model:
    told: list[Told] = field(default_factory=list)
    forgotten: set[str] = field(default_factory=set)
    threads: dict[str, list[str]] = field(default_factory=dict)
    script: dict[str, str] = field(default_factory=dict)

    def forget_fact(self, told):
        self.told.remove(told)
        self.forgotten.update(told.markers)

    def forget_turn(self, id):
        for told in [told for told in self.told if told.turn == id]:
            own, told.is_in_turn = told.markers[0], False
            self.forgotten.add(own)
            if told.live == own:
                self.told.remove(told)


class Run:
    def __init__(self, seed, open_store, folder, clock, capsys):
        self.dice, self.model, self.stack = random.Random(seed), Model(), ExitStack()
        self.open_store, self.folder, self.clock, self.capsys = open_store, folder, clock, capsys
        self.llm = ScriptedLLM(facts=self.extraction, summary=self.summary, replaces="no")
        self.policy = Policy(summarize_every=4, summarizer=("auto", "extractive")[seed % 2])
        self.reopen()

    def extraction(self, prompt):
        facts = [(said, text) for said, text in self.model.script.items() if said in prompt]
        return json.dumps({"facts": [{"said": s, "text": t, "replaces": []} for s, t in facts]})

    def summary(self, prompt):
        return f"They spoke of: {', '.join(dict.fromkeys(MARKER.findall(prompt)))}."

    def marker(self):
        return "zq" + "".join(self.dice.choices("bcdfghklmnprt", k=6))

    def records(self):
        return {record.id: record for record in self.user.records(include_superseded=True)}

    def describe(self):
        return "\n".join(
            map(str, [*self.model.told, *(r.content for r in self.records().values())])
        )

    def pick_fact(self):
        facts = self.user.records(kinds=["fact"])
        pairs = [(t, fact) for t in self.model.told for fact in facts if t.live in fact.content]
        return self.dice.choice(pairs) if pairs else (None, None)

    def pick_turn(self):
        turns = sorted(
            {t.turn for t in self.model.told if t.is_in_turn}, key=list(self.records()).index
        )
        return self.dice.choice(turns) if turns else None

    # The entry points

    def by_tool(self, door, name, **arguments):
        if door == "mcp":

            async def call():
                async with Client(
                    build(AdapterOptions(store=self.store, user_id="jane"))
                ) as client:
                    return (await client.call_tool(name, arguments)).content[0].text

            return asyncio.run(call())
        tools = door.memory_tools(self.store, user_id="jane", edit=True)
        tool = tools[["search", "save", "update", "forget"].index(name.split("_")[0])]
        return tool.invoke(arguments) if door is langchain else tool(**arguments).content

    def by_command(self, *arguments):
        with pytest.raises(SystemExit) as stop:
            main([*arguments, "--user", "jane", "--store", str(self.folder), "--json"])
        printed = self.capsys.readouterr()
        assert not stop.value.code, printed.err
        return json.loads(printed.out)

    def by_http(self, method, path, body=None, **query):
        return self.api.request(method, path, json=body, params=query).raise_for_status().json()

    def as_listed(self, listed, act):
        """Act, and check that it deleted and changed just what the dry run had listed."""
        before = self.records()
        listed = listed()
        listed = listed if isinstance(listed, dict) else vars(listed)
        assert self.records() == before
        act()
        after = self.records()
        gone = {id: record for id, record in before.items() if id not in after}
        changed = {id: after[id] for id in before if after.get(id, before[id]) != before[id]}
        for name, actual in {"records": gone, "changed": changed}.items():
            assert {r.id: r for r in map(Record.model_validate, listed[name])} == actual

    def forget(self, id):
        door = self.dice.choice(["api", "command", "http", "mcp", langchain, llama_index])

        def run(dry_run):
            if door == "command":
                return self.by_command("forget", id, "--dry-run" if dry_run else "--yes")
            if door == "http":
                return self.by_http("DELETE", f"records/{id}", dry_run=dry_run)
            if door == "api" or dry_run:
                return self.user.forget(id, dry_run=dry_run)
            return self.by_tool(door, "forget_memory", ids=[id])

        for _ in range(2):  # The second time, nothing is left to do.
            self.as_listed(lambda: run(True), lambda: run(False))

    def update(self, id, content, tools=()):
        door = self.dice.choice(["api", "command", "http", *tools])

        def listed():
            if door == "command":
                return self.by_command("update", id, content, "--dry-run")
            if door == "http":
                return self.by_http("POST", "preview-update", {"id": id, "content": content})
            return self.user.update(id, content, dry_run=True)

        def act():
            if door == "http":
                self.by_http("PATCH", f"records/{id}", {"content": content})
            elif door == "command":
                self.by_command("update", id, content)
            elif door == "api":
                self.user.update(id, content)
            else:
                assert self.by_tool(door, "update_memory", id=id, fact=content) == "Updated."

        self.as_listed(listed, act)

    # The steps

    def request(self, session, texts):
        conversation = self.user.conversation(session)
        request = json.dumps(conversation.prepare(history(*texts)))
        for marker in self.model.forgotten:  # The client's own messages may still have it.
            assert request.count(marker) == " ".join(texts).count(marker)
        return conversation

    def say(self):
        session = self.dice.choice("abc")
        if session not in self.model.threads:
            self.request(session, OPENING[:1]).record(OPENING[1])
        thread = self.model.threads.setdefault(session, list(OPENING))
        joint, end, forms = self.dice.choice(LANGUAGES)
        markers = [self.marker() for _ in forms]
        facts = {s.format(m): f.format(m) for (s, f), m in zip(forms.items(), markers, strict=True)}
        thread.append(joint.join(facts) + end)
        conversation = self.request(session, thread)
        turn = self.user.records(kinds=["turn"], session_id=session)[-1]
        thread.append(f"Noted: {markers[0]}, {markers[1]}.")
        conversation.record(thread[-1])
        self.model.script |= facts
        for (said, fact), marker in zip(facts.items(), markers, strict=True):
            self.model.told.append(Told(said, fact, turn.id, [marker], marker))
        self.clock.advance(minutes=self.dice.choice([0, 1, 600]))

    def regenerate(self):
        if self.model.threads:
            session, thread = self.dice.choice(list(self.model.threads.items()))
            known = [m for m in MARKER.findall(thread[-2]) if m not in self.model.forgotten]
            thread[-1] = f"Once more ({self.dice.random()}): {', '.join(known)}."
            self.request(session, thread[:-1]).record(thread[-1])

    def learn(self):
        self.llm.calls.clear()
        assert self.store.flush().failed == []
        assert self.model.forgotten.isdisjoint(MARKER.findall(str(self.llm.calls)))
        facts = [MARKER.search(fact.content)[0] for fact in self.user.records(kinds=["fact"])]
        assert sorted(facts) == sorted(told.live for told in self.model.told), self.describe()

    def forget_a_fact(self):
        told, fact = self.pick_fact()
        if told:
            self.forget(fact.id)
            self.model.forget_fact(told)

    def forget_a_turn(self):
        if id := self.pick_turn():
            self.forget(id)
            self.model.forget_turn(id)

    def edit_a_fact(self):
        told, fact = self.pick_fact()
        if told:
            told.markers.append(marker := self.marker())
            told.live = marker
            self.update(fact.id, f"Prefers {marker}", ["mcp", langchain, llama_index])

    def edit_a_turn(self):
        """The editor starts from the stored text, or from the words that the client still has."""
        if id := self.pick_turn():
            marker, stored = self.marker(), self.user.get(id).content
            said, fact = f"I bake {marker}", f"User bakes {marker}"
            sent = (t for thread in self.model.threads.values() for t in thread[2::2])
            own = {told.markers[0] for told in self.model.told if told.turn == id}
            text = next((t for t in sent if own <= set(MARKER.findall(t))), stored)
            self.update(id, f"{self.dice.choice([stored, text])}\n{said}.")
            self.model.script[said] = fact
            self.model.told.append(Told(said, fact, id, [marker], marker))

    def pin(self):
        told, fact = self.pick_fact()
        if told:
            self.by_http("PATCH", f"records/{fact.id}", {"pinned": True})
            told.is_pinned = True

    def restore(self):
        told, fact = self.pick_fact()
        if told and (versions := self.user.versions(fact.id)):
            version = self.dice.choice(versions)
            told.live = MARKER.search(self.user.restore(version.id).content)[0]

    def reopen(self):
        self.stack.close()
        self.store = self.stack.enter_context(self.open_store(llm=self.llm, policy=self.policy))
        self.api = self.stack.enter_context(web_client(self.store, "jane"))
        self.user = self.store.user("jane")

    def check(self):
        forgotten, user = self.model.forgotten, self.user
        query = " ".join(["What do I own?", *sorted(forgotten)[:8]])
        shown = [user.recall(query, top_k=50), user.context(query), user.profile(), self.records()]
        assert forgotten.isdisjoint(MARKER.findall(repr(shown))), self.describe()
        for told in self.model.told:
            if told.is_in_turn:
                assert told.markers[0] in user.get(told.turn).content
            found = [hit.record for hit in user.recall(told.live) if told.live in hit.passage]
            assert found
            if told.is_pinned:
                assert any(told.live in r.content for r in self.records().values() if r.pinned)


STEPS = [
    *[Run.say, Run.learn, Run.forget_a_fact, Run.edit_a_fact] * 2,
    *[Run.forget_a_turn, Run.edit_a_turn, Run.pin, Run.restore, Run.regenerate, Run.reopen],
]


@pytest.mark.parametrize("seed", [0, 1, 2, 14])
def test_what_is_forgotten_is_gone_and_all_else_stays(
    open_store, folder, clock, capsys, monkeypatch, seed
):
    monkeypatch.setattr(memory_plugins, "LocalEmbedder", HashEmbedder)  # For the command line.
    run = Run(seed, open_store, folder, clock, capsys)
    with run.stack:
        for step in [Run.say, Run.say, Run.learn, *run.dice.sample(STEPS * 2, 2 * len(STEPS))]:
            step(run)
            run.check()
    data = b" ".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert run.model.forgotten
    assert [marker for marker in run.model.forgotten if marker.encode() in data] == []
