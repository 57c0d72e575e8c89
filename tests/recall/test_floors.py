"""Recall on a small sample of the benchmarks' data. Each floor is a little under what it scores."""

import importlib
from pathlib import Path
from statistics import mean

import pytest


@pytest.fixture
def chats(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("chats")


@pytest.fixture
def scores(open_store, local_embedder, clock, chats):
    def scores(name, turns, questions, top_k):
        """Return the recall, the share that reaches a context, and what an unrelated one adds."""
        user = open_store(embedder=local_embedder).user(name)
        user.add_turns(turns)
        recalled, reached = [], []
        for question in questions:
            clock.now = question.at or turns[-1].at
            hits, context = user.recall(question.text, top_k=top_k), user.context(question.text)
            recalled.append(question.share_in(hit.record.id for hit in hits))
            ids = [hit.record.id for hit in context.hits]
            reached.append(question.share_reaching(ids, context.text))
        unrelated = [len(user.context(message).text) for message in chats.UNRELATED]
        return mean(recalled), mean(reached), mean(unrelated) - len(user.profile().text)

    return scores


def test_recall_on_a_locomo_chat(shared_data, chats, scores):
    chat = chats.read_locomo(shared_data / "locomo" / "locomo5.json")[0]
    recalled, reached, _ = scores(chat.name, chat.turns, chat.questions, top_k=10)
    assert recalled > 0.82
    assert reached > 0.79


def test_recall_on_some_longmemeval_sessions(shared_data, chats, scores):
    chat = chats.read_longmemeval(shared_data / "longmemeval" / "users.jsonl")[0]
    questions = chat.questions[:10]
    evidence = {id for question in questions for id in question.evidence}
    sessions = {turn.session_id for turn in chat.turns if turn.id in evidence}
    turns = [turn for turn in chat.turns if turn.session_id in sessions]
    recalled, reached, unrelated = scores(chat.name, turns, questions, top_k=5)
    assert recalled > 0.85
    assert reached > 0.85
    assert unrelated < 200


def test_preferences_of_two_prefeval_users_reach_the_prompt(shared_data, chats, scores):
    users = chats.read_prefeval(shared_data / "prefeval" / "users.jsonl")[:2]
    found = [scores(chat.name, chat.turns, chat.questions, top_k=10) for chat in users]
    assert mean(reached for _, reached, _ in found) > 0.75
    assert mean(unrelated for *_, unrelated in found) < 200
