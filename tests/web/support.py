"""The visitors, the scripted models and the page's gestures that the web tests share."""

import json
import select
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.support.openai_server import Raw, by_task, task_of

ANN = "ann-0123456789abcdef"
BOB = "bob-0123456789abcdef"
TOKEN = "token-0123456789abcdef"

ORDER = "My order #123 is delayed"
ORDER_FACT = "User's order #123 is delayed"
REFUNDS = "I prefer refunds over replacements"
REFUNDS_FACT = "User prefers refunds over replacements"
REPLY = "A scripted reply."


def _facts(body):
    new = body["messages"][-1]["content"].rpartition("New:")[2]
    known = {ORDER: ORDER_FACT, REFUNDS: REFUNDS_FACT}
    return json.dumps({"facts": [fact for said, fact in known.items() if said in new]})


def _analysis(body):
    angry = "furious" in body["messages"][-1]["content"]
    summary = "The customer is angry." if angry else "The customer asks about an order."
    return json.dumps(
        {"summary": summary, "topic": "Orders", "user_frustration": 5 if angry else 2}
    )


def support_agent(**scripts):
    return by_task(**{"facts": _facts, "analysis": _analysis} | scripts)


def prompts(llm_server):
    """The messages of each request for a chat reply."""
    return [body["messages"] for body in llm_server.requests if task_of(body) == "chat"]


def chunk(content, finish_reason=None):
    choice = {"index": 0, "delta": {"content": content}, "finish_reason": finish_reason}
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


def streamed(*chunks):
    return Raw("".join(chunks), "text/event-stream")


class SlowModel(ThreadingHTTPServer):
    """Streams `start`, and the rest only once `go_on` is set. With no start it sends nothing.

    Attributes:
        hung_up: Set when the client closes the connection before the end.
    """

    def __init__(self, start="Half a", rest=" reply."):
        super().__init__(("127.0.0.1", 0), _Slow)
        self.start, self.rest, self.calls = start, rest, 0
        self.go_on, self.hung_up = threading.Event(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.go_on.set()
        self.shutdown()
        self.server_close()


class _Slow(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        self.rfile.read(int(self.headers["Content-Length"]))
        model.calls += 1
        head = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"
        if start := model.start:
            self.wfile.write(head + chunk(start).encode())
        while not model.go_on.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                model.hung_up.set()
                return
        rest = chunk(model.rest, "stop") + "data: [DONE]\n\n"
        self.wfile.write((b"" if start else head) + rest.encode())


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def dialog(page, name):
    return page.get_by_role("dialog", name=name, exact=True)


def bubbles(page):
    return page.locator("#messages .bubble")


def cards(page, kind):
    return page.locator(f"#{kind}-list .text")


def write(page, content):
    box = page.get_by_role("textbox", name="Message")
    box.fill(content)
    box.press("Enter")


def send(page, content, bubbles_added=2):
    before = bubbles(page).count()
    write(page, content)
    expect(bubbles(page)).to_have_count(before + bubbles_added)


def only_user(site):
    [user_id] = site.store.users()
    return site.store.user(user_id)


def said(site):
    return [turn.content for turn in only_user(site).records(kinds=["turn"])]


def text_box(page):
    return page.get_by_role("textbox", name="Text")


def look_again(page):
    """Have the page load what it shows now, and not at its next poll."""
    page.evaluate("document.onvisibilitychange()")
