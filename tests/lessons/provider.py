"""A strict provider on loopback that plays a script of tool rounds, whole or as a stream."""

import json
from http.server import BaseHTTPRequestHandler

from tests.support.providers import StrictProvider, _fault, _signature, parts_of


class ScriptedProvider(StrictProvider):
    """Each of its `rounds` is a list of arguments for calls of `book`. After them it answers."""

    def __enter__(self):
        super().__enter__()
        self.rounds, self._http.RequestHandlerClass = [], _Handler
        return self


def _claude(body, calls):
    blocks = [{"type": "tool_use", "id": id, "name": "book", "input": a} for id, a in calls.items()]
    thinking = {"type": "thinking", "thinking": "Hmm.", "signature": _signature(parts_of(body))}
    blocks = [thinking, *(blocks or [{"type": "text", "text": "Done."}])]
    usage, stop = {"input_tokens": 1, "output_tokens": 1}, "tool_use" if calls else "end_turn"
    message = {"id": f"msg_{len(str(body))}", "type": "message", "role": "assistant", "model": "m"}
    if not body.get("stream"):
        return message | {"content": blocks, "stop_reason": stop, "usage": usage}
    events = [{"type": "message_start", "message": message | {"content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        start, deltas = block, []
        if block["type"] == "tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        for key in (key for key in ("text", "thinking", "signature") if key in block):
            start = start | {key: ""}
            deltas.append({"type": f"{key}_delta", key: block[key]})
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": each} for each in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage})
    events.append({"type": "message_stop"})
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _openai(body, calls):
    made = [
        {"id": id, "type": "function", "function": {"name": "book", "arguments": json.dumps(args)}}
        for id, args in calls.items()
    ]
    head = {"id": f"chat_{len(str(body))}", "model": "m", "created": 1}
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    if not body.get("stream"):
        message = {"role": "assistant"} | ({"tool_calls": made} if made else {"content": "Done."})
        return head | {"object": "chat.completion", "choices": [end | {"message": message}]}
    deltas = [{"tool_calls": [call | {"index": n}]} for n, call in enumerate(made)]
    deltas = [{"role": "assistant"}, *(deltas or [{"content": "Done."}])]
    choices = [*({"index": 0, "delta": delta} for delta in deltas), end | {"delta": {}}]
    chunks = (head | {"object": "chat.completion.chunk", "choices": [each]} for each in choices)
    return "".join(f"data: {text}\n\n" for text in [*map(json.dumps, chunks), "[DONE]"])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        owner.requests.append(body)
        fault = _fault(body)
        if any("is_error" in message for message in body["messages"]):
            fault = "A message has the unknown field is_error."
        if fault:
            reply = {"type": "error", "error": {"type": "invalid_request_error", "message": fault}}
        else:
            round = owner.rounds.pop(0) if owner.rounds else []
            calls = {f"call_{len(owner.requests)}_{n}": args for n, args in enumerate(round)}
            reply = (_claude if "/messages" in self.path else _openai)(body, calls)
        is_stream = isinstance(reply, str)
        data = (reply if is_stream else json.dumps(reply)).encode()
        self.send_response(400 if fault else 200)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
