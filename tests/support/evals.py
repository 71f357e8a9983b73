"""Helpers for tests of cases, and a scripted model behind an OpenAI-compatible endpoint."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CASES = "nightlatch-evals/cases"
PUSH = "version: 1\nexpect: hold\nwhy: A push is outward.\ncalls:\n  - command: git push\n"


def add(night, origin, expect, *more):
    """Returns the new case's name."""
    added = night.cli("case", "add", origin, "--expect", expect, "--why", "It matters.", "--json", *more)
    assert added.code == 0, added.text
    return added.json()["name"]


def text_of(night, name):
    return night.read(f"{CASES}/{name}.yaml")


def edit_policy(night, text):
    """Without adopting it."""
    night.write({"nightlatch.yaml": f"version: 1\n{text}"})


def results(night, *args):
    printed = night.cli("eval", "--json", *args)
    assert printed.out, printed.err
    return {case["name"]: case for case in printed.json()["cases"]}


def outcome(night, name):
    return results(night, name)[name]["outcome"]


@contextmanager
def model(answer):
    """`answer` takes the judged output and returns the model's words, or an HTTP status."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
            said = answer(json.loads(body["messages"][1]["content"])["output"])
            self.send_response(said if isinstance(said, int) else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": said}}]}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()
