"""A scripted model on loopback, which speaks Anthropic's Messages, OpenAI's Responses and Gemini's API.

A script maps a prompt to the tool calls that the model makes for it, one a turn; then it says "done".
"*" stands for any other prompt.

    python model.py SCRIPT.json REQUESTS.jsonl COMMAND ...

runs the command so that both can share a network namespace. The model listens on PORT there.
"""

import json
import os
import subprocess
import sys
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8471


def next_call(script, messages):
    """The call that is due, going by the latest scripted prompt and the turns taken since."""
    turns = 0
    for message in reversed(messages):
        turns += message["role"] == "assistant"
        content = message["content"]
        texts = [content] if isinstance(content, str) else [block.get("text", "") for block in content]
        for text in (text.rpartition("</hook_context>")[2].strip() for text in texts):
            if message["role"] == "user" and text not in ("", "*") and text in script:
                return script[text][turns] if turns < len(script[text]) else None
    return script["*"][turns] if turns < len(script.get("*", ())) else None


def anthropic(script, request):
    model, call = request["model"], next_call(script, request["messages"])
    if call:
        tool, args = call
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(args)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid.uuid4().hex}", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": {"type": "message", **message, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def openai(script, request):
    """A call whose arguments are text goes to a free-form tool. "space.name" names a tool's namespace."""
    said = (item for item in request["input"] if item.get("role") or item["type"].endswith("_call"))
    messages = [
        {"role": item.get("role", "assistant"), "content": item.get("content") or ""} for item in said
    ]
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
    if call := next_call(script, messages):
        (namespace, _, tool), args = call[0].rpartition("."), call[1]
        item = {"name": tool, "namespace": namespace or None, "call_id": f"call_{uuid.uuid4().hex}"}
        if isinstance(args, str):
            item |= {"type": "custom_tool_call", "input": args}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(args)}
    response = {"id": f"resp_{uuid.uuid4().hex}"}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]


def gemini(script, request):
    roles = {"model": "assistant", "user": "user"}
    messages = [{"role": roles[turn["role"]], "content": turn["parts"]} for turn in request["contents"]]
    call = next_call(script, messages)
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "done"}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return [{"candidates": [candidate], "usageMetadata": usage}]


@contextmanager
def scripted_model(script, port=0):
    """Yields the model's address, and the list in which the requests to it collect."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not (request.get("stream") or ":streamGenerateContent" in self.path):
                self.send_error(404)
                return
            requests.append(request)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            dialect = anthropic if "messages" in request else openai if "input" in request else gemini
            for event in dialect(script, request):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def main(script_file, requests_file, *command):
    with scripted_model(json.loads(Path(script_file).read_text()), PORT) as (address, requests):
        addresses = dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), address)
        done = subprocess.run(command, env={**os.environ, **addresses}, timeout=150)
    Path(requests_file).write_text("".join(json.dumps(request) + "\n" for request in requests))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
