"""Any mix of learning and a person's changes, from two processes, against a small model.

The user has two matters, each with one value at a time. Every value is a new code, so any text
can be traced. The model keeps each matter's versions in a list, with the live one last.
"""

import json
import re
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import count
from multiprocessing import get_context

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memory_plugins import MemoryStore, Policy
from memory_plugins.testing import FakeClock, HashEmbedder, ScriptedLLM

MATTERS = ("locker", "badge")
matters, elsewhere = st.sampled_from(MATTERS), st.booleans()


def extraction(prompt):
    notes = re.findall(r"^(\d+)\. User's (\w+)", prompt, re.MULTILINE)
    facts = [
        {
            "said": said,
            "text": f"User's {matter} is {code}",
            "replaces": [int(number) for number, about in notes if about == matter],
        }
        for said, matter, code in re.findall(r"(My (\w+) is (\w+))", prompt.split("New:")[1])
    ]
    return json.dumps({"facts": facts})


def answer(question):
    return json.dumps({"replaces": sum(matter in question for matter in MATTERS) == 1})


def open_store(folder, clock):
    llm = ScriptedLLM(facts=extraction, replaces=answer)
    policy = Policy(summarize_every=3, summarizer="extractive")
    options = {"embedder": HashEmbedder(64), "clock": clock, "background": False}
    return MemoryStore(folder, llm=llm, policy=policy, **options)


def call(store, method, *args, **options):
    return getattr(store if method == "flush" else store.user("jane"), method)(*args, **options)


SECOND = {}


def in_second_process(folder, now, method, *args, **options):
    SECOND["now"] = now
    if folder not in SECOND:
        SECOND[folder] = open_store(folder, lambda: SECOND["now"])
    if method == "close":
        return SECOND.pop(folder).close()
    return call(SECOND[folder], method, *args, **options)


@dataclass
class Version:
    turn: str
    said_at: int
    codes: list[str]
    hand_at: int = 0
    pinned: bool = False


class Facts(RuleBasedStateMachine):
    def __init__(self, second):
        super().__init__()
        self.second, self.folder, self.clock = second, tempfile.mkdtemp(), FakeClock()
        self.store = open_store(self.folder, self.clock)
        self.ticks = count(1)
        self.chains = {matter: [] for matter in MATTERS}
        self.unread, self.small_talk = [], []
        self.erased, self.no_longer_facts = set(), set()

    def teardown(self):
        self.do(True, "close")
        self.store.close()
        shutil.rmtree(self.folder)

    def do(self, elsewhere, *args, **options):
        if elsewhere:
            sent = self.second.submit(
                in_second_process, self.folder, self.clock.now, *args, **options
            )
            return sent.result()
        return call(self.store, *args, **options)

    def facts(self):
        return self.do(False, "records", kinds=["fact"], include_superseded=True)

    def pick(self, data):
        pairs = [(chain, version) for chain in self.chains.values() for version in chain]
        chain, version = pairs[data.draw(st.integers(0, len(pairs) - 1))]
        [record] = [f for f in self.facts() if version.turn in f.grounds]
        return chain, version, record

    def has_facts(self):
        return any(self.chains.values())

    @initialize()
    def begin(self):
        for _ in range(2):
            self.say("locker", False, 0)
        self.learn(False)

    @rule(matter=matters, elsewhere=elsewhere, minutes=st.sampled_from([0, 1, 90]))
    def say(self, matter, elsewhere, minutes):
        self.clock.advance(minutes=minutes)
        tick = next(self.ticks)
        code = f"X{tick}00"
        self.small_talk.append(self.do(False, "add_turn", "user", "Hello there", session_id="s").id)
        turn = self.do(elsewhere, "add_turn", "user", f"My {matter} is {code}.", session_id="s")
        self.do(False, "add_turn", "assistant", f"Noted: {code}.", session_id="s")
        self.unread.append((matter, Version(turn.id, tick, [code])))

    @rule(elsewhere=elsewhere)
    def learn(self, elsewhere):
        status = self.do(elsewhere, "flush")
        assert (status.failed, status.pending) == ([], 0)
        for matter, version in self.unread:
            chain = self.chains[matter]
            place = len(chain)
            while (
                place and max(chain[place - 1].hand_at, chain[place - 1].said_at) > version.said_at
            ):
                place -= 1
            if chain and place == len(chain):
                version.pinned = chain[-1].pinned
            chain.insert(place, version)
        self.unread = []

    @precondition(has_facts)
    @rule(data=st.data(), elsewhere=elsewhere)
    def edit(self, data, elsewhere):
        _, version, record = self.pick(data)
        version.hand_at = next(self.ticks)
        code = f"X{version.hand_at}00"
        self.do(elsewhere, "update", record.id, record.content.replace(version.codes[-1], code))
        version.codes.append(code)

    @precondition(has_facts)
    @rule(data=st.data(), elsewhere=elsewhere)
    def pin(self, data, elsewhere):
        _, version, record = self.pick(data)
        self.do(elsewhere, "update", record.id, pinned=True)
        version.pinned, version.hand_at = True, next(self.ticks)

    @precondition(has_facts)
    @rule(data=st.data(), elsewhere=elsewhere)
    def restore(self, data, elsewhere):
        chain, version, record = self.pick(data)
        code = data.draw(st.sampled_from(version.codes))
        wanted = next(fact for fact in self.facts() if fact.content.endswith(code))
        if wanted.superseded_by is not None:
            assert self.do(elsewhere, "restore", wanted.id).id == record.id
            version.hand_at, version.pinned = next(self.ticks), version.pinned or chain[-1].pinned
            version.codes.append(code)
            chain.remove(version)
            chain.append(version)

    @precondition(has_facts)
    @rule(data=st.data(), elsewhere=elsewhere)
    def forget_a_turn(self, data, elsewhere):
        chain, version, _ = self.pick(data)
        self.do(elsewhere, "forget", version.turn, replies=True)
        chain.remove(version)
        self.erased.update(version.codes)

    @precondition(has_facts)
    @rule(data=st.data(), elsewhere=elsewhere)
    def forget_a_fact(self, data, elsewhere):
        chain, version, record = self.pick(data)
        self.do(elsewhere, "forget", record.id)
        end = chain.index(version) + 1
        self.no_longer_facts.update(code for gone in chain[:end] for code in gone.codes)
        del chain[:end]

    @precondition(lambda self: self.small_talk)
    @rule(elsewhere=elsewhere)
    def forget_small_talk(self, elsewhere):
        self.do(elsewhere, "forget", self.small_talk.pop())

    @rule(elsewhere=elsewhere)
    def consolidate(self, elsewhere):
        for _ in range(2):
            self.do(False, "remember", "Keeps bees")
        assert self.do(elsewhere, "consolidate") >= 1

    @rule()
    def reopen(self):
        self.store.close()
        self.store = open_store(self.folder, self.clock)

    @invariant()
    def the_last_word_on_each_matter_is_its_one_live_fact(self):
        facts = self.facts()
        for matter, chain in self.chains.items():
            about = [fact for fact in facts if matter in fact.content]
            live = [fact for fact in about if fact.superseded_by is None]
            expected = [(f"User's {matter} is {v.codes[-1]}", v.pinned) for v in chain[-1:]]
            assert [(fact.content, fact.pinned) for fact in live] == expected
            history = [old for fact in live for old in self.do(False, "versions", fact.id)]
            assert {fact.id for fact in live + history} == {fact.id for fact in about}
            codes = {fact.content.split()[-1] for fact in about}
            assert codes == {code for version in chain for code in version.codes}

    @invariant()
    def forgotten_text_never_returns(self):
        records = self.do(False, "records", include_superseded=True)
        prompt = self.do(False, "context", "What are my locker and my badge?").text
        assert self.erased.isdisjoint(
            re.findall(r"X\d+", f"{[r.content for r in records]}{prompt}")
        )
        assert self.no_longer_facts.isdisjoint(fact.content.split()[-1] for fact in self.facts())


def test_no_mix_of_learning_and_changes_by_hand_departs_from_the_model():
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as second:
        run_state_machine_as_test(
            lambda: Facts(second),
            settings=settings(
                max_examples=12,
                stateful_step_count=25,
                derandomize=True,
                database=None,
                phases=[Phase.generate],  # Shrinking a failure would take minutes.
                deadline=None,
                suppress_health_check=list(HealthCheck),
            ),
        )
