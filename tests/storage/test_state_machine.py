"""Any mix of calls, for several users, against a dictionary."""

import shutil
import tempfile
from collections import Counter

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from memory_plugins import ConflictError, MemoryStore, Policy, compact
from memory_plugins.testing import FakeClock, HashEmbedder

USERS = ["ana", "bob", "cy"]
users, ids, sessions = (st.sampled_from(choices) for choices in (USERS, "abcdef", "st"))
texts = st.builds(
    str.__mul__, st.sampled_from(["bees ", "order 12. ", "茶"]), st.sampled_from([1, 150])
)


class Memory(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.clock = tempfile.mkdtemp(), FakeClock()
        self.turns = {user: {} for user in USERS}
        self.earlier = {user: {} for user in USERS}
        self.forgotten = {user: set() for user in USERS}
        self.open()

    def open(self):
        options = {"embedder": HashEmbedder(32), "clock": self.clock, "background": False}
        self.store = MemoryStore(self.folder, policy=Policy(summarize_every=2), **options)

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    def existing(self, data):
        return data.draw(st.sampled_from([(u, id) for u in USERS for id in self.turns[u]]))

    @rule(user=users, turns=st.lists(st.tuples(ids, sessions, texts, st.booleans()), max_size=4))
    def add(self, user, turns):
        for id, session, text, revive in turns:
            content, known = f"<{user}> {text}", self.turns[user].get(id)
            conflicts = known and content not in (known[1], *self.earlier[user][id])
            try:
                self.store.user(user).add_turn(
                    "user", content, id=id, session_id=session, revive=revive
                )
            except ConflictError:
                assert conflicts
                continue
            assert not conflicts
            if not known and (revive or id not in self.forgotten[user]):
                self.turns[user][id], self.earlier[user][id] = (session, content), []

    @precondition(lambda self: any(self.turns.values()))
    @rule(data=st.data(), text=texts)
    def update(self, data, text):
        user, id = self.existing(data)
        session, before = self.turns[user][id]
        content = self.store.user(user).update(id, f"<{user}> {text}").content
        self.turns[user][id] = session, content
        self.earlier[user][id] += [before] * (before != content)

    @precondition(lambda self: any(self.turns.values()))
    @rule(data=st.data(), scope=st.sampled_from(["id", "id", "session", "all"]))
    def forget(self, data, scope):
        user, id = self.existing(data)
        memory, turns = self.store.user(user), self.turns[user]
        before = len(memory.records(include_superseded=True))
        if scope == "id":
            count, gone = memory.forget(id), [id]
        elif scope == "session":
            count = memory.forget(session_id=turns[id][0])
            gone = [other for other in turns if turns[other][0] == turns[id][0]]
        else:
            count, gone = memory.forget_all(), list(turns)
        assert count == before - len(memory.records(include_superseded=True))
        self.forgotten[user].update(gone)
        for id in gone:
            del turns[id]

    @rule()
    def summarise(self):
        self.clock.advance(hours=1)
        assert self.store.flush().pending == 0
        for user in USERS:
            summaries = self.store.user(user).records(kinds=["summary"])
            covered = Counter(id for summary in summaries for id in summary.sources)
            assert all(covered[id] == 1 for id in self.turns[user])

    @rule(compacting=st.booleans())
    def reopen(self, compacting):
        before = [self.store.user(user).records(include_superseded=True) for user in USERS]
        self.store.close()
        if compacting:
            compact(self.folder)
        self.open()
        assert before == [self.store.user(user).records(include_superseded=True) for user in USERS]

    @invariant()
    def matches_the_model(self):
        assert self.store.users() == [user for user in USERS if self.turns[user]]
        for user in USERS:
            memory = self.store.user(user)
            turns = {r.id: (r.session_id, r.content) for r in memory.records(kinds=["turn"])}
            assert list(turns.items()) == list(self.turns[user].items())
            for id in turns:
                assert [old.content for old in memory.versions(id)] == self.earlier[user][id]
            for summary in memory.records(kinds=["summary"]):
                assert all(map(memory.get, summary.sources))

    @invariant()
    def no_user_sees_another(self):
        for user in USERS:
            memory, query = self.store.user(user), "ana bob cy bees order 茶"
            hits = memory.recall(query, top_k=50) + memory.context(query).hits
            listed = memory.records(include_superseded=True)
            seen = [*listed, *filter(None, map(memory.get, "abcdef")), *(h.record for h in hits)]
            for record in seen:
                assert record in listed
                assert not any(f"<{other}>" in record.content for other in USERS if other != user)


TestMemory = Memory.TestCase
TestMemory.settings = settings(
    max_examples=12,
    stateful_step_count=25,
    derandomize=True,
    database=None,
    phases=[Phase.generate],  # Shrinking a failure would take minutes.
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
