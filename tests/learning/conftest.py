import json

import pytest

from memory_plugins import Policy
from memory_plugins.testing import ScriptedLLM


class Chat:
    """One user of a store whose LLM is scripted."""

    def __init__(self, store, llm):
        self.store, self.llm, self.user = store, llm, store.user("jane")

    def say(self, content, role="user", **fields):
        """Add a turn, learn from it, and return the status."""
        self.turn = self.user.add_turn(role, content, **{"session_id": "s"} | fields)
        return self.store.flush()

    def facts(self):
        return [record.content for record in self.user.records(kinds=["fact"])]

    def calls(self, task):
        return [call for call in self.llm.calls if call.task == task]


@pytest.fixture
def chat(open_store):
    """`chat(facts=...)` takes a `ScriptedLLM`'s scripts, and `store=` the store's options."""

    def chat(policy=None, store=None, **scripts):
        llm = ScriptedLLM(**scripts)
        return Chat(open_store(llm=llm, policy=Policy(**policy or {}), **store or {}), llm)

    return chat


@pytest.fixture
def reply():
    """Write a reply with these facts. Each replaces the offered facts that `replacing` quotes."""

    def reply(*texts, replacing=()):
        def answer(prompt):
            lines = [line.partition(". ") for line in prompt.splitlines()]
            old = [int(number) for number, _, fact in lines if fact in replacing]
            return json.dumps({"facts": [{"text": text, "replaces": old} for text in texts]})

        return answer

    return reply
