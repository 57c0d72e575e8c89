"""A scripted OpenAI-compatible server on loopback, for tests that use the real client.

with OpenAIServer(["Hello.", Refusal(429), lambda body: body["model"]]) as server:
    llm = OpenAIChat("any", base_url=server.url)
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from memory_plugins.testing import HashEmbedder


@dataclass
class Answer:
    """A reply with more than text. In a stream, `broken` ends it with an error event."""

    text: str | None
    finish_reason: str = "stop"
    extra: dict = field(default_factory=dict)
    broken: bool = False


@dataclass
class Refusal:
    """An error in OpenAI's shape."""

    status: int
    message: str = "Scripted failure"
    code: str | None = None


@dataclass
class Raw:
    """Any body, by default in a 200."""

    body: str
    content_type: str = "text/html"
    status: int = 200
    headers: dict = field(default_factory=dict)


class Hang:
    """No reply until the server closes."""


def task_of(body):
    """Return "facts", "analysis", "duplicates", "summary" or, for a stream, "chat"."""
    schema = body.get("response_format", {}).get("json_schema", {})
    return "chat" if body.get("stream") else schema.get("name", "summary")


def by_task(**scripts):
    """Return a step that answers each task in its own way: `by_task(facts=..., chat=...)`."""
    defaults = {
        "chat": "A scripted reply.",
        "summary": "A scripted summary.",
        "facts": '{"facts": []}',
        "analysis": '{"summary": "A scripted analysis."}',
        "duplicates": '{"same": false}',
    }
    return lambda body: (defaults | scripts)[task_of(body)]


class OpenAIServer:
    """Plays a script: one step, or a list whose last step repeats.

    A step is text, an `Answer`, `Refusal`, `Raw` or `Hang()`, or a function from the request's
    body to a step. `embeddings` is a script too, in which `None` gives hashed vectors.

    Attributes:
        url: The `base_url`.
        requests: Each request's JSON body.
        headers: Each request's headers.
    """

    def __init__(self, chat=None, *, embeddings=None):
        self.requests, self.headers = [], []
        self._scripts = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self.script(by_task() if chat is None else chat, embeddings=embeddings)

    def script(self, chat, *, embeddings=None):
        """Replace the scripts."""
        for path, steps in (("/v1/chat/completions", chat), ("/v1/embeddings", embeddings)):
            self._scripts[path] = list(steps) if isinstance(steps, list) else [steps]

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self._thread = threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()

    def _next(self, path, body, headers):
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            steps = self._scripts.get(path, [Refusal(404, "No such route")])
            step = steps.pop(0) if len(steps) > 1 else steps[0]
        while callable(step):
            step = step(body)
        return Answer(step) if isinstance(step, str) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        match step := self.server.owner._next(self.path, body, self.headers):
            case Hang():
                self.server.owner._closing.wait()
            case Raw():
                self._send(step.body, step.status, step.content_type, step.headers)
            case Refusal():
                error = {"message": step.message, "code": step.code}
                self._send(json.dumps({"error": error}), step.status)
            case None:
                rows = enumerate(HashEmbedder().embed(body["input"]).tolist())
                self._send(json.dumps({"data": [{"index": i, "embedding": v} for i, v in rows]}))
            case Answer() if body.get("stream"):
                self._send("".join(_events(step)), content_type="text/event-stream")
            case Answer():
                self._send(json.dumps(_completion(step)))

    def _send(self, text, status=200, content_type="application/json", headers=None):
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _completion(answer):
    message = {"role": "assistant", "content": answer.text, **answer.extra}
    return {
        "id": "scripted",
        "object": "chat.completion",
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": answer.finish_reason}],
        "usage": {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18},
    }


def _events(answer):
    for piece in re.findall(r"\s*\S+|\s+", answer.text):
        delta = {"role": "assistant", "content": piece}
        yield f"data: {json.dumps({'choices': [{'index': 0, 'delta': delta}]})}\n\n"
    last = json.dumps({"error": {"message": "Scripted failure"}}) if answer.broken else "[DONE]"
    yield f"data: {last}\n\n"
