"""How much of a long thread's input a prefix cache cannot serve, and what evidence it holds.

A LangChain agent asks 30 of a LoCoMo conversation's questions in one thread, with a tool round
for each. It uses only calls that every release has, so it can be run against an earlier one.
"""

import json
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable
from itertools import pairwise, takewhile
from operator import eq
from pathlib import Path
from uuid import uuid4

import httpx
from chats import Chat, Question, read_locomo
from harness import RememberingEmbedder, print_table, progress
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from llama_index.core.utils import get_tokenizer

from memory_plugins import MemoryStore
from memory_plugins.langchain import LongTermMemoryMiddleware

TURNS = 30
REPLY = "I have looked into that. Going by our earlier conversations, this is what I would say."


class Model(BaseChatModel):
    """Calls the tool, then answers, and keeps each request as the text that a server would see."""

    requests: list[str]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls = (json.dumps([c["args"] for c in getattr(m, "tool_calls", ())]) for m in messages)
        lines = (f"<{m.type}>{m.text}{call}\n" for m, call in zip(messages, calls, strict=True))
        self.requests.append("".join(lines))
        call = {"name": "look_up", "args": {"what": "the calendar"}, "id": uuid4().hex}
        reply = (
            AIMessage(REPLY) if messages[-1].type == "tool" else AIMessage("", tool_calls=[call])
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def look_up(what: str) -> str:
    """Look something up."""
    return "The calendar has nothing on that."


def run(store: MemoryStore, chat: Chat, questions: list[Question], changes: bool) -> list[str]:
    """Return the requests. `changes` forgets a shown fact at turn 10, and edits one at turn 20."""
    user = store.user(uuid4().hex)
    user.add_turns(chat.turns, learn=False)
    secret, home = (user.remember(text) for text in ("The gate code is 4417.", "User is in Linz."))
    model = Model(requests=[])
    memory = LongTermMemoryMiddleware(store, user_id=user.user_id)
    agent = create_agent(model, [look_up], middleware=[memory], checkpointer=InMemorySaver())
    for turn, question in enumerate(questions, 1):
        if changes and turn == 10:
            user.forget(secret.id)
        if changes and turn == 20:
            user.update(home.id, "User is in Graz.")
        agent.invoke({"messages": [("user", question.text)]}, {"configurable": {"thread_id": "t"}})
    return model.requests


def by_prefix(requests: list[str]) -> int:
    """Count the tokens after the start that each request shares with the one before."""
    tokens = pairwise([[], *map(get_tokenizer(), requests)])
    return sum(len(new) - sum(takewhile(bool, map(eq, old, new))) for old, new in tokens)


def by_server(url: str) -> Callable[[list[str]], int]:
    def count(requests: list[str]) -> int:
        bodies = ({"prompt": text, "n_predict": 1, "cache_prompt": True} for text in requests)
        replies = (httpx.post(f"{url}/completion", json=body, timeout=None) for body in bodies)
        return sum(reply.raise_for_status().json()["timings"]["prompt_n"] for reply in replies)

    return count


def evidence(chat: Chat, question: Question, request: str) -> float:
    texts = (turn.content for turn in chat.turns if turn.id in question.evidence)
    request = " ".join(request.replace("&amp;", "&").split())
    return sum(" ".join(text.split()) in request for text in texts) / len(question.evidence)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, required=True, help="LoCoMo's locomo10.json")
    parser.add_argument("--chats", type=int, help="use only the first so many conversations")
    parser.add_argument("--llama-server", metavar="URL", help="also take llama.cpp's own counts")
    options = parser.parse_args()
    chats = read_locomo(options.locomo)[: options.chats]
    counters = {"Uncached tokens a thread": by_prefix}
    if options.llama_server:
        counters["By llama.cpp"] = by_server(options.llama_server)
    embedder, rows = RememberingEmbedder(), []
    with tempfile.TemporaryDirectory() as folder:
        for changes in (False, True):
            tokens, found = dict.fromkeys(counters, 0), []
            for chat in progress(chats, "Threads"):
                questions = chat.questions[:TURNS]
                settings = {"clock": lambda chat=chat: chat.asked_at, "background": False}
                with MemoryStore(folder, embedder=embedder, **settings) as store:
                    requests = run(store, chat, questions, changes)
                for name, count in counters.items():
                    tokens[name] += count(requests) / len(chats)
                found += map(evidence, [chat] * TURNS, questions, requests[1::2])
            thread = "A forget and an edit" if changes else "Straight"
            rows.append([thread, *tokens.values(), sum(found) / len(found)])
    print_table("Threads of 30 turns", ["Thread", *counters, "Evidence in the request"], rows)


if __name__ == "__main__":
    main()
