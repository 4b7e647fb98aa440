"""A model on loopback that follows a script. It speaks Anthropic's Messages API and OpenAI's Responses API."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LAST_WORDS = "It is noted."


class MockModel(ThreadingHTTPServer):
    """Answers each request with the next step of `script`: a tool's name and arguments, or None to end its turn."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

    @property
    def results(self):
        """The text of each tool's result that it was sent, in the order of their coming."""
        found = {}
        for request in self.requests:
            for item in request.get("input", []):
                if item.get("type") == "function_call_output":
                    found[item["call_id"]] = item["output"]
            for message in request.get("messages", []):
                for block in message["content"]:
                    if isinstance(block, dict) and block["type"] == "tool_result":
                        found[block["tool_use_id"]] = text_of(block["content"])
        return list(found.values())


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        step = self.server.script.pop(0) if self.server.script else None
        number = len(self.server.requests)
        if self.path.endswith("/responses"):
            kind, body = "application/json", json.dumps(response(number, step))
        elif request.get("stream"):
            kind, body = "text/event-stream", "".join(events(message(number, step)))
        else:
            kind, body = "application/json", json.dumps(message(number, step))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


def text_of(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def message(number, step):
    block, reason = {"type": "text", "text": LAST_WORDS}, "end_turn"
    if step:
        block, reason = {"type": "tool_use", "id": f"toolu_{number}", "name": step[0], "input": step[1]}, "tool_use"
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "mock"}
    return head | {"content": [block], "stop_reason": reason, "usage": {"input_tokens": 1, "output_tokens": 1}}


def events(whole):
    (block,) = whole["content"]
    if block["type"] == "text":
        start, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        start, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    for kind, fields in {
        "message_start": {"message": whole | {"content": [], "stop_reason": None}},
        "content_block_start": {"index": 0, "content_block": start},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": whole["stop_reason"]}, "usage": whole["usage"]},
        "message_stop": {},
    }.items():
        yield f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"


def response(number, step):
    text = {"type": "output_text", "text": LAST_WORDS, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if step:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step[0], "arguments": json.dumps(step[1])}
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": "mock", "status": "completed"}
    return head | {"output": [item | {"id": f"item_{number}", "status": "completed"}]}
