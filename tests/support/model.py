"""A scripted model that speaks the Anthropic Messages API on loopback.

A script maps a prompt to the tool calls that the model makes for it, one a turn; then it says "done".

    python model.py SCRIPT.json REQUESTS.jsonl COMMAND ...

runs the command with ANTHROPIC_BASE_URL set, so that both can share a network namespace.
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


def next_call(script, messages):
    """The call that is due, going by the latest scripted prompt and the turns taken since."""
    turns = 0
    for message in reversed(messages):
        turns += message["role"] == "assistant"
        content = message["content"]
        texts = [content] if isinstance(content, str) else [block.get("text", "") for block in content]
        for text in map(str.strip, texts):
            if message["role"] == "user" and text in script:
                return script[text][turns] if turns < len(script[text]) else None
    return None


def events(model, call):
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


@contextmanager
def scripted_model(script):
    """Yields the model's address, and the list in which the requests to it collect."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not request.get("stream"):
                self.send_error(404)
                return
            requests.append(request)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in events(request["model"], next_call(script, request["messages"])):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def main(script_file, requests_file, *command):
    with scripted_model(json.loads(Path(script_file).read_text())) as (address, requests):
        done = subprocess.run(command, env={**os.environ, "ANTHROPIC_BASE_URL": address}, timeout=150)
    Path(requests_file).write_text("".join(json.dumps(request) + "\n" for request in requests))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
