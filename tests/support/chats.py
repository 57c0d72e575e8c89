"""Short ways to hold a chat, to script what is learned from it, and to see what is left."""

import json
from contextlib import contextmanager
from threading import Thread

import httpx

from memory_plugins.testing import ScriptedLLM
from memory_plugins.web._server import Access, create_server, listen


def history(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def chat(user, session_id, *texts):
    """Hold a conversation in which the user and the assistant take turns."""
    conversation = user.conversation(session_id)
    for n in range(1, len(texts), 2):
        conversation.prepare(history(*texts[:n]))
        conversation.record(texts[n])


def knowing(facts, **scripts):
    """An LLM that notes a fact whenever it is shown its words, and says that it ends no other."""

    def reply(prompt):
        found = [(said, text) for said, text in facts.items() if said in prompt]
        return json.dumps({"facts": [{"said": s, "text": t, "replaces": []} for s, t in found]})

    return ScriptedLLM(facts=reply, replaces="no", **scripts)


def contents(user, *kinds):
    return [record.content for record in user.records(kinds=kinds or None)]


def fact_with(user, word):
    [fact] = [record for record in user.records(kinds=["fact"]) if word in record.content]
    return fact


def files_with(folder, text):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes()]


@contextmanager
def web_client(store, user_id):
    """Serve a store on loopback, and yield an operator's client of one user's JSON API."""
    server = create_server(store, None, Access(inspect=True))
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1/"
        serving = Thread(target=server.run, args=([listener],))
        serving.start()
        try:
            options = {"timeout": 60, "trust_env": False, "verify": False}
            with httpx.Client(base_url=url, **options) as client:
                client.event_hooks["request"].append(lambda request: _for(user_id, request))
                yield client
        finally:
            server.should_exit = True
            serving.join()


def _for(user_id, request):
    request.url = request.url.copy_add_param("user_id", user_id)
