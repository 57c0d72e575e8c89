"""Weeks of one person's messages, with a model that always answers correctly."""

import pytest

from benchmarks import facts_stories
from memory_plugins import Policy

STORIES = facts_stories.read("dev")


@pytest.mark.parametrize("name", STORIES)
def test_every_correction_lands_and_every_core_fact_reaches_the_last_prompt(
    open_store, clock, local_embedder, name
):
    oracle = facts_stories.Oracle(clock)
    store = open_store(llm=oracle.llm, embedder=local_embedder, policy=Policy(summarize_every=None))
    total = facts_stories.play(store, clock, name, STORIES[name], oracle)
    assert total["found"] == total["expected"] >= 40
    assert total["corrected"] == total["corrections"] >= 10
    assert total["lost"] == 0
    assert total["standing_shown"] == total["standing"]
