"""A loopback stand-in for a strict provider, in the shapes of Anthropic's and OpenAI's APIs.

It refuses what Claude's prefix check and Bedrock's rule for the first message refuse. To a
question it first calls the first tool, and then it answers. Each of Claude's replies opens with
reasoning whose signature is a hash of everything that came before it.
"""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "I have looked into that. Going by our earlier conversations, this is what I would say."


class StrictProvider:
    """Keeps each request's body in `requests`, and the reason for each refusal in `refused`.

    What a test puts in `replies` is sent first, in the place of the usual answers.
    """

    def __init__(self):
        self.requests, self.refused, self.replies = [], [], []

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


def parts_of(body):
    """Return a request as a flat list, in which equal prompts are equal whatever their spelling."""
    parts = [("tools", json.dumps(body.get("tools"), sort_keys=True))]
    for message in [{"role": "system", "content": body.get("system")}, *body["messages"]]:
        content = message.get("content") or []
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            fields = {k: v for k, v in block.items() if v is not None and k != "cache_control"}
            text = block["text"] if block["type"] == "text" else json.dumps(fields, sort_keys=True)
            parts.append((message["role"], text))
        parts += [("call", json.dumps(c["function"])) for c in message.get("tool_calls") or ()]
    return parts


def _signature(parts):
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _responses_fault(items):
    for item in (item for item in items if item.get("type", "message") == "message"):
        if not item.get("id", "msg").startswith("msg"):
            return "Expected an ID that begins with 'msg'."
        parts = item["content"] if isinstance(item["content"], list) else ()
        if any(part["type"] == "text" for part in parts):
            return "Invalid value: 'text'."
    return None


def _fault(body):
    if "input" in body:
        return _responses_fault(body["input"])
    if next(m["role"] for m in body["messages"] if m["role"] != "system") != "user":
        return "A conversation must start with a user message."
    parts = parts_of(body)
    for n, (role, text) in enumerate(parts):
        is_thinking = role == "assistant" and text.startswith('{"signature"')
        if is_thinking and json.loads(text)["signature"] != _signature(parts[:n]):
            return "The block is bound to a different conversation."
    return None


def _claude(body, id):
    last = body["messages"][-1]["content"]
    has_result = isinstance(last, list) and last[-1]["type"] == "tool_result"
    block = {"type": "text", "text": REPLY}
    if body.get("tools") and not has_result:
        name = body["tools"][0]["name"]
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": name, "input": {"what": "it"}}
    thinking = {"type": "thinking", "thinking": "Hmm.", "signature": _signature(parts_of(body))}
    return {
        "id": f"msg_{id}",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [thinking, block],
        "stop_reason": "end_turn" if block["type"] == "text" else "tool_use",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _openai(body, id):
    message = {"role": "assistant", "content": REPLY}
    if body.get("tools") and body["messages"][-1]["role"] != "tool":
        function = {"name": body["tools"][0]["function"]["name"], "arguments": '{"what": "it"}'}
        call = {"id": f"call_{id}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {"id": f"chat_{id}", "object": "chat.completion", "model": "m", "choices": [choice]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        owner.requests.append(body)
        if fault := _fault(body):
            owner.refused.append(fault)
            reply = {"type": "error", "error": {"type": "invalid_request_error", "message": fault}}
        elif owner.replies:
            reply = owner.replies.pop(0)
        else:
            reply = (_claude if "/messages" in self.path else _openai)(body, len(owner.requests))
        data = json.dumps(reply).encode()
        self.send_response(400 if fault else 200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
